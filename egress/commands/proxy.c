#include "base/os/file.h"
#include "base/os/signals.h"
#include "egress/commands/commands.h"
#include "egress/sandbox/proxy_process.h"
#include "egress/sandbox/sandbox.h"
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
    struct settings settings;
    const char *listen, *ca;
    struct target place;
};

static bool read_flags(struct alone *alone, struct args *args, struct error *error)
{
    while (args_more(args))
        if (!settings_flag(&alone->settings, args) &&
            !args_once(args, "--listen", &alone->listen) && !args_once(args, "--ca", &alone->ca))
            args_reject(args);
    if (!args_finish(args, error))
        return false;
    const char *text = alone->listen;
    if (!text)
        return fail(error, "say where to listen, as in --listen 127.0.0.1:3128");
    return listen_parse(&alone->place, text, error);
}

static bool check_policy(const struct policy *policy, struct error *error)
{
    const struct port_rule *relayed = policy->inbound_count ? policy->inbound : policy->host_ports;
    return !relayed || fail(error,
                            "%s: the proxy alone has no sandbox to relay a port to. Remove it, or "
                            "use `egress up`",
                            relayed->origin);
}

static bool announce(const struct alone *alone, struct buffer *ca, struct error *error)
{
    AUTO_FREE char *url = xformat("http://%s", target_format(&alone->place).text);
    AUTO_JSON json_t *description = json_pack("{ss si sn ss?}", "proxy", url, "pid", getpid(), "ca",
                                              "certificate", ca->length ? buffer_text(ca) : NULL);
    json_put_text(description, "ca", alone->ca);
    json_put_text(description, "log", alone->settings.execution.log_path);
    return description_print(description, error);
}

static bool enforce(struct alone *alone, struct proxy_process *proxy, struct control_message *reply,
                    struct error *error)
{
    AUTO_MESSAGE struct control_message prepare = control_message(CONTROL_PREPARE);
    struct control_message apply = control_message(CONTROL_APPLY);
    if (!settings_make_prepare(&alone->settings, &prepare, error) ||
        !proxy_process_call(proxy, &prepare, reply, error))
        return false;
    if (alone->ca && !file_write_text(alone->ca, buffer_text(&reply->body), error))
        return false;
    return proxy_process_call(proxy, &apply, NULL, error);
}

static bool serve(struct alone *alone, struct proxy_process *proxy, struct error *error)
{
    AUTO_MESSAGE struct control_message prepared = control_message(CONTROL_FAILED);
    AUTO_BUFFER struct buffer summary = {0};
    if (!enforce(alone, proxy, &prepared, error))
        return false;
    AUTO_CLOSE int terminate = signal_open(SIGTERM);
    AUTO_CLOSE int interrupt = signal_open(SIGINT);
    const int watched[] = {terminate, interrupt, proxy->control};
    settings_forget_secrets(&alone->settings, true);
    bool announced = announce(alone, &prepared.body, error);
    if (announced)
        monitor_await(&proxy->monitor, watched, COUNT(watched), -1);
    bool sound = proxy_process_stop(proxy, &summary) == ENDING_WELL;
    fputs(buffer_text(&summary), stderr);
    return announced && (sound || fail(error, "the proxy ended unexpectedly. Start it again"));
}

static bool run(struct alone *alone, struct error *error)
{
    struct settings *settings = &alone->settings;
    struct proxy_process proxy;
    struct fence listener;
    fence_init(&listener);
    settings->name = "proxy";
    settings->proxy.wants_ca = alone->ca != NULL;
    if (!settings_load(settings, error) || !check_policy(&settings->input.policy, error) ||
        !listen_at(&alone->place.address, alone->place.port, &listener.fds[FENCE_LISTENER],
                   error) ||
        !execution_open_log(&settings->execution, error))
        return false;
    bool served = proxy_process_spawn(&proxy, settings_need_ca(settings), NULL, error) &&
                  proxy_process_start(&proxy, settings, &listener, 0, error) &&
                  serve(alone, &proxy, error);
    proxy_process_free(&proxy);
    return served;
}

int proxy_main(struct args *args)
{
    struct alone alone = {0};
    struct error error;
    settings_init(&alone.settings);
    bool served = read_flags(&alone, args, &error) && run(&alone, &error);
    settings_free(&alone.settings);
    return served ? 0 : error_exit(&error, EXIT_NOT_CONFINED);
}
