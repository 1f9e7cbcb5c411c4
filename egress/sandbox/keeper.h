/*
 * The keeper is the proxy's parent and its monitor, and has all the power that a sandbox needs
 * after `up`. It lives in the gateway, holds the namespaces and the sockets that change the tables,
 * reads nothing that a workload wrote, and holds no secret. Commands reach the proxy through it.
 *
 * The proxy is killed when the keeper dies, and the keeper takes the sandbox down when the proxy
 * does.
 */
#pragma once

#include "egress/sandbox/sandbox.h"

/*
 * Forks the keeper, which builds the fence, starts the proxy, and greets this command as its first
 * client. The sandbox goes down when `until` turns readable. That is a pidfd or -1; or, if the
 * keeper `reports`, a socket whose other end takes the calls below. Such a keeper also delivers
 * what the workload had sent.
 */
MUST_CHECK bool keeper_start(struct sandbox *sandbox, int until, bool reports, struct error *error);

/* Whether the sandbox has ended, by another command or with its keeper. It does not wait. */
bool keeper_was_taken_down(int socket);

/* Waits for the sandbox to end, and appends what the proxy refused. A lost proxy may have `denied`.
 */
enum ending keeper_await_report(int socket, struct buffer *summary, bool *denied);
