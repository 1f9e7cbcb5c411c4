/*
 * Makes signals and the terminal behave as if the workload were the caller's own child.
 *
 * To init go the caller's signal mask with the standard streams, which bwrap or a runtime would
 * keep open after the workload has closed them; and then the number of each signal to deliver,
 * negative for the whole group. From init come a zero once it runs, and then the workload's wait
 * status.
 */
#pragma once

#include "base/process.h"

#include <signal.h>
#include <sys/types.h>

/* Work that goes on while the runner starts. init starts no workload unless `open` returns true. */
struct gate {
    bool (*open)(void *context, struct error *error); /* or NULL */
    void *context;
};

struct supervisor {
    int control;
    int theirs, environment; /* for init: the other end of `control`, and a file of variables */
    bool apart; /* the runner starts a new session, which the terminal's signals do not reach */
    int signals;
    /*
     * With a controlling terminal, the workload stays in our process group, and job control just
     * works. With none (-1) it gets a group of its own, so that a signal to ours reaches it once.
     */
    int terminal;
    bool foreground;
    sigset_t mask;    /* the caller's */
    struct gate gate; /* may be set after supervisor_begin */
};

MUST_CHECK bool supervisor_begin(struct supervisor *supervisor, const struct strings *environment,
                                 struct error *error);

/* Runs the command that starts init, and ends the supervisor. If init never ran, *status is the
 * command's own. */
MUST_CHECK bool supervisor_run(struct supervisor *supervisor, const struct command *command,
                               bool *started, int *status, struct error *error);
