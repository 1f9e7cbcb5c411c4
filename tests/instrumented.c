/*
 * Linked into egress-proxy only in builds for the sanitizers and for coverage. They trace the
 * process and write files, which its confinement forbids. The ordinary build runs every test
 * confined.
 */
#include "proxy/confine/confine.h"

bool instrumented_confine_self(bool leave_root, struct error *error) __asm__("__wrap_confine_self");

bool instrumented_confine_self(bool leave_root, struct error *error)
{
    (void)leave_root, (void)error;
    return true;
}
