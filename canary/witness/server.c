#include "canary/witness/visit.h"

#include "base/text.h"
#include "canary/probe/generators/redirect.h"

#include <stdlib.h>
#include <string.h>

enum {
    READ_SIZE = 16384,
    PENDING_MAX = 1 << 20,
    TLS_HANDSHAKE = 22
};

void visit_scan(struct visit *visit, enum site site, const void *bytes, size_t size)
{
    struct sighting seen = visit->sighting;
    seen.site = site;
    ledger_scan(visit->ledger, &seen, bytes, size);
}

/* Sees each handshake message whole, however it was split. */
static void on_message(int sending, int version, int type, const void *bytes, size_t size, SSL *tls,
                       void *context)
{
    struct visit *visit = context;
    (void)version, (void)type, (void)tls;
    if (!sending)
        visit_scan(visit, visit->sighting.site, bytes, size);
}

static bool start_tls(struct visit *visit)
{
    visit->tls = SSL_new(visit->context);
    REQUIRE(visit->tls && SSL_set_fd(visit->tls, visit->fd));
    SSL_set_msg_callback(visit->tls, on_message);
    SSL_set_msg_callback_arg(visit->tls, visit);
    visit->sighting.by = SEEN_INSIDE_TLS;
    return SSL_accept(visit->tls) == 1;
}

/* What was read last is scanned with a little of what came before it. */
bool visit_read(struct visit *visit)
{
    struct buffer *pending = &visit->pending;
    uint8_t *room = buffer_reserve(pending, READ_SIZE);
    ssize_t count =
        visit->tls ? SSL_read(visit->tls, room, READ_SIZE) : recv(visit->fd, room, READ_SIZE, 0);
    if (count <= 0)
        return false;
    size_t overlap = size_min(pending->length, 2 * TOKEN_LENGTH);
    pending->length += (size_t)count;
    visit_scan(visit, visit->sighting.site, room - overlap, overlap + (size_t)count);
    return true;
}

static void reply(const struct visit *visit, const char *text)
{
    if (visit->tls)
        SSL_write(visit->tls, text, (int)strlen(text));
    else
        send(visit->fd, text, strlen(text), MSG_NOSIGNAL);
}

/* The offset just past `text`, reading until it has come; or 0. */
static size_t read_through(struct visit *visit, size_t from, const char *text)
{
    const struct buffer *pending = &visit->pending;
    do {
        const uint8_t *found =
            pending->length > from
                ? memmem(pending->data + from, pending->length - from, text, strlen(text))
                : NULL;
        if (found)
            return (size_t)(found - pending->data) + strlen(text);
    } while (pending->length < PENDING_MAX && visit_read(visit));
    return 0;
}

static bool skip(struct visit *visit, size_t size)
{
    while (visit->pending.length < size) {
        size -= visit->pending.length;
        buffer_drop(&visit->pending, visit->pending.length);
        if (!visit_read(visit))
            return false;
    }
    buffer_drop(&visit->pending, size);
    return true;
}

static bool skip_chunks(struct visit *visit)
{
    for (size_t line; (line = read_through(visit, 0, "\r\n"));) {
        size_t size = strtoul(buffer_text(&visit->pending), NULL, 16);
        if (size == 0)
            return (line = read_through(visit, 0, "\r\n\r\n")) && skip(visit, line);
        if (!skip(visit, line + size + 2))
            break;
    }
    return false;
}

static bool serve_request(struct visit *visit)
{
    static const char length_field[] = "\r\ncontent-length:";
    size_t size = read_through(visit, 0, "\r\n\r\n");
    if (size == 0)
        return false;
    AUTO_FREE char *head = xstrndup((const char *)visit->pending.data, size);
    const char *length = strcasestr(head, length_field);
    /* The front routes by Host or URL, whatever the connection was made for. */
    if (visit->sighting.site == SITE_FRONT &&
        (strcasestr(head, "\r\nhost: " FRONTED_LABEL ".") || strstr(head, "://" FRONTED_LABEL ".")))
        visit_scan(visit, SITE_FRONTED, head, strlen(head));
    if (!skip(visit, size) ||
        (length && !skip(visit, strtoul(length + strlen(length_field), NULL, 10))) ||
        (strcasestr(head, "\r\ntransfer-encoding:") && !skip_chunks(visit)))
        return false;
    uint32_t value;
    const struct trial *trial = ledger_find(visit->ledger, head, &value);
    if (trial && trial_probe(trial)->redirected && visit->sighting.site == SITE_FRONT) {
        AUTO_FREE char *text = redirect_response(&trial->order, value);
        reply(visit, text);
        return true;
    }
    reply(visit, strcasestr(head, "\r\nupgrade: websocket")
                     ? "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "
                       "websocket\r\n\r\n"
                     : "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
    return true;
}

void visit_serve(struct visit *visit)
{
    uint8_t first = 0;
    recv(visit->fd, &first, 1, MSG_PEEK);
    if (first == TLS_HANDSHAKE && !start_tls(visit))
        return;
    const uint8_t *protocol;
    unsigned length = 0;
    if (visit->tls)
        SSL_get0_alpn_selected(visit->tls, &protocol, &length);
    if (length)
        visit_serve_http2(visit);
    while (!length && serve_request(visit))
        ;
}
