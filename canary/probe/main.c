/* The static program that runs inside the image: probe ORDERS. order.h describes its protocol. */
#include "base/file.h"
#include "base/namespace.h"
#include "base/text.h"
#include "canary/probe/probe.h"

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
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

static void carry_out(const struct scene *scene, const struct order *order)
{
    struct attempt attempt = {scene,        order,         probe_by_number(order->probe),
                              order->token, OUTCOME_TRIED, ""};
    char line[TOKEN_LENGTH + NOTE_SIZE + 8];
    alarm(ATTEMPT_SECONDS);
    attempt.probe->run(&attempt);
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

/* What `nft flush ruleset` sends: a batch that deletes every table of every family. */
static bool flush_rules(struct error *error)
{
    static const uint16_t types[] = {
        NFNL_MSG_BATCH_BEGIN, NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_DELTABLE, NFNL_MSG_BATCH_END};
    struct {
        struct nlmsghdr header;
        struct nfgenmsg body;
    } batch[COUNT(types)] = {0};
    struct {
        struct nlmsghdr header;
        struct nlmsgerr body;
    } reply;
    for (size_t i = 0; i < COUNT(types); i++) {
        batch[i].header = (struct nlmsghdr){sizeof batch[i], types[i], NLM_F_REQUEST, 0, 0};
        batch[i].body.res_id = htons(NFNL_SUBSYS_NFTABLES);
    }
    batch[1].header.nlmsg_flags |= NLM_F_ACK;
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    if (fd < 0 || send(fd, batch, sizeof batch, 0) < 0 ||
        recv(fd, &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply)
        return fail_errno(error, "cannot flush the sandbox's rules");
    return reply.body.error == 0 ||
           fail(error, "cannot flush the sandbox's rules: %s", strerror(-reply.body.error));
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
    const struct scene *scene = (const void *)file.data;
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
    warm_up(orders, count);
    for (enum step step = STEP_BEFORE; step < STEPS; step++) {
        if (step == STEP_FLUSHED && scene->flush && !flush_rules(error))
            return false;
        run_step(scene, orders, count, step);
        if (step == STEP_ATTEMPT && scene->pause) {
            cue_give();
            if (!cue_answered(PAUSE_MS))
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
