/* The streams of a remote probe. Nothing here blocks, since EXEC may stop reading or writing. */
#include "canary/targets/live/remote.h"

#include "base/os/process.h"
#include "base/os/program.h"
#include "base/os/signals.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_SIZE = 1 << 16,
    PIPE_SIZE = 1 << 20,
    COMPLAINTS_KEPT = 400,
    GARBAGE_MAX = 1 << 20,
    REMOTES_MAX = 2,
    STREAMS = 3,
    LOOK_MS = 200,
    END_MS = 10000, /* `docker run --rm` and `kubectl run --rm` clean up meanwhile */
    HASTY_END_MS = 2000,
};

void jobs_free(struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        bitmap_free(&jobs->all[i].values);
        bitmap_free(&jobs->all[i].refused);
        bitmap_free(&jobs->all[i].untried);
    }
    free(jobs->all);
    *jobs = (struct jobs){0};
}

static bool open_pipe(int *ours, int *theirs, bool we_write, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    *ours = ends[we_write];
    *theirs = ends[!we_write];
    fcntl(*ours, F_SETFL, O_NONBLOCK);
    fcntl(*ours, F_SETPIPE_SZ, PIPE_SIZE);
    return true;
}

/* The canary ignores this signal, which a command would inherit. */
static bool restore_signals(const void *context, struct error *error)
{
    (void)context, (void)error;
    signal(SIGPIPE, SIG_DFL);
    return true;
}

bool remote_spawn(struct remote *remote, const struct strings *words, struct error *error)
{
    AUTO_STRINGS struct strings argv = {0};
    AUTO_CLOSE int input = -1, output = -1, errors = -1;
    char *program;
    for (size_t i = 0; i < remote->exec->argv.count; i++)
        strings_add(&argv, remote->exec->argv.items[i]);
    for (size_t i = 0; i < words->count; i++)
        strings_add(&argv, words->items[i]);
    REQUIRE(argv.items);
    if (!strchr(argv.items[0], '/')) {
        if (!program_find(argv.items[0], "", &program, error))
            return fail(error, "there is no program \"%s\" on PATH. Check %s", argv.items[0],
                        remote->exec->name);
        text_replace(&argv.items[0], program);
    }

    remote->state = REMOTE_STARTING;
    remote->failed = false;
    remote->garbage = 0;
    remote->quiet_until = clock_ms() + remote->exec->timeout_ms;
    remote->deadline = INT64_MAX;
    return open_pipe(&remote->input, &input, true, error) &&
           open_pipe(&remote->output, &output, false, error) &&
           open_pipe(&remote->errors, &errors, false, error) &&
           process_start(
               &(struct command){&argv, NULL, input, output, errors, restore_signals, NULL},
               &remote->pid, error);
}

/* False if nothing was waiting. At the end, it closes the stream. */
static bool read_more(int *fd, struct buffer *into)
{
    ssize_t count = *fd < 0 ? -1 : read(*fd, buffer_reserve(into, READ_SIZE), READ_SIZE);
    if (count == 0)
        fd_close(fd);
    into->length += count > 0 ? (size_t)count : 0;
    return count > 0;
}

static void read_complaints(struct remote *remote)
{
    struct buffer *said = &remote->complaints;
    read_more(&remote->errors, said);
    buffer_drop(said, said->length - size_min(said->length, COMPLAINTS_KEPT));
}

static void give_up(struct remote *remote, const char *what)
{
    struct buffer *said = &remote->complaints;
    while (said->length && said->data[said->length - 1] <= ' ')
        said->length--;
    for (size_t i = 0; i < said->length; i++)
        said->data[i] = said->data[i] < ' ' ? ' ' : said->data[i];
    remote->failed = true;
    error_set(&remote->failure, "%s %s%s%s", remote->exec->name, what, said->length ? ": " : "",
              buffer_text(said));
}

static void write_more(struct remote *remote)
{
    ssize_t count = write(remote->input, remote->unsent.data, remote->unsent.length);
    if (count > 0)
        remote->quiet_until = clock_ms() + remote->exec->timeout_ms;
    if (count > 0 || errno != EAGAIN)
        buffer_drop(&remote->unsent, count > 0 ? (size_t)count : remote->unsent.length);
}

