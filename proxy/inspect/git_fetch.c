/* The body of a fetch, which is read whole and written afresh. */
#include "proxy/inspect/git.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    INFLATE_STEP = 1 << 16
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
                                           "deepen-relative",
                                           "object-format=sha1",
                                           "object-format=sha256"};

static const char *const numbered[] = {"deepen ", "deepen-since "};

struct fetch {
    struct strings wants, shallows, haves;
    bool capable[COUNT(capabilities)];
    char *options[COUNT(numbered)];
    bool unknown_shallow, done;
    int flushes;
};

static bool gunzip(struct buffer *body)
{
    z_stream stream = {.next_in = body->data, .avail_in = (uInt)body->length};
    struct buffer plain = {0};
    int result = inflateInit2(&stream, 16 + MAX_WBITS);
    while (result == Z_OK && plain.length <= GIT_REQUEST_MAX) {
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
    if (!id || !issued_find(inspection->issued, ISSUED_COMMIT, &inspection->record->target, id))
        return false;
    strings_add(ids, id);
    return true;
}

static bool take_option(struct fetch *fetch, const char *line)
{
    for (size_t i = 0; i < COUNT(numbered); i++) {
        uint64_t number;
        size_t start = strlen(numbered[i]);
        if (text_starts(line, numbered[i]) &&
            text_number(line + start, strlen(line + start), UINT32_MAX, &number)) {
            text_replace(&fetch->options[i], xformat("%s%ju", numbered[i], (uintmax_t)number));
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
        fetch->unknown_shallow |= !add_if_advertised(inspection, &fetch->shallows, id);
    } else if (text_equal(verb, "done")) {
        fetch->done = true;
    } else if (!text_equal(verb, "want") || !add_if_advertised(inspection, &fetch->wants, id)) {
        return false;
    }
    for (const char *word; (word = strsep(&line, " "));)
        for (size_t i = 0; i < COUNT(capabilities); i++)
            fetch->capable[i] |= text_equal(word, capabilities[i]);
    return true;
}

static void write_line(struct buffer *out, const char *verb, const char *id, const char *rest)
{
    buffer_format(out, "%04zx%s%s%s\n",
                  GIT_LENGTH_DIGITS + strlen(verb) + strlen(id) + strlen(rest) + 1, verb, id, rest);
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Sorted and once each, so that neither order nor repetition can carry anything. */
static void write_ids(struct buffer *out, const char *verb, const struct strings *ids,
                      const char *after_first)
{
    if (ids->count)
        qsort(ids->items, ids->count, sizeof *ids->items, compare_ids);
    for (size_t i = 0; i < ids->count; i++)
        if (i == 0 || !text_equal(ids->items[i], ids->items[i - 1]))
            write_line(out, verb, ids->items[i], i ? "" : after_first);
}

static void write_fetch(const struct fetch *fetch, struct buffer *out)
{
    AUTO_BUFFER struct buffer chosen = {0};
    for (size_t i = 0; i < COUNT(capabilities); i++)
        if (fetch->capable[i])
            buffer_format(&chosen, " %s", capabilities[i]);
    write_ids(out, "want ", &fetch->wants, buffer_text(&chosen));
    write_ids(out, "shallow ", &fetch->shallows, "");
    for (size_t i = 0; i < COUNT(fetch->options); i++)
        if (fetch->options[i])
            write_line(out, fetch->options[i], "", "");
    buffer_add_text(out, "0000");
    /* A server that is not told where a shallow history ends would take a `have` for all of it. */
    if (!fetch->unknown_shallow)
        write_ids(out, "have ", &fetch->haves, "");
    if (fetch->done)
        write_line(out, "done", "", "");
    else if (fetch->flushes > 1)
        buffer_add_text(out, "0000");
}

enum reason git_rewrite_request(struct inspection *inspection, struct buffer *out)
{
    struct buffer *body = &inspection->held;
    struct fetch fetch = {0};
    AUTO_FREE char *line = NULL;
    bool good = !inspection->gzipped || gunzip(body);
    while (good && body->length) {
        good = git_read_line(body, &line) == PARSE_DONE &&
               (!line || take_line(inspection, &fetch, line));
        fetch.flushes += !line;
    }
    if (good)
        write_fetch(&fetch, out);
    strings_free(&fetch.wants);
    strings_free(&fetch.shallows);
    strings_free(&fetch.haves);
    for (size_t i = 0; i < COUNT(fetch.options); i++)
        free(fetch.options[i]);
    buffer_free(body);
    return good ? REASON_ALLOWED : REASON_NOT_A_FETCH;
}
