/* The input is a policy file. */
#include "tests/fuzz/fuzz.h"

#include "netpolicy/export.h"
#include "netpolicy/lint/lint.h"
#include "netpolicy/parse/encoding.h"
#include "netpolicy/parse/parse.h"
#include "netpolicy/presets/preset.h"

#define FILE_NAME "policy.yaml"

/* The proxy is handed the export, so that must load, and be the same policy. */
static void check_export(const struct policy *policy)
{
    AUTO_BUFFER struct buffer first = {0};
    AUTO_BUFFER struct buffer escaped = {0};
    AUTO_BUFFER struct buffer second = {0};
    struct policy again;
    struct error error;
    policy_export(policy, NULL, &first);
    buffer_add(&escaped, first.data, first.length);
    encoding_escape_for_yaml(&escaped);
    policy_init(&again);
    REQUIRE(policy_parse(&again, FILE_NAME, escaped.data, escaped.length, &error));
    policy_export(&again, NULL, &second);
    REQUIRE(buffers_equal(&first, &second) && again.rule_count == policy->rule_count);
    policy_free(&again);
}

/* An exact name's own rule decides it, unless it is denied. */
static void check_rule(const struct policy *policy, const struct rule *rule)
{
    struct target target = {.port = rule->ports[0]};
    bool denied = false;
    REQUIRE(!rule_has_port(rule, 0) && !rule_has_port(rule, 53));
    if (rule->pattern.kind != PATTERN_EXACT)
        return;
    REQUIRE(name_parse(&target.name, rule->pattern.text, strlen(rule->pattern.text)));
    for (size_t i = 0; i < policy->denied_count; i++)
        denied |= pattern_matches(&policy->denied[i], &target);
    struct decision decision = policy_decide(policy, &target);
    REQUIRE(denied ? decision.reason == REASON_DENY_LISTED
                   : decision.reason == REASON_ALLOWED &&
                         decision.rule == policy_siblings(policy, rule, target.port).rules[0]);
}

/* `egress check` reads on after a fault, and must still agree with `egress run`. */
static void check_lint(const struct policy *loaded, const uint8_t *data, size_t size)
{
    struct findings findings = {0};
    struct printout printout;
    struct policy policy;
    policy_init(&policy);
    REQUIRE(lint_text(&policy, FILE_NAME, data, size, &findings) == (loaded != NULL));
    REQUIRE(loaded ? text_equal(policy_digest(&policy).text, policy_digest(loaded).text)
                   : findings.errors > 0);
    for (size_t i = 0; i < findings.count; i++)
        REQUIRE(text_starts(findings.items[i].text, FILE_NAME ":") && findings.items[i].line);
    printout_begin(&printout);
    findings_print(&findings, printout.file);
    printout_end(&printout);
    findings_free(&findings);
    policy_free(&policy);
}

/* The lint would read it. It reads none for a policy that has a fault. */
static bool names_a_file(const struct policy *policy)
{
    for (size_t i = 0; i < policy->rule_count; i++)
        if (policy->rules[i]->lock_files.count)
            return true;
    return false;
}

static bool is_yaml(const uint8_t *data, size_t size)
{
    struct node root;
    struct error error;
    bool parsed = document_parse(&root, FILE_NAME, data, size, NULL, &error);
    node_free(&root);
    return parsed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dice dice = dice_from(data, size);
    struct policy policy;
    struct error error;
    policy_init(&policy);
    bool loads =
        policy_parse(&policy, FILE_NAME, data, size, &error) && presets_settle(&policy, &error);
    REQUIRE(loads || text_starts(error.text, FILE_NAME ":"));
    if (loads)
        check_export(&policy);
    for (size_t i = 0; loads && i < policy.rule_count; i++)
        check_rule(&policy, policy.rules[i]);
    /* The lint is slow to start, and has little to do with what is not YAML. */
    if (loads ? !names_a_file(&policy) : is_yaml(data, size) || dice_roll(&dice, 16) == 0)
        check_lint(loads ? &policy : NULL, data, size);
    policy_free(&policy);
    return 0;
}
