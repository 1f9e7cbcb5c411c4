/* Speaks HTTP/2 to a server, many exchanges at once. */
#pragma once

#include "proxy/http/origin.h"

extern const struct origin_protocol http2_origin;
