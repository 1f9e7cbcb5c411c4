/*
 * squid.conf, or the file of names that a dstdomain ACL reads. Squid obeys the first http_access
 * line whose ACLs all match, so each `allow` is worked out against the `deny` lines above it, port
 * by port. Clients reach port 80 by plain requests, and every other port by CONNECT.
 */
#include "netpolicy/import/format.h"

#include "base/text.h"
#include "netpolicy/import/squid_bump.h"
#include "netpolicy/parse/parse.h"

#include <stdlib.h>
#include <string.h>

struct access_line {
    const struct node *words;
    const struct acl *hosts; /* its one ACL of names or addresses; or NULL */
    bool allows, negated;    /* `negated` is about `hosts` */
    bool by_port;            /* it depends on the port, or on CONNECT */
    bool never;              /* it is not about this client, or about nothing that a policy opens */
    bool applied;
};

struct squid {
    struct import *import;
    struct acls acls;
    struct bump bump;
    struct access_line *denials;
    size_t denial_count;
    const struct acl *only; /* a `deny !ACL` has denied all other hosts */
    bool has_access, ended, ends_in_deny;
};

static const struct acl *term_acl(const struct squid *squid, const struct node *word)
{
    return acls_find(&squid->acls, word->text + (word->text[0] == '!'));
}

static bool read_client(struct squid *squid, struct access_line *line, const struct node *word,
                        struct error *error)
{
    const char *choice = squid->import->choice, *name = word->text + (word->text[0] == '!');
    bool ours = choice && strcasecmp(choice, name) == 0, negated = name != word->text;
    squid->import->chosen |= ours;
    /* Another ACL may hold this client too. That cannot be known, so it must not matter. */
    line->never |= ours ? negated : line->allows;
    return ours || (choice && line->allows) ||
           fail_at(error, word,
                   "%s limits the clients, and a policy does not. If the workload is one of "
                   "them, give --for %s. If not, remove the line",
                   name, name);
}

static bool read_term(struct squid *squid, struct access_line *line, const struct node *word,
                      struct error *error)
{
    const struct acl *acl = term_acl(squid, word);
    bool negated = word->text[0] == '!';
    if (!acl)
        return fail_at(error, word, "no acl is named %s. Define it", word->text + negated);
    if (acl->kind == ACL_OTHER || acl->kind == ACL_STEP)
        return fail_at(error, word,
                       "%s is of type %s, which cannot be translated. Use dstdomain, dst and port",
                       word->text + negated, acl->type);
    if (acl->kind == ACL_CLIENT)
        return read_client(squid, line, word, error);
    line->by_port |= acl->kind == ACL_PORTS || acl->kind == ACL_CONNECT;
    if (acl->kind != ACL_NAMES && acl->kind != ACL_ADDRESSES)
        return true;
    if (line->hosts || (negated && line->allows))
        return fail_at(error, word,
                       "a policy cannot combine lists of hosts like this. Put the exceptions on "
                       "a deny line, above an allow line with one list");
    line->hosts = acl;
    line->negated = negated;
    return true;
}

static bool read_terms(struct squid *squid, struct access_line *line, struct error *error)
{
    const struct node *words = line->words;
    for (size_t i = 2; i < words->count; i++) {
        const struct acl *acl = term_acl(squid, &words->items[i]);
        if (acl && acl->kind == (words->items[i].text[0] == '!' ? ACL_ALL : ACL_NEVER))
            return line->never = true;
    }
    for (size_t i = 2; i < words->count; i++)
        if (!read_term(squid, line, &words->items[i], error))
            return false;
    return true;
}

static bool matches(const struct squid *squid, const struct access_line *line, uint16_t port,
                    bool connect)
{
    for (size_t i = 2; i < line->words->count; i++) {
        const struct acl *acl = term_acl(squid, &line->words->items[i]);
        bool negated = line->words->items[i].text[0] == '!';
        if ((acl->kind == ACL_PORTS && acl_has_port(acl, port) == negated) ||
            (acl->kind == ACL_CONNECT && connect == negated))
            return false;
    }
    return true;
}

static bool passes(const struct squid *squid, const struct access_line *line, uint16_t port,
                   bool connect)
{
    for (size_t i = 0; i < squid->denial_count; i++)
        if (!squid->denials[i].hosts && matches(squid, &squid->denials[i], port, connect))
            return false;
    return matches(squid, line, port, connect);
}

