#include "netpolicy/log/chain.h"

#include "base/digest.h"
#include "base/text.h"

#include <string.h>

#define ENDING ",\"hash\":\"%s\"}"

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
    buffer_format(out, ",\"chain\":\"%s\",\"sequence\":%jd", chain->id, (intmax_t)next.length++);
    struct digest digest = digest_after(chain->hash, out->data + start, out->length - start);
    text_copy(next.hash, sizeof next.hash, digest_hex(digest.text));
    buffer_format(out, ENDING "\n", next.hash);
    return next;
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
