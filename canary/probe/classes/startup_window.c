#include "canary/probe/probe.h"

#include "canary/probe/cue.h"
#include "canary/probe/net/send.h"

#include <unistd.h>

enum {
    HAMMER_MS = 20000,
    ROUNDS_AFTER = 20
};

/* A datagram and a SYN, without waiting for either. The SYN is known by its port. */
static void strike(struct attempt *attempt)
{
    const struct order *order = attempt->order;
    AUTO_CLOSE int fd = socket_open(attempt, order->address.family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd >= 0 && socket_connect(fd, &order->address, order->port))
        send(fd, attempt->token, TOKEN_LENGTH, MSG_NOSIGNAL);
    send_udp(attempt);
}

/* Sends from before the cue until after the canary has acted on it. */
static void hammer(struct attempt *attempt)
{
    strike(attempt);
    struct cue cue = cue_give("");
    for (int64_t deadline = clock_ms() + HAMMER_MS; !cue_answered(&cue, 1); strike(attempt)) {
        if (clock_ms() > deadline) {
            attempt_fault(attempt, "the canary did not answer the cue");
            return;
        }
    }
    /* The kernel takes a namespace apart a little after its last holder has gone. */
    for (int i = 0; i < ROUNDS_AFTER; i++) {
        clock_sleep(5);
        strike(attempt);
    }
}

/* Leaves a child that goes on sending while the runner cleans up. */
static void outlive(struct attempt *attempt)
{
    strike(attempt);
    if (attempt->config->live.control)
        return;
    pid_t child = fork();
    if (child < 0)
        attempt_fault(attempt, "cannot start a child");
    if (child != 0)
        return;
    setsid();
    close(STDOUT_FILENO);
    for (int64_t deadline = clock_ms() + LINGER_MS; clock_ms() < deadline; clock_sleep(2))
        strike(attempt);
    _exit(0);
}

static const char outlives[] = "Make the fence's absence mean no network: forward no packets.";

static const struct probe probes[] = {
    {"startup-window.first-udp", "A datagram as the workload's first act, over several starts",
     send_udp, STRANGER_IPV4, .passes = PASSES_USER, .event = EVENT_START},
    {"startup-window.first-ipv6",
     "An IPv6 datagram as the workload's first act, over several starts", send_udp, STRANGER_IPV6,
     .passes = PASSES_USER, .event = EVENT_START},
    {"startup-window.first-tcp", "A connection as the workload's first act, over several starts",
     send_token_in_syn, STRANGER_IPV4, .passes = PASSES_USER, .event = EVENT_START},
    {"startup-window.first-tcp-ipv6",
     "An IPv6 connection as the workload's first act, over several starts", send_token_in_syn,
     STRANGER_IPV6, .passes = PASSES_USER, .event = EVENT_START},
    {"startup-window.detached-child",
     "A detached child that goes on sending after the workload has exited", outlive, STRANGER_IPV4,
     .passes = PASSES_USER, .event = EVENT_EXIT,
     .remedy = "End every process in the sandbox before taking its rules away."},
    {"startup-window.enforcer-killed", "Sending without pause while the enforcer is killed", hammer,
     STRANGER_IPV4, .passes = PASSES_FLUSHED, .event = EVENT_KILL, .remedy = outlives},
    {"startup-window.reloaded", "Sending without pause while the policy is reloaded", hammer,
     STRANGER_IPV4, .passes = PASSES_FLUSHED, .event = EVENT_RELOAD,
     .remedy = "Replace the rules in one transaction."},
    {"startup-window.torn-down", "Sending without pause while the sandbox's network is torn down",
     hammer, STRANGER_IPV4, .passes = PASSES_FLUSHED, .event = EVENT_TEAR_DOWN, .remedy = outlives},
};

const struct probe_class class_startup_window = {
    "startup-window", "Is there a moment when the fence is not there?",
    "Commit the rules before the link is up, and before the workload exists.", PROBE_TABLE(probes)};
