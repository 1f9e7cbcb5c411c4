#include "audit/chain.h"

#include "base/crypto/digest.h"
#include "base/text.h"

#include <string.h>

#define BEFORE_HASH ",\"hash\":\""
#define AFTER_HASH "\"}"
#define ENDING BEFORE_HASH "%s" AFTER_HASH

enum {
    ENDING_LENGTH = sizeof ENDING - sizeof "%s" + CHAIN_HASH_LENGTH
};

struct log_chain log_chain_begin(void)
{
    struct log_chain chain = {0};
    uint8_t random[CHAIN_ID_LENGTH / 2];
    random_fill(random, sizeof random);
    text_hex(chain.id, random, sizeof random);
    return chain;
}

struct log_chain log_chain_finish(const struct log_chain *chain, struct buffer *out, size_t start)
{
    struct log_chain next = *chain;
    buffer_add_text(out, ",\"chain\":\"");
    buffer_add_text(out, chain->id);
    buffer_add_text(out, "\",\"sequence\":");
    buffer_add_decimal(out, (uint64_t)next.length++);
    struct digest digest = digest_after(chain->hash, out->data + start, out->length - start);
    text_copy(next.hash, sizeof next.hash, strchr(digest.text, ':') + 1);
    buffer_add_text(out, BEFORE_HASH);
    buffer_add_text(out, next.hash);
    buffer_add_text(out, AFTER_HASH "\n");
    return next;
}

struct log_chain log_chain_after(const struct log_chain *chain, const uint8_t *lines, size_t size)
{
    struct log_chain after = *chain;
    for (const uint8_t *at = lines; at < lines + size; at++) {
        at = rawmemchr(at, '\n');
        memcpy(after.hash, at - strlen(AFTER_HASH) - CHAIN_HASH_LENGTH, CHAIN_HASH_LENGTH);
        after.length++;
    }
    return after;
}

bool log_chain_follows(const char *previous, const char *line, size_t length)
{
    char ending[ENDING_LENGTH + 1];
    if (length < ENDING_LENGTH)
        return false;
    struct digest digest = digest_after(previous, line, length - ENDING_LENGTH);
    text_format(ending, sizeof ending, ENDING, digest_hex(digest.text));
    return memcmp(line + length - ENDING_LENGTH, ending, ENDING_LENGTH) == 0;
}
