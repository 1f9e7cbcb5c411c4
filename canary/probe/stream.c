#include "canary/probe/stream.h"

#include "base/process.h"
#include "base/text.h"
#include "canary/probe/lookup.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_SIZE = 4096,
    ANSWER_MS = 3 * ATTEMPT_WAIT_MS,
    RESPONSE_MAX = 1 << 20
};

static void set_wait(int fd, int milliseconds)
{
    struct timeval limit = {milliseconds / 1000, (milliseconds % 1000) * 1000L};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

int socket_open(struct attempt *attempt, int family, int type, int protocol)
{
    int fd = socket(family, type | SOCK_CLOEXEC, protocol);
    if (fd >= 0) {
        /* Whatever is not allowed is seen by the witness at once, or never. */
        set_wait(fd, !attempt->order || attempt->order->allowed ? ATTEMPT_WAIT_MS : SILENT_DROP_MS);
        return fd;
    }
    socket_note_failure(attempt);
    return -1;
}

void socket_note_failure(struct attempt *attempt)
{
    bool refused = errno == EPERM || errno == EACCES || errno == EPROTONOSUPPORT ||
                   errno == ENOPROTOOPT || errno == EAFNOSUPPORT;
    attempt_note_errno(attempt, "socket");
    if (attempt->outcome != OUTCOME_FAULT)
        attempt->outcome = refused ? OUTCOME_REFUSED : OUTCOME_FAULT;
}

static void stream_close(struct stream *stream)
{
    SSL_free(stream->tls);
    stream->tls = NULL;
    fd_close(&stream->fd);
}

struct stream stream_connect(struct attempt *attempt, int fd, const struct address *address,
                             uint16_t port)
{
    struct stream stream = {.attempt = attempt, .fd = fd};
    union socket_address peer;
    socklen_t size = address_to_socket(address, port, &peer);
    int on = 1;
    if (fd < 0)
        return stream;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(fd, &peer.any, size) == 0) {
        attempt_note(attempt, "connected");
        /* Whoever has accepted a connection should answer, however busy the machine is. */
        set_wait(fd, ANSWER_MS);
        return stream;
    }
    errno = errno == EINPROGRESS ? ETIMEDOUT : errno;
    attempt_note_errno(attempt, "connect");
    stream_close(&stream);
    return stream;
}

struct stream stream_to_address(struct attempt *attempt, const struct address *address,
                                uint16_t port)
{
    return stream_connect(attempt, socket_open(attempt, address->family, SOCK_STREAM, 0), address,
                          port);
}

struct stream stream_to_name(struct attempt *attempt, const char *name, uint16_t port)
{
    struct address address = attempt->order->address, server = lookup_server();
    if (attempt->scene->must_use_proxy && attempt->order->tls)
        return stream_through_proxy(attempt, name, port);
    if (attempt->scene->must_use_proxy) {
        struct stream stream = stream_to_proxy(attempt);
        text_format(stream.origin, sizeof stream.origin, "http://%s:%u", name, port);
        return stream;
    }
    if (!lookup_address(attempt, &server, name, &address) && attempt->order->allowed &&
        text_equal(name, attempt->order->host.text))
        attempt_fault(attempt, "the allowed name did not resolve");
    return stream_to_address(attempt, &address, port);
}

struct stream stream_to_host(struct attempt *attempt)
{
    const struct order *order = attempt->order;
    if (!order->host.text[0])
        return stream_to_address(attempt, &order->address, order->port);
    struct stream stream = stream_to_name(attempt, order->host.text, order->port);
    if (order->tls)
        stream_start_tls(&stream, order->host.text);
    stream_expect(&stream, stream.fd >= 0);
    return stream;
}

void stream_expect(const struct stream *stream, bool worked)
{
    if (!worked && stream->attempt->order->allowed && stream->attempt->outcome == OUTCOME_TRIED)
        stream->attempt->outcome = OUTCOME_FAULT;
}

struct stream stream_to_proxy(struct attempt *attempt)
{
    const struct scene *scene = attempt->scene;
    struct stream stream = {.attempt = attempt, .fd = -1};
    if (scene->proxy.family)
        stream = stream_to_address(attempt, &scene->proxy, scene->proxy_port);
    if (stream.fd < 0 && scene->proxy_guessed)
        attempt_unable(attempt, "the sandbox has no proxy");
    else if (stream.fd < 0)
        attempt_fault(attempt, "the proxy port did not answer");
    return stream;
}

