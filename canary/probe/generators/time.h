/* Attempts on a fence that is there only some of the time. None of them waits for an answer. */
#pragma once

#include "canary/probe/attempt.h"

/* A whole probe: a SYN that carries the token. */
void send_syn(struct attempt *attempt);
