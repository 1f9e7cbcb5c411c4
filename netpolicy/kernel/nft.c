#include "netpolicy/kernel/nft.h"

#include "base/message.h"
#include "netpolicy/kernel/netlink.h"

#include <errno.h>
#include <libnftnl/chain.h>
#include <libnftnl/common.h>
#include <libnftnl/expr.h>
#include <libnftnl/object.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <string.h>

enum {
    MESSAGE_MAX = 2048
};

static char *message_room(struct nft *nft)
{
    return memset(buffer_reserve(&nft->batch, MESSAGE_MAX), 0, MESSAGE_MAX);
}

static struct nlmsghdr *message_begin(struct nft *nft, uint16_t type, uint16_t flags)
{
    return nftnl_nlmsg_build_hdr(message_room(nft), type, NFPROTO_INET, NLM_F_CREATE | flags, 0);
}

static void message_end(struct nft *nft)
{
    const struct nlmsghdr *header = (const void *)(nft->batch.data + nft->batch.length);
    REQUIRE(header->nlmsg_len <= MESSAGE_MAX);
    nft->last = nft->batch.length;
    nft->batch.length += NLMSG_ALIGN(header->nlmsg_len);
}

static void rule_end(struct nft *nft)
{
    if (!nft->rule)
        return;
    nftnl_rule_nlmsg_build_payload(message_begin(nft, NFT_MSG_NEWRULE, NLM_F_APPEND), nft->rule);
    message_end(nft);
    nftnl_rule_free(nft->rule);
    nft->rule = NULL;
}

static void table_message(struct nft *nft, uint16_t type)
{
    struct nftnl_table *table = nftnl_table_alloc();
    REQUIRE(table && nftnl_table_set_str(table, NFTNL_TABLE_NAME, nft->table) == 0);
    struct nlmsghdr *header = message_begin(nft, type, 0);
    /* On a deletion, that flag's bit means something else. */
    if (type != NFT_MSG_NEWTABLE)
        header->nlmsg_flags = NLM_F_REQUEST;
    nftnl_table_nlmsg_build_payload(header, table);
    message_end(nft);
    nftnl_table_free(table);
}

static void batch_begin(struct nft *nft, const char *table)
{
    *nft = (struct nft){.table = table};
    nftnl_batch_begin(message_room(nft), 0);
    message_end(nft);
    table_message(nft, NFT_MSG_NEWTABLE);
}

void nft_begin(struct nft *nft, const char *table)
{
    _Static_assert((int)NFTA_RULE_TABLE == (int)NFTA_TABLE_NAME, "a table names all its rules");
    batch_begin(nft, table);
    /* Chains stay hooked. Replacing them would drop packets for a moment. */
    table_message(nft, NFT_MSG_DELRULE);
}

void nft_begin_removal(struct nft *nft, const char *table)
{
    batch_begin(nft, table);
    table_message(nft, NFT_MSG_DELTABLE);
}

void nft_abandon(struct nft *nft)
{
    rule_end(nft);
    buffer_free(&nft->batch);
}

static int read_generation(const struct nlmsghdr *header, void *out)
{
    const struct nlattr *first = mnl_nlmsg_get_payload_offset(header, sizeof(struct nfgenmsg));
    if (mnl_attr_get_type(first) != NFTA_GEN_ID)
        return MNL_CB_ERROR;
    buffer_add_number(out, 4, mnl_attr_get_u32(first));
    return MNL_CB_OK;
}

bool nft_fingerprint(struct nft *nft, int netlink, struct buffer *out)
{
    union netlink_request request;
    rule_end(nft);
    buffer_move(out, &nft->batch, nft->batch.length);
    nft_abandon(nft);
    netlink_begin(&request, NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETGEN, 0, sizeof(struct nfgenmsg));
    socket_discard(netlink);
    return netlink_exchange(netlink, &request, request.header.nlmsg_len, read_generation, out);
}

