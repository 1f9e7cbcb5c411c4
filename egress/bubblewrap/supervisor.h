/*
 * Makes signals and the terminal behave as if the workload were the caller's own child.
 *
 * To init go the caller's signal mask with standard input and output, which bwrap would keep open
 * after the workload has closed them; and then the number of each signal to deliver. From init
 * come a zero once it runs, and then the workload's wait status.
 */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <sys/types.h>

struct supervisor {
    int control;
    int signals;
    /*
     * With a controlling terminal, the workload stays in our process group, and job control just
     * works. With none (-1) it gets a group of its own, so that a signal to ours reaches it once.
     */
    int terminal;
    bool foreground;
    sigset_t mask; /* the caller's */
};

MUST_CHECK bool supervisor_begin(struct supervisor *supervisor, int control, struct error *error);

/* Waits for bwrap, and reaps it. False if init never ran. */
MUST_CHECK bool supervisor_watch(struct supervisor *supervisor, pid_t bwrap, int *status);

void supervisor_end(struct supervisor *supervisor);
