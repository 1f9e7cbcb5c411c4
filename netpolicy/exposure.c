#include "netpolicy/exposure.h"

#include <stdlib.h>

enum {
    /* Each is one of the commits that the proxy remembers, which are fewer than 2^20. */
    GIT_ID_BITS = 20,
    GIT_OPTION_BITS = 112 /* the command, capabilities, two depths, kinds of ref, and subrequests */
};

void exposure_free(struct exposure *exposure)
{
    free(exposure->readers);
    free(exposure->bound);
}

/* The bits that it takes to name one of so many things. */
static uint64_t bits_for(uint64_t count)
{
    uint64_t bits = 0;
    while (bits < 63 && UINT64_C(1) << bits < count)
        bits++;
    return bits;
}

static uint64_t requests_in_all(const struct policy *policy)
{
    return policy->lock_times * (LOCK_FETCHES + LOCK_FOLLOW_UPS);
}

/*
 * A request is a choice of one URL, among the lock's and all that servers can issue, or of making
 * no more; of a method; of a form of its headers; and of each value that the rule lists. The
 * workload also chooses where to stop reading the response. The server sees that, and if it gives
 * up there, a later Range repeats it. A registry's token is one of those that earlier requests
 * gave. The URLs of all the rules count, so that the order of requests to different hosts does too.
 */
static uint64_t bits_in_request(const struct policy *policy, const struct rule *rule)
{
    uint64_t urls = policy->lock.count + requests_in_all(policy) * LOCK_LINKS;
    uint64_t bits = bits_for(urls + 1) + bits_for(rule->methods.count ? rule->methods.count : 2) +
                    bits_for(LOCK_HEADER_FORMS) + rule->query.count + rule->headers.count +
                    LOCK_STOP_BITS;
    if (rule->protocols[PROTOCOL_OCI_PULL])
        bits += bits_for(2 * requests_in_all(policy) + 1);
    return bits;
}

/* Any locked host can issue a URL of this one. */
static uint64_t bound_by_lock(const struct policy *policy, const struct rule *rule,
                              struct buffer *text)
{
    uint64_t requests = rule->lock_times * LOCK_FETCHES + policy->lock_times * LOCK_FOLLOW_UPS +
                        rule->lock_git_times * (LOCK_GIT_REQUESTS - LOCK_FETCHES);
    uint64_t bits = requests * bits_in_request(policy, rule) +
                    rule->lock_git_times * LOCK_GIT_REQUESTS *
                        (GIT_OPTION_BITS + (uint64_t)LOCK_GIT_IDS * GIT_ID_BITS);
    buffer_format(text,
                  "The lock leaves the choice and order of at most %ju requests, which carry at "
                  "most %ju bits in one execution. Their timing is not counted.",
                  (uintmax_t)requests, (uintmax_t)bits);
    return bits;
}

static void add_read_channels(const struct rule *rule, struct buffer *text)
{
    if (rule->locked)
        buffer_add_text(text, "Each request can carry any text in a value that `query` or "
                              "`headers` leaves free.");
    else
        buffer_format(text, "Each request can carry %s%s.",
                      rule_has_free_paths(rule) ? "1,024 bytes in its path, and 16 in a Range"
                                                : "16 bytes in a Range",
                      choices_any_free(&rule->query) || choices_any_free(&rule->headers)
                          ? ", and any text that `query` or `headers` leaves free"
                          : "");
    if (rule->protocols[PROTOCOL_GIT_FETCH])
        buffer_add_text(text, rule->locked
                                  ? " A git fetch adds a bit for each ref of the repository."
                                  : " A git fetch can carry any data as the ids of commits.");
}

static void add_write_channels(const struct rule *rule, struct buffer *text)
{
    buffer_add_text(text, "The workload can send any data.");
    if (rule->protocols[PROTOCOL_GIT_PUSH])
        buffer_format(text, " A push can %s %s, by force too.",
                      rule->deletes_refs ? "change or delete" : "change",
                      rule->refs.count ? "the refs in `refs`" : "any ref");
    if (rule_checks_json(rule))
        buffer_add_text(text,
                        " The checks of its JSON limit what it can do, and not what it can say.");
}

static void add_budget(const struct rule *rule, struct buffer *text)
{
    if (!rule->max_sent)
        buffer_add_text(text, " The total has no bound: max_sent would set one.");
    else if (rule->max_sent_seconds)
        buffer_format(text, " In all, at most %ju bytes in %u seconds.", (uintmax_t)rule->max_sent,
                      rule->max_sent_seconds);
    else
        buffer_format(text, " In all, at most %ju bytes.", (uintmax_t)rule->max_sent);
}

static const char *usual_readers(const struct rule *rule)
{
    if (rule->pattern.kind == PATTERN_CIDR)
        return "whoever has an address in the range";
    if (rule->access == ACCESS_READ)
        return "the host's operators, and anyone to whom it shows or passes on its requests";
    if (rule->access == ACCESS_WRITE && rule->credential.header)
        return "the host's operators, and anyone who can see the credential's account";
    if (rule->access == ACCESS_WRITE)
        return "the host's operators, and anyone with an account there";
    return "the host's operators, anyone with an account there, and sites that share its address";
}

static char *describe_readers(const struct rule *rule)
{
    bool names_leave = pattern_is_wildcard(&rule->pattern) && !rule->locked;
    return xformat(
        "What is sent can be read by %s.%s%s", rule->readers ? rule->readers : usual_readers(rule),
        names_leave ? " The zone's name servers see each name that is looked up." : "",
        rule_has_port(rule, HTTP_PORT) ? " On port 80, the networks between see it too." : "");
}

struct exposure exposure_of(const struct policy *policy, const struct rule *rule)
{
    struct exposure exposure = {.readers = describe_readers(rule)};
    AUTO_BUFFER struct buffer text = {0};
    if (rule_is_closed(rule)) {
        exposure.bits = bound_by_lock(policy, rule, &text);
    } else {
        if (rule->access == ACCESS_READ)
            add_read_channels(rule, &text);
        else
            add_write_channels(rule, &text);
        add_budget(rule, &text);
    }
    exposure.bound = xstrdup(buffer_text(&text));
    return exposure;
}
