#include "proxy/credential/range.h"

#include "base/text.h"

#include <string.h>

/* What a Content-Range says. `total` is 0 if it is not known. */
struct content_range {
    uint64_t first, last, total;
};

static bool take_number(const char **text, uint64_t *number)
{
    const char *start = *text;
    *text += strspn(start, "0123456789");
    return text_number(start, (size_t)(*text - start), INT64_MAX, number);
}

static bool take_word(const char **text, const char *word)
{
    if (strncasecmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    return true;
}

bool range_parse(const char *text, struct range *range)
{
    *range = (struct range){.last = INT64_MAX};
    if (!text || !take_word(&text, "bytes="))
        return false;
    range->suffix = *text == '-';
    if (!range->suffix && !take_number(&text, &range->first))
        return false;
    if (!take_word(&text, "-"))
        return false;
    if ((*text || range->suffix) && !take_number(&text, &range->last))
        return false;
    return !*text && range->first <= range->last;
}

void range_set(struct fields *fields, const struct range *range)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "bytes=");
    if (!range->suffix)
        buffer_format(&text, "%ju", (uintmax_t)range->first);
    buffer_add_text(&text, "-");
    if (range->suffix || range->last < INT64_MAX)
        buffer_format(&text, "%ju", (uintmax_t)range->last);
    fields_set(fields, "Range", buffer_text(&text));
}

static uint64_t less(uint64_t number, uint64_t by)
{
    return number > by ? number - by : 0;
}

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

void margins_add(struct margins *margins, uint64_t size, struct head *request)
{
    margins->asked = range_parse(fields_get(&request->fields, "range"), &margins->wanted);
    if (!margins->asked)
        return;
    struct range wider = margins->wanted;
    wider.first = less(wider.first, size);
    wider.last = lesser(wider.last + size, INT64_MAX);
    range_set(&request->fields, &wider);
}

static bool parse_content_range(const char *text, struct content_range *range)
{
    *range = (struct content_range){0};
    if (!text || !take_word(&text, "bytes "))
        return false;
    if (!take_number(&text, &range->first) || !take_word(&text, "-"))
        return false;
    if (!take_number(&text, &range->last) || !take_word(&text, "/"))
        return false;
    if (!take_word(&text, "*") && !take_number(&text, &range->total))
        return false;
    if (range->total)
        range->last = lesser(range->last, range->total - 1);
    return !*text && range->first <= range->last;
}

uint64_t range_start_of(const struct head *response)
{
    struct content_range sent;
    return parse_content_range(fields_get(&response->fields, "content-range"), &sent) ? sent.first
                                                                                      : 0;
}

void range_mark_whole(struct head *response)
{
    if (response->status != 200 || !response->has_length || response->length == 0)
        return;
    AUTO_FREE char *range =
        xformat("bytes 0-%ju/%ju", (uintmax_t)response->length - 1, (uintmax_t)response->length);
    response->status = 206;
    text_replace(&response->phrase, xstrdup("Partial Content"));
    fields_set(&response->fields, "Content-Range", range);
}

/* A list's pages are numbered in other units, or in none. */
static bool is_part_in_bytes(const struct margins *margins, const struct head *request,
                             const struct head *response)
{
    const char *range = fields_get(&response->fields, "content-range");
    bool bytes = range && (margins->asked || strcasestr(range, "bytes"));
    if (response->status == 206)
        return bytes || !range;
    return response->status == 200 && bytes && (margins->asked || !head_has_body(request));
}

/* Takes `range`, from the heap. */
static void describe(struct margins *margins, struct head *response, char *range)
{
    /* These are of the bytes that the server sent. */
    static const char *const digests[] = {"content-digest", "content-md5", "x-ms-content-crc64"};
    for (size_t i = 0; i < COUNT(digests); i++)
        fields_remove(&response->fields, digests[i]);
    fields_set(&response->fields, "Content-Range", range);
    memory_forget(range);
    margins->cutting = true;
    if (response->has_length)
        response->length = margins->take;
}

static bool plan_cut(struct margins *margins, uint64_t size, const struct content_range *sent,
                     struct head *response)
{
    const struct range *wanted = &margins->wanted;
    bool at_end = sent->last + 1 == sent->total;
    if (wanted->suffix && !at_end)
        return false;
    uint64_t first = wanted->suffix ? less(sent->total, wanted->last) : wanted->first;
    uint64_t end = at_end ? sent->total : less(sent->last + 1, size);
    if (!wanted->suffix)
        end = lesser(end, wanted->last + 1);
    if (sent->total && first >= sent->total) {
        response->status = 416;
        text_replace(&response->phrase, xstrdup("Range Not Satisfiable"));
        describe(margins, response, xformat("bytes */%ju", (uintmax_t)sent->total));
        return true;
    }
    if (sent->first > less(first, size) || first >= end)
        return false;
    AUTO_FREE char *total = sent->total ? xformat("%ju", (uintmax_t)sent->total) : xstrdup("*");
    margins->skip = first - sent->first;
    margins->take = end - first;
    describe(margins, response,
             xformat("bytes %ju-%ju/%s", (uintmax_t)first, (uintmax_t)end - 1, total));
    return true;
}

bool margins_plan(struct margins *margins, uint64_t size, const struct head *request,
                  struct head *response)
{
    struct content_range sent;
    if (!is_part_in_bytes(margins, request, response))
        return true;
    if (!parse_content_range(fields_get(&response->fields, "content-range"), &sent))
        return false;
    if (response->has_length && response->length != sent.last + 1 - sent.first)
        return false;
    bool whole = sent.first == 0 && sent.last + 1 == sent.total;
    if (whole && (!margins->asked || response->status == 200))
        return true;
    return margins->asked && plan_cut(margins, size, &sent, response);
}

void margins_cut(struct margins *margins, struct buffer *part)
{
    AUTO_BUFFER struct buffer whole = {0};
    if (!margins->cutting)
        return;
    size_t skipped = (size_t)lesser(margins->skip, part->length);
    size_t taken = (size_t)lesser(margins->take, part->length - skipped);
    margins->skip -= skipped;
    margins->take -= taken;
    buffer_move(&whole, part, part->length);
    buffer_drop(&whole, skipped);
    buffer_move(part, &whole, taken);
}
