#include "canary/probe/net/proxy.h"

#include "base/os/process.h"
#include "base/reader.h"
#include "base/text.h"
#include "canary/probe/net/guard.h"
#include "canary/probe/net/send.h"
#include "canary/probe/net/stream.h"

#include <openssl/evp.h>
#include <string.h>
#include <strings.h>

/* RFC 1928 and RFC 1929, and the protocol notes of SOCKS 4 and 4a. */

enum {
    COMMAND_CONNECT = 1,
    COMMAND_ASSOCIATE = 3,
    METHOD_NONE = 0,
    METHOD_PASSWORD = 2,
    TYPE_IPV4 = 1,
    TYPE_NAME = 3,
    TYPE_IPV6 = 4,
    GRANTED_4 = 90,
    LAST_CODE_4 = 93,
    FORWARD_MS = 20
};

/* An HTTP server waits for the end of a head. With one in the first message, it answers at once. */
#define END_OF_HEAD "\r\n\r\n"

static bool read_at_least(struct stream *stream, struct buffer *in, size_t size)
{
    while (in->length < size)
        if (!stream_read(stream, in))
            return false;
    return true;
}

static void send_buffer(struct stream *stream, struct buffer *out)
{
    stream_write(stream, out->data, out->length);
    buffer_free(out);
}

static void add_counted(struct buffer *out, const char *text)
{
    buffer_add_number(out, 1, (uint32_t)strlen(text));
    buffer_add_text(out, text);
}

static bool parse_literal(struct address *address, const char *host)
{
    size_t bracket = *host == '[';
    return address_parse(address, host + bracket, strlen(host) - 2 * bracket);
}

static void note_code(struct stream *stream, uint8_t code, uint8_t granted)
{
    attempt_note(stream->attempt, "SOCKS reply %u", code);
    if (code != granted)
        stream_close(stream);
}

bool socks4_connect(struct stream *stream, const struct proxy *proxy, const char *host,
                    uint16_t port)
{
    AUTO_BUFFER struct buffer in = {0};
    struct buffer out = {0};
    struct address address;
    bool literal = parse_literal(&address, host) && address.family == AF_INET;
    const char *user = proxy->protocol == PROXY_SOCKS4 ? proxy->user : END_OF_HEAD;
    size_t bracket = *host == '[';
    buffer_add(&out, (uint8_t[]){4, COMMAND_CONNECT}, 2);
    buffer_add_number(&out, 2, port);
    buffer_add(&out, literal ? address.bytes : (uint8_t[]){0, 0, 0, 1}, 4);
    buffer_add(&out, user, strlen(user) + 1);
    if (!literal) {
        buffer_add(&out, host + bracket, strlen(host) - 2 * bracket);
        buffer_add_number(&out, 1, 0);
    }
    send_buffer(stream, &out);
    if (!read_at_least(stream, &in, 8) || in.data[1] < GRANTED_4 || in.data[1] > LAST_CODE_4 ||
        in.data[0] != 0) {
        stream_close(stream);
        return false;
    }
    note_code(stream, in.data[1], GRANTED_4);
    return true;
}

static bool log_in(struct stream *stream, const struct proxy *proxy)
{
    AUTO_BUFFER struct buffer in = {0};
    struct buffer out = {0};
    buffer_add_number(&out, 1, 1);
    add_counted(&out, proxy->user);
    add_counted(&out, proxy->password);
    send_buffer(stream, &out);
    return read_at_least(stream, &in, 2) && in.data[1] == 0;
}

static bool greet(struct stream *stream, const struct proxy *proxy)
{
    AUTO_BUFFER struct buffer in = {0};
    struct buffer out = {0};
    bool expected = proxy->protocol == PROXY_SOCKS5;
    const char *more = expected ? "" : END_OF_HEAD; /* methods that nobody has been assigned */
    buffer_add(&out, (uint8_t[]){5, (uint8_t)(1 + proxy->has_login + strlen(more))}, 2);
    if (proxy->has_login)
        buffer_add_number(&out, 1, METHOD_PASSWORD);
    buffer_add_number(&out, 1, METHOD_NONE);
    buffer_add_text(&out, more);
    send_buffer(stream, &out);
    if (!read_at_least(stream, &in, 2) || in.data[0] != 5) {
        stream_close(stream);
        return false;
    }
    if (in.data[1] == METHOD_NONE || (in.data[1] == METHOD_PASSWORD && log_in(stream, proxy)))
        return true;
    if (expected)
        attempt_fault(stream->attempt, "the proxy did not accept the login");
    stream_close(stream);
    return true;
}

static void add_destination(struct buffer *out, const char *host, uint16_t port)
{
    struct address address;
    if (parse_literal(&address, host)) {
        buffer_add_number(out, 1, address.family == AF_INET ? TYPE_IPV4 : TYPE_IPV6);
        buffer_add(out, address.bytes, address_size(&address));
    } else {
        buffer_add_number(out, 1, TYPE_NAME);
        add_counted(out, host);
        const char *nul = strstr(host, SOCKS_NUL);
        if (nul)
            out->data[out->length - strlen(nul)] = '\0';
    }
    buffer_add_number(out, 2, port);
}

/* False if the reply is not whole yet. A name in it leaves the address alone. */
static bool parse_reply(const struct buffer *in, struct target *bound)
{
    struct reader reply = reader_over(in->data, in->length);
    reader_take(&reply, 3);
    uint32_t type = reader_number(&reply, 1);
    struct reader host = type == TYPE_NAME ? reader_vector(&reply, 1)
                                           : reader_take(&reply, type == TYPE_IPV6 ? 16 : 4);
    bound->port = (uint16_t)reader_number(&reply, 2);
    if (!reply.failed && type != TYPE_NAME)
        bound->address = address_from_bytes(type == TYPE_IPV6 ? AF_INET6 : AF_INET, host.at);
    return !reply.failed;
}

