#include "proxy/inspect/inspection.h"

#include "base/text.h"

enum {
    VALIDATOR_MAX = 256
};

static const char *condition_of(const struct fields *given)
{
    static const char *const names[] = {"if-range", "if-match", "if-unmodified-since"};
    const char *value = NULL;
    for (size_t i = 0; !value && i < COUNT(names); i++)
        value = fields_get(given, names[i]);
    return value;
}

static bool is_met(const char *condition, const char *tag, const char *date)
{
    return !condition || (tag && text_equal(condition, tag)) ||
           (date && text_equal(condition, date));
}

void resume_request(struct inspection *inspection, const struct fields *given, struct fields *out)
{
    struct locked *locked = &inspection->locked;
    const struct fetch_count *count = locked->count;
    const char *condition = condition_of(given);
    locked->resumes = range_parse(fields_get(given, "range"), &locked->wanted) &&
                      !locked->wanted.suffix && locked->wanted.last == INT64_MAX;
    if (!locked->resumes || !count)
        return;
    locked->condition = condition ? xstrdup(condition) : NULL;
    if (!count->cut_at || locked->wanted.first < count->cut_at ||
        !is_met(condition, count->tag, count->date))
        return;
    range_set(out, &(struct range){.first = count->cut_at, .last = INT64_MAX});
    /* A weak tag cannot be a range's condition: RFC 9110, section 13.1.5. */
    const char *validator = count->tag && !text_starts(count->tag, "W/") ? count->tag : count->date;
    if (validator)
        fields_add(out, "If-Range", validator);
}

void resume_choose_part(struct inspection *inspection)
{
    inspection->margins.asked = inspection->locked.resumes;
    inspection->margins.wanted = inspection->locked.wanted;
}

static char *copy_field(const struct head *response, const char *name)
{
    const char *value = fields_get(&response->fields, name);
    return value && strlen(value) <= VALIDATOR_MAX ? xstrdup(value) : NULL;
}

void resume_response(struct inspection *inspection, struct head *response)
{
    struct locked *locked = &inspection->locked;
    struct fetch_count *count = locked->count;
    locked->downloading = response->status == 200 || response->status == 206;
    if (!locked->downloading)
        return;
    locked->received = response->status == 206 ? range_start_of(response) : 0;
    count->cut_at = locked->received ? count->cut_at : 0;
    text_replace(&count->tag, copy_field(response, "etag"));
    text_replace(&count->date, copy_field(response, "last-modified"));
    if (locked->resumes && is_met(locked->condition, count->tag, count->date))
        range_mark_whole(response);
}

void resume_note_cut(const struct inspection *inspection)
{
    const struct locked *locked = &inspection->locked;
    if (locked->downloading && locked->received >> LOCK_STOP_BITS == 0)
        locked->count->cut_at = locked->received;
}
