#include "proxy/audit/denials.h"

#include "base/text.h"

#include <stdlib.h>

enum {
    GROUPS_MAX = 40
};

struct denial {
    struct target target;
    enum reason reason;
    char *explanation, *advice;
    bool failure;
    uint64_t count;
};

void denials_add(struct denials *denials, const struct record *record)
{
    /* Many programs ask for the names of addresses, and carry on without them. */
    if (text_ends(record->target.name.text, ".arpa"))
        return;
    for (size_t i = 0; i < denials->count; i++) {
        struct denial *group = &denials->groups[i];
        if (group->reason == record->reason && target_equal(&group->target, &record->target)) {
            group->count++;
            return;
        }
    }
    if (denials->count == GROUPS_MAX) {
        denials->unlisted++;
        return;
    }
    *APPEND(denials->groups, denials->count) = (struct denial){record->target,
                                                               record->reason,
                                                               record_explain(record),
                                                               record_advise(record),
                                                               record_is_failure(record),
                                                               1};
}

static void format_section(const struct denials *denials, bool failure, const char *title,
                           struct buffer *out)
{
    for (size_t i = 0; i < denials->count; i++) {
        const struct denial *group = &denials->groups[i];
        if (group->failure != failure)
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
    format_section(denials, false, "egress: denied:\n", out);
    format_section(denials, true, "egress: allowed, but failed:\n", out);
    if (denials->unlisted)
        buffer_format(out, "  and %ju more, which are in the log or counted there\n",
                      (uintmax_t)denials->unlisted);
}

void denials_free(struct denials *denials)
{
    for (size_t i = 0; i < denials->count; i++) {
        free(denials->groups[i].explanation);
        free(denials->groups[i].advice);
    }
    free(denials->groups);
    *denials = (struct denials){0};
}
