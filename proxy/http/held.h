/*
 * A git fetch, whose body is collected and rewritten before anything is sent. Requests of the
 * proxy's own may have to go first. Each of those is an exchange too, and is logged and counted.
 */
#pragma once

#include "proxy/http/exchange.h"

/* Whether the request is being held, and nothing of it has been sent yet. */
bool held_is_waiting(const struct exchange *exchange);

/* Takes the next part of the body, and its end. */
void held_add(struct exchange *exchange, struct buffer *data);
void held_end(struct exchange *exchange);

/* For the client's side, at each step: moves on a request that is waiting for a probe. */
void held_advance(struct exchange *exchange);
