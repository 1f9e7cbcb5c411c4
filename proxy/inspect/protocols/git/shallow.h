/*
 * To deepen a shallow clone, a server must be told the commits at which it ends. Those ids are the
 * workload's word, and under a lock may be sent only once the server has named them. So the proxy
 * first has the server list its history, by asking where a fetch of some depth would end. No pack
 * is sent for that.
 *
 * The search goes in rounds, each of which reaches four times as deep as the last. Within a round,
 * every commit found so far is wanted and the depth is halved, so N generations take log N
 * subrequests.
 */
#pragma once

#include "proxy/inspect/inspection.h"

struct shallow_search {
    const struct strings *sought; /* sorted */
    size_t known;                 /* the server has named at least the first this many */
    uint64_t depth;               /* beyond which they do not matter */

    uint64_t span;       /* how deep this round reaches */
    uint64_t distance;   /* of the commits that the last subrequest asked for */
    struct buffer wants; /* pkt-lines for the commits that this round has found */
    bool last_round;     /* the history is no deeper than `span` */
};

/* False if the search is over. Otherwise a subrequest wants the tips and `wants`, to *depth. */
bool shallow_next_subrequest(struct shallow_search *search, const struct inspection *inspection,
                             uint64_t *depth);

/* Takes the server's whole answer to a subrequest. False if it is not a list of commits. */
MUST_CHECK bool shallow_take_answer(struct shallow_search *search,
                                    const struct inspection *inspection, struct buffer *answer);
