/* A DSSE 1.0 envelope with one signature, around an in-toto statement. */
#pragma once

#include "canary/evidence/key.h"

#define ENVELOPE_FILE "report.dsse.json"

void envelope_seal(const struct key *key, const struct buffer *payload, struct buffer *envelope);

/*
 * Gives the payload if `key` signed it. DSSE leaves an envelope's own spelling unsigned, so only
 * the very bytes that envelope_seal writes are taken: then no byte of a report can change
 * unnoticed.
 */
MUST_CHECK bool envelope_open(const struct key *key, const struct buffer *envelope,
                              struct buffer *payload, struct error *error);
