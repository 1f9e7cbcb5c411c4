/* Where an image is, and which image that is. */
#pragma once

#include "images/image.h"

struct skopeo {
    char *program;
    const char *scratch; /* a folder for its temporary files */
};

/* Sets the image's source and digest. A bare name is tried in Docker, Podman, then its registry. */
MUST_CHECK bool source_find(const struct skopeo *skopeo, const char *reference, struct image *image,
                            struct error *error);

/* Copies the image to an oci: destination, and checks that it is still the one that was found. */
MUST_CHECK bool source_copy(const struct skopeo *skopeo, const struct image *image,
                            const char *destination, struct error *error);