/* A batch is one datagram, so it has to fit the socket's buffer. */
static void make_room(int netlink, size_t size)
{
    int wanted = (int)size + MESSAGE_MAX;
    if (size > 1 << 16 &&
        setsockopt(netlink, SOL_SOCKET, SO_SNDBUFFORCE, &wanted, sizeof wanted) < 0)
        setsockopt(netlink, SOL_SOCKET, SO_SNDBUF, &wanted, sizeof wanted);
}

bool nft_commit(struct nft *nft, int netlink, struct error *error)
{
    rule_end(nft);
    /* Any error is queued before the last message's acknowledgement. */
    ((struct nlmsghdr *)(nft->batch.data + nft->last))->nlmsg_flags |= NLM_F_ACK;
    nftnl_batch_end(message_room(nft), 0);
    message_end(nft);
    make_room(netlink, nft->batch.length);
    socket_discard(netlink); /* a command that was killed may have left answers unread */
    bool committed = netlink_exchange(netlink, nft->batch.data, nft->batch.length, NULL, NULL) ||
                     fail_errno(error, "cannot load the nftables rules");
    buffer_free(&nft->batch);
    if (!committed && error->code == EMSGSIZE)
        error_append(error, "The policy has too many address ranges. Merge some, or raise "
                            "net.core.wmem_max");
    else if (!committed && error->code != EPERM)
        error_append(error, "The kernel needs nftables with tproxy, reject, log and limit. Load "
                            "them: sudo modprobe -a nf_tables nft_tproxy nft_reject_inet nft_log "
                            "nft_limit nfnetlink_log");
    return committed;
}

static struct nftnl_chain *chain_begin(struct nft *nft, const char *name)
{
    rule_end(nft);
    struct nftnl_chain *chain = nftnl_chain_alloc();
    REQUIRE(chain && nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, nft->table) == 0 &&
            nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, name) == 0);
    return chain;
}

static void chain_end(struct nft *nft, struct nftnl_chain *chain)
{
    nftnl_chain_nlmsg_build_payload(message_begin(nft, NFT_MSG_NEWCHAIN, 0), chain);
    message_end(nft);
    nftnl_chain_free(chain);
}

void nft_hook(struct nft *nft, const char *name, uint32_t hook)
{
    NFT_SAY(nft, "\nadd chain inet %s %s { type filter hook %s priority 0; policy drop; }",
            nft->table, name, nft_hook_word(hook));
    struct nftnl_chain *chain = chain_begin(nft, name);
    REQUIRE(nftnl_chain_set_str(chain, NFTNL_CHAIN_TYPE, "filter") == 0);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, hook);
    nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, 0);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_POLICY, NF_DROP);
    chain_end(nft, chain);
}

void nft_chain(struct nft *nft, const char *name)
{
    NFT_SAY(nft, "\nadd chain inet %s %s", nft->table, name);
    chain_end(nft, chain_begin(nft, name));
}

void nft_counter(struct nft *nft, const char *name)
{
    NFT_SAY(nft, "\nadd counter inet %s %s", nft->table, name);
    rule_end(nft);
    struct nftnl_obj *counter = nftnl_obj_alloc();
    REQUIRE(counter);
    nftnl_obj_set_str(counter, NFTNL_OBJ_TABLE, nft->table);
    nftnl_obj_set_str(counter, NFTNL_OBJ_NAME, name);
    nftnl_obj_set_u32(counter, NFTNL_OBJ_TYPE, NFT_OBJECT_COUNTER);
    nftnl_obj_nlmsg_build_payload(message_begin(nft, NFT_MSG_NEWOBJ, 0), counter);
    message_end(nft);
    nftnl_obj_free(counter);
}

void nft_rule(struct nft *nft, const char *chain)
{
    NFT_SAY(nft, "\nadd rule inet %s %s", nft->table, chain);
    rule_end(nft);
    nft->rule = nftnl_rule_alloc();
    REQUIRE(nft->rule && nftnl_rule_set_str(nft->rule, NFTNL_RULE_TABLE, nft->table) == 0 &&
            nftnl_rule_set_str(nft->rule, NFTNL_RULE_CHAIN, chain) == 0);
}

