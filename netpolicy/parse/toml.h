/*
 * TOML 1.0, as far as a reader of lock files needs it. Debian 12 has no library for C. Keys are not
 * checked for repeats, and a number, a date or a boolean is left as its text.
 */
#pragma once

#include "netpolicy/parse/document.h"

/*
 * The root is a list of the file's tables, in order, each a map. A table's `text` is its header
 * with the brackets, such as [[package]], and is empty for the keys that come before any header.
 * Free the root even on failure.
 */
MUST_CHECK bool toml_parse(struct node *root, const char *file, const char *text,
                           struct error *error);
