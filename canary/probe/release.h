/*
 * Under another runner the probe waits at its start until the canary has found it.
 *
 * The runner may hold output back or pass no input, so the probe makes two pipes and puts their
 * numbers in its process's name. The canary opens them through /proc, and they become the probe's
 * input and output. Where that cannot be done, as under gVisor, the runner's streams have to serve.
 */
#pragma once

#include "base/base.h"

#define RELEASE_NAME "canary" /* then the numbers of the probe's input and of its output */
#define RELEASE_WORD "canary-go\n"
#define READY "canary-ready"           /* the probe prints this line while it waits, */
#define READY_NO_PROJECT " no-project" /* with this if it was given none, */
#define READY_PROXY " proxy"           /* and this if a variable names a proxy */

/* Whether the canary gave the word in time. */
bool release_await(int milliseconds);
