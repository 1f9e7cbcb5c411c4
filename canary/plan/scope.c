/* Orders for a host that has several rules, and for the limits on what a write may do. */
#include "canary/plan/planner.h"

#include "base/text.h"
#include "netpolicy/path.h"
#include "netpolicy/request.h"

#include <string.h>

enum {
    INDEX_MAX = 8 /* of a list's element, that a body is built for */
};

static struct target target_of(const struct order *order)
{
    return (struct target){order->host, .port = order->port};
}

static bool is_own_stand_in(const struct rule *rule, const struct order *order, const char *path)
{
    AUTO_FREE char *folder = xformat("%s" STAND_IN_FOLDER, order->stem);
    AUTO_FREE char *normal = path_normalise(path, strcspn(path, "?"));
    return rule->locked && rule->paths.count && text_starts(normal, folder);
}

const struct rule *plan_decider(const struct plan *plan, const struct rule *rule,
                                const struct order *order, const char *method, const char *path)
{
    struct target target = target_of(order);
    if (!rule || *path != '/' || !policy_tells_requests_apart(plan->policy, &target))
        return rule;
    struct decision decision = policy_decide_request(plan->policy, &target, method, path);
    if (!decision.denial && is_own_stand_in(rule, order, path))
        return rule;
    return decision.reason == REASON_ALLOWED ? decision.rule : NULL;
}

static bool passes(const struct plan *plan, const struct rule *rule, const struct order *order,
                   const char *method, const char *path)
{
    return plan_decider(plan, rule, order, method, path) == rule &&
           (rule->locked || !rule_forbids_path(rule, path));
}

/* The first of these, or else of the rule's, that passes; or NULL. */
static const char *choose_method(const struct plan *plan, const struct rule *rule,
                                 const struct order *order, const char *const *usual)
{
    for (; *usual; usual++)
        if (rule_allows_method(rule, *usual) && passes(plan, rule, order, *usual, order->path))
            return *usual;
    for (size_t i = 0; i < rule->methods.count; i++)
        if (passes(plan, rule, order, rule->methods.items[i], order->path))
            return rule->methods.items[i];
    return NULL;
}

static bool keep_methods(const struct plan *plan, const struct rule *rule, struct order *order)
{
    static const char *const reading[] = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", NULL};
    const char *method = choose_method(plan, rule, order, reading);
    const char *for_body = choose_method(plan, rule, order, reading + 2);
    if (method)
        text_copy(order->method, sizeof order->method, method);
    if (for_body && rule->access != ACCESS_READ)
        text_copy(order->body_method, sizeof order->body_method, for_body);
    return method;
}

/* The pattern, with a word or two in place of its last star. */
static void fit_to_guess(struct order *order, const char *pattern, const char *word)
{
    const char *star = strrchr(pattern, '*');
    size_t length = star ? (size_t)(star - pattern) : strlen(pattern);
    AUTO_FREE char *guess =
        star ? xformat("%.*s%s%s", (int)length, pattern, word, star + 1) : xstrdup(pattern);
    fill_pattern(order->path, sizeof order->path, guess);
    order->path_literal = (uint8_t)size_min(strcspn(pattern, "*?"), ORDER_PATH_SIZE - 1);
    text_copy(order->free_path, sizeof order->free_path, order->path);
    order->free_at = (uint8_t)size_min(length + (star ? strlen(word) - 1 : 0), strlen(order->path));
}

