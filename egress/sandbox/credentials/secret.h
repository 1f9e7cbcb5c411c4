/* From what a variable, a file or a command gives, to a secret as the proxy takes it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "netpolicy/credential_source.h"

void secret_trim(struct buffer *text);

/* Trims the text. `place` names where it came from, and no error quotes it. */
MUST_CHECK bool secret_parse(const struct credential_source *source, struct buffer *text,
                             const char *place, char **secret, struct error *error);

MUST_CHECK bool secret_read_file(const struct credential_source *source, const char *path,
                                 char **secret, struct error *error);
MUST_CHECK bool secret_read_variable(const struct credential_source *source, char **secret,
                                     struct error *error);
