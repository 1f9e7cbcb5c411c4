/* Running a command in an image with an OCI runtime. The caller owns a mount namespace. */
#pragma once

#include "images/image.h"

/* Gives `folder`/root the image's files. Writes there never reach the cache. */
MUST_CHECK bool container_copy_files(const char *rootfs, const char *folder, struct error *error);

struct container {
    const char *root;
    const struct strings *argv, *environment;
    uid_t uid;
    gid_t gid;
    const char *const *capabilities;
    const struct strings *binds; /* source, destination, source, destination... all read-only */
};

/* Writes `bundle`/config.json. The container keeps the runtime's user and network namespaces. */
MUST_CHECK bool container_write_bundle(const struct container *container, const char *bundle,
                                       struct error *error);