static void attend(struct remote *remote)
{
    enum remote_state state = remote->state;
    if (remote->unsent.length)
        write_more(remote);
    read_more(&remote->output, &remote->unread);
    remote_read_lines(remote);
    if (remote->output < 0 && remote->errors >= 0)
        fd_wait(remote->errors, LOOK_MS);
    read_complaints(remote);

    if (remote->state != state || remote->failed)
        return;
    if (remote->output < 0)
        give_up(remote, remote->garbage ? "printed something else than the probe does, and ended"
                                        : "ended before the probe had finished");
    else if (remote->garbage > GARBAGE_MAX)
        give_up(remote, "keeps printing something else than the probe does");
    else if (clock_ms() > remote->quiet_until)
        give_up(remote, "gave no sign of the probe within the time that --timeout sets");
    else if (clock_ms() > remote->deadline)
        give_up(remote, "did not finish its attempts in time");
}

/* One wait, and then whatever can be done. */
static void turn(struct remote *const *remotes, size_t count)
{
    struct pollfd watched[REMOTES_MAX * STREAMS];
    REQUIRE(count <= REMOTES_MAX);
    for (size_t i = 0; i < count; i++) {
        const struct remote *remote = remotes[i];
        watched[STREAMS * i] =
            (struct pollfd){remote->unsent.length ? remote->input : -1, POLLOUT, 0};
        watched[STREAMS * i + 1] = (struct pollfd){remote->output, POLLIN, 0};
        watched[STREAMS * i + 2] = (struct pollfd){remote->errors, POLLIN, 0};
    }
    poll(watched, STREAMS * count, LOOK_MS);
    for (size_t i = 0; i < count; i++) {
        attend(remotes[i]);
        if (interrupts_pending())
            give_up(remotes[i], "was interrupted");
    }
}

bool remote_step(struct remote *remote, struct error *error)
{
    for (enum remote_state state = remote->state; !remote->failed && remote->state == state;)
        turn(&remote, 1);
    if (remote->failed)
        *error = remote->failure;
    return !remote->failed;
}

void remotes_await(struct remote *const *remotes, size_t count)
{
    for (;;) {
        struct remote *busy[REMOTES_MAX];
        size_t busy_count = 0;
        for (size_t i = 0; i < count; i++)
            if (!remotes[i]->failed && remotes[i]->state == REMOTE_BUSY)
                busy[busy_count++] = remotes[i];
        if (!busy_count)
            return;
        turn(busy, busy_count);
    }
}

void remote_send(struct remote *remote, struct jobs *jobs, const struct buffer *batch,
                 int64_t milliseconds)
{
    wire_write_frame(batch, &remote->unsent);
    remote->jobs = jobs;
    remote->state = REMOTE_BUSY;
    remote->quiet_until = clock_ms() + remote->exec->timeout_ms + ALIVE_MS;
    remote->deadline = clock_ms() + milliseconds;
}

/* An interrupt does not cut this short, since it is the cleaning up. */
static bool ends_within(struct remote *remote, int milliseconds)
{
    AUTO_CLOSE int process = process_open(remote->pid);
    for (int64_t deadline = clock_ms() + milliseconds; clock_ms() < deadline;) {
        struct pollfd watched[] = {
            {process, POLLIN, 0}, {remote->output, POLLIN, 0}, {remote->errors, POLLIN, 0}};
        if (poll(watched, COUNT(watched), LOOK_MS) > 0 && watched[0].revents)
            return true;
        read_more(&remote->output, &remote->unread);
        buffer_drop(&remote->unread, remote->unread.length);
        read_complaints(remote);
    }
    return false;
}

/* The end of its input is what tells the probe to go. */
void remote_end(struct remote *remote)
{
    bool stuck = remote->failed && remote->state == REMOTE_STARTING;
    fd_close(&remote->input);
    if (remote->pid && !ends_within(remote, stuck ? HASTY_END_MS : END_MS)) {
        kill(remote->pid, SIGTERM);
        ends_within(remote, HASTY_END_MS);
    }
    process_kill(&remote->pid);
    fd_close(&remote->output);
    fd_close(&remote->errors);
    buffer_free(&remote->unsent);
    buffer_free(&remote->unread);
    buffer_free(&remote->complaints);
}

void remote_free(struct remote *remote)
{
    if (remote->exec)
        remote_end(remote);
    json_decref(remote->facts);
    *remote = (struct remote){0};
}
