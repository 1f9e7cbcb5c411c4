#include "egress/approval/approver.h"

#include "base/os/file.h"
#include "base/text.h"
#include "netpolicy/parse/parse.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A column counts characters, and a byte order mark is none. */
static size_t offset_of(const char *text, const struct node *node)
{
    const char *at = text_starts(text, "\xef\xbb\xbf") ? text + 3 : text;
    for (size_t line = 1; line < node->line && *at; at++)
        line += *at == '\n';
    for (size_t column = 1; column < node->column && *at; column++)
        for (at++; (*at & 0xc0) == 0x80;)
            at++;
    return (size_t)(at - text);
}

/* Where the entry goes, and in what words. It comes first in its list. */
static char *word_entry(const char *text, const struct node *root, const char *entry, size_t *place)
{
    const struct node *list = node_get(root, "allow");
    const char *end = strstr(text, "\r\n") ? "\r\n" : "\n";
    bool in_braces = root->kind == NODE_MAP && text[offset_of(text, root)] == '{';
    if (!list && in_braces) {
        *place = offset_of(text, root) + 1;
        return xformat("\"allow\": [%s]%s", entry, root->count ? ", " : "");
    }
    if (!list) {
        *place = strlen(text);
        return xformat("%sallow:%s  - %s%s", *text && !text_ends(text, "\n") ? end : "", end, entry,
                       end);
    }
    *place = offset_of(text, list);
    if (list->kind == NODE_EMPTY)
        return xformat(" [%s]", entry);
    if (text[*place] == '[') {
        ++*place;
        return xformat("%s%s", entry, list->count ? ", " : "");
    }
    *place = offset_of(text, &(struct node){.line = list->items[0].line, .column = 1});
    return xformat("%*s- %s%s", (int)strspn(text + *place, " "), "", entry, end);
}

static bool count_rules(const char *path, struct buffer *text, size_t *count, struct error *error)
{
    struct policy policy;
    policy_init(&policy);
    bool sound = policy_parse(&policy, path, text->data, text->length, error);
    *count = policy.rule_count;
    policy_free(&policy);
    return sound;
}

/* It keeps its inode, since `egress run` stops if its policy is replaced. */
static bool overwrite(const char *path, const struct buffer *text, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    /* With the room taken first, a full disk cannot leave half of it. */
    if (fd >= 0 && (errno = posix_fallocate(fd, 0, (off_t)text->length)) == 0 &&
        fd_write_all(fd, text->data, text->length))
        return true;
    return fail_errno(error, "cannot write %s", path);
}

bool answer_save(const char *path, const struct target *target, enum approved_access access,
                 struct error *error)
{
    AUTO_BUFFER struct buffer old = {0}, changed = {0};
    AUTO_NODE struct node root = {0};
    AUTO_FREE char *entry =
        xformat("{\"host\": \"%s\", \"access\": \"%s\", \"ports\": [%u]}", target->name.text,
                access_name(approved_rule_access(access, target->port)), target->port);
    size_t before, after, place;
    if ((faccessat(AT_FDCWD, path, F_OK, 0) == 0 && !policy_file_read(path, &old, error)) ||
        !document_parse(&root, path, buffer_text(&old), old.length, NULL, error) ||
        !count_rules(path, &old, &before, error))
        return false;
    AUTO_FREE char *words = word_entry(buffer_text(&old), &root, entry, &place);
    buffer_add(&changed, buffer_text(&old), place);
    buffer_add_text(&changed, words);
    buffer_add(&changed, buffer_text(&old) + place, old.length - place);
    if (count_rules(path, &changed, &after, error) && after == before + 1)
        return overwrite(path, &changed, error);
    return fail(error, "the rule does not fit into %s as that is written. Add it yourself: %s",
                path, entry);
}