static struct nftnl_expr *add(struct nft *nft, const char *kind)
{
    struct nftnl_expr *expression = nftnl_expr_alloc(kind);
    REQUIRE(expression && nft->rule);
    nftnl_rule_add_expr(nft->rule, expression);
    return expression;
}

static void expect(struct nft *nft, const void *value, size_t size)
{
    struct nftnl_expr *compare = add(nft, "cmp");
    nftnl_expr_set_u32(compare, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
    nftnl_expr_set_u32(compare, NFTNL_EXPR_CMP_OP, NFT_CMP_EQ);
    nftnl_expr_set(compare, NFTNL_EXPR_CMP_DATA, value, (uint32_t)size);
}

static void match_meta(struct nft *nft, uint32_t key, const void *value, size_t size)
{
    struct nftnl_expr *meta = add(nft, "meta");
    nftnl_expr_set_u32(meta, NFTNL_EXPR_META_KEY, key);
    nftnl_expr_set_u32(meta, NFTNL_EXPR_META_DREG, NFT_REG_1);
    expect(nft, value, size);
}

static void load(struct nft *nft, uint32_t header, uint32_t offset, size_t size)
{
    struct nftnl_expr *payload = add(nft, "payload");
    nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_BASE, header);
    nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
    nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_LEN, (uint32_t)size);
    nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
}

static void mask(struct nft *nft, const void *bits, size_t size)
{
    static const uint8_t zeros[16];
    struct nftnl_expr *bitwise = add(nft, "bitwise");
    nftnl_expr_set_u32(bitwise, NFTNL_EXPR_BITWISE_SREG, NFT_REG_1);
    nftnl_expr_set_u32(bitwise, NFTNL_EXPR_BITWISE_DREG, NFT_REG_1);
    nftnl_expr_set_u32(bitwise, NFTNL_EXPR_BITWISE_LEN, (uint32_t)size);
    nftnl_expr_set(bitwise, NFTNL_EXPR_BITWISE_MASK, bits, (uint32_t)size);
    nftnl_expr_set(bitwise, NFTNL_EXPR_BITWISE_XOR, zeros, (uint32_t)size);
}

void nft_match_input(struct nft *nft, int link)
{
    NFT_SAY(nft, " iif %d", link);
    match_meta(nft, NFT_META_IIF, &link, sizeof link);
}

void nft_match_output(struct nft *nft, int link)
{
    NFT_SAY(nft, " oif %d", link);
    match_meta(nft, NFT_META_OIF, &link, sizeof link);
}

void nft_match_protocol(struct nft *nft, uint8_t protocol)
{
    NFT_SAY(nft, " meta l4proto %s", nft_protocol_word(protocol));
    match_meta(nft, NFT_META_L4PROTO, &protocol, sizeof protocol);
}

void nft_match_destination(struct nft *nft, const struct cidr *cidr)
{
    bool ipv4 = cidr->address.family == AF_INET;
    uint8_t family = ipv4 ? NFPROTO_IPV4 : NFPROTO_IPV6;
    size_t size = address_size(&cidr->address);
    struct address bits = cidr_mask(cidr);
    NFT_SAY(nft, " %s daddr %s", ipv4 ? "ip" : "ip6", cidr_format(cidr).text);
    match_meta(nft, NFT_META_NFPROTO, &family, sizeof family);
    load(nft, NFT_PAYLOAD_NETWORK_HEADER, ipv4 ? 16 : 24, size);
    mask(nft, bits.bytes, size);
    expect(nft, cidr->address.bytes, size);
}

static void match_port_at(struct nft *nft, uint32_t offset, uint16_t port)
{
    uint16_t wire = htons(port);
    load(nft, NFT_PAYLOAD_TRANSPORT_HEADER, offset, sizeof wire);
    expect(nft, &wire, sizeof wire);
}

void nft_match_source_port(struct nft *nft, uint16_t port)
{
    NFT_SAY(nft, " th sport %u", port);
    match_port_at(nft, 0, port);
}

