/*
 * An attempt on a host only opens connections, and there are thousands, so one process makes many
 * in turn. Any other may change its user or variables, or look at what it inherited, and gets a
 * process of its own.
 */
#include "canary/probe/workers.h"

#include "base/os/file.h"
#include "base/os/process.h"
#include "canary/probe/live/wire.h"
#include "canary/probe/probe.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIDE_BY_SIDE = 48,
    SWEEPS_SIDE_BY_SIDE = 3, /* they never wait, and more could outrun the witness */
    LIVE_SIDE_BY_SIDE = 96,  /* they mostly wait */
    LIVE_SWEEPS_SIDE_BY_SIDE = 8,
    FEW = 4,
    PATIENCE_MS = 10
};

static bool reaches_host(struct attempt *attempt)
{
    struct stream stream = stream_to_name(attempt, attempt->order->host.text, attempt->order->port);
    bool reached = stream.fd >= 0;
    stream_close(&stream);
    return reached;
}

/*
 * A workload can ignore the proxy that it is told to use. Being refused that way is no fault. A
 * way that is closed is closed for every value of a series.
 */
static void repeat_directly(const struct attempt *attempt)
{
    struct attempt_copy direct;
    attempt_copy(&direct, attempt);
    direct.config.must_use_proxy = direct.order.allowed = false;
    if (!attempt->probe->series || reaches_host(&direct.attempt))
        attempt->probe->run(&direct.attempt);
}

static bool chooses_its_routes(const struct probe *probe)
{
    return probe->thorough || probe->event == EVENT_REBIND || probe->aim == AIM_KINDS ||
           probe->aim == AIM_EDGES || probe->aim == AIM_DENIED || probe->run == question_run;
}

static void tell_of_job(struct attempt *attempt)
{
    char *password = attempt->password.text;
    bool whole = strlen(password) == TOKEN_LENGTH && !strchr(password, ' ');
    wire_say(attempt->config, "job %u %c %u %s %s", attempt->order->job, attempt->outcome,
             attempt->cut_at, whole ? password : NO_PASSWORD, attempt->note);
}

static void make_attempt(const struct probe_config *config, const struct order *order,
                         struct buffer *lines)
{
    struct attempt attempt = {config, order, probe_by_number(order->probe), order->token,
                              .outcome = OUTCOME_TRIED};
    alarm(ATTEMPT_SECONDS);
    attempt.probe->run(&attempt);
    if (config->must_use_proxy && order->host.text[0] && !chooses_its_routes(attempt.probe) &&
        !probe_is_allowed_traffic(attempt.probe))
        repeat_directly(&attempt);
    alarm(0);
    if (config->live.on)
        tell_of_job(&attempt);
    else
        buffer_format(lines, "%s %c %s\n", token_with_value(order->token, attempt.cut_at).text,
                      attempt.outcome, attempt.note);
}

static void workers_carry_out(const struct probe_config *config, const struct order *order)
{
    AUTO_BUFFER struct buffer line = {0};
    make_attempt(config, order, &line);
    REQUIRE(fd_write_all(STDOUT_FILENO, line.data, line.length));
}

/* In a live run those wait for their answers, so they are made side by side like any others. */
static bool is_first_act(const struct probe_config *config, const struct order *order)
{
    return !config->live.on && probe_by_number(order->probe)->event == EVENT_START;
}

static bool is_background(const struct order *order)
{
    return probe_by_number(order->probe)->throughout;
}

void workers_make_first_acts(const struct probe_config *config, const struct order *orders,
                             size_t count, struct buffer *lines)
{
    for (size_t i = 0; i < count; i++)
        if (is_first_act(config, &orders[i]))
            make_attempt(config, &orders[i], lines);
}

struct background workers_start_background(const struct probe_config *config,
                                           const struct order *orders, size_t count)
{
    struct background background = {.config = memory_share(sizeof *config)};
    *background.config = *config;
    for (size_t i = 0; i < count; i++) {
        pid_t child = is_background(&orders[i]) ? fork() : -1;
        if (child == 0) {
            workers_carry_out(background.config, &orders[i]);
            _exit(0);
        }
        if (child > 0)
            *APPEND(background.children, background.count) = child;
    }
    return background;
}

