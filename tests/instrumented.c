/*
 * Linked into egress-proxy and canary only in builds for the sanitizers and for coverage. They
 * trace the process and write files, which confinement forbids. The ordinary build runs every test
 * confined.
 */
#include "base/os/confine.h"

bool instrumented_confine_self(const struct confinement *confinement,
                               struct error *error) __asm__("__wrap_confine_self");

bool instrumented_confine_self(const struct confinement *confinement, struct error *error)
{
    (void)confinement, (void)error;
    return true;
}
