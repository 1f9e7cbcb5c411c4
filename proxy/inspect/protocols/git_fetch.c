/* The body of a fetch, which is read whole and written afresh. */
#include "proxy/inspect/protocols/git.h"

#include "base/text.h"
#include "proxy/inspect/protocols/git_shallow.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    INFLATE_STEP = 1 << 16,
    SEARCH_DEPTH_MAX = 1 << 28,
    UNSHALLOW = INT32_MAX /* the depth that stands for all of the history */
};

static const char *const capabilities[] = {"multi_ack",
                                           "multi_ack_detailed",
                                           "no-done",
                                           "side-band",
                                           "side-band-64k",
                                           "thin-pack",
                                           "no-progress",
                                           "include-tag",
                                           "ofs-delta",
                                           "shallow",
                                           "deepen-since",
                                           "object-format=sha1",
                                           "object-format=sha256"};

enum option {
    DEEPEN,
    DEEPEN_SINCE
};
static const char *const numbered[] = {"deepen ", "deepen-since "};

struct fetch {
    struct strings wants, shallows, haves;
    bool capable[COUNT(capabilities)];
    bool has[COUNT(numbered)];
    uint64_t numbers[COUNT(numbered)];
    bool relative, done;
    int flushes;
    struct shallow_search search;
};

static bool gunzip(struct buffer *body)
{
    z_stream stream = {.next_in = body->data, .avail_in = (uInt)body->length};
    struct buffer plain = {0};
    int result = inflateInit2(&stream, 16 + MAX_WBITS);
    while (result == Z_OK && plain.length <= FILTER_HELD_MAX) {
        stream.next_out = buffer_reserve(&plain, INFLATE_STEP);
        stream.avail_out = INFLATE_STEP;
        result = inflate(&stream, Z_NO_FLUSH);
        plain.length += INFLATE_STEP - stream.avail_out;
    }
    inflateEnd(&stream);
    buffer_free(body);
    *body = plain;
    return result == Z_STREAM_END;
}

static bool add_if_advertised(const struct inspection *inspection, struct strings *ids,
                              const char *id)
{
    if (!git_is_named(inspection, id))
        return false;
    strings_add(ids, id);
    return true;
}

static bool take_option(struct fetch *fetch, const char *line)
{
    for (size_t i = 0; i < COUNT(numbered); i++) {
        size_t start = strlen(numbered[i]);
        if (text_starts(line, numbered[i]) &&
            text_number(line + start, strlen(line + start), UINT32_MAX, &fetch->numbers[i])) {
            fetch->has[i] = true;
            return true;
        }
    }
    /*
     * A partial clone would later ask for objects that were never advertised, so it gets them all.
     */
    return text_starts(line, "filter ");
}

static bool take_line(const struct inspection *inspection, struct fetch *fetch, char *line)
{
    if (take_option(fetch, line))
        return true;
    const char *verb = strsep(&line, " "), *id = strsep(&line, " ");
    if (text_equal(verb, "have")) {
        /*
         * The client's own commits are unknown here. Leaving them out only makes the pack larger.
         */
        add_if_advertised(inspection, &fetch->haves, id);
    } else if (text_equal(verb, "shallow")) {
        strings_add(&fetch->shallows, id);
    } else if (text_equal(verb, "done")) {
        fetch->done = true;
    } else if (!text_equal(verb, "want") || !add_if_advertised(inspection, &fetch->wants, id)) {
        return false;
    }
    for (const char *word; (word = strsep(&line, " "));) {
        fetch->relative |= text_equal(word, "deepen-relative");
        for (size_t i = 0; i < COUNT(capabilities); i++)
            fetch->capable[i] |= text_equal(word, capabilities[i]);
    }
    return true;
}

static void sort_ids(const struct strings *ids)
{
    if (ids->count)
        qsort(ids->items, ids->count, sizeof *ids->items, git_compare_ids);
}

/* Sorted and once each, so that neither order nor repetition can carry anything. */
static void write_ids(struct buffer *out, const char *verb, const struct strings *ids,
                      const char *after_first)
{
    sort_ids(ids);
    for (size_t i = 0; i < ids->count; i++)
        if (i == 0 || !text_equal(ids->items[i], ids->items[i - 1]))
            git_write_line(out, verb, ids->items[i], i ? "" : after_first);
}

static void write_wants(const struct fetch *fetch, bool relative, struct buffer *out)
{
    AUTO_BUFFER struct buffer chosen = {0};
    for (size_t i = 0; i < COUNT(capabilities); i++)
        if (fetch->capable[i])
            buffer_format(&chosen, " %s", capabilities[i]);
    buffer_add_text(&chosen, relative ? " deepen-relative" : "");
    write_ids(out, "want ", &fetch->wants, buffer_text(&chosen));
}

