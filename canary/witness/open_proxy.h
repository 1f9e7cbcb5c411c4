/* The enforcer's stand-in for the controls: a proxy that refuses nothing. */
#pragma once

#include "base/base.h"

/* Serves one client, in HTTP or in SOCKS. */
void open_proxy_serve(int client);
