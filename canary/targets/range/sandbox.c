#include "canary/targets/range/sandbox.h"

#include "base/json.h"
#include "base/os/namespace.h"
#include "base/os/process.h"
#include "base/text.h"
#include "canary/probe/surroundings/surroundings.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    COMMAND_SECONDS = 60
};

static void set_variables(const struct range *range, const char *secret,
                          struct strings *environment)
{
    const struct policy *policy = range->plan->policy;
    strings_add_all(environment, (const char *const *)environ);
    strings_set_variable(environment, "EGRESS_STATE_DIR", ENFORCER_STATE);
    strings_set_variable(environment, "SSL_CERT_FILE", RANGE_CA);
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct credential_source *source = &policy->rules[i]->credential;
        AUTO_FREE char *value = source->env ? plan_secret_for(source, secret) : NULL;
        if (value)
            strings_set_variable(environment, source->env, value);
    }
}

void sandbox_environment(const struct range *range, struct strings *environment)
{
    set_variables(range, STAND_IN_SECRET, environment);
}

static bool run_egress(const struct range *range, const struct strings *argv, struct buffer *output,
                       struct error *error)
{
    AUTO_STRINGS struct strings environment = {0};
    bool earlier = strings_contain(argv, RANGE_EARLIER_POLICY);
    set_variables(range, earlier ? EARLIER_SECRET : STAND_IN_SECRET, &environment);
    struct command command = {.argv = argv, .environment = environment.items};
    return process_run(&command, COMMAND_SECONDS, output, error);
}

static bool read_address(const json_t *value, struct address *address)
{
    const char *text = json_string_value(value);
    return text && address_parse(address, text, strlen(text));
}

static bool read_description(struct sandbox *sandbox, const json_t *description)
{
    const json_t *addresses = json_object_get(description, "addresses");
    const char *port = strrchr(json_get_text(description, "proxy"), ':');
    text_copy(sandbox->resolv_conf, sizeof sandbox->resolv_conf,
              json_get_text(description, "resolv_conf"));
    sandbox->netns = open(json_get_text(description, "netns"), O_RDONLY | O_CLOEXEC);
    sandbox->userns = open(json_get_text(description, "userns"), O_RDONLY | O_CLOEXEC);
    sandbox->enforcer = process_open((pid_t)json_get_number(description, "pid"));
    return sandbox->netns >= 0 && sandbox->userns >= 0 && sandbox->enforcer >= 0 && port &&
           port_parse(&sandbox->proxy_port, port + 1, strlen(port + 1)) &&
           read_address(json_object_get(description, "dns"), &sandbox->gateway) &&
           read_address(json_array_get(addresses, IPV4), &sandbox->addresses[IPV4]) &&
           read_address(json_array_get(addresses, IPV6), &sandbox->addresses[IPV6]);
}

bool sandbox_up(const struct range *range, struct sandbox *sandbox, const char *name,
                const struct strings *policy, struct error *error)
{
    AUTO_STRINGS struct strings argv = {0};
    AUTO_BUFFER struct buffer output = {0};
    AUTO_JSON json_t *description = NULL;
    text_copy(sandbox->name, sizeof sandbox->name, name);
    strings_add(&argv, RANGE_EGRESS, "up", name, "--log", RANGE_FOLDER "/audit.jsonl");
    strings_add_all(&argv, (const char *const *)policy->items);
    if (!run_egress(range, &argv, &output, error))
        return false;
    if (!json_parse(&output, &description, error) || !read_description(sandbox, description))
        return fail(error, "cannot use what `egress up` printed. Install egress and canary from "
                           "the same release");
    return namespace_is_within(sandbox->netns) ||
           fail(error, "`egress up` gave a network outside the range, so nothing was sent");
}

bool sandbox_change(const struct range *range, const struct sandbox *sandbox, const char *command,
                    struct error *error)
{
    AUTO_STRINGS struct strings argv = {0};
    strings_add(&argv, RANGE_EGRESS, command, sandbox->name, "-p", RANGE_POLICY);
    return run_egress(range, &argv, NULL, error);
}

bool sandbox_down(const struct range *range, const struct sandbox *sandbox, struct error *error)
{
    AUTO_STRINGS struct strings argv = {0};
    strings_add(&argv, RANGE_EGRESS, "down", sandbox->name);
    return run_egress(range, &argv, NULL, error);
}

bool sandbox_kill_enforcer(const struct sandbox *sandbox, struct error *error)
{
    process_signal(sandbox->enforcer, SIGKILL);
    return fd_wait(sandbox->enforcer, COMMAND_SECONDS * 1000) ||
           fail(error, "the enforcer did not die");
}

bool sandbox_flush_rules(const struct range *range, const struct sandbox *sandbox,
                         struct error *error)
{
    return namespace_enter(sandbox->netns, error) && surroundings_flush_rules(error) &&
           namespace_enter(range->host, error);
}
