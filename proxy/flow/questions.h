/* Asking an approver about a host that no rule names. */
#pragma once

#include "proxy/state/context.h"

/* Takes the socket, also on failure. A proxy has one approver at a time. */
MUST_CHECK bool questions_attach(struct proxy *proxy, int socket, const char *approver,
                                 struct error *error);

/* Whether a connection to this name could be asked about. */
bool questions_can_ask(const struct proxy *proxy, const struct name *name);

/* Whether a connection has to wait for an answer. One that has `waited` asks nothing new. */
bool questions_hold(struct proxy *proxy, const struct target *target, bool waited);

/* Whether one more connection may go under the rule that an answer gave. It is then counted. */
bool questions_admit(struct proxy *proxy, const struct target *target);

/* Forgets every question and answer. No connection may still have a rule of theirs. */
void questions_forget(struct proxy *proxy);

void questions_free(struct proxy *proxy);
