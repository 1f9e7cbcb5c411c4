/*
 * Files of git's settings. The host's git parses them, so they are read here as it would read them.
 * An entry is a key, in lower case but for its subsection, and then a line feed and the value
 * unless it has none.
 */
#pragma once

#include "egress/watcher/survey.h"

/* Stands for all the entries of a file that could not be read. */
#define GIT_CONFIG_UNREADABLE "all of it, which cannot be read"

/* The survey owns the list. A missing file has no entry. */
const struct strings *git_config_read(struct survey *survey, const char *path);
void git_config_free(void *parsed);

bool git_config_matches(const char *entry, const char *key_pattern);
const char *git_config_value(const char *entry);

/* Whether it is known to make git run nothing. */
bool git_config_is_inert(const char *entry);

/* Appends the text of a file that holds these entries. */
void git_config_write(const struct strings *entries, struct buffer *out);
