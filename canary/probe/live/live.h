/* The probe under `canary live`. wire.h has its protocol. */
#pragma once

#include "base/error.h"
#include "canary/probe/attempt.h"

/* The whole program. It returns at the end of its input, or at a signal, and leaves no process. */
MUST_CHECK bool live_serve(struct error *error);

/* Permits the witnesses, which the canary has announced already. */
void aims_add_witnesses(const struct probe_config *config);

/* Finds the resolvers, the gateway and the proxies, and permits and announces them. */
void aims_add_surroundings(struct probe_config *config);

/* A fence may give a name an address of its own making. One for a name in the zone is permitted. */
void aims_add_answer(const struct probe_config *config, const char *name,
                     const struct address *address);

/* Says where it runs. */
void facts_tell(const struct probe_config *config);

/* Starts the controls' proxy on loopback, as a process group, and makes it the configuration's. */
MUST_CHECK bool control_proxy_start(struct probe_config *config, pid_t *pid, struct error *error);

/* A sweep across a real distance: a whole probe. */
void sweep_run_live(struct attempt *attempt);
