/*
 * Writing a report's folder. Every file is first written whole under a hidden name, and only then
 * are they renamed, the signature last. On any failure, all of them are removed.
 */
#pragma once

#include "base/json.h"
#include "canary/evidence/key.h"

/* Finds out, without making the folder, whether a report could be written there, and signed. */
MUST_CHECK bool publish_check(const char *folder, bool signing, struct error *error);

/* Removes every file of a report from the folder, and nothing else. */
MUST_CHECK bool publish_withdraw(const char *folder, struct error *error);

struct publication {
    const struct buffer *report, *capture;
    json_t *view;          /* of the report */
    const struct key *key; /* or NULL */
};

MUST_CHECK bool publish(const char *folder, const struct publication *publication,
                        struct error *error);
