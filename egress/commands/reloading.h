/* Changing a sandbox's policy within its execution: what `reload`, `allow` and --follow share. */
#pragma once

#include "egress/sandbox/sandbox.h"

/* Locks the sandbox, and takes over its execution's settings. */
MUST_CHECK bool reloading_begin(struct sandbox *sandbox, struct error *error);

/* Puts the policy of the flags in force, and gives the new description. */
MUST_CHECK bool reloading_finish(struct sandbox *sandbox, json_t **description,
                                 struct error *error);

/* A whole command, which prints that. Gives the exit status. */
int reloading_main(struct args *args, bool amends);