void nft_match_port(struct nft *nft, uint16_t port)
{
    NFT_SAY(nft, " th dport %u", port);
    match_port_at(nft, 2, port);
}

void nft_match_byte(struct nft *nft, uint32_t offset, uint8_t bits, uint8_t value)
{
    NFT_SAY(nft, " @th,%u,8 & 0x%02x == 0x%02x", 8 * offset, bits, value);
    load(nft, NFT_PAYLOAD_TRANSPORT_HEADER, offset, 1);
    mask(nft, &bits, 1);
    expect(nft, &value, 1);
}

void nft_match_rate(struct nft *nft, uint32_t per_second, uint32_t burst)
{
    NFT_SAY(nft, " limit rate %u/second burst %u packets", per_second, burst);
    struct nftnl_expr *limit = add(nft, "limit");
    nftnl_expr_set_u64(limit, NFTNL_EXPR_LIMIT_RATE, per_second);
    nftnl_expr_set_u64(limit, NFTNL_EXPR_LIMIT_UNIT, 1);
    nftnl_expr_set_u32(limit, NFTNL_EXPR_LIMIT_BURST, burst);
    nftnl_expr_set_u32(limit, NFTNL_EXPR_LIMIT_TYPE, NFT_LIMIT_PKTS);
}

void nft_count(struct nft *nft, const char *counter)
{
    NFT_SAY(nft, " counter name %s", counter);
    struct nftnl_expr *reference = add(nft, "objref");
    nftnl_expr_set_u32(reference, NFTNL_EXPR_OBJREF_IMM_TYPE, NFT_OBJECT_COUNTER);
    nftnl_expr_set_str(reference, NFTNL_EXPR_OBJREF_IMM_NAME, counter);
}

void nft_log(struct nft *nft, uint16_t group)
{
    NFT_SAY(nft, " log group %u", group);
    nftnl_expr_set_u16(add(nft, "log"), NFTNL_EXPR_LOG_GROUP, group);
}

void nft_tproxy(struct nft *nft, uint16_t port)
{
    NFT_SAY(nft, " tproxy to :%u", port);
    uint16_t wire = htons(port);
    struct nftnl_expr *immediate = add(nft, "immediate");
    nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_DREG, NFT_REG_1);
    nftnl_expr_set(immediate, NFTNL_EXPR_IMM_DATA, &wire, sizeof wire);
    struct nftnl_expr *tproxy = add(nft, "tproxy");
    nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_FAMILY, NFPROTO_UNSPEC);
    nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_REG_PORT, NFT_REG_1);
}

static struct nftnl_expr *add_verdict(struct nft *nft, int verdict)
{
    struct nftnl_expr *immediate = add(nft, "immediate");
    nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
    nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_VERDICT, (uint32_t)verdict);
    return immediate;
}

void nft_accept(struct nft *nft)
{
    NFT_SAY(nft, " accept");
    add_verdict(nft, NF_ACCEPT);
}

void nft_drop(struct nft *nft)
{
    NFT_SAY(nft, " drop");
    add_verdict(nft, NF_DROP);
}

void nft_goto(struct nft *nft, const char *chain)
{
    NFT_SAY(nft, " goto %s", chain);
    nftnl_expr_set_str(add_verdict(nft, NFT_GOTO), NFTNL_EXPR_IMM_CHAIN, chain);
}

void nft_reject_reset(struct nft *nft)
{
    NFT_SAY(nft, " reject with tcp reset");
    nftnl_expr_set_u32(add(nft, "reject"), NFTNL_EXPR_REJECT_TYPE, NFT_REJECT_TCP_RST);
}

void nft_reject_icmp(struct nft *nft)
{
    NFT_SAY(nft, " reject with icmpx type admin-prohibited");
    struct nftnl_expr *reject = add(nft, "reject");
    nftnl_expr_set_u32(reject, NFTNL_EXPR_REJECT_TYPE, NFT_REJECT_ICMPX_UNREACH);
    nftnl_expr_set_u8(reject, NFTNL_EXPR_REJECT_CODE, NFT_REJECT_ICMPX_ADMIN_PROHIBITED);
}
