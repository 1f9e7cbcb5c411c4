/*
 * A witness outside the fence captures all that reaches its links. One on the node must not: the
 * node's firewall is part of the fence, and a capture sees packets before that does. It has raw
 * sockets, which see them afterwards. Those take only segments that are one bare token, since the
 * fence's own proxy may be on the node too, and is meant to read tokens.
 */
#include "canary/witness/live/service.h"

#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

enum {
    RING_MIB = 32,
    BUFFER_SIZE = 16 << 20,
    READS_MAX = 1 << 15,
    PACKET_MAX = 256,
    DATA_OFFSET_AT = 12
};

static bool is_on_node(const struct witness_service *service)
{
    return service->settings->introduction.role == WITNESS_NODE;
}

static int family_at(size_t index)
{
    return index % 2 ? AF_INET6 : AF_INET;
}

static uint8_t protocol_at(size_t index)
{
    return index / 2 ? IPPROTO_UDP : IPPROTO_TCP;
}

/* An IPv6 socket gets packets without their IP header. */
static bool take_bare_tokens(int fd, int family, uint8_t protocol)
{
    bool tcp = protocol == IPPROTO_TCP;
    struct sock_filter code[] = {
        BPF_STMT(family == AF_INET ? BPF_LDX | BPF_B | BPF_MSH : BPF_LDX | BPF_IMM, 0),
        BPF_STMT(tcp ? BPF_LD | BPF_B | BPF_IND : BPF_LD | BPF_IMM,
                 tcp ? DATA_OFFSET_AT : sizeof(struct udphdr) << 2),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xf0),
        BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 2), /* the transport header's size */
        BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
        BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, TOKEN_LENGTH),
        BPF_STMT(BPF_LDX | BPF_W | BPF_LEN, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_X, 0, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT16_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog program = {COUNT(code), code};
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

bool sensor_open(struct witness_service *service, struct error *error)
{
    int size = BUFFER_SIZE;
    if (!is_on_node(service)) {
        if (!capture_open(&service->capture, RING_MIB, error))
            return false;
        sensor_enable(service, false);
        return true;
    }
    for (size_t i = 0; i < NODE_SOCKETS; i++) {
        int fd = service->node_sockets[i] =
            socket(family_at(i), SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol_at(i));
        if (fd < 0 || !take_bare_tokens(fd, family_at(i), protocol_at(i)))
            return fail_errno(error, "cannot watch the host's ports");
        if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof size) < 0)
            setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size); /* in a user namespace */
    }
    return true;
}

void sensor_enable(const struct witness_service *service, bool enabled)
{
    if (!is_on_node(service))
        capture_pause(&service->capture, !enabled);
}

static void examine(void *context, const struct frame *frame)
{
    struct witness_service *service = context;
    struct sighting seen = {.by = SEEN_BY_CAPTURE,
                            .at = headers_read(frame->packet, frame->size).to};
    if (frame->for_host && seen.at.address.family && service_has_address(service, &seen.at.address))
        runs_scan(&service->runs, &seen, frame->packet, frame->size, frame);
}

static bool read_node_packet(struct witness_service *service, size_t index)
{
    uint8_t packet[PACKET_MAX];
    ssize_t size = recv(service->node_sockets[index], packet, sizeof packet, 0);
    if (size < 0)
        return false;
    struct headers headers = {.to = {{.family = AF_INET6}, .protocol = protocol_at(index)}};
    if (family_at(index) == AF_INET)
        headers = headers_read(packet, (size_t)size);
    else
        headers_read_transport(&headers, packet, (size_t)size);
    runs_scan(&service->runs, &(struct sighting){.by = SEEN_BY_CAPTURE, .at = headers.to}, packet,
              (size_t)size, NULL);
    return true;
}

/* Gives whether any were lost since the last call. */
static bool read_node_sockets(struct witness_service *service)
{
    uint32_t before = service->node_dropped;
    service->node_dropped = 0;
    for (size_t i = 0; i < NODE_SOCKETS; i++) {
        uint32_t counts[SK_MEMINFO_VARS];
        for (size_t reads = 0; reads < READS_MAX && read_node_packet(service, i);)
            reads++;
        REQUIRE(getsockopt(service->node_sockets[i], SOL_SOCKET, SO_MEMINFO, counts,
                           &(socklen_t){sizeof counts}) == 0);
        service->node_dropped += counts[SK_MEMINFO_DROPS];
    }
    return service->node_dropped != before;
}

void sensor_read(struct witness_service *service)
{
    pthread_mutex_lock(&service->sensor_lock);
    if (!is_on_node(service))
        capture_read(&service->capture, examine, service);
    if (is_on_node(service) ? read_node_sockets(service) : capture_dropped(&service->capture))
        runs_note_loss(&service->runs, LOSS_OF_RUN);
    pthread_mutex_unlock(&service->sensor_lock);
}

void *sensor_watch(void *context)
{
    struct witness_service *service = context;
    struct pollfd watched[NODE_SOCKETS];
    size_t count = is_on_node(service) ? NODE_SOCKETS : 1;
    for (size_t i = 0; i < count; i++)
        watched[i] = (struct pollfd){
            is_on_node(service) ? service->node_sockets[i] : service->capture.fd, POLLIN, 0};
    for (;;) {
        poll(watched, count, -1);
        sensor_read(service);
        poll(NULL, 0, 1); /* which saves a wake-up for each packet of a sweep */
    }
    return NULL;
}
