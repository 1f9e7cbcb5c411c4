/* Whether the files that configure a fence in production are those that a report binds. */
#pragma once

#include "base/json.h"

/*
 * Both are lists from runner_files_read. Files may have moved, so each is paired by its digest. One
 * that has a tested file's name must be that file, or two could have swapped their contents.
 * Appends what differs to `say`.
 */
MUST_CHECK bool runner_files_match(const json_t *tested, const json_t *given, struct buffer *say);
