#include "proxy/dial/chain.h"

#include "base/text.h"
#include "proxy/dial/race.h"
#include "proxy/dns/lookup.h"
#include "proxy/http/head.h"

#include <errno.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHAIN_MS = 40000,
    READ_STEP = 1024
};

struct chain {
    struct proxy *proxy;
    struct target target;
    chain_done *done;
    void *context;
    struct lookup_waiter waiter;
    struct race *race;
    int fd;
    struct event *timer, *readable;
    struct buffer answer;
    char failure[128];
};

void chain_cancel(struct chain **chain)
{
    if (!*chain)
        return;
    lookup_cancel(&(*chain)->waiter);
    race_cancel(&(*chain)->race);
    watch_free(&(*chain)->timer);
    watch_free(&(*chain)->readable);
    fd_close(&(*chain)->fd);
    buffer_free(&(*chain)->answer);
    free(*chain);
    *chain = NULL;
}

static void finish(struct chain *chain, int fd)
{
    struct chain ended = *chain;
    chain_cancel(&chain);
    ended.done(ended.context, fd, ended.failure);
}

static void on_timer(int fd, short what, void *chain)
{
    (void)fd, (void)what;
    finish(chain, -1);
}

static void give_up(struct chain *chain, const char *failure)
{
    text_copy(chain->failure, sizeof chain->failure, failure);
    watch_free(&chain->readable);
    event_active(chain->timer, EV_TIMEOUT, 0);
}

/* Only the status is passed on. The rest is the operator's, and may echo the password. */
static void judge(struct chain *chain)
{
    const char *line = buffer_text(&chain->answer);
    uint64_t status;
    if (!text_starts(line, "HTTP/1.") || strlen(line) < sizeof "HTTP/1.1 200" ||
        !text_number(line + strlen("HTTP/1.1 "), 3, 999, &status)) {
        give_up(chain, "its answer is not HTTP");
    } else if (status / 100 != 2) {
        AUTO_FREE char *failure = xformat("it answered %ju", (uintmax_t)status);
        give_up(chain, failure);
    } else {
        watch_free(&chain->readable);
        finish(chain, fd_take(&chain->fd));
    }
}

/* A server that speaks first follows the head at once, so each read stops at the head's end. */
static void on_readable(int fd, short what, void *context)
{
    struct chain *chain = context;
    struct buffer *answer = &chain->answer;
    uint8_t *room = buffer_reserve(answer, READ_STEP);
    ssize_t size = recv(fd, room, READ_STEP, MSG_PEEK);
    (void)what;
    if (size < 0 && errno == EAGAIN)
        return;
    const uint8_t *end =
        size > 0 ? memmem(answer->data, answer->length + (size_t)size, "\r\n\r\n", 4) : NULL;
    size = end ? end + 4 - room : size;
    if (size <= 0 || recv(fd, room, (size_t)size, 0) != size) {
        give_up(chain, "it closed the connection");
        return;
    }
    answer->length += (size_t)size;
    if (end)
        judge(chain);
    else if (answer->length > HEAD_MAX)
        give_up(chain, "its answer is too large");
}

static void write_request(const struct chain *chain, struct buffer *out)
{
    const char *auth = chain->proxy->upstream->auth;
    struct target_text target = target_format(&chain->target);
    buffer_format(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target.text, target.text);
    if (auth) {
        buffer_add_text(out, "Proxy-Authorization: Basic ");
        uint8_t *room = buffer_reserve(out, 2 * strlen(auth) + 4);
        out->length += (size_t)EVP_EncodeBlock(room, (const uint8_t *)auth, (int)strlen(auth));
        buffer_add_text(out, "\r\n");
    }
    buffer_add_text(out, "\r\n");
}

static void on_connected(void *context, int fd, const struct address *address, int code)
{
    struct chain *chain = context;
    AUTO_BUFFER struct buffer request = {0};
    (void)address;
    chain->race = NULL;
    chain->fd = fd;
    write_request(chain, &request);
    if (fd < 0)
        give_up(chain, strerror(code));
    else if (send(fd, request.data, request.length, MSG_NOSIGNAL) != (ssize_t)request.length)
        give_up(chain, "it closed the connection");
    else
        chain->readable = watch_new(chain->proxy->base, fd, EV_READ, on_readable, chain);
}

/* The operator chose the upstream proxy, so its own addresses are not vetted. */
static void connect_to(struct chain *chain, const struct address *addresses, size_t count)
{
    chain->race = race_start(chain->proxy->base, addresses, count,
                             chain->proxy->upstream->proxy.port, on_connected, chain);
}

static void on_answer(struct lookup_waiter *waiter, const struct answer *answer)
{
    struct chain *chain = CONTAINER(waiter, struct chain, waiter);
    if (answer->count)
        connect_to(chain, answer->addresses, answer->count);
    else
        give_up(chain, "its name does not resolve");
}

struct chain *chain_start(struct proxy *proxy, const struct target *target, chain_done *done,
                          void *context)
{
    const struct target *upstream = &proxy->upstream->proxy;
    struct chain *chain = xalloc(sizeof *chain);
    *chain = (struct chain){.proxy = proxy,
                            .target = *target,
                            .done = done,
                            .context = context,
                            .waiter.done = on_answer,
                            .fd = -1,
                            .timer = timer_new(proxy->base, on_timer, chain),
                            .failure = "it did not answer in time"};
    timer_set(chain->timer, CHAIN_MS);
    if (target_is_name(upstream))
        lookup_start(proxy->lookups, &upstream->name, &chain->waiter);
    else
        connect_to(chain, &upstream->address, 1);
    return chain;
}
