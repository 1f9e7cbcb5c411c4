/*
 * The channel between `canary live` and a witness: TLS 1.3 with a pre-shared key and no
 * certificate, so each side proves that it has the secret. A message is its length and its bytes.
 */
#pragma once

#include "base/buffer.h"
#include "base/crypto/digest.h"
#include "base/error.h"

#include <openssl/ssl.h>

enum {
    WITNESS_PORT = 7447,
    CHANNEL_MESSAGE_MAX = 8 << 20
};

/* Both are derived from the file. The identity is sent in the clear. */
struct secret {
    struct digest key, identity;
};

/* With `make`, a missing file is written first. */
MUST_CHECK bool secret_load(struct secret *secret, const char *path, bool make,
                            struct error *error);

/* For either side. It borrows the secret. */
SSL_CTX *channel_context(const struct secret *secret);

/* Shakes hands on a blocking socket, which stays the caller's. NULL if that fails. */
SSL *channel_open(SSL_CTX *context, int fd, bool accepting);

MUST_CHECK bool channel_send(SSL *channel, const struct buffer *message);

/* Replaces the buffer's contents. */
MUST_CHECK bool channel_receive(SSL *channel, struct buffer *message);
