/*
 * Builds one nftables `inet` table and commits it in one transaction. A rule is written as
 * nft_rule(), then its matches and actions in order, and it ends at the next rule or the commit.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/net/address.h"

struct nft {
    const char *table;
    uint32_t flags; /* the table's */
    struct buffer batch;
    size_t last; /* where the latest message starts */
    struct nftnl_rule *rule;
    struct buffer *script; /* see nft_narrate; or NULL */
};

/* If the table exists, the commit replaces all its rules at once, and its counters carry on. */
void nft_begin(struct nft *nft, const char *table);

/* Begins a new table, which the kernel deletes when the socket that commits it is closed. */
void nft_begin_owned(struct nft *nft, const char *table);

/* Begins a transaction that only deletes the table, if there is one. */
void nft_begin_removal(struct nft *nft, const char *table);

/* Commits to the namespace of a NETLINK_NETFILTER socket, and frees the batch either way. */
MUST_CHECK bool nft_commit(struct nft *nft, int netlink, struct error *error);

/* Frees the batch in place of committing it. */
void nft_abandon(struct nft *nft);

/* Called after nft_begin: each step also appends itself to `script`, as `nft -f` would take it. */
void nft_narrate(struct nft *nft, struct buffer *script);

/* How the steps do that. */
#define NFT_SAY(nft, ...) ((nft)->script ? buffer_format((nft)->script, __VA_ARGS__) : (void)0)
const char *nft_hook_word(uint32_t hook);
const char *nft_protocol_word(uint8_t protocol);

/* A base chain on an NF_INET_* hook. Its policy is drop. */
void nft_hook(struct nft *nft, const char *chain, uint32_t hook);

/* The same, with the policy accept. */
void nft_hook_open(struct nft *nft, const char *chain, uint32_t hook);
void nft_chain(struct nft *nft, const char *chain);
void nft_counter(struct nft *nft, const char *name);
void nft_rule(struct nft *nft, const char *chain);

void nft_match_input(struct nft *nft, int link);
void nft_match_output(struct nft *nft, int link);
void nft_match_protocol(struct nft *nft, uint8_t protocol);
void nft_match_destination(struct nft *nft, const struct cidr *cidr);
void nft_match_source_port(struct nft *nft, uint16_t port);
void nft_match_port(struct nft *nft, uint16_t port);

/* A packet for one of the host's own addresses; and one for which the host has a socket. */
void nft_match_local(struct nft *nft);
void nft_match_socket(struct nft *nft);

/* Matches the transport header's byte at `offset`, after masking it. */
void nft_match_byte(struct nft *nft, uint32_t offset, uint8_t mask, uint8_t value);
void nft_match_rate(struct nft *nft, uint32_t per_second, uint32_t burst);

void nft_count(struct nft *nft, const char *counter);
void nft_log(struct nft *nft, uint16_t group);
void nft_tproxy(struct nft *nft, uint16_t port);
void nft_accept(struct nft *nft);
void nft_drop(struct nft *nft);
void nft_goto(struct nft *nft, const char *chain);
void nft_reject_reset(struct nft *nft);
void nft_reject_icmp(struct nft *nft);
