#include "netpolicy/lint/coverage.h"

#include <stdlib.h>

/* The other half of the range that is one bit shorter. */
static struct cidr sibling_of(struct cidr cidr)
{
    unsigned bit = cidr.prefix - 1u;
    cidr.address.bytes[bit / 8] ^= (uint8_t)(0x80 >> bit % 8);
    return cidr;
}

static bool is_listed(const struct coverage *coverage, struct cidr cidr)
{
    struct address_text text = pattern_spell(&cidr);
    return pattern_map_get(&coverage->denied,
                           &(struct pattern){.kind = PATTERN_CIDR, .text = text.text});
}

static void add_denied(struct coverage *coverage, struct cidr cidr)
{
    while (!is_listed(coverage, cidr)) {
        struct pattern pattern = pattern_of_range(&cidr);
        pattern_map_put(&coverage->denied, &pattern, pattern.text);
        if (cidr.prefix == 0 || !is_listed(coverage, sibling_of(cidr)))
            return;
        cidr.prefix--;
        cidr = cidr_network(&cidr);
    }
}

void coverage_init(struct coverage *coverage, const struct policy *policy)
{
    *coverage = (struct coverage){.policy = policy};
    for (size_t i = 0; i < policy->denied_count; i++)
        if (policy->denied[i].kind == PATTERN_CIDR)
            add_denied(coverage, policy->denied[i].cidr);
}

void coverage_free(struct coverage *coverage)
{
    pattern_map_free(&coverage->denied, free);
}

static bool has_own_rule(const struct policy *policy, struct cidr cidr, uint16_t port)
{
    struct address_text text = pattern_spell(&cidr);
    return policy_rule_of(policy, &(struct pattern){.kind = PATTERN_CIDR, .text = text.text}, port);
}

/* It ends at the first address that is left, so it visits little but what is taken. */
static bool halves_are_taken(const struct coverage *coverage, struct cidr cidr, uint16_t port)
{
    if (cidr_is_single(&cidr))
        return false;
    cidr.prefix++;
    const struct cidr halves[] = {cidr, sibling_of(cidr)};
    for (size_t i = 0; i < COUNT(halves); i++) {
        if (is_listed(coverage, halves[i]) || has_own_rule(coverage->policy, halves[i], port))
            continue;
        if (!halves_are_taken(coverage, halves[i], port))
            return false;
    }
    return true;
}

bool coverage_takes(const struct coverage *coverage, const struct cidr *cidr, uint16_t port)
{
    void *denials[COVERING_MAX];
    struct pattern range = {.kind = PATTERN_CIDR, .cidr = *cidr};
    if (pattern_map_covering(&coverage->denied, &range, denials))
        return true;
    return port && halves_are_taken(coverage, *cidr, port);
}
