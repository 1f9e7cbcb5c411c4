#include "proxy/dial/upstream_tunnel.h"

#include "base/net/head.h"
#include "base/text.h"
#include "proxy/dial/connector.h"
#include "proxy/dial/lookup.h"

#include <errno.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

enum {
    TUNNEL_MS = 40000,
    READ_STEP = 1024
};

struct upstream_tunnel {
    struct proxy *proxy;
    struct target target;
    upstream_tunnel_done *done;
    void *context;
    struct lookup_waiter waiter;
    struct connector *connector;
    int fd;
    struct event *timer, *readable;
    struct buffer answer;
    char failure[128];
    int status;
};

void upstream_tunnel_cancel(struct upstream_tunnel **tunnel)
{
    if (!*tunnel)
        return;
    lookup_cancel(&(*tunnel)->waiter);
    connector_cancel(&(*tunnel)->connector);
    watch_free(&(*tunnel)->timer);
    watch_free(&(*tunnel)->readable);
    fd_close(&(*tunnel)->fd);
    buffer_free(&(*tunnel)->answer);
    free(*tunnel);
    *tunnel = NULL;
}

static void finish(struct upstream_tunnel *tunnel, int fd)
{
    struct upstream_tunnel ended = *tunnel;
    upstream_tunnel_cancel(&tunnel);
    ended.done(ended.context, fd, ended.failure, ended.status);
}

static void on_timer(int fd, short what, void *tunnel)
{
    (void)fd, (void)what;
    finish(tunnel, -1);
}

static void give_up(struct upstream_tunnel *tunnel, const char *failure)
{
    text_copy(tunnel->failure, sizeof tunnel->failure, failure);
    watch_free(&tunnel->readable);
    event_active(tunnel->timer, EV_TIMEOUT, 0);
}

/* Only the status is passed on. The rest is the operator's, and may echo the password. */
static void judge(struct upstream_tunnel *tunnel)
{
    const char *line = buffer_text(&tunnel->answer);
    uint64_t status;
    if (!text_starts(line, "HTTP/1.") || strlen(line) < sizeof "HTTP/1.1 200" ||
        !text_number(line + strlen("HTTP/1.1 "), 3, 999, &status)) {
        give_up(tunnel, "its answer is not HTTP");
    } else if (status / 100 != 2) {
        AUTO_FREE char *failure = xformat("it answered %ju", (uintmax_t)status);
        tunnel->status = (int)status;
        give_up(tunnel, failure);
    } else {
        watch_free(&tunnel->readable);
        finish(tunnel, fd_take(&tunnel->fd));
    }
}

/* A server that speaks first follows the head at once, so each read stops at the head's end. */
static void on_readable(int fd, short what, void *context)
{
    struct upstream_tunnel *tunnel = context;
    struct buffer *answer = &tunnel->answer;
    uint8_t *room = buffer_reserve(answer, READ_STEP);
    ssize_t size = recv(fd, room, READ_STEP, MSG_PEEK);
    (void)what;
    if (size < 0 && errno == EAGAIN)
        return;
    const uint8_t *end =
        size > 0 ? memmem(answer->data, answer->length + (size_t)size, "\r\n\r\n", 4) : NULL;
    size = end ? end + 4 - room : size;
    if (size <= 0 || recv(fd, room, (size_t)size, 0) != size) {
        give_up(tunnel, "it closed the connection");
        return;
    }
    answer->length += (size_t)size;
    if (end)
        judge(tunnel);
    else if (answer->length > HEAD_MAX)
        give_up(tunnel, "its answer is too large");
}

void upstream_write_login(const struct upstream *upstream, struct buffer *out)
{
    const char *auth = upstream->auth;
    if (!auth)
        return;
    buffer_add_text(out, "Proxy-Authorization: Basic ");
    uint8_t *room = buffer_reserve(out, 2 * strlen(auth) + 4);
    out->length += (size_t)EVP_EncodeBlock(room, (const uint8_t *)auth, (int)strlen(auth));
    buffer_add_text(out, "\r\n");
}

static void write_request(const struct upstream_tunnel *tunnel, struct buffer *out)
{
    struct target_text target = target_format(&tunnel->target);
    buffer_format(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target.text, target.text);
    upstream_write_login(tunnel->proxy->upstream, out);
    buffer_add_text(out, "\r\n");
}

static void on_connected(void *context, int fd, const struct address *address, int code)
{
    struct upstream_tunnel *tunnel = context;
    AUTO_BUFFER struct buffer request = {0};
    (void)address;
    tunnel->connector = NULL;
    tunnel->fd = fd;
    write_request(tunnel, &request);
    if (fd < 0)
        give_up(tunnel, strerror(code));
    else if (!tunnel->target.port)
        finish(tunnel, fd_take(&tunnel->fd));
    else if (send(fd, request.data, request.length, MSG_NOSIGNAL) != (ssize_t)request.length)
        give_up(tunnel, "it closed the connection");
    else
        tunnel->readable = watch_new(tunnel->proxy->base, fd, EV_READ, on_readable, tunnel);
}

/* The operator chose the upstream proxy, so its own addresses are not vetted. */
static void connect_to(struct upstream_tunnel *tunnel, const struct address *addresses,
                       size_t count)
{
    tunnel->connector = connector_start(tunnel->proxy->base, addresses, count,
                                        tunnel->proxy->upstream->proxy.port, on_connected, tunnel);
}

static void on_answer(struct lookup_waiter *waiter, const struct answer *answer)
{
    struct upstream_tunnel *tunnel = CONTAINER(waiter, struct upstream_tunnel, waiter);
    if (answer->count)
        connect_to(tunnel, answer->addresses, answer->count);
    else
        give_up(tunnel, "its name does not resolve");
}

struct upstream_tunnel *upstream_tunnel_start(struct proxy *proxy, const struct target *target,
                                              upstream_tunnel_done *done, void *context)
{
    const struct target *upstream = &proxy->upstream->proxy;
    struct upstream_tunnel *tunnel = xalloc(sizeof *tunnel);
    *tunnel = (struct upstream_tunnel){.proxy = proxy,
                                       .target = target ? *target : (struct target){.port = 0},
                                       .done = done,
                                       .context = context,
                                       .waiter.done = on_answer,
                                       .fd = -1,
                                       .timer = timer_new(proxy->base, on_timer, tunnel),
                                       .failure = "it did not answer in time"};
    timer_set(tunnel->timer, TUNNEL_MS);
    if (target_is_name(upstream))
        lookup_start(proxy->lookups, &upstream->name, 0, &tunnel->waiter);
    else
        connect_to(tunnel, &upstream->address, 1);
    return tunnel;
}
