/*
 * The sandbox's own certificate authority, and the TLS that the proxy speaks to the workload. The
 * keys are made in the proxy's process and never written anywhere.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/name.h"

#include <openssl/ssl.h>

struct authority;

MUST_CHECK bool authority_create(struct authority **authority, struct error *error);
void authority_free(struct authority *authority);

/* Between executions: drops the hosts' certificates, unless they are few. */
void authority_forget_hosts(struct authority *authority);

/* Appends the authority's certificate, as PEM. */
void authority_export(const struct authority *authority, struct buffer *out);

/* A server's side of TLS, with a certificate for this name alone. */
SSL *authority_serve(struct authority *authority, const struct name *name);
