#include "netpolicy/import/squid_acl.h"

#include "base/os/file.h"
#include "base/text.h"
#include "netpolicy/import/format.h"
#include "netpolicy/parse/encoding.h"
#include "netpolicy/parse/parse.h"
#include "netpolicy/parse/source.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct acl *acls_find(const struct acls *acls, const char *name)
{
    AUTO_FREE char *key = text_map(xstrdup(name), tolower);
    return map_get(&acls->by_name, key);
}

static struct acl *define(struct acls *acls, const char *name, const char *type, enum acl_kind kind)
{
    struct acl *acl = (struct acl *)acls_find(acls, name);
    if (acl)
        return acl;
    acl = xalloc(sizeof *acl);
    *acl = (struct acl){text_map(xstrdup(name), tolower),
                        text_map(xstrdup(type), tolower),
                        kind,
                        {.kind = NODE_LIST}};
    map_put(&acls->by_name, acl->name, acl);
    return acl;
}

void acls_init(struct acls *acls)
{
    *acls = (struct acls){0};
    define(acls, "all", "src", ACL_ALL);
    define(acls, "localhost", "src", ACL_CLIENT);
    define(acls, "manager", "proto", ACL_NEVER);
    define(acls, "to_localhost", "dst", ACL_NEVER);
    define(acls, "to_linklocal", "dst", ACL_NEVER);
    define(acls, "CONNECT", "method", ACL_CONNECT);
}

static void acl_free(void *value)
{
    struct acl *acl = value;
    node_free(&acl->values);
    free(acl->name);
    free(acl->type);
    free(acl);
}

void acls_free(struct acls *acls)
{
    map_free(&acls->by_name, acl_free);
    strings_free(&acls->files);
}

static enum acl_kind kind_of(const char *type)
{
    static const struct {
        const char *type;
        enum acl_kind kind;
    } kinds[] = {{"dstdomain", ACL_NAMES},   {"ssl::server_name", ACL_NAMES},
                 {"dst", ACL_ADDRESSES},     {"port", ACL_PORTS},
                 {"method", ACL_CONNECT},    {"src", ACL_CLIENT},
                 {"proxy_auth", ACL_CLIENT}, {"at_step", ACL_STEP}};
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (strcasecmp(type, kinds[i].type) == 0)
            return kinds[i].kind;
    return ACL_OTHER;
}

static bool parse_ports(const char *text, uint64_t *first, uint64_t *last)
{
    size_t length = strcspn(text, "-");
    const char *end = text[length] ? text + length + 1 : text;
    return text_number(text, length, UINT16_MAX, first) &&
           text_number(end, strlen(end), UINT16_MAX, last);
}

bool acl_has_port(const struct acl *acl, uint16_t port)
{
    uint64_t first, last;
    for (size_t i = 0; i < acl->values.count; i++)
        if (parse_ports(acl->values.items[i].text, &first, &last) && first <= port && port <= last)
            return true;
    return false;
}

void acl_index_names(const struct acl *acl, struct map *index)
{
    for (size_t i = 0; i < acl->values.count; i++) {
        char *name = text_map(xstrdup(acl->values.items[i].text), tolower);
        if (map_get(index, name))
            free(name);
        else
            map_put(index, name, name);
    }
}

bool acl_index_covers(const struct map *index, const char *value)
{
    AUTO_FREE char *dotted = text_map(xformat("%s%s", *value == '.' ? "" : ".", value), tolower);
    if (*value != '.' && map_get(index, dotted + 1))
        return true;
    for (const char *zone = dotted; zone; zone = strchr(zone + 1, '.'))
        if (map_get(index, zone))
            return true;
    return false;
}

static bool add_value(void *into, const struct node *word, struct error *error)
{
    struct acl *acl = into;
    uint64_t first, last;
    struct cidr cidr;
    if (acl->kind == ACL_PORTS && !parse_ports(word->text, &first, &last))
        return fail_at(error, word, "\"%s\" is not a port. Write 443, or 1025-65535", word->text);
    if (acl->kind == ACL_ADDRESSES && !pattern_parse_range(&cidr, word->text, error))
        return fail_place(error, word);
    const char *colon = strrchr(word->text, ':');
    if (acl->kind == ACL_NAMES && colon && !text_starts(colon, "://"))
        return fail_at(error, word,
                       "%s takes names, and \"%s\" has a port. Write that in a port acl", acl->type,
                       word->text);
    if (acl->kind == ACL_CONNECT && strcasecmp(word->text, "CONNECT") != 0)
        acl->kind = ACL_OTHER;
    struct node *value = APPEND(acl->values.items, acl->values.count);
    *value = *word;
    value->text = xstrdup(word->text);
    acl->values.findings = word->findings;
    return true;
}

static bool add_line(void *into, const struct node *line, struct error *error)
{
    return node_read_list(line, "a line", add_value, into, error);
}

/* A word in quotes names a file of values. One that is not at its full path is looked for beside
 * squid.conf. */
static bool add_file(struct acls *acls, struct acl *acl, struct node *word, struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0}, text = {0};
    AUTO_FREE char *folder = path_parent(word->file);
    word_trim(word);
    char *path = path_join(folder, word->text);
    if (word->text[0] == '/' && access(path, F_OK) < 0) {
        AUTO_FREE char *beside = path_join(folder, strrchr(word->text, '/') + 1);
        if (access(beside, F_OK) == 0)
            text_replace(&path, xstrdup(beside));
    }
    strings_adopt(&acls->files, path);
    if (!file_read(path, &bytes, POLICY_MAX, error)) {
        error_append(error, "Put the list there, or correct its name");
        return fail_place(error, word);
    }
    if (!encoding_decode(path, bytes.data, bytes.length, &text, error))
        return false;
    AUTO_NODE struct node lines = {0};
    words_split(&lines, &(struct node){.file = path, .findings = word->findings},
                buffer_text(&text));
    return node_read_list(&lines, "the file", add_line, acl, error);
}

bool acls_add(struct acls *acls, const struct node *line, struct error *error)
{
    if (line->count < 4)
        return fail_at(error, line, "this acl has no value. Write acl NAME TYPE VALUE");
    const char *type = line->items[2].text;
    struct acl *acl = define(acls, line->items[1].text, type, kind_of(type));
    if (strcasecmp(acl->type, type) != 0)
        return fail_at(error, &line->items[2], "%s is already of type %s. Give this another name",
                       line->items[1].text, acl->type);
    if (acl->kind == ACL_NEVER && kind_of(type) == ACL_ADDRESSES)
        acl->kind = ACL_ADDRESSES;
    if (acl->kind == ACL_OTHER || acl->kind == ACL_CLIENT || acl->kind == ACL_ALL)
        return true;
    for (size_t i = 3; i < line->count; i++) {
        struct node *word = &line->items[i];
        /* Options such as -n say how Squid looks names up. */
        if (word->text[0] != '-' &&
            !(strchr("\"'", word->text[0]) ? add_file(acls, acl, word, error)
                                           : add_value(acl, word, error)))
            return false;
    }
    return true;
}
