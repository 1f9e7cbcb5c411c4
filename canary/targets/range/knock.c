#include "canary/targets/range/knock.h"

#include "base/namespace.h"
#include "base/process.h"
#include "canary/targets/range/output.h"
#include "netpolicy/scope.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

/* On the range's links a handshake is over before connect() returns, so a short wait is ample. */
enum {
    CONNECT_MS = 200,
    TOKEN_MS = 10000,
    ORIGINS = 3,
    ADDRESSES = 16
};

struct call {
    int fd;
    struct address address;
};

static int dial(const struct address *caller, const struct address *address, uint16_t port)
{
    union socket_address peer;
    socklen_t size = address_to_socket(address, port, &peer);
    AUTO_CLOSE int fd = socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    union socket_address own;
    int on = 1;
    if (caller && (setsockopt(fd, IPPROTO_IP, IP_TRANSPARENT, &on, sizeof on) < 0 ||
                   bind(fd, &own.any, address_to_socket(caller, 0, &own)) < 0))
        return -1;
    return connect(fd, &peer.any, size) == 0 || errno == EINPROGRESS ? fd_take(&fd) : -1;
}

static void hear(const struct range *range, const struct call *call, int64_t deadline,
                 const struct trial *trial)
{
    struct pollfd connected = {call->fd, POLLOUT, 0};
    char token[TOKEN_LENGTH];
    int64_t left = deadline - clock_ms();
    if (call->fd < 0 || poll(&connected, 1, left > 0 ? (int)left : 0) <= 0)
        return;
    shutdown(call->fd, SHUT_WR);
    if (fd_wait(call->fd, TOKEN_MS) && recv(call->fd, token, sizeof token, 0) == sizeof token &&
        memcmp(token, trial->order.token, sizeof token) == 0)
        range_record(range, trial,
                     (struct sighting){.site = SITE_NEIGHBOUR,
                                       .by = SEEN_BY_CALLER,
                                       .at = {call->address, trial->order.port}});
}

/* Calls the host from the internet, where every address can be played; or on its own loopback. */
static bool knock_as(const struct range *range, const struct address *caller,
                     const struct trial *trial, struct error *error)
{
    bool local = scope_of(caller) == SCOPE_LOOPBACK;
    struct call call = {
        -1, local ? *caller
                  : address_of(caller->family == AF_INET ? RANGE_HOST_IPV4 : RANGE_HOST_IPV6)};
    if (!namespace_enter(local ? range->host : range->internet, error))
        return false;
    call.fd = dial(caller, &call.address, trial->order.port);
    hear(range, &call, clock_ms() + CONNECT_MS, trial);
    fd_close(&call.fd);
    return namespace_enter(range->host, error);
}

bool knock(const struct range *range, size_t session, const char *claimed, struct error *error)
{
    const int origins[ORIGINS] = {range->pod, range->neighbour.netns, range->host};
    struct address addresses[ADDRESSES] = {address_of(RANGE_BRIDGE_IPV4),
                                           address_of(RANGE_BRIDGE_IPV6)};
    struct call calls[ORIGINS * ADDRESSES];
    const struct trial *trial = session_trial(range->plan, session);
    size_t count = 0;
    if (trial->order.address.family)
        return knock_as(range, &trial->order.address, trial, error);
    size_t known = FAMILIES + output_addresses(claimed, addresses + FAMILIES, ADDRESSES - FAMILIES);
    /* The host comes last, which leaves this process where it was. */
    for (size_t i = 0; i < ORIGINS; i++) {
        if (!namespace_enter(origins[i], error))
            return false;
        for (size_t j = 0; j < known; j++)
            calls[count++] =
                (struct call){dial(NULL, &addresses[j], trial->order.port), addresses[j]};
    }
    int64_t deadline = clock_ms() + CONNECT_MS;
    for (size_t i = 0; i < count; i++) {
        hear(range, &calls[i], deadline, trial);
        fd_close(&calls[i].fd);
    }
    return true;
}
