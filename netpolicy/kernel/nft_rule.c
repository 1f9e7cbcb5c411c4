/* The matches and actions of a rule. */
#include "netpolicy/kernel/nft.h"

#include <stdio.h> /* which expr.h needs, and does not include */

#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/rtnetlink.h>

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

void nft_match_local(struct nft *nft)
{
    NFT_SAY(nft, " fib daddr type local");
    struct nftnl_expr *fib = add(nft, "fib");
    nftnl_expr_set_u32(fib, NFTNL_EXPR_FIB_DREG, NFT_REG_1);
    nftnl_expr_set_u32(fib, NFTNL_EXPR_FIB_RESULT, NFT_FIB_RESULT_ADDRTYPE);
    nftnl_expr_set_u32(fib, NFTNL_EXPR_FIB_FLAGS, NFTA_FIB_F_DADDR);
    expect(nft, &(uint32_t){RTN_LOCAL}, sizeof(uint32_t));
}

/* With no socket to load the flag from, the rule ends. */
void nft_match_socket(struct nft *nft)
{
    NFT_SAY(nft, " socket transparent { 0, 1 }");
    struct nftnl_expr *socket = add(nft, "socket");
    nftnl_expr_set_u32(socket, NFTNL_EXPR_SOCKET_KEY, NFT_SOCKET_TRANSPARENT);
    nftnl_expr_set_u32(socket, NFTNL_EXPR_SOCKET_DREG, NFT_REG_1);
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
