#include "netpolicy/kernel/nflog.h"

#include "base/reader.h"
#include "netpolicy/kernel/netlink.h"

#include <errno.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

enum {
    COPY_SIZE = 64,
    READS_MAX = 512
};

struct listener {
    void (*report)(void *context, const struct refused_packet *packet);
    void *context;
};

bool nflog_open(int *fd, struct error *error)
{
    if (!netlink_open(NETLINK_NETFILTER, fd, error))
        return false;
    union netlink_request request;
    struct nfgenmsg *message =
        netlink_begin(&request, NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, 0, sizeof *message);
    message->res_id = htons(NFLOG_GROUP);
    struct nfulnl_msg_config_cmd bind = {NFULNL_CFG_CMD_BIND};
    struct nfulnl_msg_config_mode mode = {htonl(COPY_SIZE), NFULNL_COPY_PACKET, 0};
    mnl_attr_put(&request.header, NFULA_CFG_CMD, sizeof bind, &bind);
    mnl_attr_put(&request.header, NFULA_CFG_MODE, sizeof mode, &mode);
    mnl_attr_put_u32(&request.header, NFULA_CFG_QTHRESH, htonl(1));
    if (netlink_send(*fd, &request))
        return true;
    error_set_errno(error, "cannot subscribe to nflog");
    return fail_remedy(error, "Load it: sudo modprobe nfnetlink_log");
}

/* RFC 791, section 3.1, and RFC 8200, section 3. */
static bool parse_packet(struct reader bytes, struct refused_packet *packet)
{
    uint32_t first = reader_number(&bytes, 1);
    bool ipv4 = first >> 4 == 4;
    reader_take(&bytes, ipv4 ? 8 : 5);
    packet->protocol = (uint8_t)reader_number(&bytes, 1);
    reader_take(&bytes, ipv4 ? 2 + 4 : 1 + 16);
    struct reader destination = reader_take(&bytes, ipv4 ? 4 : 16);
    if (bytes.failed)
        return false;
    packet->target.address = address_from_bytes(ipv4 ? AF_INET : AF_INET6, destination.at);
    if (ipv4 && (first & 15) > 5)
        reader_take(&bytes, 4 * (size_t)((first & 15) - 5));
    if (packet->protocol == IPPROTO_TCP || packet->protocol == IPPROTO_UDP)
        packet->target.port = (uint16_t)reader_number(&bytes, 4);
    return true;
}

static int read_attribute(const struct nlattr *attribute, void *context)
{
    const struct listener *listener = context;
    struct refused_packet packet = {0};
    struct reader bytes =
        reader_over(mnl_attr_get_payload(attribute), mnl_attr_get_payload_len(attribute));
    if (mnl_attr_get_type(attribute) == NFULA_PAYLOAD && parse_packet(bytes, &packet))
        listener->report(listener->context, &packet);
    return MNL_CB_OK;
}

static int read_message(const struct nlmsghdr *header, void *context)
{
    return mnl_attr_parse(header, sizeof(struct nfgenmsg), read_attribute, context);
}

void nflog_read(int fd, void (*report)(void *context, const struct refused_packet *packet),
                void *context)
{
    struct listener listener = {report, context};
    for (int i = 0; i < READS_MAX; i++) {
        union netlink_request message;
        struct sockaddr_nl sender = {0};
        socklen_t size = sizeof sender;
        ssize_t length =
            recvfrom(fd, &message, sizeof message, MSG_DONTWAIT, (struct sockaddr *)&sender, &size);
        if (length < 0 && errno != ENOBUFS)
            return;
        /* A workload with CAP_NET_ADMIN can write to this socket. Only the kernel is believed. */
        if (length > 0 && sender.nl_pid == 0)
            mnl_cb_run(&message, (size_t)length, 0, 0, read_message, &listener);
    }
}
