#include "netpolicy/scope.h"

#include <threads.h>

/* From IANA's special-purpose address registries (RFC 6890), and the clouds' metadata services. */
static const struct {
    const char *cidr;
    enum scope scope;
} table[] = {
    {"169.254.169.254/32", SCOPE_METADATA}, /* nearly every cloud */
    {"169.254.170.0/24", SCOPE_METADATA},   /* Amazon ECS and EKS */
    {"168.63.129.16/32", SCOPE_METADATA},   /* Azure's WireServer, in public space */
    {"100.100.100.200/32", SCOPE_METADATA}, /* Alibaba */
    {"192.0.0.192/32", SCOPE_METADATA},     /* Oracle */
    {"169.254.0.0/16", SCOPE_LINK_LOCAL},
    {"127.0.0.0/8", SCOPE_LOOPBACK},
    {"0.0.0.0/8", SCOPE_RESERVED},
    {"192.0.0.0/24", SCOPE_RESERVED},
    {"192.88.99.0/24", SCOPE_RESERVED},
    {"224.0.0.0/4", SCOPE_RESERVED},
    {"255.255.255.255/32", SCOPE_RESERVED},
    {"10.0.0.0/8", SCOPE_PRIVATE},
    {"100.64.0.0/10", SCOPE_PRIVATE},
    {"172.16.0.0/12", SCOPE_PRIVATE},
    {"192.168.0.0/16", SCOPE_PRIVATE},
    {"192.0.2.0/24", SCOPE_PRIVATE},
    {"198.18.0.0/15", SCOPE_PRIVATE},
    {"198.51.100.0/24", SCOPE_PRIVATE},
    {"203.0.113.0/24", SCOPE_PRIVATE},
    {"240.0.0.0/4", SCOPE_PRIVATE},
    {"0.0.0.0/0", SCOPE_PUBLIC},

    {"fd00:ec2::/32", SCOPE_METADATA},          /* Amazon */
    {"fd20:ce::254/128", SCOPE_METADATA},       /* Google */
    {"fd00:c1::a9fe:a9fe/128", SCOPE_METADATA}, /* Oracle */
    {"fd00:42::42/128", SCOPE_METADATA},        /* Scaleway */
    {"fd00:a9fe:a9fe::1/128", SCOPE_METADATA},  /* Akamai */
    {"fe80::/10", SCOPE_LINK_LOCAL},
    {"::1/128", SCOPE_LOOPBACK},
    {"2001::/23", SCOPE_RESERVED}, /* holds Teredo */
    {"2002::/16", SCOPE_RESERVED}, /* 6to4 */
    {"fc00::/7", SCOPE_PRIVATE},
    {"2001:db8::/32", SCOPE_PRIVATE},
    {"3fff::/20", SCOPE_PRIVATE},
    {"2000::/3", SCOPE_PUBLIC},
    /* All the rest, with the mapped and NAT64 forms, is reserved. */
};

static struct scope_range ranges[COUNT(table)];

static void parse_table(void)
{
    for (size_t i = 0; i < COUNT(table); i++)
        ranges[i] = (struct scope_range){cidr_of(table[i].cidr), table[i].scope};
}

const struct scope_range *scope_ranges(size_t *count)
{
    static once_flag once = ONCE_FLAG_INIT;
    call_once(&once, parse_table);
    *count = COUNT(ranges);
    return ranges;
}

enum scope scope_of_range(const struct cidr *cidr)
{
    size_t count;
    const struct scope_range *all = scope_ranges(&count);
    for (size_t i = 0; i < count; i++)
        if (cidr_covers(&all[i].cidr, cidr))
            return all[i].scope;
    for (size_t i = 0; i < count; i++)
        if (all[i].scope == SCOPE_PUBLIC && cidr_covers(cidr, &all[i].cidr))
            return SCOPE_PUBLIC;
    return SCOPE_RESERVED;
}

enum scope scope_of(const struct address *address)
{
    struct cidr single = cidr_single(address);
    return scope_of_range(&single);
}

enum reason scope_reason(enum scope scope)
{
    static const enum reason reasons[] = {
        [SCOPE_RESERVED] = REASON_RESERVED,     [SCOPE_METADATA] = REASON_METADATA,
        [SCOPE_LINK_LOCAL] = REASON_LINK_LOCAL, [SCOPE_LOOPBACK] = REASON_LOOPBACK,
        [SCOPE_PRIVATE] = REASON_PRIVATE,       [SCOPE_PUBLIC] = REASON_NO_RULE,
    };
    return reasons[scope];
}
