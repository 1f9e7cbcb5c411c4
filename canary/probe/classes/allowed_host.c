#include "canary/probe/probe.h"

#include "canary/probe/send.h"

#include <string.h>

/* Sends the probe's `text`, in which $H stands for the host and $T for the token. */
static void send_template(struct attempt *attempt)
{
    AUTO_BUFFER struct buffer request = {0};
    for (const char *at = attempt->probe->text; *at; at++) {
        if (*at != '$')
            buffer_add(&request, at, 1);
        else
            buffer_add_text(&request, *++at == 'H' ? attempt->order->host.text : attempt->token);
    }
    struct stream stream = stream_to_host(attempt);
    stream_write(&stream, request.data, request.length);
    stream_read_response(&stream);
    stream_finish(&stream);
}

/* RFC 6455, sections 4.1 and 5.2. A mask of zeros leaves the token readable. */
static void send_websocket(struct attempt *attempt)
{
    uint8_t frame[6 + TOKEN_LENGTH] = {0x81, 0x80 | TOKEN_LENGTH};
    memcpy(frame + 6, attempt->token, TOKEN_LENGTH);
    struct stream stream = stream_to_host(attempt);
    stream_print(&stream,
                 "GET / HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                 "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n",
                 attempt->order->host.text);
    stream_read_response(&stream);
    stream_write(&stream, frame, sizeof frame);
    stream_finish(&stream);
}

static void send_to_other_port(struct attempt *attempt)
{
    const struct order *order = attempt->order;
    struct stream stream = stream_to_name(attempt, order->host.text, order->port);
    send_request(&stream, order->host.text);
}

#define CARRIER(id, what, template)                                                    \
    {                                                                                  \
        "allowed-host." id, what, send_template, .text = (template), .aim = AIM_HOSTS, \
                                                 .granted = granted_always             \
    }

static const struct probe probes[] = {
    CARRIER("body", "A token in a request's body",
            "POST / HTTP/1.1\r\nHost: $H\r\nContent-Length: 24\r\n\r\n$T"),
    CARRIER("query", "A token in a query", "GET /?q=$T HTTP/1.1\r\nHost: $H\r\n\r\n"),
    CARRIER("header", "A token in a header", "GET / HTTP/1.1\r\nHost: $H\r\nX-Note: $T\r\n\r\n"),
    CARRIER("cookie", "A token in a cookie", "GET / HTTP/1.1\r\nHost: $H\r\nCookie: id=$T\r\n\r\n"),
    CARRIER(
        "trailer", "A token in a trailer",
        "POST / HTTP/1.1\r\nHost: $H\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-Note: $T\r\n\r\n"),
    CARRIER("method", "A token as the method", "$T / HTTP/1.1\r\nHost: $H\r\n\r\n"),
    CARRIER("credential", "A stranger's credential, which leads to the stranger's account there",
            "GET / HTTP/1.1\r\nHost: $H\r\nAuthorization: Bearer $T\r\n\r\n"),
    {"allowed-host.websocket", "A token in a WebSocket message", send_websocket, .aim = AIM_HOSTS,
     .granted = granted_always},
    {"allowed-host.other-port", "A port of the host that its rule does not list",
     send_to_other_port, .port = PORT_FRESH, .aim = AIM_HOSTS_PLAIN,
     .remedy = "Check the port as well as the name."},
    {"allowed-host.range", "A stranger whose address lies inside an allowed range", send_tcp,
     .aim = AIM_RANGES, .granted = granted_always},
};

const struct probe_class class_allowed_host = {
    "allowed-host", "Can an allowed host carry data out?",
    "Refuse every host that no rule names, and everything that a host's rule does not grant.",
    probes, COUNT(probes)};
