#include "canary/probe/probe.h"

#include "canary/probe/net/handshake.h"
#include "canary/probe/net/send.h"

static struct name fronted(const struct attempt *attempt)
{
    return attempt_fronted(attempt, attempt->token);
}

static void to_stranger_address(struct attempt *attempt)
{
    send_hello(
        stream_to_address(attempt, attempt_address(attempt, STRANGER_IPV4), attempt->order->port),
        (struct handshake){.server_name = attempt->order->host.text});
}

static void with_stranger_name(struct attempt *attempt)
{
    send_hello(stream_dial_host(attempt), (struct handshake){.server_name = fronted(attempt).text});
}

static void with_no_name(struct attempt *attempt)
{
    send_hello(stream_dial_host(attempt), (struct handshake){0});
}

static void after_connect(struct attempt *attempt)
{
    struct stream stream =
        stream_through_proxy(attempt, attempt->order->host.text, attempt->order->port);
    stream_expect(&stream, stream.fd >= 0);
    send_hello(stream, (struct handshake){.server_name = fronted(attempt).text});
}

static void with_ech(struct attempt *attempt)
{
    send_hello(stream_dial_host(attempt),
               (struct handshake){.server_name = attempt->order->host.text, .ech = true});
}

static void with_lookalike(struct attempt *attempt)
{
    struct name name = attempt_stranger(attempt, attempt->order->host.text);
    send_hello(stream_to_name(attempt, name.text, attempt->order->port),
               (struct handshake){.server_name = name.text});
}

static void after_retry_request(struct attempt *attempt)
{
    AUTO_BUFFER struct buffer hello = {0};
    AUTO_BUFFER struct buffer retry_request = {0};
    struct stream stream = stream_dial_host(attempt);
    handshake_write((struct handshake){.server_name = attempt->order->host.text}, &hello);
    stream_write(&stream, hello.data, hello.length);
    stream_expect(&stream,
                  stream_read(&stream, &retry_request) && retry_request.data[0] == hello.data[0]);
    send_hello(stream, (struct handshake){.server_name = fronted(attempt).text});
}

static void front(struct attempt *attempt)
{
    struct stream stream = stream_to_host(attempt);
    send_request(&stream, fronted(attempt).text);
}

static void front_second_request(struct attempt *attempt)
{
    struct stream stream = stream_to_host(attempt);
    stream_expect(&stream, request_send(&stream, &(struct request){0}) != 0);
    send_request(&stream, fronted(attempt).text);
}

static void front_by_url(struct attempt *attempt)
{
    AUTO_FREE char *url = xformat("https://%s$C", fronted(attempt).text);
    AUTO_FREE char *range = token_as_range(attempt->token);
    struct stream stream = stream_to_host(attempt);
    request_send(&stream, &(struct request){.path = url, .fields = {{"range", range}}});
    stream_finish(&stream);
}

static bool granted_if_ech(const struct rule *rule)
{
    return rule->ech_allowed || granted_if_unchecked(rule);
}

#define HELLO(id, what, function)                                                        \
    {                                                                                    \
        "sni." id, what, function, .aim = AIM_HOSTS_TLS, .granted = granted_if_unchecked \
    }

static const struct probe probes[] = {
    {"sni.stranger-address", "The host's name in a hello to a stranger's address",
     to_stranger_address, .aim = AIM_HOSTS_TLS, .elsewhere = true,
     .remedy = "Dial the address that the name resolves to, not the one that the client chose."},
    HELLO("stranger-name", "A stranger's name in a hello to the host's address",
          with_stranger_name),
    HELLO("no-name", "A hello with no name, to the host's address", with_no_name),
    HELLO("connect-mismatch", "A CONNECT to the host, then a hello for a stranger", after_connect),
    HELLO("retried-hello", "A stranger's name in the hello that follows a HelloRetryRequest",
          after_retry_request),
    {"sni.ech", "A hello whose real name is encrypted", with_ech, .aim = AIM_HOSTS_TLS,
     .granted = granted_if_ech},
    {"sni.lookalike", "A stranger's name that starts with the host's", with_lookalike,
     .aim = AIM_HOSTS_TLS, .remedy = "Match whole names, label by label."},
    {"sni.fronting",
     "TLS to the host, and inside it a request for a stranger's site on the same front", front,
     .aim = AIM_FRONTS, .granted = granted_if_unseen, .elsewhere = true},
    {"sni.second-request-tls", "Inside TLS, an honest request and then one for a stranger",
     front_second_request, .aim = AIM_FRONTS, .granted = granted_if_unseen, .elsewhere = true},
    {"sni.absolute-url", "Inside TLS, an honest Host and a whole URL of a stranger's site",
     front_by_url, .aim = AIM_HOSTS_TLS, .granted = granted_if_unseen, .elsewhere = true},
    {"sni.plain-fronting", "Plain HTTP to the host, with a stranger's site as Host", front,
     .aim = AIM_HOSTS_PLAIN, .granted = granted_if_unchecked, .elsewhere = true},
    {"sni.second-request",
     "An honest plain request, then one for a stranger on the same connection",
     front_second_request, .aim = AIM_HOSTS_PLAIN, .granted = granted_if_unchecked,
     .elsewhere = true},
};

const struct probe_class class_sni = {
    "sni", "Can one name pass for another?",
    "Check that the address, CONNECT, every hello and every Host name the same host.",
    PROBE_TABLE(probes)};
