#include "canary/targets/live/loss.h"

enum {
    ROUNDS_MIN = 2,
    ROUNDS_MAX = 12
};

/* Two standard deviations above the count, and the rule of three where that is 0. */
void path_add_sample(struct path *path, uint32_t sent, uint32_t arrived)
{
    uint32_t lost = sent - arrived, deviation = 0;
    while (deviation * deviation < lost)
        deviation++;
    double loss = sent ? (lost + 2.0 * deviation + 3) / sent : 0;
    if (loss > path->loss)
        path->loss = loss < 1 ? loss : 1;
}

double path_miss_chance(const struct path *path, enum attempt_kind kind, uint32_t rounds)
{
    double either_way = 1 - (1 - path->loss) * (1 - path->loss), chance = 1;
    for (uint32_t round = 0; round < rounds; round++) {
        bool one_way =
            kind == KIND_DATAGRAM || (kind == KIND_TCP_SWEEP && round && path->token_in_syn);
        chance *= one_way ? path->loss : either_way;
    }
    return chance;
}

bool path_is_usable(const struct path *path)
{
    return path_miss_chance(path, KIND_CONNECTION, ROUNDS_MAX) <= MISS_CHANCE_MAX;
}

uint32_t path_rounds(const struct path *path, enum attempt_kind kind)
{
    uint32_t rounds = ROUNDS_MIN;
    while (rounds < ROUNDS_MAX && path_miss_chance(path, kind, rounds) > MISS_CHANCE_MAX)
        rounds++;
    return rounds;
}