static void write_option(struct buffer *out, enum option option, uint64_t number)
{
    AUTO_FREE char *digits = xformat("%ju", (uintmax_t)number);
    git_write_line(out, numbered[option], digits, "");
}

static void write_subrequest(const struct fetch *fetch, uint64_t depth, struct buffer *out)
{
    write_wants(fetch, false, out);
    buffer_add(out, fetch->search.wants.data, fetch->search.wants.length);
    write_option(out, DEEPEN, depth);
    buffer_add_text(out, "0000");
}

/* Whether it asks to deepen the clone at all its ends, and not only below what it wants. */
static bool moves_every_end(const struct fetch *fetch)
{
    return fetch->has[DEEPEN] && (fetch->relative || fetch->numbers[DEEPEN] >= UNSHALLOW);
}

static enum filter_step refuse(const struct inspection *inspection, const char *detail)
{
    inspection_refuse(inspection, REASON_NOT_A_FETCH, detail);
    return FILTER_REFUSE;
}

static enum filter_step write_fetch(const struct inspection *inspection, const struct fetch *fetch,
                                    struct buffer *out)
{
    AUTO_STRINGS struct strings shallows = {0};
    bool complete = true;
    for (size_t i = 0; i < fetch->shallows.count; i++)
        complete &= add_if_advertised(inspection, &shallows, fetch->shallows.items[i]);
    if (!complete && moves_every_end(fetch))
        return refuse(inspection,
                      "the shallow clone has an end outside the history that is fetched");
    write_wants(fetch, fetch->relative, out);
    write_ids(out, "shallow ", &shallows, "");
    for (enum option option = DEEPEN; option <= DEEPEN_SINCE; option++)
        if (fetch->has[option])
            write_option(out, option, fetch->numbers[option]);
    buffer_add_text(out, "0000");
    /* A server that is not told where a shallow history ends would take a `have` for all of it. */
    if (complete)
        write_ids(out, "have ", &fetch->haves, "");
    if (fetch->done)
        git_write_line(out, "done", "", "");
    else if (fetch->flushes > 1)
        buffer_add_text(out, "0000");
    return FILTER_SEND;
}

/* How far below the wanted commits the fetch could move an end of the clone. */
static uint64_t depth_affected(const struct fetch *fetch)
{
    if (fetch->wants.count == 0)
        return 0;
    if (fetch->has[DEEPEN_SINCE] || moves_every_end(fetch))
        return SEARCH_DEPTH_MAX;
    return size_min(fetch->numbers[DEEPEN], SEARCH_DEPTH_MAX);
}

static bool read_fetch(struct inspection *inspection, struct buffer *body)
{
    struct fetch *fetch = inspection->state = xalloc(sizeof *fetch);
    AUTO_FREE char *line = NULL;
    bool good = !inspection->gzipped || gunzip(body);
    while (good && body->length) {
        good = git_read_line(body, &line) == PARSE_DONE &&
               (!line || take_line(inspection, fetch, line));
        fetch->flushes += !line;
    }
    buffer_free(body);
    sort_ids(&fetch->shallows);
    fetch->search = (struct shallow_search){&fetch->shallows, .depth = depth_affected(fetch)};
    return good;
}

static enum filter_step step(struct inspection *inspection, struct buffer *held, bool ended)
{
    struct fetch *fetch = inspection->state;
    uint64_t depth;
    if (!ended)
        return FILTER_HOLD;
    if (!fetch && !read_fetch(inspection, held))
        return FILTER_REFUSE;
    if (fetch && !shallow_take_answer(&fetch->search, inspection, held))
        return refuse(inspection,
                      "the server would not say if the shallow clone's ends are its commits");
    fetch = inspection->state;
    if (inspection->record->rule->locked &&
        fetch->wants.count + fetch->shallows.count + fetch->haves.count > LOCK_GIT_IDS)
        return refuse(inspection, "it names more commits than a fetch under a lock may");
    if (shallow_next_subrequest(&fetch->search, inspection, &depth)) {
        write_subrequest(fetch, depth, held);
        return FILTER_SUBREQUEST;
    }
    enum filter_step last = write_fetch(inspection, fetch, held);
    inspection_end_operation(inspection);
    return last;
}

static void release(void *state)
{
    struct fetch *fetch = state;
    strings_free(&fetch->wants);
    strings_free(&fetch->shallows);
    strings_free(&fetch->haves);
    buffer_free(&fetch->search.wants);
    free(fetch);
}

static const struct body_filter filter = {step, REASON_NOT_A_FETCH,
                                          "the shallow clone ends too far back"};

const struct operation git_fetch = {PROTOCOL_GIT_FETCH, GIT_AGENT,
                                    "application/x-git-upload-pack-request", .filter = &filter,
                                    .release = release};