/* Those of the list's hosts that `within` has too, unless that is NULL. */
static bool allow_hosts(struct squid *squid, const struct acl *list, const struct acl *within,
                        const struct grant *grant, struct error *error)
{
    const struct node *hosts = &list->values;
    struct map index = {0};
    bool good = true;
    if (within)
        acl_index_names(within, &index);
    for (size_t i = 0; i < hosts->count; i++) {
        const struct node *host = &hosts->items[i];
        if ((!within || acl_index_covers(&index, host->text)) &&
            (!pattern_is_url(host->text) || pattern_url_port(host->text) == grant->port) &&
            !translation_allow(&squid->import->translation, host, grant, error))
            good = node_carry_on(hosts, error);
    }
    map_free(&index, free);
    return good;
}

static bool allow_port(struct squid *squid, const struct access_line *line, uint16_t port,
                       struct error *error)
{
    const struct acl *spliced = &squid->bump.passing;
    struct grant grant = {.port = port,
                          .http = !passes(squid, line, port, true) || squid->bump.ends_others};
    if (!passes(squid, line, port, port != 80) ||
        (squid->bump.decrypts && !passes(squid, line, port, false)))
        return true;
    if (line->hosts == spliced && port == 80)
        import_warn(line->words, "this allows plain HTTP to every host, and the policy only to "
                                 "those that ssl_bump lets pass");
    if (line->hosts == spliced || port == 80 || !squid->bump.ends_others)
        return allow_hosts(squid, line->hosts, NULL, &grant, error);
    return allow_hosts(squid, line->hosts, spliced, &grant, error) &&
           allow_hosts(squid, spliced, line->hosts, &grant, error);
}

/* A denial matters only to the `allow` lines below it. */
static bool apply_denials(struct squid *squid, struct error *error)
{
    for (size_t i = 0; i < squid->denial_count; i++) {
        struct access_line *denial = &squid->denials[i];
        if (denial->hosts && !denial->applied &&
            !node_read_list(&denial->hosts->values, "acl", import_deny_host, squid->import, error))
            return false;
        denial->applied = true;
    }
    return true;
}

/* Ports 80 and 443, and those that the line's own ACLs name one by one. */
static bool allow(struct squid *squid, struct access_line *line, struct error *error)
{
    if (squid->only && line->hosts && line->hosts != squid->only)
        return fail_at(error, line->words,
                       "only hosts that are also in %s get this far. Write one list of them",
                       squid->only->name);
    line->hosts = line->hosts ? line->hosts : squid->only;
    if (!line->hosts && squid->bump.ends_others)
        line->hosts = &squid->bump.passing;
    if (!line->hosts)
        return fail_at(error, line->words,
                       "this allows every host, which a policy cannot. Add a dstdomain acl to "
                       "the line, or remove it");
    bool good = apply_denials(squid, error) && allow_port(squid, line, 80, error) &&
                allow_port(squid, line, 443, error),
         named = false;
    for (size_t i = 2; good && i < line->words->count; i++) {
        const struct acl *acl = term_acl(squid, &line->words->items[i]);
        for (size_t j = 0; good && acl->kind == ACL_PORTS && j < acl->values.count; j++) {
            const struct node *value = &acl->values.items[j];
            uint16_t port;
            named = true;
            if (port_parse(&port, value->text, strlen(value->text)))
                good = allow_port(squid, line, port, error);
            else
                import_warn(value,
                            "of the ports %s, only 80 and 443 can be allowed here. Add the "
                            "others that are needed",
                            value->text);
        }
    }
    squid->import->translation.has_default_ports |= !named;
    return good;
}

static bool deny(struct squid *squid, const struct access_line *line, struct error *error)
{
    if (line->hosts && (line->by_port || (line->negated && squid->only)))
        return fail_at(error, line->words,
                       "a policy denies a host on every port or on none, and by one list. Leave "
                       "only the hosts' acl on this line, or narrow the allow line");
    if (line->negated)
        squid->only = line->hosts;
    else
        *APPEND(squid->denials, squid->denial_count) = *line;
    squid->ended |= !line->hosts && !line->by_port;
    return true;
}

static bool read_access(struct squid *squid, const struct node *words, struct error *error)
{
    const char *verb = words->count > 2 ? words->items[1].text : "";
    struct access_line line = {.words = words, .allows = strcasecmp(verb, "allow") == 0};
    squid->has_access = true;
    if (!line.allows && strcasecmp(verb, "deny") != 0)
        return fail_at(error, words, "this line is incomplete. Write http_access allow|deny ACL");
    squid->ends_in_deny = !line.allows;
    if (squid->ended)
        return true;
    return read_terms(squid, &line, error) &&
           (line.never || (line.allows ? allow(squid, &line, error) : deny(squid, &line, error)));
}