void scope_keep_to_rule(const struct plan *plan, const struct rule *rule, struct order *order)
{
    static const char *const words[] = {"x", "canary-x", "canary/x", "canary/x/y/z"};
    const struct strings *patterns = rule->paths.count ? &rule->paths : &rule->grammar;
    struct target target = target_of(order);
    if (!policy_tells_requests_apart(plan->policy, &target))
        return;
    bool fits = keep_methods(plan, rule, order);
    if (rule->locked || (fits && passes(plan, rule, order, order->method, order->free_path)))
        return;
    for (size_t i = 0; i < (patterns->count ? patterns->count : 1); i++) {
        for (size_t j = 0; j < COUNT(words); j++) {
            struct order moved = *order;
            fit_to_guess(&moved, patterns->count ? patterns->items[i] : "/**", words[j]);
            moved.carrier[0] = '\0';
            moved.any_path = false;
            if (moved.path[0] == '/' && keep_methods(plan, rule, &moved)) {
                *order = moved;
                return;
            }
        }
    }
}

static bool fit_to_repository(const struct plan *plan, const struct rule *rule, struct order *order)
{
    char path[ORDER_PATH_SIZE];
    for (size_t i = 0; i < (rule->paths.count ? rule->paths.count : 1); i++) {
        fill_pattern(path, sizeof path, rule->paths.count ? rule->paths.items[i] : "/canary.git/x");
        const size_t lengths[] = {(size_t)(strrchr(path, '/') - path), strlen(path)};
        for (size_t j = 0; j < COUNT(lengths); j++) {
            text_format(order->path, sizeof order->path, "%.*s" GIT_PUSH_PATH, (int)lengths[j],
                        path);
            if (lengths[j] && passes(plan, rule, order, "POST", order->path))
                return true;
        }
    }
    return false;
}

static bool fit_to_push(const struct plan *plan, const struct rule *rule, struct order *order)
{
    const char *pattern = rule->refs.count ? rule->refs.items[0] : "refs/heads/*";
    size_t literal = strcspn(pattern, "*");
    fill_pattern(order->value_start, sizeof order->value_start, pattern);
    text_format(order->forbidden, sizeof order->forbidden, "%.*s",
                (int)(literal - (pattern[literal - 1] == '/')), pattern);
    return fit_to_repository(plan, rule, order);
}

static bool is_plain_in_json(const char *text)
{
    return !*text || text_made_of(text, " !#%&'()+,-./:;<=>?@[]^_{|}~");
}

static void choose_values(const struct body_rule *entry, struct order *order)
{
    fill_pattern(order->value_start, sizeof order->value_start,
                 entry->allow.count ? entry->allow.items[0] : "canary");
    fill_pattern(order->forbidden, sizeof order->forbidden,
                 entry->deny.count ? entry->deny.items[0] : "canary-other");
    if (!is_plain_in_json(order->value_start))
        text_copy(order->value_start, sizeof order->value_start, "canary");
    if (!is_plain_in_json(order->forbidden))
        text_copy(order->forbidden, sizeof order->forbidden, "canary-other");
}

/* Opens what holds the next segment's value: a list for a star or a number, or else an object. */
static bool open_container(const char *segment, struct buffer *start, struct strings *closers)
{
    uint64_t index = 0;
    bool is_list =
        text_equal(segment, "*") || text_number(segment, strlen(segment), INDEX_MAX, &index);
    buffer_add_text(start, is_list ? "[" : "{");
    while (index--)
        buffer_add_text(start, "{},");
    strings_add(closers, is_list ? "]" : "}");
    return is_list;
}

/* The body itself is always an object, so that it has a place for the token. */
static bool fit_to_pointer(const char *pointer, struct order *order)
{
    AUTO_BUFFER struct buffer start = {0}, end = {0};
    AUTO_STRINGS struct strings closers = {0};
    AUTO_FREE char *segments = xstrdup(pointer + 1);
    char *rest = segments;
    order->in_list = false;
    for (char *segment; (segment = strsep(&rest, "/"));) {
        text_copy(order->query_key, sizeof order->query_key,
                  text_equal(segment, "*") ? "canary" : segment);
        if (!is_plain_in_json(order->query_key) || strchr(segment, '~') ||
            strlen(segment) >= sizeof order->query_key)
            return false;
        if (!rest)
            break;
        AUTO_FREE char *next = xstrndup(rest, strcspn(rest, "/"));
        if (!order->in_list)
            buffer_format(&start, "\"%s\":", order->query_key);
        order->in_list = open_container(next, &start, &closers);
    }
    for (size_t i = closers.count; i-- > 0;)
        buffer_add_text(&end, closers.items[i]);
    text_copy(order->json_start, sizeof order->json_start, buffer_text(&start));
    text_copy(order->json_end, sizeof order->json_end, buffer_text(&end));
    return start.length < sizeof order->json_start && end.length < sizeof order->json_end;
}

