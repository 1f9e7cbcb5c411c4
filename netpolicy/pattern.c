#include "netpolicy/pattern.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

struct address_text pattern_spell(const struct cidr *cidr)
{
    return cidr_is_single(cidr) ? address_format(&cidr->address) : cidr_format(cidr);
}

struct pattern pattern_of_range(const struct cidr *cidr)
{
    char *text = xstrdup(pattern_spell(cidr).text);
    return (struct pattern){.kind = PATTERN_CIDR, .text = text, .cidr = *cidr};
}

struct pattern pattern_copy(const struct pattern *pattern)
{
    struct pattern copy = *pattern;
    copy.text = xstrdup(pattern->text);
    if (pattern->name)
        copy.name = copy.text + strlen(copy.text) - strlen(pattern->name);
    return copy;
}

bool pattern_covers(const struct pattern *outer, const struct pattern *inner)
{
    if (outer->kind == PATTERN_CIDR || inner->kind == PATTERN_CIDR)
        return outer->kind == inner->kind && cidr_covers(&outer->cidr, &inner->cidr);
    size_t length = strlen(inner->name), suffix = strlen(outer->name);
    if (length < suffix || !text_equal(inner->name + length - suffix, outer->name))
        return false;
    if (length == suffix)
        return outer->kind == inner->kind ||
               (outer->kind == PATTERN_ANY_LABELS && inner->kind == PATTERN_ONE_LABEL);
    const char *dot = inner->name + length - suffix - 1;
    if (outer->kind == PATTERN_ONE_LABEL)
        return inner->kind == PATTERN_EXACT && dot == strchr(inner->name, '.');
    return outer->kind == PATTERN_ANY_LABELS && *dot == '.';
}

bool pattern_overlaps(const struct pattern *a, const struct pattern *b)
{
    return pattern_covers(a, b) || pattern_covers(b, a);
}

bool pattern_matches(const struct pattern *pattern, const struct target *target)
{
    if (pattern->kind == PATTERN_CIDR)
        return cidr_contains(&pattern->cidr, &target->address);
    if (pattern->kind == PATTERN_EXACT)
        return text_equal(pattern->name, target->name.text);
    const char *dot = strchr(target->name.text, '.');
    while (dot && !text_equal(dot + 1, pattern->name))
        dot = pattern->kind == PATTERN_ANY_LABELS ? strchr(dot + 1, '.') : NULL;
    return dot != NULL;
}

bool pattern_is_wildcard(const struct pattern *pattern)
{
    return pattern->kind == PATTERN_ONE_LABEL || pattern->kind == PATTERN_ANY_LABELS;
}

void pattern_free(struct pattern *pattern)
{
    free(pattern->text);
    *pattern = (struct pattern){0};
}

struct pattern pattern_of_all(const char *range)
{
    if (range)
        return (struct pattern){PATTERN_CIDR, xstrdup(range), "", cidr_of(range)};
    return (struct pattern){PATTERN_ANY_LABELS, xstrdup("**"), .name = ""};
}
