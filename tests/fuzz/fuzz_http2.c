/*
 * A whole proxy between a client and its servers, on socket pairs. The input is a digit, which
 * picks the rule and what each side speaks, and then in turn parts that the client and the newest
 * server send. An empty part from a server hangs up.
 *
 * In HTTP/2 a part is a list of frames, each a line: its type, flags and stream as a digit each,
 * and then its payload. The payload of HEADERS is NAME=VALUE|NAME=VALUE. So a mutation changes what
 * is said, and seldom breaks the framing, which is nghttp2's to check.
 */
#include "tests/fuzz/fuzz.h"

#include "netpolicy/parse/parse.h"
#include "proxy/dial/dial.h"
#include "proxy/http/client.h"
#include "proxy/http/origin.h"
#include "proxy/service/proxy.h"
#include "tests/fuzz/emitted.h"

#include <fcntl.h>
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#define HOST "a.test"
#define SECRET "s3cr3t-K"

enum {
    TURNS_MAX = 8,
    SERVERS_MAX = 4,
    READ_STEP = 4096
};

static const char *const policies[] = {
    "allow: [{host: " HOST ", access: write}]",
    "allow: [{host: " HOST ", access: read, protocol: git-fetch}]",
    "allow: [{host: " HOST ", access: write, max_sent: 1KiB, credential: {env: K, header: x-key}}]",
};

struct peer {
    int fd;
    bool http2;
    struct emitted heard;
};

struct dial {
    struct event *soon;
    struct record outcome;
    dial_done *done;
    struct origin *origin;
};

/* The linker sends the proxy's dials here, with no way to pass a context. */
static struct {
    struct peer client, servers[SERVERS_MAX];
    size_t server_count;
    bool servers_speak_http2;
} rig;

static void add_frame(struct buffer *out, uint32_t type, uint32_t flags, uint32_t id,
                      const struct buffer *payload)
{
    buffer_add_number(out, 3, (uint32_t)payload->length);
    buffer_add_number(out, 1, type);
    buffer_add_number(out, 1, flags);
    buffer_add_number(out, 4, id);
    buffer_add(out, payload->data, payload->length);
}

static struct reader take_until(struct reader *text, char separator)
{
    const uint8_t *end = text->left ? memchr(text->at, separator, text->left) : NULL;
    struct reader first = reader_take(text, end ? (size_t)(end - text->at) : text->left);
    reader_take(text, end != NULL);
    return first;
}

/* RFC 7541, sections 5.1 and 5.2. */
static void add_string(struct buffer *out, struct reader text)
{
    buffer_add_number(out, 1, (uint32_t)size_min(text.left, 127));
    for (size_t rest = text.left - 127, more = text.left >= 127; more; rest >>= 7) {
        more = rest > 127;
        buffer_add_number(out, 1, (uint32_t)(more << 7 | (rest & 127)));
    }
    buffer_add(out, text.at, text.left);
}

static void add_frames(struct buffer *out, struct reader part)
{
    while (part.left) {
        AUTO_BUFFER struct buffer payload = {0};
        struct reader line = take_until(&part, '\n');
        uint32_t type = reader_number(&line, 1) & 15, flags = reader_number(&line, 1) & 15;
        uint32_t id = reader_number(&line, 1) & 15;
        while (type == NGHTTP2_HEADERS && line.left) {
            struct reader field = take_until(&line, '|');
            buffer_add_number(&payload, 1, 0);
            add_string(&payload, take_until(&field, '='));
            add_string(&payload, field);
        }
        buffer_add(&payload, line.at, line.left);
        /* So that a payload can hold a line feed. */
        for (size_t i = 0; type <= NGHTTP2_HEADERS && i < payload.length; i++)
            payload.data[i] = payload.data[i] == 0xfe ? '\n' : payload.data[i];
        add_frame(out, type, flags, id, &payload);
    }
}

static void peer_send(const struct peer *peer, struct reader part)
{
    AUTO_BUFFER struct buffer wire = {0};
    if (peer->http2)
        add_frames(&wire, part);
    else
        buffer_add(&wire, part.at, part.left);
    send(peer->fd, wire.data, wire.length, MSG_NOSIGNAL);
}

/* Gives the proxy's end of the connection. */
static int peer_open(struct peer *peer, bool http2, struct emitted heard)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    *peer = (struct peer){ends[0], http2, heard};
    if (http2 && !heard.host)
        send(peer->fd, NGHTTP2_CLIENT_MAGIC, NGHTTP2_CLIENT_MAGIC_LEN, 0);
    if (http2)
        peer_send(peer, reader_over("400", 3));
    return ends[1];
}

static void peer_close(struct peer *peer, bool judged)
{
    struct buffer *bytes = &peer->heard.bytes;
    for (ssize_t size; (size = recv(peer->fd, buffer_reserve(bytes, READ_STEP), READ_STEP, 0)) > 0;)
        bytes->length += (size_t)size;
    if (peer->http2)
        emitted_check_http2(&peer->heard);
    else if (judged)
        emitted_check_http1(&peer->heard);
    buffer_free(bytes);
    fd_close(&peer->fd);
}

struct dial *__wrap_dial_start(struct proxy *proxy, const struct target *target, const char *via,
                               bool may_forward, dial_done *done, void *context);
void __wrap_dial_cancel(struct dial **dial);

