/* Whether a folder holds exactly what a key signed. checks.h judges what the report says. */
#pragma once

#include "base/json.h"
#include "canary/evidence/key.h"

/* Gives the report, parsed from the very bytes whose digest was checked. */
MUST_CHECK bool genuine_read(int folder, const struct key *key, json_t **report,
                             struct error *error);
