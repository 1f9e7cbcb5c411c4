/* The seccomp filter that refuses the calls in images/refused_calls.c. */
#pragma once

#include "base/error.h"

/* Compiles the seccomp program into a file in memory, as bwrap takes it. */
MUST_CHECK bool filter_compile(int *fd, struct error *error);
