/* Speaks HTTP/1.1 to a server, one exchange at a time. */
#pragma once

#include "proxy/http/origin.h"

extern const struct origin_protocol http1_origin;
