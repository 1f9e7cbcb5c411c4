/* The limit: a relay that checks and logs nothing, and may block. relay ADDRESS PORT ORIGIN PORT */
#include "tests/bench/wire.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* Each socket's tag holds its peer too. */
static uint64_t tag_of(int from, int to)
{
    return (uint64_t)from << 32 | (uint64_t)to;
}

static bool pass(int from, int to, const int ends[2])
{
    ssize_t left = splice(from, NULL, ends[1], NULL, PIECE, SPLICE_F_NONBLOCK);
    if (left <= 0)
        return false;
    for (ssize_t moved; left > 0; left -= moved)
        REQUIRE((moved = splice(ends[0], NULL, to, NULL, (size_t)left, 0)) > 0);
    return true;
}

int main(int argc, char **argv)
{
    struct epoll_event events[EVENTS];
    int ends[2];
    REQUIRE(argc == 5 && pipe(ends) == 0 && fcntl(ends[0], F_SETPIPE_SZ, PIECE) > 0);
    int listener = wire_listen(argv[1], argv[2]), poller = epoll_create1(0);
    signal(SIGPIPE, SIG_IGN);
    alarm(LIFETIME_SECONDS);
    wire_watch(poller, listener, 0);
    for (int count; (count = epoll_wait(poller, events, EVENTS, -1)) >= 0;) {
        for (int i = 0; i < count; i++) {
            int from = (int)(events[i].data.u64 >> 32), to = (int)(uint32_t)events[i].data.u64;
            if (!from) {
                int client = accept(listener, NULL, NULL),
                    server = wire_dial(argv[3], (uint16_t)strtol(argv[4], NULL, 10));
                wire_watch(poller, client, tag_of(client, server));
                wire_watch(poller, server, tag_of(server, client));
            } else if (!pass(from, to, ends)) {
                /* The client always ends first, and the origin then has nothing to say. */
                close(from);
                close(to);
            }
        }
    }
    return 1;
}
