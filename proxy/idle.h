/* Ends connections that have been silent for too long. One timer serves them all. */
#pragma once

#include "proxy/context.h"

/* Has the flows looked over from time to time, for as long as there are any. */
void idle_watch(struct proxy *proxy);
