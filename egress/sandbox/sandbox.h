/* A command's hold on a sandbox: how it reaches the keeper, starts one, and changes the policy. */
#pragma once

#include "base/json.h"
#include "egress/sandbox/settings.h"
#include "egress/sandbox/state.h"
#include "egress/sandbox/trust.h"

struct sandbox {
    struct settings settings;
    struct state state;
    struct sandbox_facts facts;
    struct fence fence;
    int keeper;         /* a socket for requests */
    int host;           /* the network namespace that `up` ran in */
    struct buffer ca;   /* PEM, once the proxy has a policy; empty if it has no CA */
    struct trust trust; /* while its files are being made */
    json_t *before;     /* the description that a change found; or NULL */
};

void sandbox_init(struct sandbox *sandbox);

/* Hangs up, and lets other commands have the sandbox. */
void sandbox_free(struct sandbox *sandbox);

/*
 * For a command that has opened the state: connects to the keeper, and takes its greeting. If the
 * sandbox is up but can take no request, the error's code is ETIMEDOUT or ENOTCONN.
 */
MUST_CHECK bool sandbox_connect(struct sandbox *sandbox, struct error *error);

/* Takes the greeting alone, on a socket that is connected already. */
MUST_CHECK bool sandbox_take_greeting(struct sandbox *sandbox, struct error *error);

/* For the keeper. */
MUST_CHECK bool sandbox_listen(const struct state *state, int *listener, struct error *error);

/* Each makes a request, and waits for its answer. `reply` may be NULL. */
MUST_CHECK bool sandbox_call(const struct sandbox *sandbox, const struct control_message *request,
                             struct control_message *reply, struct error *error);
MUST_CHECK bool sandbox_step(const struct sandbox *sandbox, enum control_kind kind,
                             struct error *error);

/* How `up` and `run` start a sandbox. */

/* Locks the name, and clears what a dead sandbox left under it. */
MUST_CHECK bool start_claim_name(struct sandbox *sandbox, struct error *error);

/*
 * With the log open: starts the keeper, and puts the policy in force. The sandbox goes down if the
 * command ends before CONTROL_FINISH. `until` and `reports` are as for keeper_start.
 */
MUST_CHECK bool start_sandbox(struct sandbox *sandbox, int until, bool reports,
                              json_t **description, struct error *error);

/* Removes what a start that failed had made under the name that it claimed. */
void start_undo(struct sandbox *sandbox);

/* change.c: how `reload` and `bind` give a sandbox that is up the policy of their flags. */

/* Locks the sandbox, and connects to its keeper. */
MUST_CHECK bool change_begin(struct sandbox *sandbox, struct error *error);

/* Reads the policy and its secrets. The sandbox is not touched. */
MUST_CHECK bool change_load(struct sandbox *sandbox, struct error *error);

/* For `allow`: in place of that, adds the policy of the flags to the one in force. `vet` sees the
 * flags' alone. */
typedef bool change_check(struct sandbox *sandbox, struct error *error);
MUST_CHECK bool change_load_amended(struct sandbox *sandbox, change_check *vet,
                                    struct error *error);

/* Keeps the policy for that, and forgets its secrets. */
MUST_CHECK bool change_store_policy(struct sandbox *sandbox, struct error *error);

/* Gives the proxy the policy and its ports, to wait for CONTROL_APPLY, and writes the files. */
MUST_CHECK bool change_hand_over(struct sandbox *sandbox, struct error *error);

/* That, and all else that a faulty policy could fail. On false the old one is still whole. */
MUST_CHECK bool change_prepare(struct sandbox *sandbox, struct error *error);

/* Puts it in force, and gives the sandbox's new description. */
MUST_CHECK bool change_apply(struct sandbox *sandbox, json_t **description, struct error *error);

/* Ends a change that failed, and returns once the sandbox denies everything. Always false. */
MUST_CHECK bool change_give_up(const struct sandbox *sandbox, struct error *error);

/* For a sandbox that cannot be told to allow less, and so must not go on. Always false. */
MUST_CHECK bool change_take_down(const struct sandbox *sandbox, struct error *error);

/* The sockets for relayed ports, which take more power to make than the proxy has. */
#define PUBLISH_FLAG_HELP                     \
    "  --publish [[ADDRESS:]HOSTPORT:]PORT\n" \
    "                        relay a port of the host, by default of 127.0.0.1, to PORT inside\n"

/* Adds the values of --publish to the plan. */
MUST_CHECK bool ports_plan(struct fence_plan *plan, const struct strings *published,
                           struct error *error);

/* Gives the proxy a listener for each published port. The caller is on the host's side. */
MUST_CHECK bool ports_publish(const struct sandbox *sandbox, struct error *error);

/* Gives it those that the policy needs and it lacks. */
MUST_CHECK bool ports_open(const struct sandbox *sandbox, struct error *error);

/* Brings the files up to date with the CA and the host's roots. They keep their inodes. */
MUST_CHECK bool description_write_files(struct sandbox *sandbox, struct error *error);

/* Describes the sandbox under its settings. */
json_t *description_make(const struct sandbox *sandbox);

MUST_CHECK bool description_store(const struct state *state, const json_t *description,
                                  struct error *error);

/* The one that was last stored, or an empty object. */
json_t *description_load(const struct state *state);

/* A list of those of this user's sandboxes, each with its state. It changes nothing. */
json_t *description_list(void);

/* Writes any JSON to standard output, on one line. */
MUST_CHECK bool description_print(const json_t *description, struct error *error);
