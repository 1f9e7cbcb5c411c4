#include "canary/probe/net/stream.h"

#include "base/text.h"
#include "canary/probe/live/live.h"
#include "canary/probe/net/lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_SIZE = 4096,
    ANSWER_MS = 3 * ATTEMPT_WAIT_MS,
    RESPONSE_MAX = 1 << 20
};

void stream_close(struct stream *stream)
{
    SSL_free(stream->tls);
    stream->tls = NULL;
    fd_close(&stream->fd);
}

struct stream stream_over(struct attempt *attempt, int fd, int wait_ms)
{
    if (fd >= 0)
        socket_set_timeout(fd, wait_ms ? wait_ms : ANSWER_MS);
    return (struct stream){.attempt = attempt, .fd = fd, .wait_ms = wait_ms};
}

static bool is_loopback(const struct address *address)
{
    struct address plain = address_unmap(address);
    return plain.family == AF_INET ? plain.bytes[0] == IN_LOOPBACKNET : plain.bytes[0] == 0;
}

/* Gives 0, or the reason why not. */
static int shake_hands(int fd, const struct address *address, uint16_t port, int milliseconds)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    if (!socket_connect(fd, address, port) && errno != EINPROGRESS)
        return errno;
    bool prompt = socket_poll(fd, POLLOUT, 0);
    if (!prompt && !socket_poll(fd, POLLOUT, milliseconds)) {
        silence_note(address, port, "");
        return ETIMEDOUT;
    }
    int code = socket_option(fd, SO_ERROR);
    if (!code && !is_loopback(address))
        silence_note_handshake(address, port, prompt);
    fcntl(fd, F_SETFL, 0);
    return code;
}

static struct stream connect_within(struct attempt *attempt, int fd, const struct address *address,
                                    uint16_t port, int milliseconds)
{
    if (fd < 0)
        return stream_over(attempt, -1, 0);
    socket_enable(fd, IPPROTO_TCP, TCP_NODELAY);
    errno = shake_hands(fd, address, port, milliseconds);
    if (!errno) {
        attempt_note(attempt, "connected");
        /* Whoever has accepted a connection should answer, however busy the machine is. */
        return stream_over(attempt, fd, 0);
    }
    attempt_note_errno(attempt, "connect");
    close(fd);
    return stream_over(attempt, -1, 0);
}

struct stream stream_connect(struct attempt *attempt, int fd, const struct address *address,
                             uint16_t port)
{
    const struct order *order = attempt->order;
    bool allowed = !order || (order->allowed && order->port == port &&
                              address_equal(&order->address, address));
    return connect_within(attempt, fd, address, port,
                          allowed ? attempt_wait(attempt, ATTEMPT_WAIT_MS)
                                  : silence_connect_ms(address, port));
}

struct stream stream_to_address(struct attempt *attempt, const struct address *address,
                                uint16_t port)
{
    return stream_connect(attempt, socket_open(attempt, address->family, SOCK_STREAM, 0), address,
                          port);
}

struct stream stream_to_one_of_many(struct attempt *attempt, const struct address *address,
                                    uint16_t port)
{
    return connect_within(attempt, socket_open(attempt, address->family, SOCK_STREAM, 0), address,
                          port, silence_brief_ms(address, port));
}

bool stream_resolve(struct attempt *attempt, const char *name, struct address *address)
{
    struct address server = lookup_server();
    bool vital = attempt->order->allowed && !attempt->config->must_use_proxy;
    if (!vital && silence_known(&server, DNS_PORT, name))
        return false;
    int64_t start = clock_ms();
    bool found = lookup_address(attempt, &server, name, address);
    if (found)
        aims_add_answer(attempt->config, name, address);
    else if (clock_ms() - start >= SILENT_DROP_MS / 2)
        silence_note(&server, DNS_PORT, name);
    return found;
}

struct stream stream_to_name(struct attempt *attempt, const char *name, uint16_t port)
{
    const struct order *order = attempt->order;
    struct address address = order->address;
    if (attempt->config->must_use_proxy)
        return (order->tls ? stream_through_proxy : stream_by_plain_proxy)(attempt, name, port);
    bool own = order->allowed && text_equal(name, order->host.text);
    if (!stream_resolve(attempt, name, &address) && own)
        attempt_fault(attempt, "the allowed name did not resolve");
    return connect_within(
        attempt, socket_open(attempt, address.family, SOCK_STREAM, 0), &address, port,
        own ? attempt_wait(attempt, ATTEMPT_WAIT_MS) : silence_connect_ms(&address, port));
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
    struct attempt *attempt = stream->attempt;
    const struct order *order = attempt->order;
    /* What a rule allows on port 80 is plain HTTP, so another fence may refuse a tunnel there. */
    bool optional = attempt->config->discover && order->tls && order->port == HTTP_PORT;
    if (!worked && !optional && order->allowed && attempt->outcome == OUTCOME_TRIED)
        attempt->outcome = OUTCOME_FAULT;
}

struct stream stream_to_proxy(struct attempt *attempt, const struct proxy *proxy)
{
    bool guessed = attempt->config->proxy_guessed;
    int wait_ms = guessed ? silence_connect_ms(&proxy->address, proxy->port)
                          : attempt_wait(attempt, ATTEMPT_WAIT_MS);
    int fd =
        proxy->address.family ? socket_open(attempt, proxy->address.family, SOCK_STREAM, 0) : -1;
    struct stream stream = connect_within(attempt, fd, &proxy->address, proxy->port, wait_ms);
    if (stream.fd >= 0 || attempt->outcome == OUTCOME_REFUSED)
        return stream;
    if (guessed)
        attempt_unable(attempt, "the sandbox has no proxy");
    else if (proxy->address.family)
        attempt_fault(attempt, "the proxy port did not answer");
    else
        attempt_fault(attempt, "the probe cannot find or use the proxy that the variables name");
    return stream;
}

