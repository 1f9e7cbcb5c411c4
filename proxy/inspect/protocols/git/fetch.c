/* What a fetch may say. Its body is read whole, and written afresh. */
#include "proxy/inspect/protocols/git/git.h"

#include "base/text.h"
#include "proxy/inspect/protocols/git/fetch_body.h"
#include "proxy/inspect/protocols/git/shallow.h"

#include <stdlib.h>
#include <string.h>

enum {
    SEARCH_DEPTH_MAX = 1 << 28,
    UNSHALLOW = INT32_MAX /* the depth that stands for all of the history */
};

struct fetch {
    struct fetch_body body;
    struct shallow_search search;
};

static enum filter_step refuse(struct inspection *inspection, const char *detail)
{
    inspection_end_operation(inspection);
    return inspection_refuse_body(inspection, REASON_NOT_A_FETCH, detail);
}

static size_t count_ids(const struct fetch_body *body)
{
    return body->wants.count + body->shallows.count + body->haves.count;
}

/* Gives whether that was all of them. */
static bool keep_named(const struct inspection *inspection, struct strings *ids)
{
    AUTO_STRINGS struct strings given = *ids;
    *ids = (struct strings){0};
    for (size_t i = 0; i < given.count; i++)
        if (git_may_name(inspection, given.items[i]))
            strings_add(ids, given.items[i]);
    return ids->count == given.count;
}

/* A client also tries a branch's name as it stands, and after refs/, where few repositories have
 * one. It picks what it wants from whatever it is given. */
static void widen_prefixes(struct strings *prefixes)
{
    static const char *const kinds[] = {"HEAD",          "refs/heads/", "refs/tags/",
                                        "refs/remotes/", "refs/pull/",  "refs/merge-requests/",
                                        "refs/changes/", "refs/notes/"};
    AUTO_STRINGS struct strings given = *prefixes;
    *prefixes = (struct strings){0};
    for (size_t i = 0; i < COUNT(kinds); i++)
        for (size_t j = 0; j < given.count && !strings_contain(prefixes, kinds[i]); j++)
            if (text_starts(given.items[j], kinds[i]))
                strings_add(prefixes, kinds[i]);
    if (strings_contain(&given, "refs/") || strings_contain(&given, ""))
        strings_free(prefixes);
}

/* Whether it asks to deepen the clone at all its ends, and not only below what it wants. */
static bool moves_every_end(const struct fetch_body *body)
{
    return body->has_depth && (body->relative || body->depth >= UNSHALLOW);
}

/* How far below the wanted commits the fetch could move an end of the clone. */
static uint64_t depth_affected(const struct fetch_body *body)
{
    if (body->wants.count == 0)
        return 0;
    if (body->has_since || moves_every_end(body))
        return SEARCH_DEPTH_MAX;
    return size_min(body->depth, SEARCH_DEPTH_MAX);
}

/* Gives what stands in its way, or NULL. */
static const char *begin_under_lock(const struct inspection *inspection, struct fetch *fetch)
{
    struct fetch_body *body = &fetch->body;
    if (count_ids(body) > LOCK_GIT_IDS)
        return "it names more commits than a fetch under a lock may";
    if (body->named.count)
        return "under a lock it may name no ref";
    if (!keep_named(inspection, &body->wants))
        return "it wants a commit that neither the lock nor the server has named";
    widen_prefixes(&body->prefixes);
    /* A partial clone would later ask for objects that were never named, so it gets them all. */
    text_replace(&body->filter, NULL);
    ids_sort(&body->shallows);
    fetch->search = (struct shallow_search){&body->shallows, .depth = depth_affected(body)};
    return NULL;
}

static const char *finish_under_lock(const struct inspection *inspection, struct fetch_body *body)
{
    bool complete = keep_named(inspection, &body->shallows);
    size_t digits = body->haves.count ? strlen(body->haves.items[0]) : 0;
    if (!complete && moves_every_end(body))
        return "the shallow clone has an end outside the history that is fetched";
    /* Leaving out the client's own commits only makes the pack larger. But a server that is not
     * told where a shallow history ends would take a `have` for all of it. */
    keep_named(inspection, &body->haves);
    if (!complete)
        strings_free(&body->haves);
    /* With no `have` at all, version 2 sends the pack while the client still expects an answer. */
    if (digits && !body->haves.count && body->command == FETCH_OBJECTS && !body->done)
        strings_adopt(&body->haves, xformat("%0*d", (int)digits, 1));
    return NULL;
}

static const char *begin(struct inspection *inspection, struct buffer *held)
{
    struct fetch *fetch = inspection->state = xalloc(sizeof *fetch);
    const char *fault = "its body cannot be decoded";
    if (!inspection_decode_body(inspection, held) || !fetch_body_read(&fetch->body, held, &fault))
        return fault;
    return inspection->record->rule->locked ? begin_under_lock(inspection, fetch) : NULL;
}

static const char *take_answer(struct inspection *inspection, struct buffer *held)
{
    struct fetch *fetch = inspection->state;
    return shallow_take_answer(&fetch->search, inspection, held)
               ? NULL
               : "the server would not say if the shallow clone's ends are its commits";
}

static enum filter_step step(struct inspection *inspection, struct buffer *held, bool ended)
{
    struct record *record = inspection->record;
    uint64_t depth;
    if (!ended)
        return FILTER_HOLD;
    const char *fault = (inspection->state ? take_answer : begin)(inspection, held);
    if (fault)
        return refuse(inspection, fault);
    struct fetch *fetch = inspection->state;
    if (record->rule->locked && shallow_next_subrequest(&fetch->search, inspection, &depth)) {
        fetch_body_write_search(&fetch->body, &fetch->search.wants, depth, held);
        return FILTER_SUBREQUEST;
    }
    if (record->rule->locked && (fault = finish_under_lock(inspection, &fetch->body)))
        return refuse(inspection, fault);

    bool learns_refs = record->rule->locked && fetch->body.command == FETCH_REFS;
    strings_adopt(&inspection->values, xformat("ids=%zu", count_ids(&fetch->body)));
    fetch_body_write(&fetch->body, held);
    inspection_end_operation(inspection);
    inspection->operation = learns_refs ? &git_learn_refs : NULL;
    return FILTER_SEND;
}

static void release(void *state)
{
    struct fetch *fetch = state;
    fetch_body_free(&fetch->body);
    buffer_free(&fetch->search.wants);
    free(fetch);
}

static const struct body_filter filter = {step, .needs_all = true};

const struct operation git_fetch = {PROTOCOL_GIT_FETCH,
                                    GIT_AGENT,
                                    "application/x-git-upload-pack-request",
                                    .add_fields = git_add_version,
                                    .filter = &filter,
                                    .release = release};
