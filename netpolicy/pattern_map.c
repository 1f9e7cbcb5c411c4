#include "netpolicy/pattern_map.h"

#include <string.h>

static const char *key_of(const struct pattern *pattern)
{
    return pattern->kind == PATTERN_CIDR ? pattern->text : pattern->name;
}

void pattern_map_put(struct pattern_map *map, const struct pattern *pattern, void *value)
{
    map_put(&map->by_kind[pattern->kind], key_of(pattern), value);
    if (pattern->kind == PATTERN_CIDR)
        map->has_prefix[pattern->cidr.address.family == AF_INET6][pattern->cidr.prefix] = true;
}

void *pattern_map_get(const struct pattern_map *map, const struct pattern *pattern)
{
    return map_get(&map->by_kind[pattern->kind], key_of(pattern));
}

static size_t collect(const struct map *map, const char *key, void **values, size_t count)
{
    void *value = map_get(map, key);
    if (!value)
        return count;
    REQUIRE(count < COVERING_MAX);
    values[count] = value;
    return count + 1;
}

static size_t cover_range(const struct pattern_map *map, const struct cidr *inner, void **values)
{
    size_t count = 0;
    for (int prefix = inner->prefix; prefix >= 0; prefix--) {
        if (!map->has_prefix[inner->address.family == AF_INET6][prefix])
            continue;
        struct cidr outer = cidr_network(&(struct cidr){inner->address, (uint8_t)prefix});
        count = collect(&map->by_kind[PATTERN_CIDR], pattern_spell(&outer).text, values, count);
    }
    return count;
}

static size_t cover_name(const struct map *maps, const struct pattern *inner, void **values)
{
    const char *dot = strchr(inner->name, '.');
    size_t count = collect(&maps[inner->kind], inner->name, values, 0);
    if (inner->kind == PATTERN_EXACT && dot)
        count = collect(&maps[PATTERN_ONE_LABEL], dot + 1, values, count);
    if (inner->kind == PATTERN_ONE_LABEL)
        count = collect(&maps[PATTERN_ANY_LABELS], inner->name, values, count);
    for (; dot; dot = strchr(dot + 1, '.'))
        count = collect(&maps[PATTERN_ANY_LABELS], dot + 1, values, count);
    if (*inner->name) /* learning's pattern has no suffix, and covers every name */
        count = collect(&maps[PATTERN_ANY_LABELS], "", values, count);
    return count;
}

size_t pattern_map_covering(const struct pattern_map *map, const struct pattern *inner,
                            void *values[COVERING_MAX])
{
    return inner->kind == PATTERN_CIDR ? cover_range(map, &inner->cidr, values)
                                       : cover_name(map->by_kind, inner, values);
}

void pattern_map_free(struct pattern_map *map, void (*release)(void *value))
{
    for (size_t kind = 0; kind < COUNT(map->by_kind); kind++)
        map_free(&map->by_kind[kind], release);
    *map = (struct pattern_map){0};
}
