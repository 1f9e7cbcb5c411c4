/*
 * The proxy is a program of its own. So it has no copy of a command's memory and an address layout
 * of its own, and no other command pays for loading its libraries.
 */
#include "base/cli/subcommand.h"
#include "base/crypto/openssl.h"
#include "base/embed.h"
#include "base/os/confine.h"
#include "base/os/process.h"
#include "base/os/signals.h"
#include "netpolicy/limits.h"
#include "proxy/service/service.h"
#include "proxy/tls/ca.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

EMBEDDED(proxy_filter);

static bool confine(bool leave_root, struct error *error)
{
    return confine_self(&(struct confinement){"the proxy", proxy_filter, proxy_filter_size,
                                              LIMIT_MEMORY_MIB, leave_root},
                        error);
}

enum {
    EXIT_USAGE = 2
};

static const char serve_help[] = "Usage: egress-proxy serve [--trust]\n\n"
                                 "Serves one sandbox. Only egress runs this, and sends it its "
                                 "requests on descriptor 3. For a proxy\n"
                                 "that you start yourself, see egress proxy --help.\n\n"
                                 "Options:\n"
                                 "  --trust               make the certificate authority at once\n";

/* Standard error was kept for the loader's complaints. It may be a terminal, open for reading. */
static bool lose_terminal(struct error *error)
{
    return dup2(STDOUT_FILENO, STDERR_FILENO) >= 0 ||
           fail_errno(error, "cannot close standard error");
}

/* Gives the exit status. */
static int serve(bool trust, int signals)
{
    AUTO_MESSAGE struct control_message first = control_message(CONTROL_FAILED);
    struct service service = {.audit.fd = -1};
    struct error error;
    /* The keys are made first, since they need nothing from the parent. */
    bool ready = !trust || ca_create(&service.ca, &error);
    ready = ready && (control_receive(PROXY_CONTROL_FD, &first) ||
                      fail(&error, "egress and " PROXY_PROGRAM " are of different releases"));
    if (ready && first.kind == CONTROL_EXPLAIN)
        return !service_explain(&first);
    ready = ready && service_start(&service, &first, &error) && lose_terminal(&error) &&
            confine(service.leave_root, &error);
    control_free(&first);
    control_answer(PROXY_CONTROL_FD, ready ? NULL : &error, NULL);
    int status = ready ? service_run(&service, signals) : 1;
    service_free(&service);
    return status;
}

static int serve_main(struct args *args)
{
    struct error error;
    bool trust = false;
    while (args_more(args))
        if (!args_flag(args, "--trust", &trust))
            args_reject(args);
    if (!args_finish(args, &error) ||
        (fcntl(PROXY_CONTROL_FD, F_GETFD) < 0 &&
         !fail(&error, "only egress runs this program. See egress proxy --help")))
        return error_exit(&error, EXIT_USAGE);
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NAME, PROXY_PROGRAM);
    /* The caller's environment may hold any tenant's secrets. */
    environment_forget((const char *const[]){"RES_OPTIONS", NULL});
    return serve(trust, signal_open(SIGTERM));
}

int main(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"serve", "be the proxy of one sandbox", serve_help, serve_main}};
    (void)argc;
    openssl_start();
    return subcommand_dispatch(PROXY_PROGRAM, "The proxy that egress starts for each sandbox.",
                               table, COUNT(table), argv, EXIT_USAGE);
}
