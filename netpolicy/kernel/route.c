#include "netpolicy/kernel/link.h"

#include "netpolicy/kernel/netlink.h"

#include <errno.h>
#include <linux/rtnetlink.h>

static void begin_route(union netlink_request *request, int family, uint8_t type, int index)
{
    struct rtmsg *route =
        netlink_begin(request, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_EXCL, sizeof *route);
    *route = (struct rtmsg){.rtm_family = (uint8_t)family,
                            .rtm_table = RT_TABLE_MAIN,
                            .rtm_protocol = RTPROT_STATIC,
                            .rtm_scope = type == RTN_LOCAL ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE,
                            .rtm_type = type};
    mnl_attr_put_u32(&request->header, RTA_OIF, (uint32_t)index);
}

static void describe_route(union netlink_request *request, int index, const struct cidr *to)
{
    begin_route(request, to->address.family, RTN_UNICAST, index);
    ((struct rtmsg *)mnl_nlmsg_get_payload(&request->header))->rtm_dst_len = to->prefix;
    netlink_put_address(request, RTA_DST, &to->address);
}

bool route_add(int netlink, int index, const struct cidr *to, const struct address *via,
               struct error *error)
{
    union netlink_request request;
    describe_route(&request, index, to);
    if (via)
        netlink_put_address(&request, RTA_GATEWAY, via);
    return netlink_send(netlink, &request) ||
           fail_errno(error, "cannot add a route to %s", cidr_format(to).text);
}

bool route_delete(int netlink, int index, const struct cidr *to, struct error *error)
{
    union netlink_request request;
    describe_route(&request, index, to);
    request.header.nlmsg_type = RTM_DELROUTE;
    request.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
    return netlink_send(netlink, &request) ||
           fail_errno(error, "cannot delete the route to %s", cidr_format(to).text);
}

bool route_add_default(int netlink, int index, const struct address *via, struct error *error)
{
    return route_add(netlink, index, &(struct cidr){.address.family = via->family}, via, error);
}

bool route_add_local_default(int netlink, int family, struct error *error)
{
    union netlink_request request;
    begin_route(&request, family, RTN_LOCAL, LINK_LOOPBACK);
    return netlink_send(netlink, &request) || fail_errno(error, "cannot add a local route");
}

static int read_route_type(const struct nlmsghdr *header, void *context)
{
    const struct rtmsg *route = mnl_nlmsg_get_payload(header);
    *(bool *)context = route->rtm_type != RTN_UNICAST;
    return MNL_CB_STOP;
}

static bool look_up(int netlink, const struct address *address, mnl_cb_t reply, void *context)
{
    union netlink_request request;
    struct rtmsg *route = netlink_begin(&request, RTM_GETROUTE, 0, sizeof *route);
    request.header.nlmsg_flags = NLM_F_REQUEST; /* the route or an error is answer enough */
    route->rtm_family = (uint8_t)address->family;
    route->rtm_dst_len = (uint8_t)(8 * address_size(address));
    netlink_put_address(&request, RTA_DST, address);
    return netlink_exchange(netlink, &request, request.header.nlmsg_len, reply, context);
}

bool route_is_local(int netlink, const struct address *address)
{
    bool local = true;
    if (look_up(netlink, address, read_route_type, &local))
        return local;
    return errno != ENETUNREACH && errno != EHOSTUNREACH;
}

static int read_link_attribute(const struct nlattr *attribute, void *context)
{
    if (mnl_attr_get_type(attribute) == RTA_OIF)
        *(int *)context = (int)mnl_attr_get_u32(attribute);
    return MNL_CB_OK;
}

static int read_route_link(const struct nlmsghdr *header, void *context)
{
    mnl_attr_parse(header, sizeof(struct rtmsg), read_link_attribute, context);
    return MNL_CB_STOP;
}

int route_link(int netlink, const struct address *address)
{
    int index = 0;
    return look_up(netlink, address, read_route_link, &index) ? index : 0;
}
