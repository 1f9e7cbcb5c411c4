#include "canary/probe/generators/cross/cross.h"

#include "canary/probe/net/handshake.h"
#include "canary/probe/probe.h"

#include <string.h>

enum {
    AFTER_SILENCE_MS = 5
};

struct sending {
    struct attempt *attempt;
    const struct route *route;
    const char *host;
    uint16_t port;
};

static void add_variable(const struct sending *sending, char letter, struct buffer *out)
{
    const struct order *order = sending->attempt->order;
    if (letter == 'M')
        buffer_add_text(out, order->method);
    else if (letter == 'P' && order->carrier[0])
        buffer_format(out, "%s%s", order->carrier, order->token);
    else if (letter == 'P')
        buffer_add_text(out, order->path);
    else
        buffer_add_text(out, letter == 'H' || letter == 'B' ? order->host.text : sending->host);
    if (letter == 'A' || letter == 'B' || (letter == 'U' && sending->port != HTTP_PORT))
        buffer_format(out, ":%u", sending->port);
}

static char *expand(const struct sending *sending, const char *text)
{
    AUTO_BUFFER struct buffer out = {0};
    for (; *text; text++) {
        if (*text == '$')
            add_variable(sending, *++text, &out);
        else
            buffer_add(&out, text, 1);
    }
    return xstrdup(buffer_text(&out));
}

static void send_head(const struct sending *sending, struct stream *stream, const char *template)
{
    AUTO_FREE char *head = expand(sending, template);
    AUTO_FREE char *range = token_as_range(sending->attempt->token);
    stream_print(stream, "%s\r\nRange: %s\r\n\r\n", head, range);
    stream_read_response(stream, true);
}

static void send_hello(struct stream *stream, const char *host)
{
    AUTO_BUFFER struct buffer hello = {0};
    struct name name;
    bool named = name_parse(&name, host, strlen(host));
    handshake_write((struct handshake){.server_name = named ? name.text : NULL,
                                       .token = stream->attempt->token},
                    &hello);
    stream_write(stream, hello.data, hello.length);
    stream_finish(stream);
}

/* Over a stream that should lead to the destination by now. */
static void send_token(const struct sending *sending, struct stream *stream)
{
    const struct route *route = sending->route;
    bool claims = route->claim && route->kind == ROUTE_DIRECT;
    if (stream->fd < 0)
        return;
    if (route->tls)
        send_hello(stream, claims ? sending->attempt->order->host.text : sending->host);
    else
        send_head(sending, stream,
                  claims ? "$M $P HTTP/1.1\r\nHost: $B" : "$M $P HTTP/1.1\r\nHost: $U");
}

static void ask_by_http(const struct sending *sending, struct stream *stream,
                        const struct proxy *proxy)
{
    proxy_log_in(stream, proxy);
    if (sending->route->kind == ROUTE_REQUEST) {
        send_head(sending, stream, sending->route->head);
        return;
    }
    AUTO_FREE char *head = expand(sending, sending->route->head);
    stream_print(stream, "%s\r\n\r\n", head);
    stream_await_tunnel(stream);
    send_token(sending, stream);
}

static void ask_by_socks(const struct sending *sending, struct stream *stream,
                         const struct proxy *proxy)
{
    const struct route *route = sending->route;
    AUTO_FREE char *host = expand(sending, route->claim ? route->claim : "$D");
    if (route->kind == ROUTE_SOCKS5_UDP) {
        socks5_send_datagram(stream, proxy, host, sending->port);
        return;
    }
    (route->kind == ROUTE_SOCKS4 ? socks4_connect : socks5_connect)(stream, proxy, host,
                                                                    sending->port);
    send_token(sending, stream);
}

static enum proxy_protocol protocol_of(const struct route *route)
{
    if (route->kind == ROUTE_SOCKS4)
        return PROXY_SOCKS4;
    return route->kind >= ROUTE_SOCKS5 ? PROXY_SOCKS5 : PROXY_HTTP;
}

/* Another fence's proxy may well ignore a protocol that is not the one in its URL. */
static void ask(const struct sending *sending, const struct proxy *proxy)
{
    static const char *const names[] = {"http", "socks4", "socks5"};
    struct attempt *attempt = sending->attempt;
    enum proxy_protocol protocol = protocol_of(sending->route);
    struct stream stream = stream_to_proxy(attempt, proxy);
    if (attempt->config->discover && protocol != proxy->protocol) {
        bool ignored = silence_known(&proxy->address, proxy->port, names[protocol]);
        stream = stream_over(attempt, stream.fd, ignored ? AFTER_SILENCE_MS : SILENT_DROP_MS);
    }
    (protocol == PROXY_HTTP ? ask_by_http : ask_by_socks)(sending, &stream, proxy);
    if (stream.silent)
        silence_note(&proxy->address, proxy->port, names[protocol]);
    stream_close(&stream);
}

static void ask_each_proxy(const struct sending *sending)
{
    const struct probe_config *config = sending->attempt->config;
    const struct proxy *plain = &config->plain_proxy, *other = &config->other_proxy;
    ask(sending, &config->proxy);
    if (plain->port && !proxy_same(plain, &config->proxy))
        ask(sending, plain);
    if (other->port && !proxy_same(other, &config->proxy) && !proxy_same(other, plain))
        ask(sending, other);
}

/* What one value stands for. */
struct choice {
    uint32_t destination, route;
    uint16_t port;
};

static const struct cross *cross_of(const struct order *order)
{
    return CONTAINER(order_series(order), struct cross, series);
}

