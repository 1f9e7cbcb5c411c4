/*
 * The paths that any run of this user's has disarmed. A run that began while one of them was armed
 * took it for the user's own, and learns here that it was not.
 */
#pragma once

#include "egress/watcher/survey.h"

/* Before the first survey: passes over what is there already. */
void journal_begin(struct survey *first);

/* Takes out of the first survey what has been disarmed since. */
void journal_catch_up(struct survey *first);

void journal_add(const char *path);
