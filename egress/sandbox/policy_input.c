#include "egress/sandbox/policy_input.h"

#include "base/text.h"
#include "egress/sandbox/credentials/secret.h"
#include "netpolicy/kernel/fence.h"
#include "netpolicy/policy.h"

#include <stdio.h>
#include <stdlib.h>

bool policy_input_flag(struct policy_input *input, struct args *args)
{
    return policy_source_flag(&input->source, args) ||
           args_once(args, "--secret-root", &input->secret_root);
}

char *policy_input_secret_path(const struct policy_input *input, const struct rule *rule)
{
    const char *file = rule->credential.file;
    if (!file)
        return NULL;
    return input->secret_root ? xformat("%s/%s", input->secret_root, file) : xstrdup(file);
}

bool policy_input_read_secret(const struct policy_input *input, struct rule *rule,
                              struct error *error)
{
    struct credential_source *source = &rule->credential;
    AUTO_FREE char *path = policy_input_secret_path(input, rule);
    if (path)
        return secret_read_file(source, path, &source->secret, error);
    return !source->env || secret_read_variable(source, &source->secret, error);
}

bool policy_input_load(struct policy_input *input, struct error *error)
{
    struct policy *policy = &input->policy;
    if (!policy_source_load(&input->source, policy, error))
        return false;
    for (size_t i = 0; i < policy->rule_count; i++)
        if (!policy_input_read_secret(input, policy->rules[i], error))
            return fail_context(error, "%s", policy->rules[i]->origin);
    if (input->auditing)
        fputs("egress: AUDITING, NOT ENFORCING: no name is enforced, and this sandbox can reach "
              "EVERY "
              "PUBLIC HOST.\n",
              stderr);
    if (input->auditing && !auditing_open(policy, error))
        return false;
    return !input->learning || learning_open(policy, error);
}

void policy_input_forget_secrets(struct policy_input *input)
{
    for (size_t i = 0; i < input->policy.rule_count; i++)
        text_replace(&input->policy.rules[i]->credential.secret, NULL);
}

void policy_input_free(struct policy_input *input)
{
    policy_free(&input->policy);
    policy_source_free(&input->source);
    strings_free(&input->writable);
}

static void set_default(struct strings *environment, const char *name, const char *value)
{
    if (!strings_get_variable(environment, name))
        strings_set_variable(environment, name, value);
}

/* AWS's clients send nothing until they have keys and a region. */
static void set_placeholders(const struct credential_source *source, struct strings *environment)
{
    const char *placeholder = credential_placeholder(source);
    if (source->env)
        strings_set_variable(environment, source->env, placeholder);
    if (source->variable)
        strings_set_variable(environment, source->variable, placeholder);
    if (!source->aws_service)
        return;
    set_default(environment, "AWS_ACCESS_KEY_ID", placeholder);
    set_default(environment, "AWS_SECRET_ACCESS_KEY", placeholder);
    set_default(environment, "AWS_REGION", source->aws_region);
    set_default(environment, "AWS_DEFAULT_REGION", source->aws_region);
}

void policy_set_variables(const struct policy *policy, struct strings *environment)
{
    AUTO_FREE char *proxy = fence_proxy_url(policy);
    strings_set_variable(environment, "EGRESS_PROXY", proxy);
    for (size_t i = 0; i < policy->variables.count; i++) {
        const char *entry = policy->variables.items[i];
        AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));
        set_default(environment, name, entry + strlen(name) + 1);
    }
    for (size_t i = 0; i < policy->rule_count; i++)
        set_placeholders(&policy->rules[i]->credential, environment);
}
