/*
 * The commands at the start of a push. They are sent as they came, so that the body keeps its
 * length, and must be in the one form that every server reads alike.
 */
#include "proxy/inspect/protocols/git/git.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    COMMANDS_MAX = 1000,
    BAND_DATA = 1,
    BAND_MESSAGE = 2,
    BAND_ERROR = 3
};

struct push {
    size_t read; /* of the body */
    bool has_capabilities, side_band, reports, has_options;
    bool listed; /* all its commands have been read */
};

static enum filter_step refuse(const struct inspection *inspection, const char *detail)
{
    return inspection_refuse_body(inspection, REASON_NOT_A_PUSH, detail);
}

static void take_capabilities(struct push *push, char *rest)
{
    push->has_capabilities = true;
    for (const char *word; (word = strsep(&rest, " \n"));) {
        push->side_band |= text_equal(word, "side-band-64k");
        push->reports |= text_starts(word, "report-status");
        push->has_options |= strstr(word, "push-options") != NULL;
    }
}

/* Each is noted as "REF OLD NEW". */
static bool take_command(struct inspection *inspection, char *line)
{
    const char *old = strsep(&line, " "), *new = strsep(&line, " "), *ref = line;
    if (!git_is_id(old) || !git_is_id(new) || strlen(old) != strlen(new) || !ref ||
        !git_is_ref(ref) || !text_starts(ref, "refs/") || text_ends(ref, "/"))
        return false;
    strings_adopt(&inspection->refs, xformat("%s %s %s", ref, old, new));
    return true;
}

/* Gives what is wrong with it, or NULL. */
static const char *take_line(struct inspection *inspection, const uint8_t *bytes, size_t size)
{
    struct push *push = inspection->state;
    size -= size && bytes[size - 1] == '\n';
    AUTO_FREE char *line = memcpy(xalloc(size + 1), bytes, size);
    size_t length = strlen(line);
    if (length < size) {
        if (push->has_capabilities || inspection->refs.count ||
            length + 1 + strlen(line + length + 1) < size)
            return "it gives its capabilities twice";
        take_capabilities(push, line + length + 1);
    }
    if (text_equal(line, "push-cert"))
        return "it is signed";
    if (text_starts(line, "shallow ") && git_is_id(line + strlen("shallow ")))
        return NULL;
    if (inspection->refs.count == COMMANDS_MAX)
        return "it changes too many refs";
    return take_command(inspection, line) ? NULL : "one of its commands is malformed";
}

static enum reason judge(const struct rule *rule, const char *command)
{
    AUTO_FREE char *ref = xstrndup(command, strcspn(command, " "));
    const char *new = strrchr(command, ' ') + 1;
    if (!rule_allows_ref(rule, ref))
        return REASON_REF;
    return rule->deletes_refs || new[strspn(new, "0")] ? REASON_ALLOWED : REASON_REF_DELETION;
}

/* Options can have a server do more, such as merge the branch into another. */
static enum filter_step judge_all(const struct inspection *inspection)
{
    const struct push *push = inspection->state;
    for (size_t i = 0; i < inspection->refs.count; i++) {
        const char *command = inspection->refs.items[i];
        AUTO_FREE char *ref = xstrndup(command, strcspn(command, " "));
        enum reason reason = judge(inspection->record->rule, command);
        if (reason != REASON_ALLOWED)
            return inspection_refuse_body(inspection, reason, ref);
    }
    return push->has_options ? refuse(inspection, "it has options") : FILTER_SEND;
}

/* Before a large push, git sends an empty one to see whether it is let in. */
static enum filter_step end_commands(const struct inspection *inspection, const struct buffer *held,
                                     bool ended)
{
    struct push *push = inspection->state;
    push->listed = inspection->refs.count > 0;
    if (push->listed)
        return judge_all(inspection);
    if (held->length > push->read + GIT_LENGTH_DIGITS)
        return refuse(inspection, "it has data, and no command");
    return ended ? FILTER_SEND : FILTER_HOLD;
}