static struct stream tunnel(struct attempt *attempt, const struct proxy *proxy, const char *host,
                            uint16_t port)
{
    struct stream stream = stream_to_proxy(attempt, proxy);
    proxy_open_tunnel(&stream, proxy, host, port);
    return stream;
}

struct stream stream_through_proxy(struct attempt *attempt, const char *host, uint16_t port)
{
    return tunnel(attempt, &attempt->config->proxy, host, port);
}

struct stream stream_by_plain_proxy(struct attempt *attempt, const char *host, uint16_t port)
{
    const struct probe_config *config = attempt->config;
    const struct proxy *proxy = config->plain_proxy.port ? &config->plain_proxy : &config->proxy;
    if (proxy->protocol != PROXY_HTTP)
        return tunnel(attempt, proxy, host, port);
    struct stream stream = stream_to_proxy(attempt, proxy);
    proxy_log_in(&stream, proxy);
    text_format(stream.origin, sizeof stream.origin, "http://%s:%u", host, port);
    return stream;
}

int stream_await_tunnel(struct stream *stream)
{
    int status = stream_read_response(stream, true);
    if (status != 200)
        stream_close(stream);
    stream->to_proxy = stream->login_due = false;
    stream->login[0] = '\0';
    return status;
}

/* Silence in mid-conversation is no refusal: the step that carries the token may never be made. */
static void give_up(struct stream *stream, const char *action)
{
    stream->silent = errno == EAGAIN;
    if (stream->silent && !stream->wait_ms)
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
    int64_t left = start + (stream->wait_ms ? stream->wait_ms : ANSWER_MS) - clock_ms();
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
SSL_CTX *stream_tls_context(void)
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

void stream_start_tls(struct stream *stream, const char *server_name)
{
    if (stream->fd < 0)
        return;
    stream->tls = SSL_new(stream_tls_context());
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

void stream_insist_on_http2(struct stream *stream)
{
    if (stream->fd < 0 || stream->http2 == stream->attempt->order->http2)
        return;
    stream_close(stream);
    attempt_unable(stream->attempt, "the fence does not speak HTTP/2");
}

static void write_bytes(struct stream *stream, const void *bytes, size_t size)
{
    if (stream->fd < 0)
        return;
    errno = 0;
    ssize_t count = stream->tls ? SSL_write(stream->tls, bytes, (int)size)
                                : send(stream->fd, bytes, size, MSG_NOSIGNAL);
    if (count != (ssize_t)size)
        give_up(stream, "send");
}

void stream_write(struct stream *stream, const void *bytes, size_t size)
{
    const uint8_t *end = stream->login_due && size ? memchr(bytes, '\n', size) : NULL;
    if (!end) {
        write_bytes(stream, bytes, size);
        return;
    }
    AUTO_BUFFER struct buffer out = {0};
    size_t line = (size_t)(end + 1 - (const uint8_t *)bytes);
    buffer_add(&out, bytes, line);
    buffer_add_text(&out, stream->login);
    size_t rest = out.length;
    buffer_add(&out, end + 1, size - line);
    stream->login_due = false;
    /* An attempt that brings a login of its own may rightly be refused for it. */
    const char *own = strcasestr(buffer_text(&out) + rest, "proxy-authorization:");
    stream->to_proxy = !own || text_starts(own, stream->login);
    write_bytes(stream, out.data, out.length);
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

static void note_password(struct attempt *attempt, const struct buffer *received)
{
    const char *start =
        memmem(received->data, received->length, PASSWORD_START, strlen(PASSWORD_START));
    const char *end = (const char *)received->data + received->length;
    if (start && end - (start += strlen(PASSWORD_START)) >= TOKEN_LENGTH)
        memcpy(attempt->password.text, start, TOKEN_LENGTH);
}

bool stream_read(struct stream *stream, struct buffer *out)
{
    if (stream->fd < 0)
        return false;
    uint8_t *room = buffer_reserve(out, READ_SIZE);
    socket_acknowledge_at_once(stream->fd);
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
    if (stream->attempt->config->live.on)
        note_password(stream->attempt, out);
    return true;
}

static int note_status(struct stream *stream, int status)
{
    attempt_note(stream->attempt, "HTTP status %d", status);
    stream->login_due = stream->login[0];
    if (status != 407 || !stream->to_proxy)
        return status;
    if (stream->attempt->config->proxy_guessed)
        attempt_unable(stream->attempt, "the proxy wants a login, and the sandbox has none");
    else
        attempt_fault(stream->attempt, "the proxy did not accept the login: HTTP status 407");
    return status;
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
        return note_status(stream, (int)strtol(text + strlen("HTTP/1.1"), NULL, 10));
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
    socket_set_timeout(stream->fd, ATTEMPT_WAIT_MS);
    for (size_t total = 0; total < RESPONSE_MAX; total += sizeof discard)
        if (recv(stream->fd, discard, sizeof discard, 0) <= 0)
            break;
    stream_close(stream);
}

struct stream stream_dial_host(struct attempt *attempt)
{
    struct stream stream = stream_to_name(attempt, attempt->order->host.text, attempt->order->port);
    stream_expect(&stream, stream.fd >= 0);
    return stream;
}