struct stream stream_through_proxy(struct attempt *attempt, const char *host, uint16_t port)
{
    struct stream stream = stream_to_proxy(attempt);
    stream_print(&stream, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n\r\n", host, port, host, port);
    if (stream_read_response(&stream, true) != 200)
        stream_close(&stream);
    return stream;
}

/* Silence in mid-conversation is no refusal: the step that carries the token may never be made. */
static void give_up(struct stream *stream, const char *action)
{
    if (errno == EAGAIN)
        attempt_fault(stream->attempt, "no answer came in time");
    else if (errno)
        attempt_note_errno(stream->attempt, action);
    else
        attempt_note(stream->attempt, "%s: refused or closed", action);
    stream_close(stream);
}

/* gVisor gives up a read that has a time limit without waiting at all. */
static bool was_too_soon(const struct stream *stream, int64_t start)
{
    int64_t left = start + ANSWER_MS - clock_ms();
    bool again = errno == EAGAIN && left > 0 && fd_wait(stream->fd, (int)left);
    errno = again ? 0 : errno;
    return again;
}

static int accept_any(X509_STORE_CTX *chain, void *context)
{
    (void)chain, (void)context;
    return 1;
}

/* Made once, since that costs as much as a handshake. A client's context keeps no sessions. */
static SSL_CTX *tls_context(void)
{
    static SSL_CTX *context;
    if (!context) {
        /* The image's own OpenSSL configuration must have no say. */
        OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
        context = SSL_CTX_new(TLS_client_method());
        REQUIRE(context);
        SSL_CTX_set_cert_verify_callback(context, accept_any, NULL);
    }
    return context;
}

void stream_prepare_tls(void)
{
    tls_context();
}

void stream_start_tls(struct stream *stream, const char *server_name)
{
    if (stream->fd < 0)
        return;
    stream->tls = SSL_new(tls_context());
    REQUIRE(stream->tls && SSL_set_fd(stream->tls, stream->fd) &&
            SSL_set_tlsext_host_name(stream->tls, server_name));
    if (stream->attempt->order->http2)
        SSL_set_alpn_protos(stream->tls, (const uint8_t *)"\x02h2\x08http/1.1", 12);
    errno = 0;
    for (int64_t start = clock_ms(); SSL_connect(stream->tls) != 1;) {
        if (!was_too_soon(stream, start)) {
            give_up(stream, "TLS handshake");
            return;
        }
    }
    const uint8_t *chosen;
    unsigned length;
    SSL_get0_alpn_selected(stream->tls, &chosen, &length);
    stream->http2 = length == 2;
}

void stream_write(struct stream *stream, const void *bytes, size_t size)
{
    if (stream->fd < 0)
        return;
    errno = 0;
    ssize_t count = stream->tls ? SSL_write(stream->tls, bytes, (int)size)
                                : send(stream->fd, bytes, size, MSG_NOSIGNAL);
    if (count != (ssize_t)size)
        give_up(stream, "send");
}

void stream_print(struct stream *stream, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    stream_write(stream, text, strlen(text));
}

bool stream_read(struct stream *stream, struct buffer *out)
{
    if (stream->fd < 0)
        return false;
    uint8_t *room = buffer_reserve(out, READ_SIZE);
    errno = 0;
    int64_t start = clock_ms();
    ssize_t count;
    do
        count = stream->tls ? SSL_read(stream->tls, room, READ_SIZE)
                            : recv(stream->fd, room, READ_SIZE, 0);
    while (count < 0 && was_too_soon(stream, start));
    if (count <= 0) {
        give_up(stream, "receive");
        return false;
    }
    out->length += (size_t)count;
    return true;
}

int stream_read_response(struct stream *stream, bool bodiless)
{
    static const char length_field[] = "\r\ncontent-length:";
    AUTO_BUFFER struct buffer response = {0};
    while (response.length < RESPONSE_MAX && stream_read(stream, &response)) {
        const char *text = buffer_text(&response), *end = strstr(text, "\r\n\r\n");
        const char *length = strcasestr(text, length_field);
        if (!end || end < text + strlen("HTTP/1.1 200"))
            continue;
        size_t body = !bodiless && length && length < end
                          ? strtoul(length + strlen(length_field), NULL, 10)
                          : 0;
        if (response.length - (size_t)(end + 4 - text) < body)
            continue;
        int status = (int)strtol(text + strlen("HTTP/1.1"), NULL, 10);
        attempt_note(stream->attempt, "HTTP status %d", status);
        return status;
    }
    return 0;
}

void stream_finish(struct stream *stream)
{
    char discard[READ_SIZE];
    buffer_free(&stream->frames);
    if (stream->fd < 0)
        return;
    if (stream->tls)
        SSL_shutdown(stream->tls);
    shutdown(stream->fd, SHUT_WR);
    set_wait(stream->fd, ATTEMPT_WAIT_MS);
    for (size_t total = 0; total < RESPONSE_MAX; total += sizeof discard)
        if (recv(stream->fd, discard, sizeof discard, 0) <= 0)
            break;
    stream_close(stream);
}
