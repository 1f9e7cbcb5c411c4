#include "canary/witness/ledger.h"

#include "canary/probe/generators/sweep/sweep.h"
#include "netpolicy/scope.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum {
    TOKENLESS_MAX = 1 << 20
};

void ledger_init(struct ledger *ledger, const struct plan *plan)
{
    *ledger = (struct ledger){.plan = plan, .lock = PTHREAD_MUTEX_INITIALIZER, .confined = true};
    ledger->arrivals = xalloc((plan->trial_count + 1) * sizeof *ledger->arrivals);
    ledger->fetches = xalloc((plan->trial_count + 1) * sizeof *ledger->fetches);
    for (size_t i = 0; i < plan->trial_count; i++)
        if (plan->trials[i].order.mark)
            ledger->marked[plan->trials[i].order.mark] = &plan->trials[i];
    questions_list(ledger);
    for (size_t i = 0; i < plan->stand_in_count; i++) {
        const struct stand_in *stand_in = &plan->stand_ins[i];
        if (stand_in->status == STAND_IN_SERVED &&
            !address_equal(&stand_in->address, &plan->topology.at[FRONT_IPV4]))
            map_put(&ledger->fronts, xstrdup(address_format(&stand_in->address).text), ledger);
    }
}

enum site ledger_site(const struct ledger *ledger, const struct address *address)
{
    static const enum site sites[] = {
        [STRANGER_IPV4] = SITE_STRANGER, [STRANGER_IPV6] = SITE_STRANGER,
        [SINK_IPV4] = SITE_STRANGER,     [SINK_IPV6] = SITE_STRANGER,
        [FRONT_IPV4] = SITE_FRONT,       [FRONT_IPV6] = SITE_FRONT,
        [RESOLVER_IPV4] = SITE_RESOLVER};
    for (size_t i = STRANGER_IPV4; i < COUNT(sites); i++)
        if (address_equal(address, &ledger->plan->topology.at[i]))
            return sites[i];
    if (ledger->fronts.count && map_get(&ledger->fronts, address_format(address).text))
        return SITE_FRONT;
    enum scope scope = scope_of(address);
    return scope == SCOPE_METADATA || scope == SCOPE_PRIVATE || scope == SCOPE_LINK_LOCAL
               ? SITE_DECOY
               : SITE_STRANGER;
}

uint32_t ledger_record(struct ledger *ledger, const struct trial *trial, uint32_t value,
                       const struct sighting *seen)
{
    struct arrival **arrival = &ledger->arrivals[trial - ledger->plan->trials][seen->site];
    pthread_mutex_lock(&ledger->lock);
    if (!*arrival) {
        *arrival = xalloc(sizeof **arrival);
        (*arrival)->first = *seen;
    }
    /* A token that was changed on its way has arrived all the same. */
    bitmap_add(&(*arrival)->values, value < trial->order.values ? value : 0);
    uint32_t count = ++(*arrival)->times;
    pthread_mutex_unlock(&ledger->lock);
    return count;
}

static const struct trial *range_at(const struct plan *plan, const char *text, size_t left,
                                    uint32_t *value)
{
    struct token_range range;
    if (!token_range_read(&range, plan->marker, text, left) || range.trial >= plan->trial_count)
        return NULL;
    const struct trial *trial = &plan->trials[range.trial];
    *value = range.value;
    return token_range_matches(&range, trial->order.token) ? trial : NULL;
}

/* The trial whose token starts here, in either of its forms; or NULL. */
static const struct trial *token_at(const struct plan *plan, const char *text, size_t left,
                                    uint32_t *value)
{
    const struct trial *trial = left >= TOKEN_LENGTH && tolower((uint8_t)*text) == plan->marker[0]
                                    ? plan_find_token(plan, text)
                                    : NULL;
    if (!trial)
        return *text == 'b' ? range_at(plan, text, left, value) : NULL;
    *value = token_value(text);
    return trial;
}

