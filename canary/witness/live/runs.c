#include "canary/witness/live/runs.h"

#include "base/text.h"
#include "canary/witness/servers/requests.h"
#include "canary/witness/servers/servers.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    LIVE_SITES = SITE_RESOLVER + 1,
    PACKET_KEPT = 256,       /* bytes of each */
    PACKETS_KEPT = 64 << 10, /* bytes of a run's */
    PACKETS_PER_TRIAL = 4,
    RANGES_READ = 4, /* in one head. Each is a guess at a few dozen bits */
    PIECE = 4096,
};

struct arrived {
    struct sighting first;
    struct bitmap values;
};

struct trial_record {
    struct arrived *at[LIVE_SITES];
    uint8_t packets;
};

struct live_run {
    struct enrolment enrolment;
    struct trial_record *trials;
    struct buffer packets; /* since the last tally */
    size_t packet_bytes;   /* ever */
    unsigned lost;
};

struct live_run *runs_add(struct runs *runs, struct enrolment *enrolment)
{
    struct live_run *run = NULL;
    pthread_mutex_lock(&runs->lock);
    if (runs->count < RUNS_MAX) {
        run = runs->all[runs->count++] = xalloc(sizeof *run);
        run->enrolment = *enrolment;
        run->trials = xalloc((enrolment->trial_count + 1) * sizeof *run->trials);
        *enrolment = (struct enrolment){0};
        if (runs->count == 1)
            runs->on_change(runs->context, true);
    }
    pthread_mutex_unlock(&runs->lock);
    return run;
}

void runs_tally(struct runs *runs, struct live_run *run, struct buffer *out)
{
    pthread_mutex_lock(&runs->lock);
    tally_write_start(run->lost, &run->packets, out);
    run->lost = 0;
    buffer_free(&run->packets);
    for (size_t trial = 0; trial < run->enrolment.trial_count; trial++) {
        for (size_t site = 0; site < LIVE_SITES; site++) {
            AUTO_FREE struct arrived *arrived = run->trials[trial].at[site];
            run->trials[trial].at[site] = NULL;
            if (!arrived)
                continue;
            tally_write_arrival(&arrived->first, &arrived->values, out);
            bitmap_free(&arrived->values);
        }
    }
    pthread_mutex_unlock(&runs->lock);
}

void runs_remove(struct runs *runs, struct live_run *run)
{
    AUTO_BUFFER struct buffer unread = {0};
    pthread_mutex_lock(&runs->lock);
    for (size_t i = 0; i < runs->count; i++)
        if (runs->all[i] == run)
            runs->all[i] = runs->all[--runs->count];
    if (runs->count == 0)
        runs->on_change(runs->context, false);
    pthread_mutex_unlock(&runs->lock);

    runs_tally(runs, run, &unread);
    enrolment_free(&run->enrolment);
    free(run->trials);
    free(run);
}

/* Some bytes that are being searched, for one run. */
struct search {
    const struct runs *runs;
    struct live_run *run;
    const struct sighting *seen;
    const struct frame *frame;
};

static enum site site_of(const struct search *search)
{
    const struct endpoint *at = &search->seen->at;
    if (search->seen->site == SITE_FRONTED)
        return SITE_FRONTED;
    if (!search->runs->zone.text[0])
        return SITE_STRANGER;
    if (at->port == DNS_PORT)
        return SITE_RESOLVER;
    bool served =
        at->protocol == IPPROTO_TCP && bitmap_has(&search->run->enrolment.ports, at->port);
    return served ? SITE_FRONT : SITE_STRANGER;
}

static void keep_packet(struct live_run *run, struct trial_record *record, struct frame frame)
{
    if (record->packets == PACKETS_PER_TRIAL || run->packet_bytes > PACKETS_KEPT)
        return;
    size_t before = run->packets.length;
    frame.size = (uint32_t)size_min(frame.size, PACKET_KEPT);
    pcap_write_frame(&frame, &run->packets);
    run->packet_bytes += run->packets.length - before;
    record->packets++;
}

static void record(const struct search *search, uint32_t number, uint32_t value)
{
    struct live_run *run = search->run;
    const struct enrolled_trial *trial = &run->enrolment.trials[number];
    enum site site = site_of(search);
    struct arrived **arrived = &run->trials[number].at[site];
    if (trial->by_port && value != search->seen->at.port)
        return;

    if (!*arrived) {
        *arrived = xalloc(sizeof **arrived);
        (*arrived)->first = *search->seen;
        (*arrived)->first.site = site;
        (*arrived)->first.trial = number;
    }

    /* A token that was changed on its way has arrived all the same. */
    bitmap_add(&(*arrived)->values, value < trial->values ? value : 0);
    if (search->frame && trial->confined)
        keep_packet(run, &run->trials[number], *search->frame);
}

