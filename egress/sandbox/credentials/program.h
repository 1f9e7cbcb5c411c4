/* How a credential's programs, and that of --ask, are run: where no workload has a say. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "netpolicy/credential_source.h"

enum {
    PROGRAM_SECONDS = 30
};

/*
 * The words, with the program's full path first. `folder` is the one that the policy was named
 * from. PATH is searched as it stands.
 */
MUST_CHECK bool program_resolve(const struct credential_source *source, const struct strings *words,
                                const char *folder, struct strings *argv, struct error *error);

/* Adds each full path that the words have in them, or the first line of the program if a script. */
void program_list_paths(const struct strings *argv, struct strings *paths);

/* Takes each path in one of these folders out of this process's variables. */
void program_leave_out(const struct strings *writable);

/* `input` and `output` may be NULL. What it printed is in `output` even if it failed. */
MUST_CHECK bool program_run(const struct strings *argv, const char *input, struct buffer *output,
                            struct error *error);

/* The same, for another time, which also ends if `socket` is hung up. That may be -1. */
MUST_CHECK bool program_run_until(const struct strings *argv, const char *input,
                                  struct buffer *output, int milliseconds, int socket,
                                  struct error *error);
