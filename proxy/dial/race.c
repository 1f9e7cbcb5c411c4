#include "proxy/dial/race.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

/* The stagger is the Connection Attempt Delay of RFC 8305, section 5. */
enum {
    STAGGER_MS = 250,
    RACE_MS = 30000
};

struct runner {
    struct race *race;
    struct address address;
    int fd;
    struct event *connected;
};

struct race {
    race_done *done;
    void *context;
    struct event *timer;
    int64_t deadline;
    uint16_t port;
    bool speaks_first;
    const struct runner *failed; /* the latest to fail, and why */
    int code;
    size_t count, started, pending;
    struct runner runners[];
};

static void runner_close(struct runner *runner)
{
    watch_free(&runner->connected);
    fd_close(&runner->fd);
}

static void runner_fail(struct runner *runner, int code)
{
    runner->race->failed = runner;
    runner->race->code = code;
    runner_close(runner);
}

void race_cancel(struct race **race)
{
    if (!*race)
        return;
    for (size_t i = 0; i < (*race)->count; i++)
        runner_close(&(*race)->runners[i]);
    event_free((*race)->timer);
    free(*race);
    *race = NULL;
}

static void finish(struct race *race, int fd, struct address address)
{
    race_done *done = race->done;
    void *context = race->context;
    int code = race->code;
    race_cancel(&race);
    done(context, fd, &address, code);
}

static void on_connected(int fd, short what, void *context)
{
    struct runner *runner = context;
    struct race *race = runner->race;
    char byte;
    (void)what;
    /* Asking for SO_ERROR would use up a reset that follows the server's first bytes. */
    if (recv(fd, &byte, 1, MSG_PEEK) < 0 && errno != EAGAIN) {
        runner_fail(runner, errno);
        race->pending--;
        timer_set(race->timer, 0);
        return;
    }
    watch_free(&runner->connected);
    finish(race, fd_take(&runner->fd), runner->address);
}

static bool start_next(struct race *race)
{
    struct runner *runner = &race->runners[race->started++];
    union socket_address peer;
    socklen_t size = address_to_socket(&runner->address, race->port, &peer);
    int on = 1;
    if (runner->fd < 0)
        runner->fd = socket(peer.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (runner->fd < 0 || setsockopt(runner->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        (race->speaks_first &&
         setsockopt(runner->fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &on, sizeof on) < 0) ||
        (connect(runner->fd, &peer.any, size) < 0 && errno != EINPROGRESS)) {
        runner_fail(runner, errno);
        return false;
    }
    runner->connected =
        watch_new(event_get_base(race->timer), runner->fd, EV_WRITE, on_connected, runner);
    race->pending++;
    return true;
}

static void on_timer(int fd, short what, void *context)
{
    struct race *race = context;
    (void)fd, (void)what;
    while (race->started < race->count) {
        if (start_next(race)) {
            timer_set(race->timer, STAGGER_MS);
            return;
        }
    }
    int64_t left = race->deadline - clock_ms();
    if (race->pending && left > 0) {
        timer_set(race->timer, (int)left);
        return;
    }
    if (race->pending)
        runner_fail(&race->runners[0], ETIMEDOUT);
    finish(race, -1, race->failed->address);
}

struct race *race_start(struct event_base *base, const struct address *addresses, size_t count,
                        uint16_t port, race_done *done, void *context)
{
    REQUIRE(count > 0);
    struct race *race = xalloc(sizeof *race + count * sizeof *race->runners);
    race->done = done;
    race->context = context;
    race->timer = timer_new(base, on_timer, race);
    race->deadline = clock_ms() + RACE_MS;
    race->port = port;
    race->count = count;
    for (size_t i = 0; i < count; i++)
        race->runners[i] = (struct runner){race, addresses[i], -1, NULL};
    event_active(race->timer, EV_TIMEOUT, 0);
    return race;
}

void race_give_socket(struct race *race, int fd)
{
    REQUIRE(race->started == 0);
    race->runners[0].fd = fd;
}

void race_speak_first(struct race *race)
{
    race->speaks_first = true;
}
