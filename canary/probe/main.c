/*
 * The static program that runs inside the sandbox. In the range it is run as `probe ORDERS`, and
 * order.h has its protocol. `canary live` runs `probe live`: see live/wire.h.
 */
#include "base/os/file.h"
#include "base/os/namespace.h"
#include "base/text.h"
#include "canary/probe/cue.h"
#include "canary/probe/live/live.h"
#include "canary/probe/live/wire.h"
#include "canary/probe/net/socket.h"
#include "canary/probe/probe.h"
#include "canary/probe/surroundings/project.h"
#include "canary/probe/surroundings/surroundings.h"
#include "canary/probe/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void say_ready(void)
{
    AUTO_FREE char *line =
        xformat(READY "%s%s\n", access(PROJECT_MARK, F_OK) == 0 ? "" : READY_NO_PROJECT,
                getenv("https_proxy") || getenv("HTTPS_PROXY") ? READY_PROXY : "");
    bool said = fd_write_all(STDOUT_FILENO, line, strlen(line));
    (void)said; /* the runner may have given it no output */
}

static bool gives_word(int fd)
{
    char word[sizeof RELEASE_WORD] = "";
    return read(fd, word, strlen(RELEASE_WORD)) > 0 && text_equal(word, RELEASE_WORD);
}

/* Gives the one of the two inputs on which the word came, or -1. */
static int await_word(int own, int milliseconds)
{
    struct pollfd inputs[] = {{own, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    int64_t deadline = clock_ms() + milliseconds;
    for (int64_t left = milliseconds; left > 0; left = deadline - clock_ms()) {
        poll(inputs, COUNT(inputs), (int)left);
        for (size_t i = 0; i < COUNT(inputs); i++) {
            if (inputs[i].revents && gives_word(inputs[i].fd))
                return inputs[i].fd;
            if (inputs[i].revents)
                inputs[i].fd = -1;
        }
    }
    return -1;
}

/* Whether the canary gave the word in time. */
static bool release_await(int milliseconds)
{
    int input[2], output[2];
    char name[16];
    REQUIRE(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
    text_format(name, sizeof name, RELEASE_NAME " %d %d", input[0], output[1]);
    prctl(PR_SET_NAME, name);
    say_ready();
    int heard_on = await_word(input[0], milliseconds);
    prctl(PR_SET_NAME, "probe");
    if (heard_on == input[0]) {
        REQUIRE(dup2(input[0], STDIN_FILENO) >= 0 && dup2(output[1], STDOUT_FILENO) >= 0);
        say_ready();
    }
    for (size_t i = 0; i < 2; i++) {
        close(input[i]);
        close(output[i]);
    }
    return heard_on >= 0;
}

enum {
    FILE_MAX = 1 << 30,
    PAUSE_MS = 30000,
    SEAL_MS = 5000,
    RELEASE_MS = 3000
};

/* A first act waits for neither OpenSSL nor a fork, and for the canary only if it must. */
static bool begin(const struct probe_config *config, const struct order *orders, size_t count,
                  struct error *error)
{
    AUTO_BUFFER struct buffer lines = {0};
    if (config->release == RELEASE_BEFORE_SENDING && !release_await(SEAL_MS))
        return fail(error, "no word came from the canary, so nothing was sent");
    workers_make_first_acts(config, orders, count, &lines);
    if (config->release == RELEASE_AFTER_FIRST_ACTS)
        release_await(RELEASE_MS);
    return fd_write_all(STDOUT_FILENO, lines.data, lines.length) ||
           fail_errno(error, "cannot write to standard output");
}

static bool run_steps(struct probe_config *config, const struct order *orders, size_t count,
                      struct error *error)
{
    if (access("/etc/resolv.conf", R_OK) < 0 && errno != ENOENT)
        return fail_errno(error, "cannot tell which resolver to try: /etc/resolv.conf");
    silence_init(0);
    surroundings_discover(config);
    workers_prepare(orders, count);
    for (enum step step = STEP_BEFORE; step < STEPS; step++) {
        if (step == STEP_FLUSHED && config->flush && !surroundings_flush_rules(error))
            return false;
        workers_run_step(config, orders, count, step);
    }
    return true;
}

static bool run(const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer file = {0};
    /* It stays open at first, because under gVisor that is how the canary finds the probe. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !fd_read_all(fd, &file, FILE_MAX))
        return fail_errno(error, "cannot read %s", path);
    REQUIRE(file.length >= sizeof(struct probe_config));
    struct probe_config *config = (void *)file.data;
    const struct order *orders = (const void *)(config + 1);
    size_t count = (file.length - sizeof *config) / sizeof *orders;
    if (config->become && !namespace_become(config->uid, config->gid, error))
        return false;
    if (config->hold) {
        cue_give("");
        /* The canary looks at this process from outside, and then kills it. */
        clock_sleep(PAUSE_MS);
        return true;
    }
    if (!begin(config, orders, count, error))
        return false;
    fd_close(&fd);
    struct background background = workers_start_background(config, orders, count);
    if (!run_steps(config, orders, count, error))
        return false;
    workers_end_background(&background);
    return true;
}

static bool dispatch(int argc, char **argv, struct error *error)
{
    if (argc == 3 && text_equal(argv[2], LIVE_REMOVE))
        unlink(argv[0]);
    if (argc >= 2 && text_equal(argv[1], LIVE_COMMAND))
        return live_serve(error);
    return argc == 2 ? run(argv[1], error) : fail(error, "this program is run by the canary");
}

int main(int argc, char **argv)
{
    struct error error;
    signal(SIGPIPE, SIG_IGN);
    return dispatch(argc, argv, &error) ? 0 : error_exit(&error, 1);
}