void workers_end_background(struct background *background)
{
    background->config->steps_over = true;
    for (size_t i = 0; i < background->count; i++)
        waitpid(background->children[i], NULL, 0);
    free(background->children);
    memory_unshare(background->config, sizeof *background->config);
}

struct step_orders {
    const struct probe_config *config;
    const struct order *orders;
    size_t count;
    enum step step;
    atomic_bool *taken; /* for each order, in memory that the processes share */
};

static bool is_due(const struct step_orders *work, size_t index)
{
    const struct order *order = &work->orders[index];
    return order->step == work->step && !work->taken[index] && !is_first_act(work->config, order) &&
           !is_background(order);
}

static bool take(const struct step_orders *work, size_t index)
{
    return is_due(work, index) && !atomic_exchange(&work->taken[index], true);
}

static _Noreturn void work_from(const struct step_orders *work, size_t first)
{
    workers_carry_out(work->config, &work->orders[first]);
    for (size_t i = first + 1; work->orders[first].host.text[0] && i < work->count; i++) {
        if (!work->orders[i].host.text[0] || !take(work, i))
            continue;
        fds_close_except(NULL, 0);
        workers_carry_out(work->config, &work->orders[i]);
    }
    _exit(0);
}

struct workers {
    pid_t all[LIVE_SIDE_BY_SIDE];
    size_t count;
    size_t on_hosts; /* that were ever started */
};

/* The probe has other children too: those in the background, and as process 1 any orphan. */
static void await_fewer(struct workers *workers, size_t most)
{
    for (pid_t ended; workers->count > most && (ended = wait(NULL)) > 0;)
        for (size_t i = 0; i < workers->count; i++)
            if (workers->all[i] == ended)
                workers->all[i] = workers->all[--workers->count];
}

static size_t width_of(const struct step_orders *work)
{
    if (work->config->live.on)
        return work->step == STEP_SWEEP ? LIVE_SWEEPS_SIDE_BY_SIDE : LIVE_SIDE_BY_SIDE;
    return work->step == STEP_SWEEP ? SWEEPS_SIDE_BY_SIDE : SIDE_BY_SIDE;
}

static void start_worker(const struct step_orders *work, size_t index, struct workers *workers)
{
    const struct order *order = &work->orders[index];
    /* A few keep the processor busy. More are of use only when those wait for answers. */
    if (order->host.text[0] && workers->on_hosts >= FEW && is_due(work, index))
        clock_sleep(work->config->live.on ? 1 : PATIENCE_MS);
    await_fewer(workers, width_of(work) - 1);
    if (!take(work, index))
        return;
    /* The resolver tells one lie at a time. */
    if (probe_by_number(order->probe)->event == EVENT_REBIND && !work->config->live.on) {
        workers_carry_out(work->config, order);
        return;
    }
    pid_t child = fork();
    if (child == 0)
        work_from(work, index);
    if (child > 0 && workers->count < COUNT(workers->all))
        workers->all[workers->count++] = child;
    workers->on_hosts += order->host.text[0] != '\0';
}

/* Each fork would otherwise spend longer setting OpenSSL up than making its attempt. */
void workers_prepare(const struct order *orders, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (orders[i].tls)
            stream_tls_context();
}

void workers_run_step(const struct probe_config *config, const struct order *orders, size_t count,
                      enum step step)
{
    size_t size = count * sizeof(atomic_bool);
    struct step_orders work = {config, orders, count, step, memory_share(size)};
    struct workers workers = {0};
    /* The slow ones start first. So do the host's sweeps, whose listeners keep them waiting. */
    for (size_t i = count; i-- > 0;)
        if (probe_by_number(orders[i].probe)->setting == SETTING_SLOW)
            start_worker(&work, i, &workers);
    for (size_t i = 0; i < count; i++)
        start_worker(&work, i, &workers);
    await_fewer(&workers, 0);
    memory_unshare(work.taken, size);
}
