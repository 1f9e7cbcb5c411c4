#include "canary/witness/servers/servers.h"

#include "base/text.h"
#include "canary/probe/net/socket.h"
#include "canary/witness/servers/requests.h"

#include <string.h>

enum {
    READ_SIZE = 16384,
    OVERLAP = 2 * TOKEN_LENGTH,
    TLS_FIRST_TYPE = 20,
    TLS_LAST_TYPE = 24,
    SSL2_HEADER = 0x80
};

void connection_scan(struct connection *conn, enum site site, const void *bytes, size_t size)
{
    struct sighting seen = conn->sighting;
    seen.site = site;
    conn->server->scan(conn, &seen, bytes, size);
}

/* Sees each handshake message whole, however it was split. */
static void on_message(int sending, int version, int type, const void *bytes, size_t size, SSL *tls,
                       void *context)
{
    struct connection *conn = context;
    (void)version, (void)type, (void)tls;
    if (!sending)
        connection_scan(conn, conn->sighting.site, bytes, size);
}

static bool start_tls(struct connection *conn)
{
    conn->tls = SSL_new(conn->server->tls);
    REQUIRE(conn->tls && SSL_set_fd(conn->tls, conn->fd));
    SSL_set_msg_callback(conn->tls, on_message);
    SSL_set_msg_callback_arg(conn->tls, conn);
    conn->sighting.by = SEEN_INSIDE_TLS;
    if (SSL_accept(conn->tls) == 1)
        return true;
    SSL_free(conn->tls);
    conn->tls = NULL;
    conn->sighting.by = SEEN_BY_SERVER;
    return false;
}

/* OpenSSL may give up on the first record without showing it, so that is scanned beforehand. */
static bool starts_tls(struct connection *conn)
{
    uint8_t first[READ_SIZE];
    ssize_t count = recv(conn->fd, first, sizeof first, MSG_PEEK);
    if (count <= 0 ||
        (first[0] != SSL2_HEADER && (first[0] < TLS_FIRST_TYPE || first[0] > TLS_LAST_TYPE)))
        return false;
    connection_scan(conn, conn->sighting.site, first, (size_t)count);
    return true;
}

/* What was read last is scanned with a little of what came before it. */
struct reader connection_read(struct connection *conn)
{
    struct buffer *pending = &conn->pending;
    buffer_drop(pending, pending->length - size_min(pending->length, OVERLAP));
    uint8_t *room = buffer_reserve(pending, READ_SIZE);
    socket_acknowledge_at_once(conn->fd);
    ssize_t count =
        conn->tls ? SSL_read(conn->tls, room, READ_SIZE) : recv(conn->fd, room, READ_SIZE, 0);
    if (count <= 0)
        return reader_over(room, 0);
    pending->length += (size_t)count;
    connection_scan(conn, conn->sighting.site, pending->data, pending->length);
    return reader_over(room, (size_t)count);
}

void connection_write(const struct connection *conn, const void *bytes, size_t size)
{
    if (conn->tls)
        SSL_write(conn->tls, bytes, (int)size);
    else
        send(conn->fd, bytes, size, MSG_NOSIGNAL);
}

static void on_head(void *context, const char *head)
{
    struct connection *conn = context;
    conn->server->on_head(conn, head);
}

/* The protocol to switch to, or NULL. RFC 6455, section 4.4, has only one version of WebSocket. */
static const char *upgrade_of(const char *head)
{
    if (head_has(head, "upgrade", "h2c"))
        return "h2c";
    if (head_has(head, "sec-websocket-version", "") &&
        !head_has(head, "sec-websocket-version", "13"))
        return NULL;
    return head_has(head, "upgrade", "websocket") ? "websocket" : NULL;
}

static char *response_to(struct connection *conn, const char *head)
{
    AUTO_FREE char *own = conn->server->respond(conn, head);
    const char *upgrade = upgrade_of(head);
    if (upgrade)
        return xformat(
            "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n",
            upgrade);
    return xstrdup(own ? own : "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
}

static bool agreed_http2(const struct connection *conn)
{
    const uint8_t *protocol;
    unsigned length = 0;
    if (conn->tls)
        SSL_get0_alpn_selected(conn->tls, &protocol, &length);
    return length;
}

/* A probe with no fence may take a stranger for its proxy, and go on with TLS after a CONNECT. */
static bool answer(void *context, const char *head)
{
    struct connection *conn = context;
    AUTO_FREE char *response = response_to(conn, head);
    connection_write(conn, response, strlen(response));
    if (!conn->tls && conn->sighting.site != SITE_FRONT && text_starts(head, "CONNECT ") &&
        starts_tls(conn))
        return start_tls(conn) && !agreed_http2(conn);
    return !upgrade_of(head);
}

/* Gives the bytes that follow an upgrade, or none at the end. */
static struct reader serve_http1(struct connection *conn, struct reader bytes)
{
    struct requests requests = {on_head, answer, .context = conn};
    while (bytes.left && !requests.stopped) {
        reader_take(&bytes, requests_feed(&requests, bytes.at, bytes.left));
        if (!bytes.left)
            bytes = connection_read(conn);
    }
    requests_free(&requests);
    return bytes;
}

static bool starts_http2(struct reader bytes)
{
    return bytes.left >= strlen("PRI *") && memcmp(bytes.at, "PRI *", strlen("PRI *")) == 0;
}

static void serve_http(struct connection *conn)
{
    bool agreed = agreed_http2(conn);
    struct reader bytes = connection_read(conn);
    if (!agreed && !starts_http2(bytes))
        bytes = serve_http1(conn, bytes);
    if (agreed || starts_http2(bytes))
        connection_serve_http2(conn, bytes);
    else
        while (bytes.left)
            bytes = connection_read(conn);
}

void connection_serve(struct connection *conn)
{
    if (!starts_tls(conn) || start_tls(conn)) {
        serve_http(conn);
        return;
    }
    /* Another server might have taken this hello, so the rest of it is read too. */
    shutdown(conn->fd, SHUT_WR);
    while (connection_read(conn).left)
        ;
}

void connection_finish(struct connection *conn)
{
    SSL_free(conn->tls);
    conn->tls = NULL;
    buffer_free(&conn->pending);
}
