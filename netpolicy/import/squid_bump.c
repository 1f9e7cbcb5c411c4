/*
 * At each of three steps, Squid takes the first line whose ACLs match and whose action is possible
 * there. That is played through for a name in each list, and for a name in none.
 */
#include "netpolicy/import/squid_bump.h"

#include "base/text.h"
#include "netpolicy/parse/parse.h"

#include <stdlib.h>
#include <strings.h>

enum {
    STEPS = 3,
    LINES_MAX = 256
};

struct bump_line {
    const struct node *words;
    const struct acl *names; /* or NULL */
    bool negated;
    bool at[STEPS];
};

struct bump_lines {
    struct bump_line items[LINES_MAX];
    size_t count;
};

static bool has_action(const struct node *line, const char *action)
{
    return line->count > 1 && strcasecmp(line->items[0].text, "ssl_bump") == 0 &&
           (!action || strcasecmp(line->items[1].text, action) == 0);
}

static bool has_step(const struct acl *acl, size_t step)
{
    AUTO_FREE char *name = xformat("SslBump%zu", step + 1);
    for (size_t i = 0; i < acl->values.count; i++)
        if (strcasecmp(acl->values.items[i].text, name) == 0)
            return true;
    return false;
}

static bool read_term(struct bump_line *line, const struct acls *acls, const struct node *word,
                      struct error *error)
{
    bool negated = word->text[0] == '!';
    const struct acl *acl = acls_find(acls, word->text + negated);
    if (!acl)
        return fail_at(error, word, "no acl is named %s. Define it", word->text + negated);
    if (acl->kind == ACL_NAMES && !line->names &&
        (!negated || has_action(line->words, "terminate"))) {
        line->names = acl;
        line->negated = negated;
        return true;
    }
    if (acl->kind != ACL_STEP && acl->kind != ACL_ALL)
        return fail_at(error, word,
                       "beside ssl_bump terminate, each ssl_bump line can be translated only with "
                       "steps and one list of names, which only terminate may negate. Remove %s "
                       "from a copy of the file",
                       word->text);
    for (size_t step = 0; step < STEPS; step++)
        line->at[step] &= (acl->kind == ACL_ALL || has_step(acl, step)) != negated;
    return true;
}

static bool read_line(struct bump_lines *lines, const struct acls *acls, const struct node *words,
                      struct error *error)
{
    if (lines->count == LINES_MAX)
        return fail_at(error, words, "there are over %d ssl_bump lines. Join their lists",
                       LINES_MAX);
    struct bump_line *line = &lines->items[lines->count++];
    bool looks = has_action(words, "peek");
    if (!looks && !has_action(words, "splice") && !has_action(words, "bump") &&
        !has_action(words, "terminate"))
        return fail_at(error, &words->items[1],
                       "beside ssl_bump terminate, only peek, splice and bump can be translated. "
                       "Use those in a copy of the file");
    /* Once Squid has peeked at the server, it can no longer decrypt. */
    *line = (struct bump_line){words, .at = {true, true, !looks && !has_action(words, "bump")}};
    for (size_t i = 2; i < words->count; i++)
        if (!read_term(line, acls, &words->items[i], error))
            return false;
    return true;
}

/* For a name that is in `list` alone, or with NULL in none. */
static bool is_terminated(const struct bump_lines *lines, const struct acl *list)
{
    const struct bump_line *end = lines->items + lines->count;
    for (size_t step = 0; step < STEPS; step++) {
        const struct bump_line *line = lines->items;
        while (line < end &&
               !(line->at[step] && (!line->names || (line->names == list) != line->negated)))
            line++;
        if (line == end || !has_action(line->words, "peek"))
            return line < end && has_action(line->words, "terminate");
    }
    return false;
}

/* A name that another list has too may get as far as this line. */
static bool is_ever_terminated(const struct bump_lines *lines, const struct acl *list)
{
    for (const struct bump_line *line = lines->items; line < lines->items + lines->count; line++)
        if (line->names == list && !line->negated && has_action(line->words, "terminate"))
            return true;
    return is_terminated(lines, list);
}

static bool is_first_mention(const struct bump_lines *lines, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (lines->items[i].names == lines->items[index].names)
            return false;
    return lines->items[index].names;
}

bool bump_read(struct bump *bump, const struct acls *acls, const struct node *file,
               struct error *error)
{
    AUTO_FREE struct bump_lines *lines = xalloc(sizeof *lines);
    struct node *passing = &bump->passing.values;
    bool terminates = false;
    *bump = (struct bump){.passing = {.kind = ACL_NAMES, .values.kind = NODE_LIST}};
    for (size_t i = 0; i < file->count; i++)
        terminates |= has_action(&file->items[i], "terminate");
    for (size_t i = 0; terminates && i < file->count; i++)
        if (has_action(&file->items[i], NULL) && !read_line(lines, acls, &file->items[i], error))
            return false;

    bump->ends_others = is_terminated(lines, NULL);
    for (size_t i = 0; i < lines->count; i++) {
        const struct acl *list = lines->items[i].names;
        bump->decrypts |= has_action(lines->items[i].words, "bump");
        if (!is_first_mention(lines, i))
            continue;
        if (is_ever_terminated(lines, list)) {
            *APPEND(bump->ended, bump->ended_count) = list;
            continue;
        }
        passing->findings = list->values.findings;
        for (size_t j = 0; j < list->values.count; j++)
            *APPEND(passing->items, passing->count) = list->values.items[j];
    }
    return true;
}

void bump_free(struct bump *bump)
{
    free(bump->passing.values.items);
    free(bump->ended);
}
