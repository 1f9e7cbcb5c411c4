/*
 * Shipped sets of rules: for downloads, or one `write` rule for an API. Each is a file in presets/,
 * which the build embeds. Its keys:
 *
 *     allow           the rules for the service's own hosts
 *     configured_in   in their place: the tool whose configuration names the hosts
 *     readers         who can read a request to those hosts
 *     variables       NAME=VALUE, for the workload
 *     mirror          keys of a mirror's rule
 *     mirror_grammar  its grammar, in which {base} is the path of the URL that clients are given
 *     bases           what {base} stands for when the operator gives none
 *     index           the service's own such URL. Its path is a mirror's by default, under a lock
 *     lock            templates of URLs: see struct templates, and lock/packages.c for the parts
 */
#pragma once

#include "base/list.h"
#include "netpolicy/parse/document.h"
#include "netpolicy/policy.h"

/*
 * Takes NAME, or NAME=MIRROR. `entry` is that of a policy file, or NULL. The rules wait in the
 * policy for presets_settle.
 */
MUST_CHECK bool preset_add(struct policy *policy, const char *text, const char *origin,
                           const struct node *entry, struct error *error);

/* Gives a rule that has a host and a `preset` what a mirror of that preset needs. */
MUST_CHECK bool preset_shape_mirror(struct policy *policy, struct rule *rule, struct error *error);

/* Adds the waiting rules, but for those that a rule of the user's replaces. */
MUST_CHECK bool presets_settle(struct policy *policy, struct error *error);

void presets_list(struct strings *names);

/* Makes a policy of one preset alone. False if this machine lacks its tool. Free it either way. */
MUST_CHECK bool preset_load(struct policy *policy, const char *name);

/* The URLs of a package that a lock file gives by name and version. */
struct templates {
    char *index;            /* or NULL */
    struct strings once;    /* those that name no package */
    struct strings urls;    /* its files */
    struct strings indexes; /* pages that link to its files */
};

void preset_read_templates(const char *name, struct templates *templates);
void templates_free(struct templates *templates);

/* The rest is for the files of this folder. */

MUST_CHECK bool preset_find(const char *name, struct node *preset, struct error *error);

/* Appends what each mirror's grammar excludes. */
void presets_list_admin_apis(struct strings *patterns);

/* Appends the list that a map has under `key`, if there is a map and it has one. */
void preset_list_texts(const struct node *map, const char *key, struct strings *texts);
