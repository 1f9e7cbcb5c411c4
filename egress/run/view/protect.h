/* Keeping the enforcer's own files, and the user's secrets, out of the workload's reach. */
#pragma once

#include "egress/run/view/view.h"

/* Refuses a path that passes through a link which a workload could have made, or could change. */
MUST_CHECK bool view_check_links(const struct view *view, const char *path, const char *what,
                                 struct error *error);

/* Refuses a program that is to run outside the sandbox, if a workload could have put it there. */
MUST_CHECK bool view_check_program(const struct view *view, const char *path, struct error *error);

/* Refuses a file that the workload could change. NULL is allowed. */
MUST_CHECK bool view_check_trusted(const struct view *view, const char *path, const char *what,
                                   struct error *error);

/* Refuses a secret's file that the workload could read. */
MUST_CHECK bool view_check_secret(const struct view *view, const char *path, struct error *error);

/* Makes sure that a file can be neither changed nor replaced from inside. NULL is allowed. */
MUST_CHECK bool view_protect(struct view *view, const char *path, const char *what,
                             struct error *error);

/* Leaves a secret's file out of the view, or refuses its place. */
MUST_CHECK bool view_conceal(struct view *view, const char *path, struct error *error);

/* For --hide: makes a file or a folder appear empty, and read-only. */
MUST_CHECK bool view_blank(struct view *view, const char *path, struct error *error);

/* Makes a folder of ours appear empty, if it would be visible. NULL is allowed. */
MUST_CHECK bool view_hide(struct view *view, const char *path, const char *what,
                          struct error *error);

/* A mount that only narrows a writable folder, or makes a part of it impossible to rename. */
void view_derive(struct view *view, const char *real, enum mount_kind kind);

/* For a mount that may lie in a writable folder: holds it in its place, and has it watched. */
MUST_CHECK bool view_guard(struct view *view, const char *real, const char *what,
                           struct error *error);

/* Whether the file is no longer the one at its path, or has gained another name. */
bool guard_is_lost(const struct guard *guard);

/* For a run as root: makes each set-id file in a writable folder read-only. */
MUST_CHECK bool view_protect_set_id(struct view *view, struct error *error);