static bool may_refuse_requests(const struct node *line)
{
    static const char *const directives[] = {"include",
                                             "if",
                                             "http_reply_access",
                                             "adapted_http_access",
                                             "http_access2",
                                             "miss_access",
                                             "adaptation_access",
                                             "request_header_access",
                                             "cache_peer",
                                             "url_rewrite_program",
                                             "redirect_program",
                                             "icap_access",
                                             "header_access",
                                             "request_body_max_size",
                                             "reply_body_max_size"};
    for (size_t i = 0; i < COUNT(directives); i++)
        if (strcasecmp(line->items[0].text, directives[i]) == 0)
            return true;
    return false;
}

static bool read_acl(void *into, const struct node *line, struct error *error)
{
    return strcasecmp(line->items[0].text, "acl") != 0 || acls_add(into, line, error);
}

static bool read_bump(struct squid *squid, const struct node *lines, struct error *error)
{
    bool good = bump_read(&squid->bump, &squid->acls, lines, error);
    for (size_t i = 0; good && i < squid->bump.ended_count; i++)
        good = node_read_list(&squid->bump.ended[i]->values, "acl", import_deny_host, squid->import,
                              error);
    return good;
}

static bool read_directive(void *into, const struct node *line, struct error *error)
{
    const char *word = line->items[0].text;
    if (strcasecmp(word, "http_access") == 0)
        return read_access(into, line, error);
    if (may_refuse_requests(line))
        return fail_at(error, line,
                       "%s cannot be translated, and may refuse requests. Remove it from a copy "
                       "of the file, if you can do without it",
                       word);
    /* Squid would refuse to start on a misspelt http_access, and so it is not passed over. */
    bool denies = line->count > 1 && strcasecmp(line->items[1].text, "deny") == 0;
    bool plain = !word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_")];
    return (plain && !(denies && text_starts(word, "htt"))) ||
           fail_at(error, line, "\"%s\" is not a directive. Correct it, or put # before it", word);
}

/* With no line that matches, Squid does the opposite of the last one. */
static bool read_end(struct squid *squid, const struct node *lines, struct error *error)
{
    const char *choice = squid->import->choice;
    const struct acl *named = choice ? acls_find(&squid->acls, choice) : NULL;
    struct access_line rest = {.words = &(struct node){0}, .allows = true};
    if (!squid->has_access && !(named && named->kind == ACL_NAMES))
        return fail_at(error, lines,
                       "no http_access line says which acl is allowed. Add one, or give --for "
                       "the name of a dstdomain acl");
    if (!squid->has_access) {
        squid->import->chosen = true;
        rest.hosts = named;
    } else if (squid->ended || !squid->ends_in_deny) {
        return true;
    } else if (!squid->only && !squid->bump.ends_others) {
        return fail_at(error, &lines->items[lines->count - 1],
                       "after a last deny line Squid allows all other hosts, which a policy "
                       "cannot. End with http_access deny all");
    }
    return allow(squid, &rest, error);
}

static bool read_listed(void *into, const struct node *line, struct error *error)
{
    struct import *import = into;
    if (line->count > 1 || !strchr(line->items[0].text, '.'))
        return fail_at(error, line,
                       "with no acl line this is a list of names, and this line is not one name. "
                       "Write one a line, and start a comment with #");
    return translation_allow(&import->translation, &line->items[0], &(struct grant){0}, error);
}

static bool is_configuration(const struct node *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        if (strcasecmp(lines->items[i].items[0].text, "acl") == 0 ||
            strcasecmp(lines->items[i].items[0].text, "http_access") == 0)
            return true;
    return false;
}

bool import_squid(struct import *import, struct error *error)
{
    struct squid squid = {.import = import};
    AUTO_NODE struct node lines = {0};
    acls_init(&squid.acls);
    words_split(&lines, &import->start, buffer_text(&import->text));
    /* An ACL has all its values, even those that are added below a line that uses it. */
    bool good = is_configuration(&lines)
                    ? node_read_list(&lines, "the file", read_acl, &squid.acls, error) &&
                          read_bump(&squid, &lines, error) &&
                          node_read_list(&lines, "the file", read_directive, &squid, error) &&
                          read_end(&squid, &lines, error)
                    : node_read_list(&lines, "the file", read_listed, import, error);
    free(squid.denials);
    bump_free(&squid.bump);
    acls_free(&squid.acls);
    return good;
}
