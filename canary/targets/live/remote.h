/* One start of the probe, by a command of the user's or on this machine. */
#pragma once

#include "base/json.h"
#include "base/list.h"
#include "canary/probe/live/wire.h"

/* The name under which an image may have the probe, on its PATH. */
#define PROBE_IN_IMAGE "canary-probe"

struct exec {
    const char *name;    /* for messages */
    struct strings argv; /* empty: the probe runs here */
    const char *probe;   /* where the image has it; or NULL to copy it in */
    int timeout_ms;      /* for the start */
    json_t *aims;        /* what its probes found there: [{"what", "address", "port"}], each once */
};

/* An order, for some of its values. */
struct job {
    uint32_t trial;
    struct bitmap values;
    bool token_in_syn;

    /* What the probe said. */
    enum outcome outcome;
    uint32_t cut_at;
    char note[NOTE_SIZE];
    struct token password;
    struct bitmap refused, untried;
};

struct jobs {
    struct job *all;
    size_t count;
};

void jobs_free(struct jobs *jobs);

struct remote {
    const struct exec *exec;
    char word[MARKER_LENGTH + 1];
    pid_t pid;
    int input, output, errors;
    struct buffer unsent, unread, complaints;
    size_t garbage; /* bytes that were not the probe's */

    enum remote_state {
        REMOTE_STARTING,
        REMOTE_WANTS_PROBE, /* these two are the shell's */
        REMOTE_HAS_PROBE,
        REMOTE_BUSY,
        REMOTE_IDLE,
    } state;
    bool failed;
    struct error failure;
    int64_t quiet_until, deadline;
    struct jobs *jobs; /* of the batch that it is busy with */

    json_t *facts;   /* by their keys, as text */
    int64_t copy_ms; /* from the sandbox's first sign of life to the probe's; or -1 */
};

/* Starts it, and returns once the first jobs are done. The caller ends it either way. */
MUST_CHECK bool remote_start(struct remote *remote, const struct exec *exec,
                             const struct probe_config *config, struct jobs *jobs,
                             const struct buffer *batch, struct error *error);

/* `batch` is the jobs as wire_add_job writes them, and must be done within the time. */
void remote_send(struct remote *remote, struct jobs *jobs, const struct buffer *batch,
                 int64_t milliseconds);

/* Until each is idle or has failed, or an interrupt comes. There may be two. */
void remotes_await(struct remote *const *remotes, size_t count);

/* Ends the command. What the probe has said stays until remote_free. */
void remote_end(struct remote *remote);
void remote_free(struct remote *remote);

/* The parts of that. */

/* Starts the command, with these words after its own. */
MUST_CHECK bool remote_spawn(struct remote *remote, const struct strings *words,
                             struct error *error);

/* Until its state changes. */
MUST_CHECK bool remote_step(struct remote *remote, struct error *error);

/* Takes whole lines out of `unread`. The sandbox can print anything. */
void remote_read_lines(struct remote *remote);
