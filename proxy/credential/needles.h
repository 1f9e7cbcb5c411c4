/*
 * The texts that give a secret away: itself, and the parts and forms of it that a server may show.
 * Only a whole needle is ever hidden, so a workload that has its guesses echoed cannot test less.
 */
#pragma once

#include "base/buffer.h"

struct needles {
    struct buffer *items;
    size_t count;
    size_t shortest; /* length */
    size_t reach;    /* the most bytes that an encoded needle is expected to take */
    /* A word is a run of the bytes that may be in an encoded needle. There are just two such sets,
     * so where words end says next to nothing about the secret. */
    uint8_t in_word[UINT8_MAX + 1];
};

/* A zeroed set is empty. `prefix` is what goes before the secret in its header, or NULL. */
void needles_add(struct needles *needles, const char *prefix, const char *secret);

/* For a text that has a secret in it, and whose other parts are none. */
void needles_add_whole(struct needles *needles, const char *text);

void needles_free(struct needles *needles);

/* NULL, or on the heap a flag for each byte of the text, which is set if it is part of a needle. */
bool *search_needles(const struct needles *needles, const uint8_t *text, size_t length);
