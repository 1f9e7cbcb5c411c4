/*
 * A static program that calls these would load the image's own libraries. The probe never calls
 * them, but code that it links with mentions them, so the linker sends those mentions here.
 */
#include "base/base.h"

#define NEVER_CALLED(name)                                            \
    void never_##name(void) __asm__("__wrap_" #name);                 \
    void never_##name(void)                                           \
    {                                                                 \
        invariant_broken(#name " is not called", __FILE__, __LINE__); \
    }

NEVER_CALLED(dlopen)
NEVER_CALLED(getaddrinfo)
NEVER_CALLED(gethostbyname)
NEVER_CALLED(getpwuid)
