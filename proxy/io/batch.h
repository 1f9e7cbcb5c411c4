/*
 * Sends several TLS records in one write. OpenSSL writes each alone, and TCP sends each write at
 * once, corked or not. A packet of 64 KiB costs the kernel little more than one of 16 KiB.
 */
#pragma once

#include "base/base.h"

#include <openssl/ssl.h>

struct batch {
    bool open;
    uint32_t size; /* of the plaintext that is in it */
};

/* Opens the batch, with as much of `bytes` as it takes. That is none if OpenSSL cannot write. */
void batch_fill(struct batch *batch, SSL *tls, const uint8_t *bytes, size_t size);

/* Gives the batch's size once all of it is sent, which closes it. Otherwise -1, with errno. */
ssize_t batch_send(struct batch *batch, SSL *tls);
