#include "base/base.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static int exhausted_status = 2;
static void (*before_exhausted_exit)(void);

void memory_set_exit(int status, void (*before)(void))
{
    before_exhausted_exit = before;
    exhausted_status = status;
}

void memory_exhausted(void)
{
    fprintf(stderr, "%s: out of memory. Give it more, or raise its limit: ulimit -v\n",
            program_invocation_short_name);
    if (before_exhausted_exit)
        before_exhausted_exit();
    _exit(exhausted_status);
}

void invariant_broken(const char *condition, const char *file, int line)
{
    /* Most calls that must not fail are a library's, and fail only for want of memory. */
    if (errno == ENOMEM)
        memory_exhausted();
    fprintf(stderr, "%s: internal error at %s:%d: %s\n", program_invocation_short_name, file, line,
            condition);
    abort();
}

void *allocated(void *memory)
{
    if (!memory)
        memory_exhausted();
    return memory;
}

void *xalloc(size_t size)
{
    return allocated(calloc(1, size ? size : 1));
}

void *xresize(void *memory, size_t count, size_t size)
{
    return allocated(reallocarray(memory, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return allocated(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return allocated(strndup(text, length));
}

/* vasprintf would leave a copy in memory that it freed. */
char *xformat_list(const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char start[128];
    int length = vsnprintf(start, sizeof start, format, arguments);
    REQUIRE(length >= 0);
    size_t size = (size_t)length + 1;
    char *text = allocated(malloc(size));
    if (size <= sizeof start)
        memcpy(text, start, size);
    else
        vsnprintf(text, size, format, again);
    explicit_bzero(start, sizeof start);
    va_end(again);
    return text;
}

char *xformat(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xformat_list(format, arguments);
    va_end(arguments);
    return text;
}

void *array_grow(void *array, size_t count, size_t size)
{
    /* The capacity is implied: it doubles whenever the count reaches a power of two. */
    if ((count & (count - 1)) == 0)
        array = xresize(array, count ? 2 * count : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

void memory_forget(void *memory)
{
    if (memory)
        explicit_bzero(memory, malloc_usable_size(memory));
    free(memory);
}

void memory_release(void *pointer_to_pointer)
{
    memory_forget(*(void **)pointer_to_pointer);
}

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

bool fd_wait(int fd, int milliseconds)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    return fd >= 0 && poll(&watch, 1, milliseconds) > 0;
}

void random_fill(void *out, size_t size)
{
    /* Requests of up to 256 bytes are never cut short: getrandom(2). */
    REQUIRE(size <= 256 && getrandom(out, size, 0) == (ssize_t)size);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t clock_ms(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_boot_ms(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

void clock_sleep(int milliseconds)
{
    poll(NULL, 0, milliseconds);
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash;
}
