/* Comparing a rule with the one that it replaces. */
#include "netpolicy/rule.h"

#include "base/map.h"
#include "base/text.h"
#include "netpolicy/path.h"

#include <strings.h>

/* Whether each of `items` is in the list, or else passes `covers` if that is not NULL. */
static bool list_covers(const struct strings *list, const struct strings *items,
                        bool (*covers)(const struct strings *list, const char *item))
{
    struct map listed = {0};
    bool covered = true;
    for (size_t i = 0; i < list->count; i++)
        map_put(&listed, list->items[i], list->items[i]);
    for (size_t i = 0; covered && i < items->count; i++)
        covered = map_get(&listed, items->items[i]) || (covers && covers(list, items->items[i]));
    map_free(&listed, NULL);
    return covered;
}

static bool access_covers(const struct rule *rule, const struct rule *old)
{
    for (enum protocol limit = PROTOCOL_GIT_PUSH; limit < PROTOCOLS; limit++)
        if (rule->protocols[limit] && !old->protocols[limit])
            return false;
    if (old->access == ACCESS_TUNNEL && rule->access == ACCESS_TCP)
        return true;
    if (old->access == ACCESS_READ && rule->access == ACCESS_WRITE)
        return !old->protocols[PROTOCOL_GIT_FETCH] || rule_allows_method(rule, "POST");
    if (old->access != rule->access || old->ech_allowed > rule->ech_allowed)
        return false;
    return rule_has_protocols_of(rule, old) &&
           old->protocols[PROTOCOL_GO_MODULES] >= rule->protocols[PROTOCOL_GO_MODULES];
}

static bool methods_cover(const struct rule *rule, const struct rule *old)
{
    if (old->methods.count && rule->methods.count)
        return list_covers(&rule->methods, &old->methods, NULL);
    if (old->access != ACCESS_READ)
        return rule->methods.count == 0;
    static const char *const reading[] = {"GET", "HEAD", "OPTIONS"};
    for (size_t i = 0; i < COUNT(reading); i++)
        if (rule_allows_method(old, reading[i]) && !rule_allows_method(rule, reading[i]))
            return false;
    return true;
}

static bool paths_cover(const struct rule *rule, const struct rule *old)
{
    if (rule->paths.count == 0)
        return true;
    return old->paths.count && list_covers(&rule->paths, &old->paths, path_covers);
}

/* Under `read` the keys are a grant, beside the queries that servers issue. Under `write` they are
 * a limit. */
static bool query_covers(const struct rule *rule, const struct rule *old)
{
    if (rule->access == ACCESS_WRITE && !rule_rebuilds(rule)) {
        if (rule->query.count == 0)
            return true;
        if (old->access != ACCESS_WRITE || rule_rebuilds(old) || old->query.count == 0)
            return false;
    }
    return list_covers(&rule->query, &old->query, choices_cover);
}

static bool headers_cover(const struct rule *rule, const struct rule *old)
{
    return rule->access != ACCESS_READ || list_covers(&rule->headers, &old->headers, choices_cover);
}

/* The caller looks at what each lock holds. */
static bool downloads_cover(const struct rule *rule, const struct rule *old)
{
    if (rule->locked)
        return old->locked;
    return rule->grammar.count == 0 || (list_covers(&rule->grammar, &old->grammar, NULL) &&
                                        list_covers(&old->grammar, &rule->grammar, NULL));
}

/* Whether all that the old limit lets through in the new one's period fits into the new one. */
static bool budget_covers(const struct rule *rule, const struct rule *old)
{
    if (!rule->max_sent || !old->max_sent)
        return !rule->max_sent;
    if (!old->max_sent_seconds)
        return rule->max_sent >= old->max_sent;
    if (!rule->max_sent_seconds)
        return false;
    uint32_t periods = (rule->max_sent_seconds + old->max_sent_seconds - 1) / old->max_sent_seconds;
    return rule->max_sent / periods >= old->max_sent;
}

static bool refs_cover(const struct rule *rule, const struct rule *old)
{
    if (!rule->protocols[PROTOCOL_GIT_PUSH])
        return true;
    return rule->deletes_refs >= old->deletes_refs &&
           (!rule->refs.count || (old->refs.count && strings_contain_all(&rule->refs, &old->refs)));
}

static bool exempts_no_more(const struct body_rule *known, const struct body_rule *entry)
{
    return !known->unless_false ||
           (entry->unless_false && text_equal(known->unless_false, entry->unless_false));
}

static bool has_check_of(const struct rule *old, const struct body_rule *entry)
{
    for (const struct body_rule *known = old->body; known < old->body + old->body_count; known++)
        if (text_equal(known->at, entry->at) && exempts_no_more(known, entry) &&
            strings_contain_all(&known->deny, &entry->deny) &&
            (!entry->allow.count ||
             (known->allow.count && strings_contain_all(&entry->allow, &known->allow))))
            return true;
    return false;
}

static bool bodies_cover(const struct rule *rule, const struct rule *old)
{
    for (size_t i = 0; i < rule->body_count; i++)
        if (!has_check_of(old, &rule->body[i]))
            return false;
    return true;
}

bool rule_covers(const struct rule *rule, const struct rule *old)
{
    static bool (*const checks[])(const struct rule *, const struct rule *) = {
        access_covers,   methods_cover, paths_cover, query_covers, headers_cover,
        downloads_cover, budget_covers, refs_cover,  bodies_cover};
    for (size_t i = 0; i < COUNT(checks); i++)
        if (!checks[i](rule, old))
            return false;
    return credentials_sign_alike(&rule->credential, &old->credential);
}
