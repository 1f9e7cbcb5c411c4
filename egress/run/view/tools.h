/* --tools: what a user's own tools need of the home folder, without the tokens that lie there. */
#pragma once

#include "egress/run/view/view.h"

/* Shows the programs on PATH that the view lacks, with the rest of their installations. */
MUST_CHECK bool tools_show(struct view *view, struct strings *environment, struct error *error);

/* Gives git the user's name and address, and a linked work tree's repository. `git` may be NULL. */
MUST_CHECK bool tools_fit_git(struct view *view, const char *git, bool may_commit,
                              struct strings *environment, struct error *error);

/* With or without the flag: leaves out the tools' files of tokens, unless a flag names one. */
void tools_hide_tokens(struct view *view);