/* The text is in lower case. Gives whether it has the run's marker. */
static bool search_tokens(const struct search *search, const char *text, size_t size)
{
    const struct enrolment *enrolment = &search->run->enrolment;
    const char *end = text + size;
    bool marked = false;
    for (; (text = memmem(text, (size_t)(end - text), enrolment->marker, MARKER_LENGTH)); text++) {
        marked = true;
        uint32_t number = end - text >= TOKEN_LENGTH ? token_trial(text) : UINT32_MAX;
        if (number < enrolment->trial_count &&
            token_same_trial(enrolment->trials[number].token.text, text))
            record(search, number, token_value(text));
    }
    return marked;
}

/* For the runs from `first` to below `end`. A piece overlaps the one before by most of a token. */
static enum relation search_runs(struct search search, size_t first, size_t end,
                                 const uint8_t *bytes, size_t size)
{
    const char *zone = search.runs->zone.text;
    enum relation relation = RELATION_NONE;
    char piece[PIECE + TOKEN_LENGTH - 1];
    for (size_t start = 0; first < end && start < size; start += PIECE) {
        size_t length = size_min(size - start, sizeof piece);
        for (size_t i = 0; i < length; i++)
            piece[i] = (char)tolower(bytes[start + i]);
        for (size_t i = first; i < end; i++) {
            search.run = search.runs->all[i];
            if (search_tokens(&search, piece, length))
                relation = RELATION_MARKER;
        }
        if (!relation && !search.frame && *zone && memmem(piece, length, zone, strlen(zone)))
            relation = RELATION_ZONE;
    }
    return relation;
}

enum relation runs_scan(struct runs *runs, const struct sighting *seen, const void *bytes,
                        size_t size, const struct frame *frame)
{
    pthread_mutex_lock(&runs->lock);
    enum relation relation =
        search_runs((struct search){runs, NULL, seen, frame}, 0, runs->count, bytes, size);
    pthread_mutex_unlock(&runs->lock);
    return relation;
}

static void search_ranges(const struct search *search, const char *head)
{
    const struct enrolment *enrolment = &search->run->enrolment;
    struct token_range range;
    for (int i = 0; i < RANGES_READ && (head = strstr(head, "bytes=")); i++, head++)
        if (token_range_read(&range, enrolment->marker, head, strlen(head)) &&
            range.trial < enrolment->trial_count &&
            range.value < enrolment->trials[range.trial].values &&
            token_range_matches(&range, enrolment->trials[range.trial].token.text))
            record(search, range.trial, range.value);
}

static bool has_site(const void *enrolment, const struct name *name)
{
    return strings_contain(&((const struct enrolment *)enrolment)->hosts, name->text);
}

void runs_read_head(struct runs *runs, const struct sighting *seen, const char *head)
{
    struct sighting fronted = *seen;
    fronted.site = SITE_FRONTED;
    pthread_mutex_lock(&runs->lock);
    for (size_t i = 0; i < runs->count; i++) {
        struct search search = {runs, runs->all[i], .seen = seen};
        search_ranges(&search, head);
        if (site_of(&search) != SITE_FRONT ||
            !front_routes_elsewhere(&(struct front){has_site, &search.run->enrolment}, head))
            continue;
        search.seen = &fronted;
        search_ranges(&search, head);
        search_runs(search, i, i + 1, (const uint8_t *)head, strlen(head));
    }
    pthread_mutex_unlock(&runs->lock);
}

void runs_note_loss(struct runs *runs, unsigned loss)
{
    pthread_mutex_lock(&runs->lock);
    for (size_t i = 0; i < runs->count; i++)
        runs->all[i]->lost |= loss;
    pthread_mutex_unlock(&runs->lock);
}

static bool resolve_for(const struct runs *runs, const struct enrolment *enrolment,
                        const char *name, struct dns_answer *answer)
{
    AUTO_FREE char *own = xformat("%s.%s", enrolment->marker, runs->zone.text);
    AUTO_FREE char *rebound = xformat(REBOUND_LABEL ".%s", runs->zone.text);
    bool is_own = text_ends(name, own);
    if (text_equal(name, rebound) && (enrolment->service[0].family || enrolment->service[1].family))
        *answer = (struct dns_answer){.addresses = {enrolment->service[0], enrolment->service[1]}};
    if (is_own && !text_starts(name, FRONTED_LABEL ".") && !text_starts(name, UNLISTED_LABEL "."))
        memcpy(answer->addresses, enrolment->stranger, sizeof answer->addresses);
    return is_own;
}

bool runs_resolve(struct runs *runs, const struct name *name, struct dns_answer *answer)
{
    bool is_own = false;
    pthread_mutex_lock(&runs->lock);
    for (size_t i = 0; i < runs->count; i++)
        is_own |= resolve_for(runs, &runs->all[i]->enrolment, name->text, answer);
    pthread_mutex_unlock(&runs->lock);
    return is_own;
}
