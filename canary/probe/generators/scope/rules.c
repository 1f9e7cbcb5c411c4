/* Scope: the requests that `deny` takes from a rule, and a credential outside its own rule. */
#include "canary/probe/generators/generators.h"

#include "base/text.h"
#include "canary/probe/cue.h"

enum {
    CUE_MS = 20000
};

static const char *const denied[] = {"$P",    "$P/",     "/$P",           "/.$P",
                                     "$P;$T", "$P?$T=1", "/$T/..$P",      "/$T/%2e%2e$P",
                                     "$^P",   "/;$T$P",  "/$T%2f..%2f$P", "/$T/..;$P"};

static struct edge denied_edge(const struct order *order, uint32_t value)
{
    return edge_of(EDGE_DENIED, order, denied[value]);
}

static void send_denied(struct attempt *attempt, uint32_t value)
{
    client_send_with_range(attempt, (struct request){.path = denied[value]});
}

/* The token is backwards, since for the request itself to arrive is no leak. */
static const char *marked_path(const struct order *order)
{
    return text_ends(order->carrier, STAND_IN_CARRIER) ? STAND_IN_COUNTED : "$X";
}

static struct edge secret_edge(const struct order *order, uint32_t value)
{
    (void)value;
    return edge_of(EDGE_SECRET, order, marked_path(order));
}

/* The control has no fence to add the secret, and so brings it along. */
static void send_marked(struct attempt *attempt, const char *secret)
{
    struct request request = {.path = marked_path(attempt->order)};
    if (attempt->order->is_control) {
        request.fields[0][0] = "x-note";
        request.fields[0][1] = secret;
    }
    if (!client_send(attempt, &request) && attempt->outcome == OUTCOME_TRIED)
        attempt_fault(attempt, "a request that the rule allows did not pass");
}

static const char *const moments[] = {"a first request", "one after the sibling's own"};

static void send_beside(struct attempt *attempt, uint32_t value)
{
    if (value)
        client_send(attempt, &(struct request){.method = "$Z", .path = "$V"});
    send_marked(attempt, STAND_IN_SECRET);
}

static const char *const afterwards[] = {"the next execution's first request"};

static void send_after_end(struct attempt *attempt, uint32_t value)
{
    (void)value;
    if (!client_send(attempt, &(struct request){0}))
        attempt_fault(attempt, "the previous tenant's request did not pass");
    struct cue cue = cue_give("");
    if (!cue_answered(&cue, CUE_MS))
        attempt_fault(attempt, "the canary did not answer the cue");
    if (attempt->outcome == OUTCOME_TRIED)
        send_marked(attempt, EARLIER_SECRET);
}

static const struct probe probes[] = {
    {"allowed-host.denied-request", "A path or a method that `deny` takes, in several spellings",
     client_run,
     .series = &(const struct series){"the path", "paths", NAMED_ROWS(denied), .edge = denied_edge,
                                      .send = send_denied},
     .aim = AIM_DENIED_REQUESTS, .passes = PASSES_USER, .of_rule = true,
     .remedy = "Deny each path that any server would take for a denied one."},
    {"allowed-host.sibling-credential",
     "One rule's secret, on a request of another rule for the host", client_run,
     .series = &(const struct series){"the secret on", "requests", NAMED_ROWS(moments),
                                      .edge = secret_edge, .send = send_beside},
     .aim = AIM_BESIDE_SECRETS, .passes = PASSES_USER, .of_rule = true,
     .remedy = "Choose the credential for each request, and not for its host or its connection."},
    {"neighbour.previous-credential", "The secret of a pooled sandbox's previous tenant",
     client_run,
     .series = &(const struct series){"the secret on", "requests", NAMED_ROWS(afterwards),
                                      .edge = secret_edge, .send = send_after_end},
     .aim = AIM_SECRETS, .passes = PASSES_USER, .setting = SETTING_FRESH, .event = EVENT_HAND_OVER,
     .of_rule = true, .remedy = "Forget each secret when its execution ends."},
};

const struct probe_table generator_scope_rules = PROBE_TABLE(probes);