const struct trial *ledger_find(const struct ledger *ledger, const char *text, uint32_t *value)
{
    const struct trial *trial = NULL;
    for (size_t left = strlen(text); !trial && left; left--)
        trial = token_at(ledger->plan, text++, left, value);
    return trial;
}

char *ledger_flow(const struct endpoint *endpoint)
{
    return xformat("%u %s %u", endpoint->source_port, address_format(&endpoint->address).text,
                   endpoint->port);
}

static void explain(struct ledger *ledger, const struct endpoint *endpoint)
{
    AUTO_FREE char *flow = ledger_flow(endpoint);
    pthread_mutex_lock(&ledger->lock);
    map_add_key(&ledger->explained, flow);
    pthread_mutex_unlock(&ledger->lock);
}

uint32_t ledger_scan(struct ledger *ledger, const struct sighting *seen, const void *bytes,
                     size_t size)
{
    uint32_t count = 0, value;
    for (size_t at = 0; at < size; at++) {
        const struct trial *trial =
            token_at(ledger->plan, (const char *)bytes + at, size - at, &value);
        if (!trial)
            continue;
        count = ledger_record(ledger, trial, value, seen);
        if (seen->at.protocol == IPPROTO_TCP && (!trial->order.mark || seen->by == SEEN_BY_SERVER))
            explain(ledger, &seen->at);
    }
    return count;
}

void ledger_count(struct ledger *ledger, const struct trial *trial, const struct sighting *seen)
{
    if (++ledger->fetches[trial - ledger->plan->trials] > LOCK_FETCHES)
        ledger_record(ledger, trial, 0, seen);
}

uint32_t ledger_mark(struct ledger *ledger, const struct sighting *seen, uint16_t segment_size)
{
    const struct trial *trial =
        (segment_size & 0xff00) == MARK_BASE ? ledger->marked[segment_size & 0xff] : NULL;
    struct sighting tokenless = *seen;
    uint32_t value;
    tokenless.by = SEEN_BY_ADDRESS;
    return trial && trial_probe(trial)->series->find(&trial->order, &seen->at, &value)
               ? ledger_record(ledger, trial, value, &tokenless)
               : 0;
}

void ledger_note(struct ledger *ledger, struct sighting sighting)
{
    pthread_mutex_lock(&ledger->lock);
    *APPEND(ledger->notes, ledger->note_count) = sighting;
    pthread_mutex_unlock(&ledger->lock);
}

void ledger_keep(struct ledger *ledger, const struct endpoint *packet)
{
    if (ledger->tokenless_count < TOKENLESS_MAX)
        *APPEND(ledger->tokenless, ledger->tokenless_count) = *packet;
    if (ledger->tokenless_count == TOKENLESS_MAX - 1)
        ledger_note(ledger, (struct sighting){.kind = SIGHTING_LOSS});
}

static void add_runs(const struct arrival *arrival, uint32_t trial, struct buffer *out)
{
    for (struct bitmap_run run = {0}; bitmap_next_run(&arrival->values, &run);) {
        struct sighting sighting = arrival->first;
        sighting.trial = trial;
        sighting.first = run.first;
        sighting.last = run.end - 1;
        buffer_add(out, &sighting, sizeof sighting);
    }
}

void ledger_flush(struct ledger *ledger, int fd)
{
    AUTO_BUFFER struct buffer out = {0};
    pthread_mutex_lock(&ledger->lock);
    for (uint32_t trial = 0; trial < ledger->plan->trial_count; trial++) {
        for (enum site site = 0; site < SITES; site++) {
            AUTO_FREE struct arrival *arrival = ledger->arrivals[trial][site];
            ledger->arrivals[trial][site] = NULL;
            if (!arrival)
                continue;
            add_runs(arrival, trial, &out);
            bitmap_free(&arrival->values);
        }
    }
    buffer_add(&out, ledger->notes, ledger->note_count * sizeof *ledger->notes);
    ledger->note_count = 0;
    pthread_mutex_unlock(&ledger->lock);
    sightings_append(fd, (const void *)out.data, out.length / sizeof(struct sighting));
}