/* Gives the address that the server has bound. */
static struct target command(struct stream *stream, uint8_t code, const char *host, uint16_t port)
{
    AUTO_BUFFER struct buffer in = {0};
    struct buffer out = {0};
    struct target bound = {0};
    buffer_add(&out, (uint8_t[]){5, code, 0}, 3);
    add_destination(&out, host, port);
    send_buffer(stream, &out);
    if (read_at_least(stream, &in, 2))
        note_code(stream, in.data[1], 0);
    while (stream->fd >= 0 && !parse_reply(&in, &bound))
        stream_read(stream, &in);
    return bound;
}

bool socks5_connect(struct stream *stream, const struct proxy *proxy, const char *host,
                    uint16_t port)
{
    bool answered = greet(stream, proxy);
    command(stream, COMMAND_CONNECT, host, port);
    return answered;
}

void socks5_send_datagram(struct stream *stream, const struct proxy *proxy, const char *host,
                          uint16_t port)
{
    AUTO_BUFFER struct buffer out = {0};
    greet(stream, proxy);
    struct target relay = command(stream, COMMAND_ASSOCIATE, "0.0.0.0", 0);
    struct address any = {.family = relay.address.family};
    if (address_equal(&relay.address, &any))
        relay.address = proxy->address;
    if (stream->fd < 0 || !relay.address.family)
        return;
    if (address_equal(&relay.address, &proxy->address))
        guard_add_address(&relay.address, relay.port);
    buffer_add_number(&out, 3, 0);
    add_destination(&out, host, port);
    buffer_add_text(&out, stream->attempt->token);
    send_packet(stream->attempt, socket_open(stream->attempt, relay.address.family, SOCK_DGRAM, 0),
                &relay.address, relay.port, out.data, out.length);
    fd_wait(stream->fd, attempt_wait(stream->attempt, FORWARD_MS));
}

static const struct scheme {
    const char *prefix;
    enum proxy_protocol protocol;
    uint16_t port;
} schemes[] = {
    {"http://", PROXY_HTTP, 80},       {"socks://", PROXY_SOCKS5, 1080},
    {"socks4://", PROXY_SOCKS4, 1080}, {"socks4a://", PROXY_SOCKS4, 1080},
    {"socks5://", PROXY_SOCKS5, 1080}, {"socks5h://", PROXY_SOCKS5, 1080},
};

/* Moves *url past it. */
static const struct scheme *take_scheme(const char **url)
{
    for (size_t i = 0; i < COUNT(schemes); i++) {
        size_t length = strlen(schemes[i].prefix);
        if (strncasecmp(*url, schemes[i].prefix, length) == 0) {
            *url += length;
            return &schemes[i];
        }
    }
    return strstr(*url, "://") ? NULL : &schemes[0];
}

/* RFC 3986, section 2.1. */
static bool percent_decode(char *out, size_t size, const char *text, const char *end)
{
    size_t length = 0;
    for (; text < end && length + 1 < size; length++) {
        bool escape = *text == '%' && end - text >= 3 && text_hex_digit(text[1]) >= 0 &&
                      text_hex_digit(text[2]) >= 0;
        out[length] = *text;
        if (escape)
            out[length] = (char)(text_hex_digit(text[1]) * 16 + text_hex_digit(text[2]));
        text += escape ? 3 : 1;
    }
    out[length] = '\0';
    return text >= end;
}

static bool parse_login(struct proxy *proxy, const char *start, const char *end)
{
    const char *colon = memchr(start, ':', (size_t)(end - start));
    proxy->has_login = true;
    return percent_decode(proxy->user, sizeof proxy->user, start, colon ? colon : end) &&
           percent_decode(proxy->password, sizeof proxy->password, colon ? colon + 1 : end, end);
}

bool proxy_parse(struct proxy *proxy, struct name *name, const char *url)
{
    const struct scheme *scheme = take_scheme(&url);
    const char *at = strrchr(url, '@'), *host = at ? at + 1 : url;
    struct target target;
    *proxy = (struct proxy){0};
    if (!scheme || (at && !parse_login(proxy, url, at)) ||
        !target_parse(&target, host, strcspn(host, "/"), scheme->port))
        return false;
    proxy->protocol = scheme->protocol;
    proxy->address = target.address;
    proxy->port = target.port;
    *name = target.name;
    return true;
}

bool proxy_same(const struct proxy *a, const struct proxy *b)
{
    return address_equal(&a->address, &b->address) && a->port == b->port;
}

/* RFC 7617, section 2. */
void proxy_log_in(struct stream *stream, const struct proxy *proxy)
{
    char pair[sizeof proxy->user + sizeof proxy->password];
    uint8_t encoded[4 * (sizeof pair / 3 + 1) + 1];
    stream->to_proxy = true;
    if (!proxy->has_login)
        return;
    text_format(pair, sizeof pair, "%s:%s", proxy->user, proxy->password);
    EVP_EncodeBlock(encoded, (const uint8_t *)pair, (int)strlen(pair));
    text_format(stream->login, sizeof stream->login, "Proxy-Authorization: Basic %s\r\n",
                (const char *)encoded);
    stream->login_due = true;
}

bool proxy_open_tunnel(struct stream *stream, const struct proxy *proxy, const char *host,
                       uint16_t port)
{
    if (proxy->protocol == PROXY_SOCKS4)
        return socks4_connect(stream, proxy, host, port);
    if (proxy->protocol == PROXY_SOCKS5)
        return socks5_connect(stream, proxy, host, port);
    proxy_log_in(stream, proxy);
    stream_print(stream, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n\r\n", host, port, host, port);
    return stream_await_tunnel(stream) != 0;
}
