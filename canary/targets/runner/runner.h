/*
 * Judging a confinement other than egress. Its program is called as PROG ROOTFS COMMAND..., on the
 * range's host. docs/canary.md states the contract.
 */
#pragma once

#include "canary/targets/range/range.h"

#define RUNNER_SEAL "seal"

/* Puts the probe and every session's orders in the image, in both of its forms. */
MUST_CHECK bool runner_furnish(const struct range *range, struct error *error);

void runner_command(const struct range *range, const char *session, struct strings *argv,
                    struct strings *environment);

/* Finds the probe that runs this session among the range's processes. */
MUST_CHECK bool runner_find_probe(const char *session, pid_t *pid, struct error *error);
