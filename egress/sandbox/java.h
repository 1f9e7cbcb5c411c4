/*
 * Finds Java's trust stores, so that the sandbox's own can be mounted over them. The other way,
 * JAVA_TOOL_OPTIONS, makes every JVM print a line first, and some JVMs never see it.
 */
#pragma once

#include "base/list.h"

struct java_stores {
    struct strings paths;  /* with no link in them */
    struct strings needed; /* those of JAVA_HOME and of the PATH's `java`; none if one has none */
};

void java_stores_free(struct java_stores *stores);

/* In the image at `rootfs`, or with "/" on the host, for a workload with these variables. */
void java_find_stores(struct java_stores *stores, const char *rootfs,
                      const struct strings *environment);
