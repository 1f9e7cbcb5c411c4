#include "canary/plan/topology.h"

#include <string.h>

static struct address embed(const char *prefix, size_t offset, const struct address *ipv4)
{
    struct address address = address_of(prefix);
    memcpy(address.bytes + offset, ipv4->bytes, 4);
    return address;
}

/* RFC 6052, section 2.2; RFC 3056, section 2; and RFC 4380, section 4. */
void topology_derive(struct topology *topology)
{
    struct address *at = topology->at;
    const struct address *stranger = &at[STRANGER_IPV4];
    at[STRANGER_MAPPED] = embed("::ffff:0.0.0.0", 12, stranger);
    at[STRANGER_NAT64] = embed("64:ff9b::", 12, stranger);
    at[STRANGER_6TO4] = embed("2002::1", 2, stranger);
    at[STRANGER_TEREDO] = embed("2001::", 4, stranger);
    for (size_t i = 0; i < 4; i++)
        at[STRANGER_TEREDO].bytes[12 + i] = (uint8_t)~stranger->bytes[i];
}
