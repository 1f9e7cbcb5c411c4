/* AWS Signature Version 4. The workload signs with a placeholder, and the proxy signs afresh. */
#pragma once

#include "base/buffer.h"
#include "base/net/head.h"
#include "netpolicy/credential_source.h"

/* S3 takes the client's word for the body's hash, and checks it. Other services need the body. */
bool aws_needs_body(const struct credential_source *source);

/* Why it cannot be signed, or NULL. */
const char *aws_find_fault(const struct head *request);

void aws_sign(const struct credential_source *source, const char *secret, struct head *request,
              const struct buffer *body);
