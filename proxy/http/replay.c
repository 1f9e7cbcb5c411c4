#include "proxy/http/replay.h"

#include "netpolicy/limits.h"

void replay_keep(struct exchange *exchange, const uint8_t *bytes, size_t size)
{
    size_t *total = &exchange->flow->proxy->replays_size;
    if (exchange->replay.length + size > (size_t)LIMIT_REPLAY_MIB << 20 ||
        *total + size > (size_t)LIMIT_REPLAYS_MIB << 20)
        replay_give_up(exchange);
    if (exchange->cannot_replay)
        return;
    *total += size;
    buffer_add(&exchange->replay, bytes, size);
}

bool replay_rewind(struct exchange *exchange)
{
    struct buffer *body = &exchange->request.body;
    if (exchange->cannot_replay)
        return false;
    exchange->flow->proxy->replays_size -= exchange->replay.length;
    buffer_move(&exchange->replay, body, body->length);
    buffer_move(body, &exchange->replay, exchange->replay.length);
    return true;
}

void replay_give_up(struct exchange *exchange)
{
    exchange->flow->proxy->replays_size -= exchange->replay.length;
    buffer_free(&exchange->replay);
    exchange->cannot_replay = true;
}
