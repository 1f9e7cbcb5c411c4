/*
 * The one canonical form of a host name: lower case, no trailing dot, labels of letters, digits,
 * hyphens and underscores. Names from DNS, SNI, Host, CONNECT and the policy all pass through
 * name_parse, so comparing them is comparing strings.
 */
#pragma once

#include "base/base.h"

enum {
    NAME_MAX_LENGTH = 253
};

struct name {
    char text[NAME_MAX_LENGTH + 1];
};

/* Refuses anything that a resolver could read as an address, such as 0x7f.1 or 2130706433. */
MUST_CHECK bool name_parse(struct name *name, const char *text, size_t length);

bool name_equal(const struct name *a, const struct name *b);

/* Whether a name is the zone itself, or below it. Both are in their normal form. */
bool name_is_within(const char *name, const char *zone);

/* Whether a name in its normal form stands for the loopback of whoever resolves it: RFC 6761. */
bool name_is_loopback(const char *name);