void __wrap_dial_cancel(struct dial **dial)
{
    if (*dial)
        event_free((*dial)->soon);
    free(*dial);
    *dial = NULL;
}

/* There is no TLS here to agree on HTTP/2. */
static void switch_to_http2(struct origin *origin)
{
    free(origin->state);
    origin->protocol = &http2_origin;
    origin->state = xalloc(http2_origin.state_size);
    http2_origin.start(origin);
}

static void on_dialled(int fd, short what, void *context)
{
    struct dial *dial = context, ended = *dial;
    (void)fd, (void)what;
    __wrap_dial_cancel(&dial);
    if (rig.server_count == SERVERS_MAX) {
        ended.outcome.reason = REASON_CONNECT_FAILED;
        ended.done(ended.origin, -1, &ended.outcome);
        return;
    }
    bool http2 = rig.servers_speak_http2 && !ended.origin->for_upgrade;
    struct peer *server = &rig.servers[rig.server_count++];
    ended.done(ended.origin, peer_open(server, http2, (struct emitted){.host = HOST}),
               &ended.outcome);
    if (http2)
        switch_to_http2(ended.origin);
}

struct dial *__wrap_dial_start(struct proxy *proxy, const struct target *target, const char *via,
                               bool may_forward, dial_done *done, void *context)
{
    (void)may_forward;
    struct dial *dial = xalloc(sizeof *dial);
    REQUIRE(text_equal(target->name.text, HOST) && target->port == 80);
    *dial = (struct dial){timer_new(proxy->base, on_dialled, dial),
                          {REASON_ALLOWED, via, *target, .rule = proxy->policy->rules[0]},
                          done,
                          context};
    event_active(dial->soon, EV_TIMEOUT, 0);
    return dial;
}

static struct proxy *the_proxy(void)
{
    static struct proxy *proxy;
    static struct audit audit = {.fd = -1, .sandbox = "fuzz"};
    static struct upstream upstream;
    struct policy empty;
    struct error error;
    int quiet[2];
    if (proxy)
        return proxy;
    policy_init(&empty);
    audit_hand_over(&audit, open("/dev/null", O_WRONLY | O_CLOEXEC), NULL, NULL);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, quiet) == 0);
    struct proxy_setup setup = {.listener = quiet[0],
                                .monitor = -1,
                                .pinned = empty.pinned,
                                .upstream = &upstream,
                                .audit = &audit};
    REQUIRE(proxy_create(&proxy, &setup, &error));
    return proxy;
}

/* Gives the rule's secret, or NULL. */
static const char *enforce(struct proxy *proxy, const char *text)
{
    struct policy policy;
    struct error error;
    policy_init(&policy);
    REQUIRE(policy_parse(&policy, "policy", text, strlen(text), &error));
    struct credential_source *source = &policy.rules[0]->credential;
    source->secret = source->header ? xstrdup(SECRET) : NULL;
    REQUIRE(proxy_prepare(proxy, ruleset_new(policy, -1, -1), &error) &&
            proxy_apply(proxy, &error));
    return source->header ? SECRET : NULL;
}

static void settle(const struct proxy *proxy)
{
    REQUIRE(event_base_loop(proxy->base, EVLOOP_NONBLOCK) == 0);
}

static void converse(const struct proxy *proxy, struct reader input)
{
    for (int turn = 0; turn < TURNS_MAX && input.left; turn++) {
        peer_send(&rig.client, fuzz_part(&input));
        settle(proxy);
        bool has_part = input.left > 0;
        struct reader part = fuzz_part(&input);
        if (!has_part || !rig.server_count)
            continue;
        const struct peer *server = &rig.servers[rig.server_count - 1];
        if (part.left)
            peer_send(server, part);
        else
            shutdown(server->fd, SHUT_WR);
        settle(proxy);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct proxy *proxy = the_proxy();
    struct reader input = reader_over(data, size);
    uint32_t choice = reader_number(&input, 1) & 15, pairing = choice / COUNT(policies) % 3;
    const char *secret = enforce(proxy, policies[choice % COUNT(policies)]);
    bool client_speaks_http2 = pairing != 2;
    rig.servers_speak_http2 = pairing != 0;
    /* A client may send the secret itself, and a gRPC server may cut it over two messages. */
    struct reader turns = input;
    for (int turn = 0; turns.left; turn++) {
        struct reader part = fuzz_part(&turns);
        secret = bytes_hold(part.at, part.left, turn % 2 ? "/grpc" : SECRET) ? NULL : secret;
    }
    struct flow *flow = flow_new(
        proxy, peer_open(&rig.client, client_speaks_http2, (struct emitted){.secret = secret}));
    flow->rule = proxy->policy->rules[0];
    flow->target = (struct target){{HOST}, .port = 80};
    (client_speaks_http2 ? http2_client_start : http1_client_start)(flow);
    converse(proxy, input);
    proxy_close(proxy);
    REQUIRE(LIST_EMPTY(&proxy->exchanges) && proxy->held_size == 0);
    issued_free(&proxy->issued);
    /* Where a response to HEAD ends, or what follows an upgrade, cannot be told from the bytes. */
    bool framed = !bytes_hold(data, size, "HEAD") && !bytes_hold(data, size, " 101");
    peer_close(&rig.client, framed);
    while (rig.server_count)
        peer_close(&rig.servers[--rig.server_count], framed);
    return 0;
}
