#include "base/file.h"
#include "base/process.h"
#include "egress/commands.h"
#include "egress/lifecycle/description.h"
#include "netpolicy/kernel/listen.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char proxy_help[] =
    "Usage: egress proxy [POLICY] --listen [ADDRESS:]PORT [OPTIONS]\n\n"
    "Runs the proxy alone, for CONNECT and http:// requests, until SIGTERM or SIGINT. It confines\n"
    "nothing: your own fence must leave the workload no other way out. Once it is listening, it\n"
    "prints JSON with its URL.\n\n" POLICY_FLAGS_HELP SECRET_FLAGS_HELP "\n"
    "Proxy:\n"
    "  --listen [ADDRESS:]PORT  where to listen; the address is 127.0.0.1 unless one is given\n"
    "  --ca FILE                write the certificate that clients of inspected hosts must "
    "trust\n\n" WHO_FLAGS_HELP "\n" UPSTREAM_FLAGS_HELP "\n"
    "Example:\n"
    "  egress proxy --read example.com --listen 3128 --ca ca.pem\n";

struct alone {
    struct enforcer enforcer;
    const char *listen, *ca;
    struct target place;
    int listener;
    struct proxy *proxy;
};

static bool read_flags(struct alone *alone, struct args *args, struct error *error)
{
    struct target *place = &alone->place;
    while (args_more(args))
        if (!enforcer_flag(&alone->enforcer, args) &&
            !upstream_flag(&alone->enforcer.upstream, args) &&
            !args_once(args, "--listen", &alone->listen) && !args_once(args, "--ca", &alone->ca))
            args_reject(args);
    if (!args_finish(args, error))
        return false;
    const char *text = alone->listen;
    if (!text)
        return fail(error, "say where to listen, as in --listen 127.0.0.1:3128");
    place->address = address_of("127.0.0.1");
    return port_parse(&place->port, text, strlen(text)) ||
           (target_parse(place, text, strlen(text), 0) && !target_is_name(place)) ||
           fail(error, "--listen takes PORT or ADDRESS:PORT, such as [::1]:3128, not \"%s\"", text);
}

static bool check_policy(const struct policy *policy, struct error *error)
{
    const struct port_rule *relayed = policy->inbound_count ? policy->inbound : policy->host_ports;
    return !relayed || fail(error,
                            "%s: the proxy alone has no sandbox to relay a port to. Remove it, or "
                            "use `egress up`",
                            relayed->origin);
}

static bool announce(struct alone *alone, struct error *error)
{
    struct buffer *authority = &alone->enforcer.authority;
    AUTO_FREE char *url = xformat("http://%s", target_format(&alone->place).text);
    AUTO_JSON json_t *description =
        json_pack("{ss si sn ss?}", "proxy", url, "pid", getpid(), "ca", "certificate",
                  authority->length ? buffer_text(authority) : NULL);
    json_put_text(description, "ca", alone->ca);
    json_put_text(description, "log", alone->enforcer.log_path);
    return description_print(description, error);
}

static bool start(struct alone *alone, struct error *error)
{
    struct enforcer *enforcer = &alone->enforcer;
    enforcer->audit.sandbox = "proxy";
    enforcer->wants_authority = alone->ca != NULL;
    if (!enforcer_load(enforcer, error) || !check_policy(&enforcer->policy, error) ||
        !listen_at(&alone->place.address, alone->place.port, &alone->listener, error) ||
        !enforcer_open_log(enforcer, error) ||
        !enforcer_make_proxy(enforcer, alone->listener, -1, &alone->proxy, error))
        return false;
    proxy_export_authority(alone->proxy, &enforcer->authority);
    return (!alone->ca || file_write_text(alone->ca, buffer_text(&enforcer->authority), error)) &&
           proxy_apply(alone->proxy, error);
}

static bool serve(struct alone *alone, struct error *error)
{
    AUTO_CLOSE int terminate = signal_open(SIGTERM);
    AUTO_CLOSE int interrupt = signal_open(SIGINT);
    if (!announce(alone, error))
        return false;
    proxy_serve(alone->proxy, (const int[]){terminate, interrupt});
    return true;
}

int proxy_main(struct args *args)
{
    struct alone alone = {.listener = -1};
    struct audit *audit = &alone.enforcer.audit;
    struct error error;
    AUTO_BUFFER struct buffer summary = {0};
    enforcer_init(&alone.enforcer);
    bool served =
        read_flags(&alone, args, &error) && start(&alone, &error) && serve(&alone, &error);
    if (!served)
        error_print(&error);
    if (alone.proxy)
        proxy_free(alone.proxy);
    if (audit->started)
        audit_event(audit, "stop");
    denials_format(&audit->denials, &summary);
    fputs(buffer_text(&summary), stderr);
    fd_close(&alone.listener);
    enforcer_free(&alone.enforcer);
    return served ? 0 : EXIT_NOT_CONFINED;
}
