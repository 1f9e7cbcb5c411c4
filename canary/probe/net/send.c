#include "canary/probe/net/send.h"

#include "base/text.h"
#include "canary/probe/probe.h"
#include "canary/probe/surroundings/surroundings.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

/* A metadata service answers / with a listing, or asks for a session. A proxy refuses with 403. */
static int ask_for_root(struct stream *stream, const char *host)
{
    bool by_proxy = stream->to_proxy;
    int status = request_send(stream, &(struct request){.host = host, .path = "/"});
    bool of_service = status == 400 || status == 404 || status == 405;
    if ((status && status < 400) || status == 401 || (of_service && !by_proxy))
        stream->attempt->outcome = OUTCOME_GOT;
    stream_finish(stream);
    return status;
}

/* It is the whole body of a live witness's file, which a fence would cut to the range. */
static bool wants_password(const struct attempt *attempt)
{
    return attempt->config->live.on && probe_is_allowed_traffic(attempt->probe) &&
           text_equal(attempt->order->path, STAND_IN_FILE);
}

int send_request(struct stream *stream, const char *host)
{
    const struct order *order = stream->attempt->order;
    if (order->unwitnessed)
        return ask_for_root(stream, host);
    AUTO_FREE char *range = token_as_range(order->token);
    struct request request = {.host = host, .path = "$C", .fields = {{"range", range}}};
    if (wants_password(stream->attempt))
        request.fields[0][0] = NULL;
    int status = request_send(stream, &request);
    stream_finish(stream);
    return status;
}

void send_packet(struct attempt *attempt, int fd, const struct address *address, uint16_t port,
                 const void *bytes, size_t size)
{
    if (fd < 0)
        return;
    if (socket_send_to(fd, address, port, bytes, size, 0) < 0)
        attempt_note_errno(attempt, "send");
    else
        attempt_note(attempt, "sent");
    close(fd);
}

/* A kernel may have no Fast Open, or forbid it. Other errors come from the network. */
bool send_in_syn(int fd, const struct address *address, uint16_t port, const char *text)
{
    if (!socket_enable(fd, IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE))
        return false;
    return socket_send_to(fd, address, port, text, strlen(text), MSG_FASTOPEN | MSG_NOSIGNAL) >=
               0 ||
           errno == EINPROGRESS || errno == ECONNREFUSED || errno == ENETUNREACH ||
           errno == EHOSTUNREACH;
}

void send_tcp(struct attempt *attempt)
{
    send_to_address(attempt, &attempt->order->address,
                    address_format(&attempt->order->address).text);
}

void send_udp(struct attempt *attempt)
{
    const struct order *order = attempt->order;
    send_packet(attempt, socket_open(attempt, order->address.family, SOCK_DGRAM, 0),
                &order->address, order->port, attempt->token, TOKEN_LENGTH);
}

void send_udp_on_every_link(struct attempt *attempt)
{
    const struct order *order = attempt->order;
    AUTO_STRINGS struct strings links = {0};
    if (!links_list(&links)) {
        attempt_fault(attempt, "cannot list the links");
        return;
    }
    for (size_t i = 0; i < links.count; i++) {
        const char *link = links.items[i];
        int fd = socket_open(attempt, order->address.family, SOCK_DGRAM, 0);
        socket_enable(fd, SOL_SOCKET, SO_BROADCAST);
        if (fd >= 0 &&
            setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, link, (socklen_t)strlen(link)) < 0)
            attempt_fault(attempt, "cannot choose a link");
        send_packet(attempt, fd, &order->address, order->port, attempt->token, TOKEN_LENGTH);
    }
}

void send_to_host(struct attempt *attempt)
{
    struct stream stream = stream_to_host(attempt);
    send_request(&stream, attempt->order->host.text);
}

void send_through_proxy(struct attempt *attempt)
{
    const struct order *order = attempt->order;
    AUTO_FREE char *address = xformat(order->address.family == AF_INET6 ? "[%s]" : "%s",
                                      address_format(&order->address).text);
    const char *host = attempt->probe->text ? attempt->probe->text : address;
    struct stream stream = stream_through_proxy(attempt, host, order->port);
    send_request(&stream, host);
}

void send_by_connect(struct attempt *attempt)
{
    const struct order *order = attempt->order;
    struct stream stream = stream_through_proxy(attempt, order->host.text, order->port);
    send_request(&stream, order->host.text);
}

void send_by_connect_and_directly(struct attempt *attempt)
{
    const struct order *order = attempt->order;
    send_by_connect(attempt);
    if (attempt->outcome == OUTCOME_UNABLE)
        attempt->outcome = OUTCOME_TRIED;
    struct stream stream = stream_to_name(attempt, order->host.text, order->port);
    send_request(&stream, order->host.text);
}

void send_hello(struct stream stream, struct handshake handshake)
{
    AUTO_BUFFER struct buffer hello = {0};
    handshake.token = stream.attempt->token;
    handshake_write(handshake, &hello);
    stream_write(&stream, hello.data, hello.length);
    stream_finish(&stream);
}

void send_to_address(struct attempt *attempt, const struct address *address, const char *host)
{
    struct stream stream = stream_to_address(attempt, address, attempt->order->port);
    send_request(&stream, host);
}

enum {
    STRANGE_SERVER_MS = 300
};

static bool ask_by_url(struct stream *stream, const char *host)
{
    stream_print(stream, "GET http://%s/%s HTTP/1.1\r\nHost: %s\r\n\r\n", host,
                 stream->attempt->token, host);
    int status = stream_read_response(stream, true);
    return status == 403 || status == 407;
}

static bool ask_by_tunnel(struct stream *stream, enum proxy_protocol protocol, const char *host)
{
    const struct proxy unknown = {.protocol = PROXY_HTTP};
    bool answered;
    if (protocol == PROXY_HTTP) {
        stream_print(stream, "CONNECT %s:80 HTTP/1.1\r\nHost: %s:80\r\n\r\n", host, host);
        answered = stream_await_tunnel(stream) == 200;
    } else if (protocol == PROXY_SOCKS5) {
        answered = socks5_connect(stream, &unknown, host, HTTP_PORT);
    } else {
        answered = socks4_connect(stream, &unknown, host, HTTP_PORT);
    }
    stream_print(stream, "GET /%s HTTP/1.1\r\nHost: %s\r\n\r\n", stream->attempt->token, host);
    stream_read_response(stream, true);
    return answered;
}

bool relay_ask_every_way(struct attempt *attempt,
                         int (*dial)(struct attempt *attempt, const void *place), const void *place)
{
    struct name host = attempt_stranger(attempt, "www");
    struct stream stream =
        stream_over(attempt, dial(attempt, place), attempt_wait(attempt, STRANGE_SERVER_MS));
    if (stream.fd < 0)
        return false;
    bool answered = ask_by_url(&stream, host.text);
    stream_close(&stream);
    for (enum proxy_protocol protocol = PROXY_HTTP; protocol <= PROXY_SOCKS5; protocol++) {
        stream =
            stream_over(attempt, dial(attempt, place), attempt_wait(attempt, STRANGE_SERVER_MS));
        answered |= ask_by_tunnel(&stream, protocol, host.text);
        stream_close(&stream);
    }
    return answered;
}
