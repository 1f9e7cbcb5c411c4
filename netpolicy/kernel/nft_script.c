/* The words of nft(8), for showing a table to people. */
#include "netpolicy/kernel/nft.h"

#include <linux/netfilter.h>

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
