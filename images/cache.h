/*
 * The folder of unpacked images. An image is assembled in a scratch folder and renamed into place,
 * so whatever has a digest for a name is whole.
 */
#pragma once

#include "base/error.h"

struct cache {
    char *folder, *scratch;
    int lock; /* on the scratch folder, while this process lives */
};

/* Where it is, on the heap; or NULL if this user has no home. */
char *cache_folder(void);

/* Makes a fresh scratch folder, and removes those of processes that were killed. */
MUST_CHECK bool cache_open(struct cache *cache, struct error *error);
void cache_close(struct cache *cache);
