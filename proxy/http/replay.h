/* A copy of the body that has gone to an HTTP/2 server, which may yet say that it took none. */
#pragma once

#include "proxy/http/exchange.h"

/* Past a limit, the copy is given up. */
void replay_keep(struct exchange *exchange, const uint8_t *bytes, size_t size);

/* Puts the copy back in front of the rest of the body. False if it was given up. */
MUST_CHECK bool replay_rewind(struct exchange *exchange);

void replay_give_up(struct exchange *exchange);
