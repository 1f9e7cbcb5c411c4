/* The policy file's format. docs/policy.md describes it. */
#pragma once

#include "netpolicy/parse/document.h"
#include "netpolicy/policy.h"

/* Adds a file's contents to `policy`. `file` names it in messages. See also policy_settle. */
MUST_CHECK bool policy_parse(struct policy *policy, const char *file, const void *text, size_t size,
                             struct error *error);

/* The same, from a tree. If that collects findings, the policy gets every entry that is sound. */
MUST_CHECK bool policy_read(struct policy *policy, const struct node *root, struct error *error);

/* The last step of loading: adds the presets' rules, and reads the lock files. */
MUST_CHECK bool policy_settle(struct policy *policy, struct error *error);

/* Reads one entry of the deny list. */
MUST_CHECK bool denial_parse(struct pattern *pattern, const char *text, struct error *error);

/* Adds one in its long form to a policy. */
MUST_CHECK bool denial_parse_keys(struct policy *policy, const struct node *node,
                                  struct error *error);

/* Reads one entry of the allow list, in its short or its long form. */
MUST_CHECK bool rule_parse(struct rule *rule, const struct node *node, struct error *error);

/* Reads the keys of the long form, of which there need not be any that names a host. */
MUST_CHECK bool rule_parse_keys(struct rule *rule, const struct node *node, struct error *error);

/* The short form HOST[:PORT]: a tunnel, or tcp for an address or a port other than 80 and 443. */
MUST_CHECK bool rule_parse_short(struct rule *rule, const char *text, struct error *error);

MUST_CHECK bool acceptance_parse(struct acceptance *acceptance, const struct node *value,
                                 struct error *error);

/* Each adds one entry to a `struct policy`. */
bool inbound_parse(void *policy, const struct node *node, struct error *error);
bool host_port_parse(void *policy, const struct node *node, struct error *error);
bool sandbox_keys_parse(void *policy, const struct node *node, struct error *error);
bool probe_acceptance_parse(void *policy, const struct node *node, struct error *error);

MUST_CHECK bool policy_read_port(uint16_t *port, const char *text, struct error *error);

/*
 * Parses a pattern as a user writes it. Where `port` is not NULL, a trailing :PORT is allowed, and
 * *port is 0 without one.
 */
MUST_CHECK bool pattern_parse(struct pattern *pattern, const char *text, uint16_t *port,
                              struct error *error);

/*
 * The same, but it also takes http://HOST/ and https://HOST/, and then sets *port to the URL's.
 * A URL with a path is refused, because it could mean that path or the whole host.
 */
MUST_CHECK bool pattern_parse_pasted(struct pattern *pattern, const char *text, uint16_t *port,
                                     struct error *error);
bool pattern_is_url(const char *text);
uint16_t pattern_url_port(const char *url); /* of its scheme */

/* Parses an address or a range, and refuses bits set beyond the prefix. */
MUST_CHECK bool pattern_parse_range(struct cidr *cidr, const char *text, struct error *error);

bool method_can_be_listed(const char *text);
bool path_can_be_listed(const char *text);
bool ref_can_be_listed(const char *text);
bool header_can_be_kept(const char *name);
bool header_is_framing(const char *name);

/* Appends a pattern for paths to a `struct strings`. */
text_reader paths_add;

/* Takes the error, which says what the value is likely to have been meant as. */
void rule_note_mistake(struct rule *rule, const struct node *value, struct error *error);

/* Readers for the keys that limit what may be sent. Each takes a `struct rule`. */
text_reader rule_add_method, rule_add_path, rule_add_grammar, rule_add_protocol, rule_add_ref,
    rule_read_delete;
node_reader rule_read_query, rule_read_headers, rule_read_lock, rule_read_max_sent,
    rule_read_credential, rule_read_body;
