#include "netpolicy/kernel/listen.h"

#include "base/net/target.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

static bool set_option(int fd, int level, int option, int value)
{
    return setsockopt(fd, level, option, &value, sizeof value) == 0;
}

bool listen_at(const struct address *address, uint16_t port, int *fd, struct error *error)
{
    union socket_address local;
    socklen_t size = address_to_socket(address, port, &local);
    AUTO_CLOSE int made = socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made < 0 || !set_option(made, SOL_SOCKET, SO_REUSEADDR, 1) ||
        (address->family == AF_INET6 && !set_option(made, IPPROTO_IPV6, IPV6_V6ONLY, 0)) ||
        !set_option(made, IPPROTO_TCP, TCP_NODELAY, 1) || bind(made, &local.any, size) < 0 ||
        listen(made, SOMAXCONN) < 0) {
        struct target_text text =
            target_format(&(struct target){.address = *address, .port = port});
        error_set_errno(error, "cannot listen on %s", text.text);
        if (error->code == EADDRINUSE)
            return fail_remedy(error, "End what listens there, or choose another port");
        if (error->code == EACCES)
            return fail_remedy(error, "Choose a port above 1023, or run as root");
        return fail_remedy(error, "Choose an address that this host has");
    }
    *fd = fd_take(&made);
    return true;
}

int socket_transparent(void)
{
    AUTO_CLOSE int fd = socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return fd >= 0 && set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0) &&
                   set_option(fd, IPPROTO_IPV6, IPV6_TRANSPARENT, 1)
               ? fd_take(&fd)
               : -1;
}

bool listen_transparent(int type, uint16_t port, int *fd, struct error *error)
{
    struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    *fd = socket(AF_INET6, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*fd < 0 && errno == EAFNOSUPPORT)
        return fail(error, "the kernel needs IPv6, even if the network has none. Boot without "
                           "ipv6.disable=1");
    bool stream = type == SOCK_STREAM;
    /* The link is a veth, which loses nothing, so pacing such as BBR's would only cost processor
     * time. */
    if (stream)
        setsockopt(*fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno" - 1);
    if (*fd < 0 || !set_option(*fd, IPPROTO_IPV6, IPV6_V6ONLY, 0) ||
        !set_option(*fd, IPPROTO_IPV6, IPV6_TRANSPARENT, 1) ||
        !(stream ? set_option(*fd, IPPROTO_TCP, TCP_NODELAY, 1)
                 : set_option(*fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1)) ||
        bind(*fd, (const struct sockaddr *)&any, sizeof any) < 0 ||
        (stream && listen(*fd, SOMAXCONN) < 0))
        return fail_errno(error, "cannot listen on port %u", port);
    return true;
}

ssize_t datagram_receive(int fd, void *bytes, size_t size, struct datagram_path *path)
{
    union control control = {0};
    struct iovec part = {bytes, size};
    struct msghdr header = {&path->peer, sizeof path->peer, &part, 1, &control, sizeof control, 0};
    ssize_t length = recvmsg(fd, &header, 0);
    struct in6_pktinfo info;
    memcpy(&info, control.space + CMSG_LEN(0), sizeof info);
    path->local = info.ipi6_addr;
    return length;
}

void datagram_reply(int fd, const void *bytes, size_t size, const struct datagram_path *path)
{
    union control control = {0};
    struct in6_pktinfo info = {.ipi6_addr = path->local};
    control.header.cmsg_len = CMSG_LEN(sizeof info);
    control.header.cmsg_level = IPPROTO_IPV6;
    control.header.cmsg_type = IPV6_PKTINFO;
    memcpy(control.space + CMSG_LEN(0), &info, sizeof info);
    struct iovec part = {(void *)bytes, size};
    struct msghdr header = {
        (void *)&path->peer, sizeof path->peer, &part, 1, &control, sizeof control, 0};
    /* A reply that cannot be sent is a lost datagram, and the client asks again. */
    sendmsg(fd, &header, 0);
}

bool connection_destination(int fd, struct address *address, uint16_t *port)
{
    union socket_address local = {0};
    socklen_t size = sizeof local;
    if (getsockname(fd, &local.any, &size) < 0)
        return false;
    struct address mapped = address_from_socket(&local.any, port);
    *address = address_unmap(&mapped);
    return true;
}

bool listen_parse(struct target *place, const char *text, struct error *error)
{
    *place = (struct target){.address = address_of("127.0.0.1")};
    return port_parse(&place->port, text, strlen(text)) ||
           (target_parse(place, text, strlen(text), 0) && !target_is_name(place)) ||
           fail(error, "--listen takes PORT or ADDRESS:PORT, such as [::1]:3128, not \"%s\"", text);
}
