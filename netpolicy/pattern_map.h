/*
 * A table from patterns to pointers, which finds the patterns that cover another in a time that
 * does not grow with their number. A zeroed one is empty.
 */
#pragma once

#include "base/map.h"
#include "netpolicy/pattern.h"

enum {
    PREFIX_LENGTHS = 129,
    /* A name itself, one * and a ** for each of at most 127 suffixes; or a range of each length. */
    COVERING_MAX = 130
};

struct pattern_map {
    struct map by_kind[PATTERN_CIDR + 1];
    bool has_prefix[2][PREFIX_LENGTHS]; /* for IPv4 and for IPv6 */
};

/* Adds or replaces an entry. The pattern's text is borrowed, and must live as long as the entry. */
void pattern_map_put(struct pattern_map *map, const struct pattern *pattern, void *value);
void *pattern_map_get(const struct pattern_map *map, const struct pattern *pattern);

/*
 * Collects the values of the patterns that cover `inner`, its own included, and counts them. The
 * most specific comes first. `inner` needs no `text`.
 */
size_t pattern_map_covering(const struct pattern_map *map, const struct pattern *inner,
                            void *values[COVERING_MAX]);

/* Empties the map, and passes each value to `release` unless that is NULL. */
void pattern_map_free(struct pattern_map *map, void (*release)(void *value));
