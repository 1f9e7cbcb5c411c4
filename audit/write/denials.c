#include "audit/write/denials.h"

#include "audit/fix.h"
#include "base/text.h"

#include <stdlib.h>

enum {
    GROUPS_MAX = 40,
    DROP_GROUPS_MAX = 10
};

enum section {
    SECTION_DENIED,
    SECTION_WAIVED,
    SECTION_FAILED
};

struct denial {
    struct target target;
    enum reason reason;
    char *explanation, *advice;
    enum section section;
    uint64_t count;
};

struct drop_group {
    struct target target;
    enum drop_cause cause;
    struct dropped names;
    char *advice;
};

void denials_add(struct denials *denials, const struct record *record)
{
    enum section section = record_is_failure(record) ? SECTION_FAILED
                           : record->waived          ? SECTION_WAIVED
                                                     : SECTION_DENIED;
    /* Many programs ask for the names of addresses, and carry on without them. */
    if (text_ends(record->target.name.text, ".arpa"))
        return;
    denials->denied |= section != SECTION_FAILED;
    recent_add(&denials->recent, record);
    /* Each package that a lock lacks is named, and each request has its fix, while there is room.
     */
    bool by_detail =
        *record->request && section != SECTION_FAILED && denials->count < GROUPS_MAX / 2;
    AUTO_FREE char *explanation = by_detail ? record_explain(record) : NULL;
    AUTO_FREE char *advice = by_detail ? fix_propose(record) : NULL;
    for (size_t i = 0; i < denials->count; i++) {
        struct denial *group = &denials->groups[i];
        if (group->reason == record->reason && target_equal(&group->target, &record->target) &&
            (!by_detail ||
             (text_equal(group->explanation, explanation) && text_equal(group->advice, advice)))) {
            group->count++;
            return;
        }
    }
    if (denials->count == GROUPS_MAX) {
        denials->unlisted++;
        return;
    }
    *APPEND(denials->groups, denials->count) = (struct denial){
        record->target, record->reason, record_explain(record), fix_propose(record), section, 1};
}

/* NULL if it is new, and there is no room for it. */
static struct drop_group *drop_group_for(struct denials *denials, const struct record *record,
                                         enum drop_cause cause)
{
    for (size_t i = 0; i < denials->drop_count; i++) {
        struct drop_group *group = &denials->drops[i];
        if (group->cause == cause && target_equal(&group->target, &record->target))
            return group;
    }
    if (denials->drop_count == DROP_GROUPS_MAX)
        return NULL;
    struct drop_group *group = APPEND(denials->drops, denials->drop_count);
    group->target = record->target;
    group->cause = cause;
    return group;
}

/* The advice names every header of the group. */
static void add_to_group(struct drop_group *group, const struct record *record,
                         const struct drop *drop)
{
    size_t before = group->names.count;
    dropped_add(&group->names, drop->name, drop->cause);
    if (group->names.count == before)
        return;
    struct record all = *record;
    all.dropped = group->names;
    text_replace(&group->advice, fix_propose_for_drop(&all, drop->cause));
}

void denials_add_dropped(struct denials *denials, const struct record *record)
{
    for (size_t i = 0; i < record->dropped.count; i++) {
        const struct drop *drop = &record->dropped.items[i];
        if (drop->cause == DROP_HARMLESS)
            continue;
        struct drop_group *group = drop_group_for(denials, record, drop->cause);
        denials->drops_unlisted |= !group;
        if (group)
            add_to_group(group, record, drop);
    }
}

/* A header's name is a token, and so is safe to print. */
static void format_drops(const struct denials *denials, struct buffer *out)
{
    if (denials->drop_count)
        buffer_add_text(out, "egress: allowed, but these headers were dropped:\n");
    for (size_t i = 0; i < denials->drop_count; i++) {
        const struct drop_group *group = &denials->drops[i];
        buffer_format(out, "  %s:", target_format(&group->target).text);
        for (size_t j = 0; j < group->names.count; j++)
            buffer_format(out, "%s %s", j ? "," : "", group->names.items[j].name);
        buffer_format(out, "%s\n      %s\n", group->names.more ? ", and more" : "", group->advice);
    }
    if (denials->drops_unlisted)
        buffer_add_text(out, "  and more, which are in the log\n");
}

static void format_section(const struct denials *denials, enum section section, const char *title,
                           struct buffer *out)
{
    for (size_t i = 0; i < denials->count; i++) {
        const struct denial *group = &denials->groups[i];
        if (group->section != section)
            continue;
        struct target_text target = target_format(&group->target);
        buffer_format(out, "%s  %s: %s [%s", title, target.text[0] ? target.text : "a request",
                      group->explanation, reason_code(group->reason));
        if (group->count > 1)
            buffer_format(out, ", %ju times", (uintmax_t)group->count);
        buffer_format(out, "]\n      %s\n", group->advice);
        title = "";
    }
}

void denials_format(const struct denials *denials, struct buffer *out)
{
    format_section(denials, SECTION_DENIED, "egress: denied:\n", out);
    format_section(denials, SECTION_WAIVED, "egress: passed only because of --audit:\n", out);
    format_section(denials, SECTION_FAILED, "egress: allowed, but failed:\n", out);
    if (denials->unlisted)
        buffer_format(out, "  and %ju more, which are in the log or counted there\n",
                      (uintmax_t)denials->unlisted);
    format_drops(denials, out);
}

void denials_free(struct denials *denials)
{
    for (size_t i = 0; i < denials->count; i++) {
        free(denials->groups[i].explanation);
        free(denials->groups[i].advice);
    }
    for (size_t i = 0; i < denials->drop_count; i++)
        free(denials->drops[i].advice);
    recent_free(&denials->recent);
    free(denials->groups);
    free(denials->drops);
    *denials = (struct denials){0};
}
