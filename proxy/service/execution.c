/* The changes in a proxy's life: a new ruleset for the same execution, and a new execution. */
#include "proxy/service/proxy.h"

#include "base/os/message.h"
#include "base/text.h"
#include "netpolicy/request.h"
#include "proxy/dial/verifier.h"
#include "proxy/dns/relayed.h"
#include "proxy/flow/admission.h"
#include "proxy/flow/questions.h"
#include "proxy/ports/ports.h"
#include "proxy/service/parts.h"
#include "proxy/state/context.h"
#include "proxy/tls/ca.h"

#include <string.h>

enum {
    STACK_USED_MAX = 128 << 10
};

bool proxy_prepare(struct proxy *proxy, struct ruleset *ruleset, struct error *error)
{
    ruleset_free(&proxy->prepared);
    proxy->prepared = ruleset;
    secrets_read(ruleset);
    return !ruleset->policy.inspects || proxy->ca || ca_create(&proxy->ca, error);
}

void proxy_abandon(struct proxy *proxy)
{
    ruleset_free(&proxy->prepared);
    port_listeners_settle(proxy);
}

static bool had_credential(const struct policy *old, const struct rule *rule,
                           const struct target *host)
{
    struct decision earlier = policy_decide(old, host);
    if (earlier.reason != REASON_ALLOWED)
        return false;
    struct siblings siblings = policy_siblings(old, earlier.rule, host->port);
    for (size_t i = 0; i < siblings.count; i++)
        if (siblings.rules[i]->credential.header &&
            (siblings.count == 1 || rules_claim_alike(siblings.rules[i], rule)))
            return true;
    return false;
}

static bool gains_credential(const struct policy *old, const struct policy *policy)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct rule *rule = policy->rules[i];
        struct target host = {0};
        text_copy(host.name.text, sizeof host.name.text,
                  rule->credential.header ? rule->pattern.name : "");
        for (size_t j = 0; host.name.text[0] && j < rule->port_count; j++) {
            host.port = rule->ports[j];
            if (policy_decide(policy, &host).reason == REASON_ALLOWED &&
                !had_credential(old, rule, &host))
                return true;
        }
    }
    return false;
}

/* Puts the prepared ruleset in force. */
static void change_ruleset(struct proxy *proxy)
{
    struct ruleset *old = proxy->ruleset;
    proxy->ruleset = proxy->prepared;
    proxy->prepared = NULL;
    proxy->policy = proxy->pins.policy = &proxy->ruleset->policy;
    /* An answer's rule was chosen for the requests that `deny` had then. */
    bool keeps_answers = proxy->ruleset->amends &&
                         proxy->policy->denied_request_count == old->policy.denied_request_count;
    if (keeps_answers)
        proxy->ruleset->policy.approved = &proxy->approvals.rules;
    budgets_carry(&proxy->budgets, proxy->policy, clock_ms());
    /* Other hosts could issue URLs for a host while it was sent no secret. */
    if (gains_credential(&old->policy, proxy->policy))
        issued_free(&proxy->issued);
    proxy->roots_changed = proxy->verifier && proxy->ruleset->roots >= 0 &&
                           verifier_take_roots(proxy->verifier, proxy->ruleset->roots);
    verifier_forget_sessions(proxy->verifier);
    secrets_carry(proxy, old);
    relayed_cancel(proxy, NULL);
    review_connections(proxy, old);
    if (!keeps_answers)
        questions_forget(proxy);
    proxy->ruleset->policy.approved = &proxy->approvals.rules;
    port_listeners_settle(proxy);
    admission_retry(proxy);
    ruleset_free(&old);
}

bool proxy_apply(struct proxy *proxy, struct error *error)
{
    if (!proxy->prepared)
        return fail(error, "the proxy was given no policy");
    if (!audit_policy(proxy->audit, &proxy->prepared->policy, error))
        return false;
    proxy->closed = false;
    change_ruleset(proxy);
    return true;
}

static void deny_all(struct proxy *proxy)
{
    review_reset_all(proxy);
    ruleset_free(&proxy->prepared);
    proxy->prepared = ruleset_empty(proxy->policy->pinned);
    proxy->closed = true;
    change_ruleset(proxy);
    secrets_end(proxy);
}

void proxy_close(struct proxy *proxy)
{
    deny_all(proxy);
    audit_event(proxy->audit, "close");
}

/* Records and parsers leave parts of requests in frames that have returned. */
__attribute__((noinline)) static void wipe_stack(void)
{
    char below[STACK_USED_MAX];
    explicit_bzero(below, sizeof below);
}

void proxy_rebind(struct proxy *proxy, int log, const char *tenant, const char *job)
{
    bool inspected = proxy->ca != NULL;
    /* What the last tenant left waiting must not be taken for the next one's. */
    packets_record(proxy);
    deny_all(proxy);
    socket_discard(proxy->fence->fds[FENCE_RESOLVER]);
    listener_flush(&proxy->listener);
    port_listeners_flush(proxy);

    issued_free(&proxy->issued);
    fetches_free(&proxy->fetches);
    budgets_free(&proxy->budgets);
    budgets_init(&proxy->budgets, proxy->policy);
    pins_begin_execution(&proxy->pins);
    proxy->queries = (struct token_bucket){0};
    if (inspected) {
        ca_forget_hosts(proxy->ca);
        wipe_stack();
    }
    audit_event(proxy->audit, "stop");
    audit_hand_over(proxy->audit, log, tenant, job);
    audit_event(proxy->audit, "bind");
}
