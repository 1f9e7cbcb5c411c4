/*
 * The sandbox's own certificate ca, and the TLS that the proxy speaks to the workload. The
 * keys are made in the proxy's process and never written anywhere.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/net/name.h"

#include <openssl/ssl.h>

struct ca;

MUST_CHECK bool ca_create(struct ca **ca, struct error *error);
void ca_free(struct ca *ca);

/* Between executions: drops the hosts' certificates, unless they are few. */
void ca_forget_hosts(struct ca *ca);

/* Appends the CA's certificate, as PEM. */
void ca_export(const struct ca *ca, struct buffer *out);

/* A server's side of TLS, with a certificate for this name alone. */
SSL *ca_serve(struct ca *ca, const struct name *name, bool prefer_http1);
