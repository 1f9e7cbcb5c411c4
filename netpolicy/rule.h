/* One entry of a policy's allow list. */
#pragma once

#include "netpolicy/pattern.h"

enum access {
    ACCESS_TUNNEL,
    ACCESS_TCP,
};

struct rule {
    struct pattern pattern;
    enum access access;
    uint16_t *ports;
    size_t port_count;
    struct cidr *resolves_to;
    size_t resolves_to_count;
    bool ech_allowed;

    char *origin;      /* FILE:LINE:COLUMN, or the flag, for messages */
    struct rule *next; /* the next rule with the same pattern */
};

/* The short form HOST[:PORT]: a tunnel, or tcp for an address or a port other than 80 and 443. */
MUST_CHECK bool rule_parse_short(struct rule *rule, const char *text, struct error *error);

void rule_add_port(struct rule *rule, uint16_t port);
bool rule_has_port(const struct rule *rule, uint16_t port);

/* Fills in defaults, and refuses settings that contradict each other or cannot work. */
MUST_CHECK bool rule_finish(struct rule *rule, struct error *error);

const char *access_name(enum access access);
void rule_free(struct rule *rule);