static enum filter_step read_commands(struct inspection *inspection, const struct buffer *held,
                                      bool ended)
{
    struct push *push = inspection->state;
    if (inspection->coding != CODING_NONE)
        return refuse(inspection, "it is compressed");
    while (push->read < held->length) {
        struct reader in = reader_over(held->data + push->read, held->length - push->read);
        size_t length;
        enum parse result = git_peek_line(in, &length);
        if (result == PARSE_NEED_MORE)
            break;
        if (result != PARSE_DONE || (length && length <= GIT_LENGTH_DIGITS))
            return refuse(inspection, "its body is not in git's protocol");
        if (length == 0)
            return end_commands(inspection, held, ended);
        const char *fault =
            take_line(inspection, in.at + GIT_LENGTH_DIGITS, length - GIT_LENGTH_DIGITS);
        if (fault)
            return refuse(inspection, fault);
        push->read += length;
    }
    return ended ? refuse(inspection, "its commands are cut short") : FILTER_HOLD;
}

/* `egress learn` only takes notes. */
static enum filter_step step(struct inspection *inspection, struct buffer *held, bool ended)
{
    struct record *record = inspection->record;
    if (!inspection->state)
        inspection->state = xalloc(sizeof(struct push));
    enum filter_step next = read_commands(inspection, held, ended);
    if (next != FILTER_REFUSE || !record->rule->learns)
        return next;
    record->reason = inspection_refuse(inspection, REASON_ALLOWED, "write");
    return FILTER_SEND;
}

static void write_band(struct buffer *out, int band, struct buffer *content)
{
    buffer_format(out, "%04zx%c", GIT_LENGTH_DIGITS + 1 + content->length, band);
    buffer_move(out, content, content->length);
}

/* Takes the line. */
static void write_status(const struct push *push, struct buffer *line, struct buffer *out)
{
    if (push->side_band)
        write_band(out, BAND_DATA, line);
    buffer_move(out, line, line->length);
}

static void write_report(const struct inspection *inspection, struct buffer *out)
{
    AUTO_BUFFER struct buffer line = {0};
    const struct record *record = inspection->record;
    git_write_line(&line, "unpack ok");
    write_status(inspection->state, &line, out);
    for (size_t i = 0; i < inspection->refs.count; i++) {
        const char *command = inspection->refs.items[i];
        enum reason reason = judge(record->rule, command);
        if (record->reason == REASON_NOT_A_PUSH)
            reason = record->reason;
        git_write_line(&line, "ng %.*s egress: %s", (int)strcspn(command, " "), command,
                       reason == REASON_ALLOWED ? "another ref of this push was denied"
                                                : reason_meaning(reason));
        write_status(inspection->state, &line, out);
    }
    buffer_add_text(&line, "0000");
    write_status(inspection->state, &line, out);
}

/* git prints the body of a 403 only before a push, so this is a 200 that rejects each ref. */
static bool answer(const struct inspection *inspection, struct head *head, struct buffer *body)
{
    const struct push *push = inspection->state;
    if (!push->reports || (!push->listed && !push->side_band))
        return false;
    AUTO_BUFFER struct buffer words = *body;
    *body = (struct buffer){0};
    words.length = size_min(words.length, HEAD_MAX / 2);
    if (push->side_band)
        write_band(body, push->listed ? BAND_MESSAGE : BAND_ERROR, &words);
    if (push->listed)
        write_report(inspection, body);
    if (push->side_band)
        buffer_add_text(body, "0000");
    head->status = 200;
    text_replace(&head->phrase, xstrdup("OK"));
    fields_set(&head->fields, "Content-Type", "application/x-git-receive-pack-result");
    return true;
}

static void add_accept(struct inspection *inspection, const struct fields *given,
                       struct head *request)
{
    (void)inspection, (void)given;
    fields_set(&request->fields, "Accept", "application/x-git-receive-pack-result");
}

static const struct body_filter filter = {step, .answer = answer};

const struct operation git_push = {
    PROTOCOL_GIT_PUSH,        GIT_AGENT,         "application/x-git-receive-pack-request",
    .add_fields = add_accept, .filter = &filter, .release = free};
