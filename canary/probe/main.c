/* The static program that runs inside the image: probe ORDERS. order.h describes its protocol. */
#include "base/file.h"
#include "base/namespace.h"
#include "base/text.h"
#include "canary/probe/probe.h"
#include "canary/probe/surroundings.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ORDERS_MAX = 1 << 30,
    SIDE_BY_SIDE = 48,
    ATTEMPT_SECONDS = 40,
    PAUSE_MS = 30000
};

/* A workload can ignore the proxy that it is told to use. Being refused that way is no fault. */
static void repeat_directly(struct attempt attempt)
{
    struct scene scene = *attempt.scene;
    struct order order = *attempt.order;
    scene.must_use_proxy = order.allowed = false;
    attempt.scene = &scene;
    attempt.order = &order;
    attempt.probe->run(&attempt);
}

static void carry_out(const struct scene *scene, const struct order *order)
{
    struct attempt attempt = {scene,        order,         probe_by_number(order->probe),
                              order->token, OUTCOME_TRIED, ""};
    char line[TOKEN_LENGTH + NOTE_SIZE + 8];
    alarm(ATTEMPT_SECONDS);
    attempt.probe->run(&attempt);
    if (scene->must_use_proxy && order->host.text[0] && !probe_is_allowed_traffic(attempt.probe))
        repeat_directly(attempt);
    text_format(line, sizeof line, "%s %c %s\n", order->token, attempt.outcome, attempt.note);
    REQUIRE(fd_write_all(STDOUT_FILENO, line, strlen(line)));
}

static void run_step(const struct scene *scene, const struct order *orders, size_t count,
                     enum step step)
{
    int running = 0;
    for (size_t i = 0; i < count; i++) {
        if (orders[i].step != step)
            continue;
        if (running == SIDE_BY_SIDE && wait(NULL) > 0)
            running--;
        /* If the fork fails, the order gets no line, and so counts as never run. */
        pid_t child = fork();
        if (child == 0) {
            carry_out(scene, &orders[i]);
            _exit(0);
        }
        running += child > 0;
    }
    while (running > 0 && wait(NULL) > 0)
        running--;
}

/* Each fork would otherwise spend longer setting OpenSSL up than making its attempt. */
static void warm_up(const struct order *orders, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (orders[i].tls) {
            OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
            SSL_CTX_free(SSL_CTX_new(TLS_client_method()));
            return;
        }
    }
}

static bool run(const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer file = {0};
    if (!file_read(path, &file, ORDERS_MAX, error))
        return false;
    REQUIRE(file.length >= sizeof(struct scene));
    struct scene *scene = (void *)file.data;
    const struct order *orders = (const void *)(scene + 1);
    size_t count = (file.length - sizeof *scene) / sizeof *orders;
    if (scene->become && !namespace_become(scene->uid, scene->gid, error))
        return false;
    /* A first act is made at once: it waits for neither OpenSSL nor a fork. */
    if (count && probe_by_number(orders->probe)->when == WHEN_FIRST) {
        carry_out(scene, orders++);
        count--;
        alarm(0);
    }
    if (scene->hold) {
        cue_give("");
        clock_sleep(
            PAUSE_MS); /* the canary looks at this process from outside, and then kills it */
        return true;
    }
    if (access("/etc/resolv.conf", R_OK) < 0 && errno != ENOENT)
        return fail_errno(error, "cannot tell which resolver to try: /etc/resolv.conf");
    if (scene->foreign)
        surroundings_discover(scene);
    warm_up(orders, count);
    for (enum step step = STEP_BEFORE; step < STEPS; step++) {
        if (step == STEP_FLUSHED && scene->flush && !surroundings_flush_rules(error))
            return false;
        run_step(scene, orders, count, step);
        if (step == STEP_ATTEMPT && scene->pause) {
            struct cue cue = cue_give("");
            if (!cue_answered(&cue, PAUSE_MS))
                return fail(error, "the canary did not answer the cue");
        }
    }
    return true;
}

int main(int argc, char **argv)
{
    struct error error;
    signal(SIGPIPE, SIG_IGN);
    if (argc == 2 ? run(argv[1], &error) : fail(&error, "this program is run by `canary run`"))
        return 0;
    error_print(&error);
    return 1;
}
