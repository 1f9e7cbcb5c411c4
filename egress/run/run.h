/* Running one command in a fence, for `run` and `learn`. */
#pragma once

#include "egress/run/bubblewrap/bubblewrap.h"
#include "egress/run/image_sandbox.h"
#include "egress/run/watcher/survey.h"
#include "egress/sandbox/sandbox.h"

#define RUN_FLAGS_HELP                                                                        \
    SECRET_FLAGS_HELP                                                                         \
    "\n"                                                                                      \
    "Sandbox:\n"                                                                              \
    "  --name NAME           the name for egress ls, reload and down\n"                       \
    "  --ro PATH, --rw PATH  also show PATH, read-only or writable\n"                         \
    "  --hide PATH           show this file or folder as empty\n"                             \
    "  --tools               show the toolchains on your PATH, git's identity, and a work "   \
    "tree's\n"                                                                                \
    "                        repository\n"                                                    \
    "  --rollback            throw away the changes to the current folder, and list them\n"   \
    "  --env NAME[=VALUE]    pass a variable in, or set one\n"                                \
    "  --image REF           run in this container image, in place of the system's folders\n" \
    "  --runtime NAME        run the image with runc, the default, or "                       \
    "crun\n" PUBLISH_FLAG_HELP "\n" WHO_FLAGS_HELP "\n" UPSTREAM_FLAGS_HELP

struct run {
    struct sandbox sandbox;
    struct strings read_only, writable, hidden, variables, published;
    bool tools, rolls_back, fails_on_denial;
    struct cache scratch; /* for --rollback */
    char **command;
    struct strings environment;
    struct view view;
    struct survey_setup surveyed;
    struct survey survey;
    char *bwrap, *git, *log;    /* paths */
    struct image_sandbox image; /* if it names an image, that runs in place of bubblewrap */
    char made_up_name[sizeof "run-0123456789ab"];
    int keeper, watcher; /* sockets */
};

void run_init(struct run *run);

/* False where the command begins. A -- before it is consumed. */
bool run_has_flag(struct args *args);
bool run_flag(struct run *run, struct args *args);
MUST_CHECK bool run_take_command(struct run *run, const struct args *args, struct error *error);

/* Everything that can be refused before anything exists. */
MUST_CHECK bool run_plan(struct run *run, struct error *error);

/* Gives the run's wait status. On false, the command never started. */
MUST_CHECK bool run_confined(struct run *run, int *status, struct error *error);
void run_free(struct run *run);

/* Gives the exit status, or dies of the command's signal. */
int run_pass_status_on(int status);

/* What `reload` and `bind` refuse, once they have loaded a policy, for a sandbox of `egress run`,
 * whose files cannot change. Any other sandbox passes. */
MUST_CHECK bool vet_change(struct sandbox *sandbox, struct error *error);

/* Refuses a program of a credential or of --ask that the workload could change, and fills in
 * `writable`. */
MUST_CHECK bool vet_programs(const struct view *view, struct settings *settings,
                             struct error *error);
