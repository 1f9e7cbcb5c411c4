/* Matching a request's path against a rule's `paths`. */
#pragma once

#include "base/list.h"

/*
 * The normal form of RFC 3986, section 6.2.2: needless escapes undone, and dot segments resolved.
 * On the heap. `path` starts with a slash, and has no query.
 */
char *path_normalise(const char *path, size_t length);

/*
 * How a policy writes a normal form so that it is read back as itself. On the heap. It differs only
 * where undoing an escape left two dots after a slash, or what looks like another escape.
 */
char *path_spell(const char *normal);

/*
 * What the most liberal server would take a normalised path for, on the heap. NULL if a server
 * might climb out of the path, or end it early.
 */
char *path_read_liberally(const char *path);

/*
 * Whether a normalised path matches a pattern, in which * stays within a segment and ** does not.
 * Servers differ over escaped slashes, backslashes, semicolons and double escapes, so the path has
 * to match both as it stands and as the most liberal server would read it.
 */
bool path_matches(const struct strings *patterns, const char *path);

/* The same for one pattern and any text, as it stands. One star passes none of `separators`. */
bool glob_matches(const char *pattern, const char *text, const char *separators);

/*
 * The opposite question, for what must be kept out: whether any server might take a normalised path
 * for one that matches. A path whose readings cannot be listed has none, and may match anything.
 */
void path_list_readings(const char *path, struct strings *readings);
bool path_may_match(const char *pattern, const struct strings *readings);

/*
 * A grammar is such patterns for the downloads of a service, and after a ! those for what it
 * excludes. In these, ? is any one character of a segment. It also excludes each path that has a
 * URL inside, which a server might fetch.
 */
bool path_is_excluded(const struct strings *grammar, const char *path);
bool path_in_grammar(const struct strings *grammar, const char *path);

/* Whether the patterns are known to match every path that the pattern `inner` does. */
bool path_covers(const struct strings *patterns, const char *inner);

/* Whether any path matches both patterns. */
bool paths_overlap(const char *a, const char *b);
