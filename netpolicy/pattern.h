/* What a rule or a deny entry applies to: a name, names under a suffix, or a range of addresses. */
#pragma once

#include "base/error.h"
#include "base/net/target.h"

enum pattern_kind {
    PATTERN_EXACT,
    PATTERN_ONE_LABEL,  /* *.suffix */
    PATTERN_ANY_LABELS, /* **.suffix */
    PATTERN_CIDR,
};

struct pattern {
    enum pattern_kind kind;
    char *text;       /* the canonical spelling, owned */
    const char *name; /* inside `text`: the exact name, or the suffix */
    struct cidr cidr;
};

/* The text of a range's pattern, and the pattern itself. */
struct address_text pattern_spell(const struct cidr *cidr);
struct pattern pattern_of_range(const struct cidr *cidr);

struct pattern pattern_copy(const struct pattern *pattern);

bool pattern_matches(const struct pattern *pattern, const struct target *target);

/* Whether `outer` matches all that `inner` does, and whether anything matches both. */
bool pattern_covers(const struct pattern *outer, const struct pattern *inner);
bool pattern_overlaps(const struct pattern *a, const struct pattern *b);

bool pattern_is_wildcard(const struct pattern *pattern);
void pattern_free(struct pattern *pattern);

/* One for a whole range, or with NULL for every name, which no file can spell. */
struct pattern pattern_of_all(const char *range);