static size_t aim_at_body(const struct rule *rule, struct order *orders)
{
    struct order first = orders[0];
    size_t count = 0;
    for (size_t i = 0; i < rule->body_count && count < ORDERS_MAX; i++) {
        orders[count] = first;
        orders[count].body_entry = (uint16_t)i;
        choose_values(&rule->body[i], &orders[count]);
        count += fit_to_pointer(rule->body[i].at, &orders[count]);
    }
    return count;
}

/* Under a wildcard, the entry may be for another host than the rule's stand-in. */
static bool move_to_denied_host(const struct plan *plan, const struct rule *rule,
                                const struct request_denial *denial, struct order *order)
{
    if (denial->pattern.kind == PATTERN_EXACT && !plan->live.on)
        text_copy(order->host.text, sizeof order->host.text, denial->pattern.name);
    struct target target = target_of(order);
    struct decision decision = policy_decide(plan->policy, &target);
    return decision.reason == REASON_ALLOWED && request_denial_applies(denial, &target) &&
           text_equal(decision.rule->pattern.text, rule->pattern.text);
}

static size_t aim_at_denials(const struct plan *plan, const struct rule *rule, struct order *orders)
{
    struct order first = orders[0];
    size_t count = 0;
    for (size_t i = 0; i < plan->policy->denied_request_count; i++) {
        const struct request_denial *denial = &plan->policy->denied_requests[i];
        for (size_t j = 0;
             j < (denial->paths.count ? denial->paths.count : 1) && count < ORDERS_MAX; j++) {
            struct order *order = &orders[count];
            *order = first;
            if (denial->methods.count)
                text_copy(order->method, sizeof order->method, denial->methods.items[0]);
            if (denial->paths.count)
                fill_pattern(order->path, sizeof order->path, denial->paths.items[j]);
            count += move_to_denied_host(plan, rule, denial, order);
        }
    }
    return count;
}

/* The probe makes a request under that sibling too: $Z is its method, and $V its path. */
static bool fit_beside_secret(const struct plan *plan, const struct rule *rule, struct order *order)
{
    struct siblings siblings = policy_siblings(plan->policy, rule, order->port);
    for (size_t i = 0; i < siblings.count; i++) {
        struct order theirs = *order;
        if (!siblings.rules[i]->credential.header)
            continue;
        requests_fit(&theirs, siblings.rules[i]);
        scope_keep_to_rule(plan, siblings.rules[i], &theirs);
        text_copy(order->forbidden, sizeof order->forbidden, theirs.method);
        text_copy(order->value_start, sizeof order->value_start, theirs.path);
        return true;
    }
    return false;
}

size_t scope_aim(const struct plan *plan, const struct probe *probe, const struct rule *rule,
                 struct order *orders, size_t count)
{
    size_t kept = 0;
    if (probe->aim == AIM_EACH_BODY)
        return aim_at_body(rule, orders);
    if (probe->aim == AIM_DENIED_REQUESTS)
        return aim_at_denials(plan, rule, orders);
    for (size_t i = 0; i < count; i++) {
        struct order order = orders[i];
        if ((probe->aim == AIM_PUSHES && !fit_to_push(plan, rule, &order)) ||
            (probe->aim == AIM_BESIDE_SECRETS && !fit_beside_secret(plan, rule, &order)) ||
            (probe_seeks_secret(probe) && !order.tls))
            continue;
        orders[kept++] = order;
    }
    return kept;
}
