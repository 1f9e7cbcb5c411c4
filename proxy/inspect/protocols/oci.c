/*
 * `protocol: oci-pull`: the token exchange of the distribution specification. A registry's 401
 * names a token service. A request to that service may ask only to pull, and the token that it
 * gives may then be sent to that registry.
 */
#include "proxy/inspect/protocols/protocols.h"

#include "base/json.h"
#include "base/net/url.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* The value of name="value" in a challenge, on the heap; empty if there is none. */
static char *parameter(const char *challenge, const char *opening)
{
    const char *found = strcasestr(challenge, opening),
               *value = found ? found + strlen(opening) : "";
    return xstrndup(value, strcspn(value, "\""));
}

static void learn_realm(const struct inspection *inspection, const struct head *request,
                        const struct head *response)
{
    const char *challenge = fields_get(&response->fields, "www-authenticate");
    if (response->status != 401 || !challenge || strncasecmp(challenge, "Bearer ", 7) != 0)
        return;
    const struct target *registry = &inspection->record->target;
    struct target host = *registry;
    AUTO_FREE char *realm = parameter(challenge, "realm=\"");
    AUTO_FREE char *service = parameter(challenge, "service=\"");
    AUTO_FREE char *path =
        *realm ? url_resolve(realm, request->path, inspection->secure, &host) : NULL;
    AUTO_FREE char *value = xformat("%s %s", target_format(registry).text, service);
    if (path)
        issued_add(inspection->issued, ISSUED_REALM, &host, path, value);
}

static const char *find_realm(const struct inspection *inspection, const struct head *request)
{
    AUTO_FREE char *path = xstrndup(request->path, strcspn(request->path, "?"));
    return issued_find(inspection->issued, ISSUED_REALM, &inspection->record->target, path);
}

static bool is_pull_scope(const char *scope)
{
    static const char prefix[] = "repository:";
    if (!text_starts(scope, prefix))
        return false;
    const char *name = scope + strlen(prefix);
    return text_equal(name + strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-/"), ":pull");
}

static void add_pair(struct buffer *path, const char *key, const char *value)
{
    AUTO_FREE char *escaped = url_escape(value, "-._~");
    buffer_format(path, "%c%s=%s", memchr(path->data, '?', path->length) ? '&' : '?', key, escaped);
}

/* Only the scopes come from the client. A repository's name is as much as a path could carry. */
static enum reason rewrite_query(struct inspection *inspection, struct head *request)
{
    const char *realm = find_realm(inspection, request), *service = strchr(realm, ' ') + 1;
    const char *query = strchr(request->path, '?') + 1;
    AUTO_BUFFER struct buffer path = {0};
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *value = NULL;
    buffer_add(&path, request->path, (size_t)(query - 1 - request->path));
    if (*service)
        add_pair(&path, "service", service);
    while (query_next(&query, &key, &value)) {
        if (!text_equal(key, "scope"))
            continue;
        if (!is_pull_scope(value))
            return inspection_refuse(inspection, REASON_NOT_A_PULL, value);
        add_pair(&path, key, value);
    }
    /* The registry that named the service may be one to which the workload can send anything. */
    if (!inspection->record->rule->locked)
        text_replace(&request->path, xstrdup(buffer_text(&path)));
    struct target *registry = inspection->state = xalloc(sizeof *registry);
    REQUIRE(target_parse(registry, realm, (size_t)(service - 1 - realm), 0));
    return REASON_ALLOWED;
}

static void learn_token(struct inspection *inspection, const json_t *document)
{
    static const char *const keys[] = {"token", "access_token"};
    const struct target *registry = inspection->state;
    for (size_t i = 0; registry && i < COUNT(keys); i++)
        if (*json_get_text(document, keys[i]))
            issued_add(inspection->issued, ISSUED_BEARER, registry,
                       json_get_text(document, keys[i]),
                       rule_is_closed(inspection->record->rule) ? BEARER_CLOSED : "");
}

/* The token service may be under a rule that names no protocol. */
static const struct operation *recognise(const struct inspection *inspection,
                                         const struct head *request)
{
    static const struct operation get_token = {PROTOCOL_OCI_PULL, .check_query = rewrite_query,
                                               .read_document = learn_token, .release = free};
    bool has_query = strchr(request->path, '?'), posts = text_equal(request->method, "POST");
    if ((!has_query && !posts) || !find_realm(inspection, request))
        return NULL;
    /* A client that has a login posts it first, and after a 404 asks again with GET. */
    inspection->record->as_not_found = posts;
    return has_query ? &get_token : NULL;
}

/* A registry gave its token in exchange for the credential, and takes only the token. */
static bool has_token(const struct head *request)
{
    return fields_get(&request->fields, "authorization");
}

const struct protocol_hooks oci_pull_hooks = {recognise, .learn = learn_realm,
                                              .replaces_credential = has_token};
