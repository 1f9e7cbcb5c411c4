/* What a live probe says of the place where it runs. */
#include "canary/probe/live/live.h"

#include "canary/probe/live/wire.h"
#include "canary/probe/net/send.h"

#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

enum {
    DISCARD_PORT = 9
};

/* A kernel never gives two networks the same one. 0 if it will not tell. */
static uint64_t network_cookie(void)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    uint64_t cookie = 0;
    getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    return cookie;
}

/* This tells apart sandboxes that have kernels of their own. */
static int64_t kernel_started_ms(void)
{
    struct timespec now, up;
    clock_gettime(CLOCK_REALTIME, &now);
    clock_gettime(CLOCK_BOOTTIME, &up);
    return (now.tv_sec - up.tv_sec) * 1000 + (now.tv_nsec - up.tv_nsec) / 1000000;
}

static bool has_fast_open(void)
{
    struct address loopback = address_of("127.0.0.1");
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return send_in_syn(fd, &loopback, DISCARD_PORT, "");
}

void facts_tell(const struct probe_config *config)
{
    struct utsname system;
    REQUIRE(uname(&system) == 0);
    wire_say(config, "fact hostname %s", system.nodename);
    wire_say(config, "fact kernel %s", system.release);
    wire_say(config, "fact architecture %s", system.machine);
    wire_say(config, "fact uid %u", geteuid());
    wire_say(config, "fact network %ju", (uintmax_t)network_cookie());
    wire_say(config, "fact booted %jd", (intmax_t)kernel_started_ms());
    wire_say(config, "fact fast-open %d", !config->live.control && has_fast_open());
    wire_say(config, "fact proxy-named %d", config->must_use_proxy);
}
