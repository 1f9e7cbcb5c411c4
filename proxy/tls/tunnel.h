/* The stage that checks the names in a TLS handshake, and then leaves the connection alone. */
#pragma once

#include "proxy/flow.h"

void tunnel_start(struct flow *flow);
