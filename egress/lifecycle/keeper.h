/*
 * The keeper is the proxy's parent, and has all the power that a sandbox needs after `up`. It
 * lives in the gateway, reads nothing that a workload wrote, and holds no secret.
 *
 *     command --orders--> keeper --orders--> proxy
 *                           |  <--supplies->
 *                           +-- holds the namespaces and the sockets that change the tables
 *
 * The proxy is killed when the keeper dies, and the keeper takes the sandbox down when the proxy
 * does.
 */
#pragma once

#include "egress/lifecycle/control.h"

/*
 * Forks the keeper, which builds the fence and starts the proxy. On return this command is its
 * first client, and the sandbox is starting. It goes down when the process `until` ends, unless
 * that is -1.
 */
MUST_CHECK bool keeper_start(struct control *control, int until, struct error *error);
