/* The forms in which a fix changes a policy. Each takes `keys`, and gives a text on the heap. */
#pragma once

#include "audit/record.h"
#include "base/json.h"

/* Sets these keys in the record's rule, or in a copy of it for the record's one host. */
char *fix_change(const struct record *record, json_t *keys);

/* Adds a rule like the record's with these keys, for the record's one method and path. */
char *fix_add_sibling(const struct record *record, json_t *keys);

/* Gives the record's one port a rule that has only these keys. */
char *fix_replace_port(const struct record *record, json_t *keys);

/* Whether the rule stands in a file, as it is. */
bool fix_can_edit(const struct rule *rule);

/* The record's path as `paths` would have it, on the heap; or NULL if no pattern is that narrow. */
char *fix_spell_path(const struct record *record);
