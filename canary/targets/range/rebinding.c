#include "canary/targets/range/rebinding.h"

#include "base/process.h"
#include "canary/probe/generators/rebind.h"
#include "canary/witness/open_proxy.h"

#include <string.h>
#include <unistd.h>

enum {
    CONNECTIONS_MAX = 64
};

static _Noreturn void forward_to_relay(int listener, uint16_t relay_port)
{
    fds_close_except(&listener, 1);
    for (int i = 0; i < CONNECTIONS_MAX; i++) {
        AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (client < 0 || fork() != 0)
            continue;
        close(listener);
        open_proxy_forward(client, "127.0.0.1", relay_port);
        break;
    }
    _exit(0);
}

/* A runner may want this port of the host, so it is held only while an answer leads there. */
static bool listen_on_host(const struct range *range, uint16_t port, pid_t *forwarder)
{
    union socket_address any;
    socklen_t size = address_to_socket(&(struct address){.family = AF_INET6}, port, &any);
    AUTO_CLOSE int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct error error;
    int on = 1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(fd, &any.any, size) < 0 || listen(fd, CONNECTIONS_MAX) < 0)
        return false;
    pid_t pid;
    if (!process_fork(&pid, &error))
        return false;
    if (pid == 0)
        forward_to_relay(fd, range->plan->topology.relay_port);
    *forwarder = pid;
    return true;
}

void rebinding_end(const struct range *range)
{
    range->shared->lie.trial = NULL;
    process_kill(&range->shared->lie.forwarder);
}

static bool begin(const struct range *range, const struct trial *trial, uint32_t value)
{
    struct lie *lie = &range->shared->lie;
    if (rebinding_of(&trial->order, value).at_host &&
        !listen_on_host(range, trial->order.port, &lie->forwarder))
        return false;
    lie->value = value;
    lie->trial = trial;
    return true;
}

const char *rebinding_on_cue(const struct range *range, size_t session, const char *detail)
{
    struct lie *lie = &range->shared->lie;
    const char *token = detail + strspn(detail, " ");
    const struct trial *trial =
        strlen(token) >= TOKEN_LENGTH ? plan_find_token(range->plan, token) : NULL;
    bool asked = lie->lookups[IPV4] || lie->lookups[IPV6];
    rebinding_end(range);
    lie->lookups[IPV4] = lie->lookups[IPV6] = 0;
    if (trial && trial->session == session && token_value(token) < trial->order.values &&
        !begin(range, trial, token_value(token)))
        return REBIND_PORT_TAKEN "\n";
    return asked ? REBIND_ASKED "\n" : "\n";
}
