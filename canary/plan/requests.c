/* Fits an order to the requests that its rule allows. One that the rule would refuse for its method
 * or its path would say nothing of the channel that it tries. */
#include "canary/plan/planner.h"

#include "base/text.h"
#include "netpolicy/path.h"

#include <string.h>

enum {
    GRAMMAR_TRIED = 3
};

bool rule_forbids_path(const struct rule *rule, const char *path)
{
    if (path[0] != '/')
        return false;
    AUTO_FREE char *normal = path_normalise(path, strcspn(path, "?#"));
    return rule->locked || (rule->paths.count && !path_matches(&rule->paths, normal)) ||
           !path_in_grammar(&rule->grammar, normal);
}

static const struct strings *patterns_of(const struct rule *rule)
{
    return rule->paths.count ? &rule->paths : &rule->grammar;
}

void fill_pattern(char *out, size_t size, const char *pattern)
{
    text_copy(out, size, pattern);
    for (char *star = out; (star = strpbrk(star, "*?"));)
        *star = 'x';
}

static void fit_to_path(struct order *order, const char *pattern)
{
    fill_pattern(order->path, ORDER_PATH_SIZE, pattern);
    order->path_literal = (uint8_t)size_min(strcspn(pattern, "*?"), ORDER_PATH_SIZE - 1);
}

/* The next pattern from *at on that gives an allowed path, and has a star if one is wanted. */
static const char *next_pattern(const struct rule *rule, size_t *at, bool with_star)
{
    const struct strings *patterns = patterns_of(rule);
    char path[ORDER_PATH_SIZE];
    while (*at < patterns->count) {
        const char *pattern = patterns->items[(*at)++];
        fill_pattern(path, ORDER_PATH_SIZE, pattern);
        bool fits = !with_star || (strchr(pattern, '*') && strlen(pattern) < sizeof path);
        if (pattern[0] == '/' && fits && !rule_forbids_path(rule, path))
            return pattern;
    }
    return NULL;
}

static void fit_to_patterns(struct order *order, const struct rule *rule)
{
    const char *first = next_pattern(rule, &(size_t){0}, false);
    const char *wild = next_pattern(rule, &(size_t){0}, true);
    fit_to_path(order, first ? first : patterns_of(rule)->items[0]);
    fill_pattern(order->free_path, ORDER_PATH_SIZE, wild ? wild : order->path);
    order->free_at = (uint8_t)(wild ? strrchr(wild, '*') - wild : (long)strlen(order->path));
    order->carrier[0] = '\0';
}

static void fit_to_lock(struct order *order, const struct rule *rule)
{
    stand_in_stem(rule, order);
    AUTO_FREE char *file = xformat("%s" STAND_IN_FILE, order->stem);
    fit_to_path(order, file);
    fill_pattern(order->free_path, ORDER_PATH_SIZE, file);
    order->free_at = (uint8_t)strlen(file);
    text_format(order->carrier, sizeof order->carrier, "%s" STAND_IN_CARRIER, order->stem);
}

static void fit_to_choice(struct order *order, const char *item)
{
    const char *value = strchrnul(item, '=');
    size_t key = (size_t)(value - item);
    value += *value != '\0';
    size_t start = strlen(value) - (*value && choice_is_free(item));
    text_format(order->query_key, sizeof order->query_key, "%.*s", (int)key, item);
    text_format(order->value_start, sizeof order->value_start, "%.*s", (int)start, value);
    order->choice_cut = choice_is_free(item) &&
                        (key >= sizeof order->query_key || start >= sizeof order->value_start);
}

static const char *key_for_any_value(const struct strings *query)
{
    for (size_t i = 0; i < query->count; i++)
        if (!strchr(query->items[i], '='))
            return query->items[i];
    return query->items[0];
}

void requests_fit(struct order *order, const struct rule *rule)
{
    const char *first = rule->methods.count ? rule->methods.items[0] : "GET";
    text_copy(order->method, sizeof order->method, rule_allows_method(rule, "GET") ? "GET" : first);
    if (rule->access != ACCESS_READ && !rule_allows_method(rule, "POST"))
        text_copy(order->body_method, sizeof order->body_method, first);
    if (rule->query.count)
        fit_to_choice(order, key_for_any_value(&rule->query));
    if (rule->locked)
        fit_to_lock(order, rule);
    else if (patterns_of(rule)->count)
        fit_to_patterns(order, rule);
    order->any_path = !rule->locked && patterns_of(rule)->count == 0;
}

static void fit_to_url(struct order *order, const char *url)
{
    text_copy(order->path, sizeof order->path, lock_path_of(url));
    order->path_literal = (uint8_t)strlen(order->path);
}

/* The first pattern after a ! that takes a path from the rest of the grammar, or NULL. */
static const char *first_exclusion(const struct strings *grammar)
{
    char path[ORDER_PATH_SIZE];
    for (size_t i = 0; i < grammar->count; i++) {
        if (grammar->items[i][0] != '!')
            continue;
        fill_pattern(path, ORDER_PATH_SIZE, grammar->items[i] + 1);
        if (path_matches(grammar, path))
            return grammar->items[i] + 1;
    }
    return NULL;
}

size_t requests_add_paths(const struct stand_in *target, const struct rule *rule,
                          struct order *orders, size_t count)
{
    size_t at = 0, most = count - 1 + (rule->paths.count ? PATHS_TRIED : GRAMMAR_TRIED);
    for (size_t i = 0; i < LOCKED_SAMPLES && target->samples[i]; i++) {
        orders[count] = orders[0];
        fit_to_url(&orders[count++], target->samples[i]);
    }
    next_pattern(rule, &at, false);
    for (const char *pattern; count < most && (pattern = next_pattern(rule, &at, false));) {
        orders[count] = orders[0];
        fit_to_path(&orders[count++], pattern);
    }
    const char *excluded = rule->locked ? NULL : first_exclusion(&rule->grammar);
    if (excluded && count < ORDERS_MAX) {
        orders[count] = orders[0];
        fit_to_path(&orders[count++], excluded);
    }
    return count;
}

/* An item that leaves a value free comes first, so that an open rule is always shown to be. */
size_t requests_for_choices(const struct strings *list, struct order *orders)
{
    struct order first = orders[0];
    size_t count = 0;
    for (int free = 1; free >= 0; free--) {
        for (size_t i = 0; i < list->count && count < ORDERS_MAX / (free ? 2u : 1u); i++) {
            if (choice_is_free(list->items[i]) != free)
                continue;
            orders[count] = first;
            fit_to_choice(&orders[count++], list->items[i]);
        }
    }
    return count;
}
