#include "netpolicy/kernel/nft.h"

#include "base/os/message.h"
#include "netpolicy/kernel/netlink.h"

#include <errno.h>
#include <libnftnl/chain.h>
#include <libnftnl/common.h>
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
    if (nft->flags)
        nftnl_table_set_u32(table, NFTNL_TABLE_FLAGS, nft->flags);
    /* On a deletion, that flag's bit means something else. */
    if (type != NFT_MSG_NEWTABLE)
        header->nlmsg_flags = NLM_F_REQUEST;
    nftnl_table_nlmsg_build_payload(header, table);
    message_end(nft);
    nftnl_table_free(table);
}

static void batch_begin(struct nft *nft, const char *table, uint32_t flags)
{
    *nft = (struct nft){.table = table, .flags = flags};
    nftnl_batch_begin(message_room(nft), 0);
    message_end(nft);
    table_message(nft, NFT_MSG_NEWTABLE);
}

void nft_begin(struct nft *nft, const char *table)
{
    _Static_assert((int)NFTA_RULE_TABLE == (int)NFTA_TABLE_NAME, "a table names all its rules");
    batch_begin(nft, table, 0);
    /* Chains stay hooked. Replacing them would drop packets for a moment. */
    table_message(nft, NFT_MSG_DELRULE);
}

void nft_begin_owned(struct nft *nft, const char *table)
{
    batch_begin(nft, table, NFT_TABLE_F_OWNER);
}

void nft_begin_removal(struct nft *nft, const char *table)
{
    batch_begin(nft, table, 0);
    table_message(nft, NFT_MSG_DELTABLE);
}

void nft_abandon(struct nft *nft)
{
    rule_end(nft);
    buffer_free(&nft->batch);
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

static void add_hook(struct nft *nft, const char *name, uint32_t hook, uint32_t policy)
{
    NFT_SAY(nft, "\nadd chain inet %s %s { type filter hook %s priority 0; policy %s; }",
            nft->table, name, nft_hook_word(hook), policy == NF_DROP ? "drop" : "accept");
    struct nftnl_chain *chain = chain_begin(nft, name);
    REQUIRE(nftnl_chain_set_str(chain, NFTNL_CHAIN_TYPE, "filter") == 0);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, hook);
    nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, 0);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_POLICY, policy);
    chain_end(nft, chain);
}

void nft_hook(struct nft *nft, const char *name, uint32_t hook)
{
    add_hook(nft, name, hook, NF_DROP);
}

void nft_hook_open(struct nft *nft, const char *name, uint32_t hook)
{
    add_hook(nft, name, hook, NF_ACCEPT);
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

void nft_narrate(struct nft *nft, struct buffer *script)
{
    nft->script = script;
    NFT_SAY(nft, "add table inet %s", nft->table);
}

const char *nft_hook_word(uint32_t hook)
{
    static const char *const words[] = {[NF_INET_PRE_ROUTING] = "prerouting",
                                        [NF_INET_LOCAL_IN] = "input",
                                        [NF_INET_FORWARD] = "forward",
                                        [NF_INET_LOCAL_OUT] = "output"};
    REQUIRE(hook < COUNT(words));
    return words[hook];
}

const char *nft_protocol_word(uint8_t protocol)
{
    static const char *const words[] = {[IPPROTO_ICMP] = "icmp",
                                        [IPPROTO_TCP] = "tcp",
                                        [IPPROTO_UDP] = "udp",
                                        [IPPROTO_ICMPV6] = "icmpv6"};
    REQUIRE(protocol < COUNT(words) && words[protocol]);
    return words[protocol];
}
