/*
 * Preloaded by shim.py, to give the proxy faults that a test cannot cause from outside. It is
 * steered through a file that it maps before the proxy loses the file system.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REPLACES(name) __asm__(#name)

static volatile struct {
    int64_t wall_seconds, steady_seconds; /* added to the clocks */
    int64_t allocations;                  /* counts down, and the one that reaches 0 fails */
    int64_t hide_landlock;
    int64_t open_errno; /* what opening /etc/hosts gave, just before the filter was loaded */
} * knobs;

void *real_malloc(size_t size) REPLACES(__libc_malloc);
void *shim_malloc(size_t size) REPLACES(malloc);
int shim_clock_gettime(clockid_t clock, struct timespec *now) REPLACES(clock_gettime);
time_t shim_time(time_t *out) REPLACES(time);
long shim_syscall(long number, long a, long b, long c, long d, long e, long f) REPLACES(syscall);
int shim_prctl(int option, long a, long b, long c, long d) REPLACES(prctl);

static long (*real_syscall)(long, ...);

static long call(long number, long a, long b, long c, long d, long e, long f)
{
    if (!real_syscall)
        *(void **)&real_syscall = dlsym(RTLD_NEXT, "syscall");
    return real_syscall(number, a, b, c, d, e, f);
}

__attribute__((constructor)) static void begin(void)
{
    const char *path = getenv("SHIM_KNOBS");
    if (!path || strcmp(program_invocation_short_name, "egress-proxy") != 0)
        return;
    int fd = open(path, O_RDWR);
    knobs = mmap(NULL, sizeof *knobs, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

void *shim_malloc(size_t size)
{
    if (!knobs || !knobs->allocations || --knobs->allocations)
        return real_malloc(size);
    errno = ENOMEM;
    return NULL;
}

int shim_clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)call(SYS_clock_gettime, clock, (long)now, 0, 0, 0, 0);
    if (knobs)
        now->tv_sec += clock == CLOCK_REALTIME ? knobs->wall_seconds : knobs->steady_seconds;
    return result;
}

time_t shim_time(time_t *out)
{
    struct timespec now = {0};
    shim_clock_gettime(CLOCK_REALTIME, &now);
    if (out)
        *out = now.tv_sec;
    return now.tv_sec;
}

long shim_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (!knobs || !knobs->hide_landlock || number != SYS_landlock_create_ruleset)
        return call(number, a, b, c, d, e, f);
    errno = ENOSYS;
    return -1;
}

int shim_prctl(int option, long a, long b, long c, long d)
{
    if (knobs && option == PR_SET_SECCOMP)
        knobs->open_errno = open("/etc/hosts", O_RDONLY) < 0 ? errno : -1;
    return (int)call(SYS_prctl, option, a, b, c, d, 0);
}
