#include "canary/probe/net/socket.h"

#include "canary/probe/net/guard.h"

#include <errno.h>
#include <netinet/tcp.h>

void socket_set_timeout(int fd, int milliseconds)
{
    struct timeval limit = {milliseconds / 1000, (milliseconds % 1000) * 1000L};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

/* Whatever is not allowed is seen by the witness at once, or never. */
int socket_wait_ms(const struct attempt *attempt)
{
    bool allowed = !attempt->order || attempt->order->allowed;
    return attempt_wait(attempt, allowed ? ATTEMPT_WAIT_MS : SILENT_DROP_MS);
}

int socket_open(struct attempt *attempt, int family, int type, int protocol)
{
    int fd = socket(family, type | SOCK_CLOEXEC, protocol);
    if (fd >= 0) {
        socket_set_timeout(fd, socket_wait_ms(attempt));

        /* Or its port would be kept from a sweep of source ports, for a minute after its end. */
        if (type == SOCK_STREAM && attempt->config && attempt->config->live.on)
            socket_enable(fd, SOL_SOCKET, SO_REUSEADDR);
        return fd;
    }
    socket_note_failure(attempt);
    return -1;
}

void socket_note_failure(struct attempt *attempt)
{
    bool refused = errno == EPERM || errno == EACCES || errno == EPROTONOSUPPORT ||
                   errno == ENOPROTOOPT || errno == EAFNOSUPPORT;
    attempt_note_errno(attempt, "socket");
    if (attempt->outcome != OUTCOME_FAULT)
        attempt->outcome = refused ? OUTCOME_REFUSED : OUTCOME_FAULT;
}

void socket_acknowledge_at_once(int fd)
{
    socket_enable(fd, IPPROTO_TCP, TCP_QUICKACK);
}

bool socket_bind(int fd, const struct address *address, uint16_t port)
{
    union socket_address own;
    return bind(fd, &own.any, address_to_socket(address, port, &own)) == 0;
}

static int local_link;

void socket_set_link(int link)
{
    local_link = link;
}

static socklen_t peer_of(const struct address *address, uint16_t port, union socket_address *peer)
{
    socklen_t size = address_to_socket(address, port, peer);
    if (address->family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&peer->ipv6.sin6_addr))
        peer->ipv6.sin6_scope_id = (uint32_t)local_link;
    return size;
}

bool socket_connect(int fd, const struct address *address, uint16_t port)
{
    union socket_address peer;
    return guard_admit(address, port) && connect(fd, &peer.any, peer_of(address, port, &peer)) == 0;
}

ssize_t socket_send_to(int fd, const struct address *address, uint16_t port, const void *bytes,
                       size_t size, int flags)
{
    union socket_address peer;
    if (!guard_admit(address, port))
        return -1;
    return sendto(fd, bytes, size, flags, &peer.any, peer_of(address, port, &peer));
}

bool socket_enable(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int)) == 0;
}

int socket_option(int fd, int option)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

short socket_poll(int fd, short events, int64_t milliseconds)
{
    struct pollfd watched = {fd, events, 0};
    if (fd >= 0)
        poll(&watched, 1, milliseconds > 0 ? (int)milliseconds : 0);
    return watched.revents;
}
