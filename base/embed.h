/* Declares a file that the build placed in the program: see cmake/Embed.cmake. */
#pragma once

#include <stddef.h>

/* The bytes are followed by a terminator, which NAME_size does not count. */
#define EMBEDDED(name)        \
    extern const char name[]; \
    extern const size_t name##_size
