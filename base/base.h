/* Conventions that every module shares: allocation, scope-bound resources and invariants. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))
#define CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Bad input is an error to report. A broken invariant ends the process, in every build type. */
#define REQUIRE(condition) \
    ((condition) ? (void)0 : invariant_broken(#condition, __FILE__, __LINE__))
_Noreturn void invariant_broken(const char *condition, const char *file, int line);

/* Says so, and ends the process with the status that its help gives for a failure of its own. */
_Noreturn void memory_exhausted(void);
void memory_set_exit(int status, void (*before)(void)); /* which must allocate nothing */

/* These never return NULL: an enforcer that dies of memory leaves its sandbox with no network. */
__attribute__((returns_nonnull)) void *allocated(void *memory); /* by a library */
__attribute__((returns_nonnull)) void *xalloc(size_t size);     /* zeroed */
__attribute__((returns_nonnull)) void *xresize(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) char *xstrdup(const char *text);
__attribute__((returns_nonnull)) char *xstrndup(const char *text, size_t length);
__attribute__((returns_nonnull)) PRINTF(1, 2) char *xformat(const char *format, ...);
__attribute__((returns_nonnull))
PRINTF(1, 0) char *xformat_list(const char *format, va_list arguments);

/* Appends one zeroed element to a heap array and yields a pointer to it. */
#define APPEND(array, count) \
    ((array) = array_grow((array), (count), sizeof(*(array))), &(array)[(count)++])
__attribute__((returns_nonnull)) void *array_grow(void *array, size_t count, size_t size);

/*
 * Wipes, then frees. Secrets and tokens pass through strings and buffers, and must not outlast
 * their execution in the heap, so AUTO_FREE, text_replace and buffers all end with this.
 */
void memory_forget(void *memory);

#define AUTO_FREE __attribute__((cleanup(memory_release)))
#define AUTO_CLOSE __attribute__((cleanup(fd_close)))
void memory_release(void *pointer_to_pointer);

/* Closes *fd unless it is -1, sets it to -1, and keeps errno. */
void fd_close(int *fd);

/* The explicit hand-over of a descriptor out of an AUTO_CLOSE variable. */
int fd_take(int *fd);

/* Whether `fd` turns readable within the time. */
bool fd_wait(int fd, int milliseconds);

void random_fill(void *out, size_t size);

/* FNV-1a, going on from `hash`: HASH_START, a seed, or the hash of what came before. */
#define HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

/* Milliseconds on a clock that never jumps. */
int64_t clock_ms(void);
int64_t clock_boot_ms(void); /* which goes on while the machine sleeps */
void clock_sleep(int milliseconds);

static inline size_t size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}
