#include "egress/sandbox/sandbox.h"

#include "base/os/file.h"
#include "base/text.h"
#include "netpolicy/kernel/tables.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

bool change_begin(struct sandbox *sandbox, struct error *error)
{
    const struct sandbox_facts *facts = &sandbox->facts;
    if (!state_open(&sandbox->state, sandbox->settings.name, error) ||
        !sandbox_connect(sandbox, error))
        return false;
    memcpy(sandbox->settings.input.policy.pinned, facts->pinned, sizeof facts->pinned);
    sandbox->before = description_load(&sandbox->state);
    sandbox->settings.input.auditing = facts->audits;
    sandbox->settings.proxy.wants_ca = *json_get_text(sandbox->before, "ca");
    /* The roots are read afresh, from the file that `up` chose. */
    if (facts->roots[0])
        setenv("SSL_CERT_FILE", facts->roots, 1);
    else
        unsetenv("SSL_CERT_FILE");
    return true;
}

static bool check_pinned(const struct sandbox *sandbox, struct error *error)
{
    for (enum family family = IPV4; family < FAMILIES; family++) {
        const struct cidr *own = &sandbox->facts.pinned[family];
        const struct cidr *wanted = &sandbox->settings.input.policy.pinned[family];
        if (!cidr_covers(own, wanted) || !cidr_covers(wanted, own))
            return fail(error,
                        "the policy pins names in %s, but this sandbox has %s for life. Remove "
                        "`pinned`, or give it to `egress up`",
                        cidr_format(wanted).text, cidr_format(own).text);
    }
    return true;
}

bool change_load(struct sandbox *sandbox, struct error *error)
{
    return settings_load(&sandbox->settings, error) && check_pinned(sandbox, error);
}

bool change_store_policy(struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *path = state_path(&sandbox->state, "policy");
    AUTO_BUFFER struct buffer bytes = {0};
    struct policy *policy = &sandbox->settings.input.policy;
    policy_input_forget_secrets(&sandbox->settings.input);
    wire_policy(&(struct wire){.out = &bytes}, policy);
    return file_write(path, bytes.data, bytes.length, 0600, error);
}

static bool has_credential(const struct policy *policy, const struct rule *rule)
{
    for (size_t i = 0; i < policy->rule_count; i++)
        if (credentials_are_one(&rule->credential, &policy->rules[i]->credential) &&
            text_equal(rule->pattern.text, policy->rules[i]->pattern.text))
            return true;
    return false;
}

/* The proxy has the secrets of the credentials that a host has already. */
static bool read_new_secrets(const struct policy_input *input, const struct policy *in_force,
                             struct error *error)
{
    for (size_t i = 0; i < input->policy.rule_count; i++) {
        struct rule *rule = input->policy.rules[i];
        if (!rule->credential.header || has_credential(in_force, rule))
            continue;
        if (!rule->credential.env)
            return fail(error,
                        "%s: a new credential with file or command has to be looked after. "
                        "Give the whole policy to `egress reload`",
                        rule->origin);
        if (!policy_input_read_secret(input, rule, error))
            return fail_context(error, "%s", rule->origin);
    }
    return true;
}

bool change_load_amended(struct sandbox *sandbox, change_check *vet, struct error *error)
{
    AUTO_MESSAGE struct control_message stored = control_message(CONTROL_PREPARE);
    AUTO_FREE char *path = state_path(&sandbox->state, "policy");
    struct policy_input *input = &sandbox->settings.input;
    struct policy in_force = {0};
    /* What is stored may be an earlier execution's. */
    if (state_phase(&sandbox->state) != PHASE_UP)
        return fail(error, "the sandbox has no policy to add to. Give it one with `egress bind`");
    stored.owns_fds = true;
    stored.fds[SLOT_POLICY] = open(path, O_RDONLY | O_CLOEXEC);
    bool loaded =
        policy_source_load(&input->source, &input->policy, error) && check_pinned(sandbox, error) &&
        control_read_policy(&stored, &in_force, error) &&
        read_new_secrets(input, &in_force, error) && vet(sandbox, error) &&
        (policy_amend(&in_force, &input->policy, error) ||
         fail_remedy(error, "To change a rule, give the whole policy to `egress reload`"));
    policy_free(&input->policy);
    input->policy = in_force;
    return loaded;
}

bool change_hand_over(struct sandbox *sandbox, struct error *error)
{
    AUTO_MESSAGE struct control_message request = control_message(CONTROL_PREPARE);
    AUTO_MESSAGE struct control_message reply = control_message(CONTROL_FAILED);
    if (!ports_open(sandbox, error) ||
        !settings_make_prepare(&sandbox->settings, &request, error) ||
        !sandbox_call(sandbox, &request, &reply, error))
        return false;
    buffer_move(&sandbox->ca, &reply.body, reply.body.length);
    return description_write_files(sandbox, error);
}

bool change_prepare(struct sandbox *sandbox, struct error *error)
{
    return change_hand_over(sandbox, error) &&
           tables_load_gateway(&sandbox->fence, &sandbox->settings.input.policy, error);
}

bool change_apply(struct sandbox *sandbox, json_t **description, struct error *error)
{
    if (!sandbox_step(sandbox, CONTROL_APPLY, error))
        return false;
    /* A workload with CAP_NET_ADMIN can jam or stall its own table, so no change waits on that. */
    if (!tables_load_sandbox(&sandbox->fence, &sandbox->settings.input.policy, error)) {
        error_prefix(error, "the new policy is in force, but the table inside the sandbox is old");
        error_print(error);
    }
    *description = description_make(sandbox);
    AUTO_FREE char *stale = state_path(&sandbox->state, "stale");
    if (!sandbox->settings.amends)
        unlink(stale);
    return description_store(&sandbox->state, *description, error) &&
           change_store_policy(sandbox, error);
}

bool change_give_up(const struct sandbox *sandbox, struct error *error)
{
    struct error ignored;
    bool closed = sandbox_step(sandbox, CONTROL_CLOSE, &ignored);
    (void)closed; /* otherwise hanging up does it */
    return fail_remedy(error, "The sandbox now denies everything");
}

bool change_take_down(const struct sandbox *sandbox, struct error *error)
{
    struct error ignored;
    return state_end(&sandbox->state, &ignored) && fail_remedy(error, "The sandbox is down");
}
