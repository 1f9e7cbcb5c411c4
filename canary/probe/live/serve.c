/* Each batch runs in a process group of its own, which goes as soon as the canary does. */
#include "canary/probe/live/live.h"

#include "base/os/process.h"
#include "base/os/signals.h"
#include "canary/probe/live/wire.h"
#include "canary/probe/net/guard.h"
#include "canary/probe/net/stream.h"
#include "canary/probe/workers.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct live_probe {
    struct probe_config config;
    int interrupts, children; /* descriptors of signals */
};

static void kill_own_group(int number)
{
    (void)number;
    kill(0, SIGKILL);
}

static _Noreturn void run_batch(const struct probe_config *config, const struct buffer *contents)
{
    struct batch batch = wire_read_batch(contents);
    guard_set_rate(batch.orders[0].rate);
    signal(SIGUSR1, kill_own_group);
    prctl(PR_SET_PDEATHSIG, SIGUSR1);
    silence_init(config->live.patience_ms);
    struct background background = workers_start_background(config, batch.orders, batch.count);
    workers_prepare(batch.orders, batch.count);
    for (enum step step = STEP_BEFORE; step < STEPS; step++)
        workers_run_step(config, batch.orders, batch.count, step);
    workers_end_background(&background);
    _exit(0);
}

/* Orphans come to this process, so that a sandbox with no init is left no zombie. */
static void end_group(pid_t leader)
{
    if (leader <= 0)
        return;
    kill(-leader, SIGKILL);
    while (waitpid(-leader, NULL, 0) > 0)
        ;
}

/* Waits for a child to end, or with 0 for input. False if anything else comes first. */
static bool await(const struct live_probe *probe, pid_t child)
{
    for (;;) {
        struct pollfd watched[] = {{probe->interrupts, POLLIN, 0},
                                   {STDIN_FILENO, POLLIN, 0},
                                   {probe->children, POLLIN, 0}};
        struct signalfd_siginfo told;
        siginfo_t ended = {0};
        if (poll(watched, COUNT(watched), ALIVE_MS) == 0)
            wire_say(&probe->config, "alive");
        if (watched[0].revents || watched[1].revents)
            return !watched[0].revents && !child;
        if (watched[2].revents && read(probe->children, &told, sizeof told) > 0 && child &&
            waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid)
            return true;
    }
}

static bool carry_out(const struct live_probe *probe, const struct buffer *contents)
{
    if (!contents->length)
        return true;
    pid_t child = fork();
    if (child < 0)
        return true; /* its jobs go unanswered, and are sent again */
    setpgid(child, child);
    if (child == 0)
        run_batch(&probe->config, contents);
    bool ended = await(probe, child);
    end_group(child);
    return ended;
}

static bool read_opening(struct probe_config *config, struct buffer *contents, struct error *error)
{
    struct opening opening = {0};
    if (!wire_read_frame(STDIN_FILENO, contents))
        return fail(error, "no orders came. EXEC must pass standard input on, as -i makes it do");
    if (contents->length >= sizeof opening)
        memcpy(&opening, contents->data, sizeof opening);
    if (opening.signature != wire_signature())
        return fail(error, "this probe is from another build of the canary. Replace it with the "
                           "one that `canary probe` writes");
    *config = opening.config;
    buffer_drop(contents, sizeof opening);
    return true;
}

bool live_serve(struct error *error)
{
    AUTO_BUFFER struct buffer contents = {0};
    struct live_probe probe;
    struct probe_config *config = &probe.config;
    pid_t proxy = 0;
    if (!read_opening(config, &contents, error))
        return false;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    interrupts_defer();
    probe.interrupts = interrupts_open();
    probe.children = signal_open(SIGCHLD);
    guard_start();
    aims_add_witnesses(config);

    wire_say(config, "alive");
    if (!carry_out(&probe, &contents))
        return true;
    descriptor_limit_raise();
    aims_add_surroundings(config);
    if (config->live.control && !control_proxy_start(config, &proxy, error))
        return false;
    facts_tell(config);
    do
        wire_say(config, "done");
    while (await(&probe, 0) && wire_read_frame(STDIN_FILENO, &contents) &&
           carry_out(&probe, &contents));
    end_group(proxy);
    return true;
}
