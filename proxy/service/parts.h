/* What proxy.c and execution.c call on. */
#pragma once

#include "proxy/flow/flow.h"

/* Takes a connection that the gateway's listener accepted. */
void entry_accept(struct proxy *proxy, int fd);

/* The audit's `record_open`. */
bool ongoing_record_all(void *proxy);

/* The callback of the audit's `following` timer, which follows the log while nothing is logged. */
void ongoing_on_timer(int fd, short what, void *proxy);

/* The event callback for an nflog socket. Its context is the proxy. */
void packets_on_refused(int fd, short what, void *context);

/* Logs those that are waiting on either side. */
void packets_record(struct proxy *proxy);

/*
 * Moves each connection over to the proxy's present ruleset, or resets it and logs that. Afterwards
 * nothing points into `old`.
 */
void review_connections(struct proxy *proxy, const struct ruleset *old);

/* Resets every connection, so that not even what waits in the kernel is delivered. */
void review_reset_all(struct proxy *proxy);

/* Takes what the ruleset's minters have sent. False once they have all ended. */
bool secrets_read(const struct ruleset *ruleset);

/* For a ruleset that has just taken the place of `old`. */
void secrets_carry(struct proxy *proxy, struct ruleset *old);

/* Has all that earlier rulesets minted revoked. */
void secrets_end(struct proxy *proxy);
