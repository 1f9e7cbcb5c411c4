#include "proxy/inspect/protocols/git/fetch_body.h"

#include "base/text.h"
#include "proxy/inspect/protocols/git/git.h"

#include <stdlib.h>

#define FORMAT "object-format="

enum {
    FILTER_MAX = 256
};

static const char *const words[FETCH_WORDS] = {
    "object-format=sha1", "object-format=sha256", "thin-pack", "no-progress", "include-tag",
    "ofs-delta",
    /* Version 0 */
    "multi_ack", "multi_ack_detailed", "no-done", "side-band", "side-band-64k", "shallow",
    "deepen-since", "deepen-not", "filter", "allow-tip-sha1-in-want",
    "allow-reachable-sha1-in-want",
    /* Version 2 */
    "sideband-all", "wait-for-done", "peel", "symrefs", "unborn"};

static const char *const commands[] = {[FETCH_OBJECTS] = "command=fetch",
                                       [FETCH_REFS] = "command=ls-refs",
                                       [FETCH_BUNDLES] = "command=bundle-uri"};

/* An agent's name and a session's id are left out, and the server does without them. */
static bool take_word(struct fetch_body *body, const char *word)
{
    for (enum fetch_command command = FETCH_OBJECTS; command <= FETCH_BUNDLES; command++) {
        if (text_equal(word, commands[command])) {
            body->command = command;
            return true;
        }
    }
    for (size_t i = 0; i < COUNT(words); i++)
        if (text_equal(word, words[i]))
            return body->words[i] = true;
    if (text_equal(word, "deepen-relative"))
        return body->relative = true;
    if (text_equal(word, "done"))
        return body->done = true;
    return text_starts(word, "agent=") || text_starts(word, "session-id=");
}

static bool take_id(struct strings *ids, const char *id)
{
    if (git_is_id(id))
        strings_add(ids, id);
    return git_is_id(id);
}

static bool take_want(struct fetch_body *body, char *rest)
{
    if (!take_id(&body->wants, strsep(&rest, " ")))
        return false;
    for (const char *word; (word = strsep(&rest, " "));)
        if (!text_starts(word, "command=") && !text_equal(word, "done"))
            take_word(body, word);
    return true;
}

static bool take_line(struct fetch_body *body, char *line)
{
    const char *verb = strsep(&line, " ");
    if (!line || text_starts(verb, "agent="))
        return take_word(body, verb);
    if (text_equal(verb, "want"))
        return take_want(body, line);
    if (text_equal(verb, "have") || text_equal(verb, "shallow"))
        return take_id(*verb == 'h' ? &body->haves : &body->shallows, line);
    if (text_equal(verb, "deepen"))
        return body->has_depth = text_number(line, strlen(line), UINT32_MAX, &body->depth);
    if (text_equal(verb, "deepen-since"))
        return body->has_since = text_number(line, strlen(line), UINT32_MAX, &body->since);
    if (text_equal(verb, "filter")) {
        text_replace(&body->filter, xstrdup(line));
        return strlen(line) <= FILTER_MAX && text_made_of(line, ":=+%./_-");
    }
    if (text_equal(verb, "ref-prefix")) {
        strings_add(&body->prefixes, line);
        return !*line || git_is_ref(line);
    }
    if (text_equal(verb, "want-ref") || text_equal(verb, "deepen-not")) {
        strings_adopt(&body->named, xformat("%s %s", verb, line));
        return git_is_ref(line);
    }
    return text_equal(verb, "packfile-uris"); /* without which the server sends it all itself */
}

bool fetch_body_read(struct fetch_body *body, struct buffer *in, const char **fault)
{
    AUTO_FREE char *line = NULL;
    while (in->length) {
        *fault = "its body is not in git's protocol";
        if (git_read_line(in, &line) != PARSE_DONE)
            return false;
        *fault = "it has a command or an argument that is not known";
        if (line && !take_line(body, line))
            return false;
        body->markers += !line && body->markers < 2;
    }
    return true;
}

void ids_sort(const struct strings *ids)
{
    if (ids->count)
        qsort(ids->items, ids->count, sizeof *ids->items, git_compare_ids);
}

static void write_each(struct buffer *out, const char *verb, const struct strings *items,
                       const char *after_first)
{
    ids_sort(items);
    for (size_t i = 0; i < items->count; i++)
        if (i == 0 || !text_equal(items->items[i], items->items[i - 1]))
            git_write_line(out, "%s%s%s", verb, items->items[i], i ? "" : after_first);
}

static void write_wants(const struct fetch_body *body, bool only_format, struct buffer *out)
{
    AUTO_BUFFER struct buffer chosen = {0};
    for (size_t i = 0; i < COUNT(words); i++)
        if (body->words[i] && (!only_format || text_starts(words[i], FORMAT)))
            buffer_format(&chosen, " %s", words[i]);
    buffer_add_text(&chosen, body->relative && !only_format ? " deepen-relative" : "");
    write_each(out, "want ", &body->wants, buffer_text(&chosen));
}

static void write_extent(const struct fetch_body *body, struct buffer *out)
{
    write_each(out, "shallow ", &body->shallows, "");
    if (body->has_depth)
        git_write_line(out, "deepen %ju", (uintmax_t)body->depth);
    if (body->has_since)
        git_write_line(out, "deepen-since %ju", (uintmax_t)body->since);
    write_each(out, "", &body->named, "");
    if (body->filter)
        git_write_line(out, "filter %s", body->filter);
}

static void write_version_0(const struct fetch_body *body, struct buffer *out)
{
    write_wants(body, false, out);
    write_extent(body, out);
    buffer_add_text(out, "0000");
    write_each(out, "have ", &body->haves, "");
    if (body->done)
        git_write_line(out, "done");
    else if (body->markers > 1)
        buffer_add_text(out, "0000");
}

static void write_words(const struct fetch_body *body, bool formats, struct buffer *out)
{
    for (size_t i = 0; i < COUNT(words); i++)
        if (body->words[i] && text_starts(words[i], FORMAT) == formats)
            git_write_line(out, "%s", words[i]);
}

static void write_version_2(const struct fetch_body *body, struct buffer *out)
{
    git_write_line(out, "%s", commands[body->command]);
    write_words(body, true, out);
    buffer_add_text(out, "0001");
    write_words(body, false, out);
    if (body->relative)
        git_write_line(out, "deepen-relative");
    write_each(out, "ref-prefix ", &body->prefixes, "");
    write_extent(body, out);
    write_each(out, "want ", &body->wants, "");
    write_each(out, "have ", &body->haves, "");
    if (body->done)
        git_write_line(out, "done");
    buffer_add_text(out, "0000");
}

void fetch_body_write(struct fetch_body *body, struct buffer *out)
{
    (body->command == FETCH_VERSION_0 ? write_version_0 : write_version_2)(body, out);
}

void fetch_body_write_search(struct fetch_body *body, const struct buffer *more, uint64_t depth,
                             struct buffer *out)
{
    write_wants(body, true, out);
    buffer_add(out, more->data, more->length);
    git_write_line(out, "deepen %ju", (uintmax_t)depth);
    buffer_add_text(out, "0000");
}

void fetch_body_free(struct fetch_body *body)
{
    struct strings *const lists[] = {&body->wants, &body->shallows, &body->haves, &body->prefixes,
                                     &body->named};
    for (size_t i = 0; i < COUNT(lists); i++)
        strings_free(lists[i]);
    memory_forget(body->filter);
}
