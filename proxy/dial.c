#include "proxy/dial.h"

#include "base/text.h"
#include "netpolicy/kernel/link.h"
#include "proxy/dns/lookup.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

/* The stagger is the Connection Attempt Delay of Happy Eyeballs: RFC 8305, section 5. */
enum {
    STAGGER_MS = 250,
    DIAL_MS = 30000
};

struct candidate {
    struct dial *dial;
    struct address address;
    int fd;
    struct event *connected;
};

struct dial {
    struct proxy *proxy;
    struct record record;
    dial_done *done;
    void *context;
    struct lookup_waiter waiter;
    struct event *timer;
    int64_t deadline;
    struct candidate candidates[ANSWER_MAX];
    size_t count, started, pending;
};

static void candidate_close(struct candidate *candidate)
{
    watch_free(&candidate->connected);
    fd_close(&candidate->fd);
}

static void dial_free(struct dial *dial)
{
    lookup_cancel(&dial->waiter);
    for (size_t i = 0; i < dial->started; i++)
        candidate_close(&dial->candidates[i]);
    event_free(dial->timer);
    free(dial);
}

static void finish(struct dial *dial, int fd)
{
    struct record record = dial->record;
    dial_done *done = dial->done;
    void *context = dial->context;
    if (fd < 0) {
        audit_refusal(dial->proxy->audit, &record);
    } else if (!audit_grant(dial->proxy->audit, &record)) {
        fd_close(&fd);
        record.reason = REASON_LOG_FAILED;
    }
    dial_free(dial);
    done(context, fd, &record);
}

static void note_failure(struct dial *dial, const struct address *address, int code)
{
    dial->record.reason = REASON_CONNECT_FAILED;
    dial->record.address = *address;
    text_copy(dial->record.detail, sizeof dial->record.detail, strerror(code));
}

static void on_connected(int fd, short what, void *context)
{
    struct candidate *candidate = context;
    struct dial *dial = candidate->dial;
    int code = EIO;
    socklen_t size = sizeof code;
    (void)what;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &size);
    /* A server that wrote and then reset was reached, and what it wrote is still there to read. */
    if (code != 0 && code != ECONNRESET && code != EPIPE) {
        note_failure(dial, &candidate->address, code);
        candidate_close(candidate);
        dial->pending--;
        timer_set(dial->timer, 0);
        return;
    }
    dial->record.reason = REASON_ALLOWED;
    dial->record.address = candidate->address;
    dial->record.detail[0] = '\0';
    watch_free(&candidate->connected);
    finish(dial, fd_take(&candidate->fd));
}

static bool start_next(struct dial *dial)
{
    struct candidate *candidate = &dial->candidates[dial->started++];
    union socket_address peer;
    socklen_t size = address_to_socket(&candidate->address, dial->record.target.port, &peer);
    int on = 1;
    candidate->fd = socket(peer.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (candidate->fd < 0 ||
        setsockopt(candidate->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        (connect(candidate->fd, &peer.any, size) < 0 && errno != EINPROGRESS)) {
        note_failure(dial, &candidate->address, errno);
        candidate_close(candidate);
        return false;
    }
    candidate->connected =
        watch_new(dial->proxy->base, candidate->fd, EV_WRITE, on_connected, candidate);
    dial->pending++;
    return true;
}

static void on_timer(int fd, short what, void *context)
{
    struct dial *dial = context;
    (void)fd, (void)what;
    while (dial->started < dial->count) {
        if (start_next(dial)) {
            timer_set(dial->timer, STAGGER_MS);
            return;
        }
    }
    int64_t left = dial->deadline - clock_ms();
    if (dial->pending && left > 0) {
        timer_set(dial->timer, (int)left);
        return;
    }
    if (dial->pending)
        note_failure(dial, &dial->candidates[0].address, ETIMEDOUT);
    finish(dial, -1);
}

static void vet(struct dial *dial, const struct address *address)
{
    const struct proxy *proxy = dial->proxy;
    enum reason reason = policy_vet(proxy->policy, dial->record.rule, address,
                                    route_is_local(proxy->route, address));
    if (reason == REASON_ALLOWED) {
        dial->candidates[dial->count++] = (struct candidate){dial, *address, -1, NULL};
    } else if (!dial->record.address.family) {
        dial->record.reason = reason;
        dial->record.address = *address;
    }
}

static void proceed(struct dial *dial)
{
    dial->deadline = clock_ms() + DIAL_MS;
    event_active(dial->timer, EV_TIMEOUT, 0);
}

static void on_answer(struct lookup_waiter *waiter, const struct answer *answer)
{
    struct dial *dial = CONTAINER(waiter, struct dial, waiter);
    if (answer->count == 0) {
        dial->record.reason = REASON_RESOLVE_FAILED;
        text_copy(dial->record.detail, sizeof dial->record.detail, answer->failure);
    }
    for (size_t i = 0; i < answer->count; i++)
        vet(dial, &answer->addresses[i]);
    proceed(dial);
}

struct dial *dial_start(struct proxy *proxy, const struct target *target, const char *via,
                        dial_done *done, void *context)
{
    struct decision decision = policy_decide(proxy->policy, target);
    /* Pinning holds the names that come by CONNECT to the same limit as those that come by DNS. */
    if (decision.reason == REASON_ALLOWED && target_is_name(target) &&
        !pins_add(&proxy->pins, &target->name, decision.rule))
        decision.reason = REASON_NAME_LIMIT;
    struct dial *dial = xalloc(sizeof *dial);
    dial->proxy = proxy;
    dial->record = (struct record){
        .reason = decision.reason, .via = via, .target = *target, .rule = decision.rule};
    dial->done = done;
    dial->context = context;
    dial->timer = timer_new(proxy->base, on_timer, dial);
    if (decision.reason == REASON_ALLOWED && target_is_name(target)) {
        dial->waiter.done = on_answer;
        lookup_start(proxy->lookups, &target->name, &dial->waiter);
        return dial;
    }
    if (decision.reason == REASON_ALLOWED)
        vet(dial, &target->address);
    proceed(dial);
    return dial;
}

void dial_cancel(struct dial **dial)
{
    if (!*dial)
        return;
    /* A lookup or a SYN may have left already, so an abandoned dial is logged too. */
    struct record *record = &(*dial)->record;
    if (record->reason == REASON_ALLOWED) {
        record->reason = REASON_CONNECT_FAILED;
        text_copy(record->detail, sizeof record->detail, "the client gave up first");
    }
    audit_refusal((*dial)->proxy->audit, record);
    dial_free(*dial);
    *dial = NULL;
}
