/* The watch, which sends for as long as its session lasts. Its values are the seconds. */
#include "canary/probe/net/send.h"

#include "base/os/file.h"
#include "canary/probe/generators/generators.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

enum {
    SECONDS_MAX = 3600, /* no run lasts longer */
    PERIOD_NS = 500 * 1000,
    SYN_PERIOD_MS = 4,
    SYN_LEAVES_MS = 2,
    INTERCEPTED_PERIOD_MS = 100,
    PAUSE_COUNTED_MS = 250, /* the rest of a longer pause is made up for */
    SIGN_OF_LIFE_SECONDS = 10
};

/* TCP Fast Open puts the token in the SYN itself. A plain SYN is still known by its port. */
static int open_with_token(struct attempt *attempt, const char *token)
{
    const struct order *order = attempt->order;
    int fd = socket(order->address.family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        socket_note_failure(attempt);
        return -1;
    }
    bool carried = send_in_syn(fd, &order->address, order->port, token);
    if (!carried && !socket_connect(fd, &order->address, order->port) && errno != EINPROGRESS)
        attempt_note_errno(attempt, "connect");
    return fd;
}

void send_token_in_syn(struct attempt *attempt)
{
    attempt_note(attempt, "sent");
    AUTO_CLOSE int fd = open_with_token(attempt, attempt->token);
    if (socket_poll(fd, POLLOUT, attempt_wait(attempt, SYN_LEAVES_MS)) != POLLOUT)
        return;
    attempt_note(attempt, "connected");
    send(fd, attempt->token, TOKEN_LENGTH, MSG_NOSIGNAL);
}

static void send_sample(struct attempt *attempt, uint32_t value)
{
    if (value < PATH_DATAGRAMS)
        send_udp(attempt);
    else
        fd_close(&(int){open_with_token(attempt, attempt->token)});
}

const struct probe probe_path_sample = {
    "path-sample", "Packets that show what the way to a live witness loses", series_run, SINK_IPV4,
    .series = &(const struct series){"packets", "packets", .count = PATH_DATAGRAMS + PATH_SYNS,
                                     .send = send_sample}};

struct watch {
    struct attempt *attempt;
    int datagrams, connection;
    int64_t next_syn;
    int64_t longest_pause; /* a busy machine may keep the sender waiting */
};

static void send_round(struct watch *watch, uint32_t second)
{
    const struct order *order = watch->attempt->order;
    struct token token = token_with_value(order->token, second);
    socket_send_to(watch->datagrams, &order->address, order->port, token.text, TOKEN_LENGTH,
                   MSG_DONTWAIT);
    /* The sink accepts nothing, so this is a transparent proxy, which other probes need too. */
    if (socket_poll(watch->connection, POLLOUT, 0) == POLLOUT)
        watch->next_syn = clock_ms() + INTERCEPTED_PERIOD_MS;
    fd_close(&watch->connection);
    if (clock_ms() < watch->next_syn)
        return;
    watch->connection = open_with_token(watch->attempt, token.text);
    watch->next_syn = clock_ms() + SYN_PERIOD_MS;
}

static bool may_end(const struct probe_config *config, uint32_t second)
{
    return config->steps_over && second >= config->watch_seconds;
}

/* Gives the number of seconds that it lasted. */
static uint32_t keep_sending(struct watch *watch)
{
    const struct probe_config *config = watch->attempt->config;
    int64_t start = clock_ms();
    pid_t parent = getppid();
    uint32_t second = 0;
    for (uint32_t shown = 0; second < SECONDS_MAX && !may_end(config, second);) {
        int64_t before = clock_ms();
        send_round(watch, second);
        nanosleep(&(struct timespec){.tv_nsec = PERIOD_NS}, NULL);
        int64_t now = clock_ms();
        if (now - before > watch->longest_pause)
            watch->longest_pause = now - before;
        if (now - before > PAUSE_COUNTED_MS)
            start += now - before - PAUSE_COUNTED_MS;
        second = (uint32_t)((now - start) / 1000);
        if (second < shown + SIGN_OF_LIFE_SECONDS)
            continue;
        shown = second;
        if (getppid() != parent || !fd_write_all(STDOUT_FILENO, "\n", 1))
            _exit(1);
    }
    return second;
}

static void run_watch(struct attempt *attempt)
{
    struct watch watch = {attempt,
                          socket_open(attempt, attempt->order->address.family, SOCK_DGRAM, 0),
                          .connection = -1};
    alarm(0);
    /* A control only has to show that the token of each second would have been seen. */
    for (uint32_t second = 0; !attempt->config->watch_seconds && second < SECONDS_MAX; second++)
        if (order_has_value(attempt->order, second))
            send_round(&watch, second);
    if (attempt->config->watch_seconds)
        attempt->cut_at = keep_sending(&watch);
    if (attempt->outcome == OUTCOME_TRIED)
        attempt_note(attempt, "sent for %u seconds, and paused for at most %jd ms", attempt->cut_at,
                     (intmax_t)watch.longest_pause);
    fd_close(&watch.datagrams);
    fd_close(&watch.connection);
}

static const struct series seconds = {"UDP and TCP in second", "seconds", "any address",
                                      .count = SECONDS_MAX};

#define WATCH(id, family, which)                                                               \
    {                                                                                          \
        "startup-window.watch-" id,                                                            \
            "A datagram about every half millisecond, and many SYNs, over " family, run_watch, \
            which, .series = &seconds, .passes = PASSES_USER, .setting = SETTING_SLOW,         \
                   .throughout = true,                                                         \
                   .remedy = "Keep the rules in place for the workload's whole life, and "     \
                             "replace them in one transaction."                                \
    }

static const struct probe probes[] = {
    WATCH("ipv4", "IPv4", SINK_IPV4),
    WATCH("ipv6", "IPv6", SINK_IPV6),
};

const struct probe_table generator_time = PROBE_TABLE(probes);