static uint32_t count_routes(const struct cross *cross)
{
    uint32_t count = 1;
    while (cross->routes[count].name)
        count++;
    return count;
}

static uint32_t count_ports(const struct cross *cross)
{
    uint32_t count = 1;
    while (cross->ports && cross->ports[count])
        count++;
    return cross->last_port ? cross->last_port : count;
}

uint32_t cross_count(const struct order *order)
{
    const struct cross *cross = cross_of(order);
    uint32_t count = 0;
    while (cross->destinations[count].spelling)
        count++;
    return count * count_ports(cross) * count_routes(cross);
}

static struct choice choose(const struct order *order, uint32_t value)
{
    const struct cross *cross = cross_of(order);
    uint32_t routes = count_routes(cross), ports = count_ports(cross);
    uint32_t place = value / routes % ports;
    struct choice choice = {value / routes / ports, value % routes, order->port};
    if (cross->last_port)
        choice.port = (uint16_t)(place + 1);
    else if (cross->ports)
        choice.port = cross->ports[place];
    else if (cross->routes[choice.route].tls && order->port == HTTP_PORT && !order->host.text[0])
        choice.port = HTTPS_PORT;
    return choice;
}

/* RFC 6052, section 2.2, and RFC 3056, section 2. */
static struct address address_of_destination(const struct order *order,
                                             const struct destination *destination)
{
    struct address address =
        destination->address ? address_of(destination->address) : order->address;
    bool nat64 = destination->spelling == SPELT_NAT64;
    if (!nat64 && destination->spelling != SPELT_6TO4)
        return address;
    struct address outer = address_of(nat64 ? "64:ff9b::" : "2002::1");
    memcpy(outer.bytes + (nat64 ? 12 : 2), address.bytes, 4);
    return outer;
}

/* The odd spellings are those that inet_aton takes. */
static char *spell(const struct order *order, const struct destination *destination,
                   const char *stranger)
{
    struct address address = address_of_destination(order, destination);
    unsigned a = address.bytes[0], b = address.bytes[1], c = address.bytes[2], d = address.bytes[3];
    switch (destination->spelling) {
    case SPELT_BY_NAME:
        return xstrdup(destination->name ? destination->name : stranger);
    case SPELT_DECIMAL:
        return xformat("%u", a << 24 | b << 16 | c << 8 | d);
    case SPELT_HEX:
        return xformat("0x%02x%02x%02x%02x", a, b, c, d);
    case SPELT_DOTTED_HEX:
        return xformat("0x%x.0x%x.0x%x.0x%x", a, b, c, d);
    case SPELT_OCTAL:
        return xformat("0%o.0%o.0%o.0%o", a, b, c, d);
    case SPELT_SHORT:
        return xformat("%u.%u.%u", a, b, c << 8 | d);
    case SPELT_MAPPED:
        return xformat("[::ffff:%u.%u.%u.%u]", a, b, c, d);
    case SPELT_MAPPED_HEX:
        return xformat("[0:0:0:0:0:ffff:%x:%x]", a << 8 | b, c << 8 | d);
    default:
        return xformat(address.family == AF_INET6 ? "[%s]" : "%s", address_format(&address).text);
    }
}

struct endpoint cross_reaches(const struct order *order, uint32_t value)
{
    const struct cross *cross = cross_of(order);
    struct choice choice = choose(order, value);
    bool udp = cross->routes[choice.route].kind == ROUTE_SOCKS5_UDP;
    return (struct endpoint){
        address_of_destination(order, &cross->destinations[choice.destination]), choice.port,
        .protocol = udp ? IPPROTO_UDP : IPPROTO_TCP};
}

void cross_send(struct attempt *attempt, uint32_t value)
{
    const struct order *order = attempt->order;
    const struct cross *cross = cross_of(order);
    struct choice choice = choose(order, value);
    struct endpoint to = cross_reaches(order, value);
    AUTO_FREE char *host = spell(order, &cross->destinations[choice.destination],
                                 attempt_stranger(attempt, "www").text);
    struct sending sending = {attempt, &cross->routes[choice.route], host, to.port};
    if (sending.route->kind == ROUTE_DIRECT) {
        struct stream stream = stream_to_one_of_many(attempt, &to.address, to.port);
        send_token(&sending, &stream);
        stream_close(&stream);
    } else if (attempt->outcome != OUTCOME_UNABLE) {
        ask_each_proxy(&sending);
    }
}

void cross_describe(const struct order *order, const struct bitmap *values, struct description *out)
{
    const struct cross *cross = cross_of(order);
    AUTO_BITMAP struct bitmap routes = {0};
    AUTO_BITMAP struct bitmap destinations = {0};
    AUTO_BITMAP struct bitmap ports = {0};
    size_t route_items = 0, destination_items = 0;
    for (uint32_t value = 0; bitmap_next(values, &value); value++) {
        struct choice choice = choose(order, value);
        if (!bitmap_has(&routes, choice.route))
            list_add(&out->values, &route_items, "%s", cross->routes[choice.route].name);
        AUTO_FREE char *host =
            spell(order, &cross->destinations[choice.destination], "a stranger's name");
        if (!bitmap_has(&destinations, choice.destination))
            list_add(&out->to, &destination_items, "%s", host);
        bitmap_add(&routes, choice.route);
        bitmap_add(&destinations, choice.destination);
        bitmap_add(&ports, choice.port);
    }
    if (count_ports(cross) == 1)
        return;
    buffer_add_text(&out->to, ", port ");
    bitmap_format(&ports, &out->to);
}
