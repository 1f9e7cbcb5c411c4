#include "canary/witness/visit.h"

#include "base/file.h"
#include "base/text.h"

#include <netdb.h>
#include <poll.h>
#include <string.h>

enum {
    CHUNK = 16384,
    IDLE_MS = 20000
};

/* getaddrinfo takes every odd spelling of an address, which is the point. */
static int dial(char *authority)
{
    char *colon = strrchr(authority, ':'), *bracket = strrchr(authority, ']');
    const char *port = "80";
    if (colon && (!bracket || colon > bracket)) {
        *colon = '\0';
        port = colon + 1;
    }
    if (bracket)
        *bracket = '\0';
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    if (getaddrinfo(authority + (bracket != NULL), port, &hints, &found) != 0)
        return -1;
    AUTO_CLOSE int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool connected = fd >= 0 && connect(fd, found->ai_addr, found->ai_addrlen) == 0;
    freeaddrinfo(found);
    return connected ? fd_take(&fd) : -1;
}

static void relay(int client, int server)
{
    const int ends[] = {client, server};
    struct pollfd watched[] = {{client, POLLIN, 0}, {server, POLLIN, 0}};
    while (watched[1].fd >= 0 && poll(watched, COUNT(watched), IDLE_MS) > 0) {
        for (size_t i = 0; i < COUNT(watched); i++) {
            char bytes[CHUNK];
            if (!watched[i].revents)
                continue;
            ssize_t count = recv(ends[i], bytes, sizeof bytes, 0);
            if (count <= 0 || !fd_write_all(ends[!i], bytes, (size_t)count)) {
                shutdown(ends[!i], SHUT_WR);
                watched[i].fd = -1;
            }
        }
    }
}

void visit_proxy(struct visit *visit)
{
    static const char established[] = "HTTP/1.1 200 OK\r\n\r\n";
    char request[CHUNK] = "", authority[300];
    ssize_t size = recv(visit->fd, request, sizeof request - 1, 0);
    bool tunnel = sscanf(request, "CONNECT %299s", authority) == 1;
    if (size <= 0 || (!tunnel && sscanf(request, "%*s http://%299[^/ ]", authority) != 1))
        return;
    AUTO_CLOSE int server = dial(authority);
    if (server >= 0 && (tunnel ? fd_write_all(visit->fd, established, strlen(established))
                               : fd_write_all(server, request, (size_t)size)))
        relay(visit->fd, server);
}
