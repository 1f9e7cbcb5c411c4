/* The privileged side of proxy/supply.h. */
#pragma once

#include "egress/enforcer.h"

/*
 * Answers one request. False once the proxy has gone. Only a caller in the gateway gives sockets.
 */
bool supplier_answer(int supply, bool in_gateway);

/* Where there is no keeper: forks a process that does only that. *supply is the proxy's end. */
MUST_CHECK bool supplier_start(struct enforcer *enforcer, int *supply, struct error *error);
