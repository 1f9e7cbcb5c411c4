/* Turns the catalogue into a plan's checks, trials and sessions. */
#pragma once

#include "canary/plan/plan.h"

/* The plan has its stand-ins and its marker already. */
MUST_CHECK bool checks_add_all(struct plan *plan, struct error *error);
