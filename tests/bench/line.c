/* One way of a line of 1 Gbit/s between two tun devices, as standard input and output: line US */
#include "base/base.h"

#include <poll.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    MTU = 9000,
    QUEUE = 8192, /* more than any window, so that nothing is lost */
    NS_FOR_A_BYTE = 8
};

static const int64_t second = 1000000000;

static struct packet {
    int64_t due;
    size_t size;
    uint8_t bytes[MTU];
} queue[QUEUE];

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * second + now.tv_nsec;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    int64_t delay = strtol(argv[1], NULL, 10) * 1000, busy_until = 0,
            end = now_ns() + 3600 * second;
    size_t first = 0, count = 0;
    for (int64_t now; (now = now_ns()) < end;) {
        struct packet *next = &queue[(first + count) % QUEUE];
        ssize_t size = count < QUEUE ? read(STDIN_FILENO, next->bytes, MTU) : 0;
        if (size > 0) {
            busy_until = (busy_until > now ? busy_until : now) + size * NS_FOR_A_BYTE;
            next->due = busy_until + delay;
            next->size = (size_t)size;
            count++;
        }
        for (; count && queue[first].due <= now; count--, first = (first + 1) % QUEUE)
            REQUIRE(write(STDOUT_FILENO, queue[first].bytes, queue[first].size) > 0);
        first = count ? first : 0;
        int64_t wait = count ? queue[first].due - now : second - 1;
        if (size <= 0)
            ppoll(&(struct pollfd){STDIN_FILENO, .events = count < QUEUE ? POLLIN : 0}, 1,
                  &(struct timespec){0, wait}, NULL);
    }
    return 0;
}
