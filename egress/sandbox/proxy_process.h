/*
 * A proxy, as its parent sees it. It starts in two steps, so that it can load its libraries while
 * the parent does other work.
 */
#pragma once

#include "egress/sandbox/monitor.h"
#include "egress/sandbox/settings.h"

struct proxy_process {
    pid_t pid;
    int pidfd, control;
    int counters; /* for SLOT_COUNTERS, until it starts; or -1 */
    int drain_ms;
    bool denied;          /* as it reported when it stopped */
    bool can_kill_anyone; /* this process, wherever building the fence leaves it */
    struct monitor monitor;
    int *revokers; /* the SLOT_REVOKERS of each policy of this execution */
    size_t revoker_count;
};

/* `alive` is the file of a keeper's sandbox, whose proxy dies with this process; or NULL. Call
 * proxy_process_free even if it fails. */
MUST_CHECK bool proxy_process_spawn(struct proxy_process *proxy, bool make_ca, const char *alive,
                                    struct error *error);

/*
 * Gives it its settings, its log, and its parts of the fence, which are closed here. On return it
 * is confined, and denies everything.
 */
MUST_CHECK bool proxy_process_start(struct proxy_process *proxy, struct settings *settings,
                                    struct fence *fence, int drain_ms, struct error *error);

/* Sends a request, and answers the proxy's own until it has replied. `reply` may be NULL. */
MUST_CHECK bool proxy_process_call(struct proxy_process *proxy,
                                   const struct control_message *request,
                                   struct control_message *reply, struct error *error);

/* For an execution that has ended: gives its minters some time to revoke, and notes their failures.
 */
void proxy_process_await_revocation(struct proxy_process *proxy, struct buffer *summary);

/* Lets it deliver what was already sent, and appends what it refused to `summary`. */
enum ending proxy_process_stop(struct proxy_process *proxy, struct buffer *summary);

/* Kills it, if it has not been stopped. */
void proxy_process_free(struct proxy_process *proxy);
