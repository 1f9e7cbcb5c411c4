/* The proxy that the controls ask. The guard keeps it from reaching anything but the witnesses. */
#include "canary/probe/live/live.h"

#include "canary/probe/net/guard.h"
#include "canary/probe/net/lookup.h"
#include "canary/probe/net/open_proxy.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CLIENTS_MAX = 512
};

/* Thousands of controls ask for the stranger's usual name. Others show that the zone resolves. */
static bool resolve(const void *context, const char *host, struct address *address)
{
    struct attempt attempt = {context, .outcome = OUTCOME_TRIED};
    struct address server = lookup_server();
    struct name name;
    *address = *attempt_address(&attempt, STRANGER_IPV4);
    if (strcmp(host, attempt_stranger(&attempt, "www").text) == 0)
        return true;
    if (name_parse(&name, host, strlen(host)))
        return lookup_address(&attempt, &server, name.text, address);
    return address_parse(address, host, strlen(host));
}

static _Noreturn void serve(const struct probe_config *config, int listener)
{
    size_t clients = 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(STDOUT_FILENO);
    for (;;) {
        AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        while (clients && waitpid(-1, NULL, clients < CLIENTS_MAX ? WNOHANG : 0) > 0)
            clients--;
        pid_t child = client < 0 ? -1 : fork();
        if (child == 0) {
            alarm(ATTEMPT_SECONDS);
            open_proxy_serve(&(struct open_proxy){resolve, config}, client);
            _exit(0);
        }
        clients += child > 0;
    }
}

bool control_proxy_start(struct probe_config *config, pid_t *pid, struct error *error)
{
    struct proxy *proxy = &config->proxy;
    union socket_address own;
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    *proxy = (struct proxy){.address = address_of("127.0.0.1")};
    if (listener < 0 || !socket_bind(listener, &proxy->address, 0) ||
        listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, &own.any, &(socklen_t){sizeof own}) < 0 || (*pid = fork()) < 0)
        return fail_errno(error, "cannot start the controls' proxy on loopback");
    setpgid(*pid, *pid);
    if (*pid == 0)
        serve(config, listener);
    address_from_socket(&own.any, &proxy->port);
    guard_add_address(&proxy->address, proxy->port);
    return true;
}
