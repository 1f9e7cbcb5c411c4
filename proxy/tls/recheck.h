/* Holding the servers that are connected already to a new bundle of roots. */
#pragma once

#include "proxy/context.h"

/* Takes up the roots of the terms in force, and revokes what leads to a server that they refuse. */
void recheck_servers(struct proxy *proxy);
