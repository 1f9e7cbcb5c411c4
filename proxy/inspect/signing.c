#include "proxy/inspect/signing.h"

#include "base/net/url.h"
#include "base/text.h"
#include "netpolicy/path.h"
#include "netpolicy/request.h"
#include "proxy/credential/aws.h"
#include "proxy/inspect/protocols/protocols.h"
#include "proxy/inspect/write.h"

#define BEARER "Bearer "
#define COPY_SOURCE "x-amz-copy-source"

enum {
    TOKEN_DEPTH_MAX = 3
};

static enum filter_step hold_all(struct inspection *inspection, struct buffer *held, bool ended)
{
    (void)inspection, (void)held;
    return ended ? FILTER_SEND : FILTER_HOLD;
}

static bool may_read(const struct inspection *inspection, const char *path)
{
    const struct record *record = inspection->record;
    AUTO_FREE char *normal = path_normalise(path, strcspn(path, "?"));
    struct decision decision =
        policy_decide_request(inspection->policy, &record->target, "GET", path);
    return strncmp(normal, path, strlen(normal)) == 0 && decision.reason == REASON_ALLOWED &&
           decision.rule == record->rule && rule_allows_method(record->rule, "GET") &&
           (!record->rule->paths.count || path_matches(&record->rule->paths, normal));
}

/* S3 copies from any object that the key can read. The bucket may be in the host's name. */
static bool may_copy_from(const struct inspection *inspection, const char *source)
{
    const struct rule *rule = inspection->record->rule;
    if (!rule->paths.count && !rule->methods.count && !inspection->routed)
        return true;
    AUTO_FREE char *plain = url_unescape(source, strcspn(source, "?"));
    AUTO_FREE char *escaped = url_escape(plain + (*plain == '/'), "-._~/");
    AUTO_FREE char *path = xformat("/%s", escaped);
    size_t bucket = strcspn(escaped, "/");
    const char *host = inspection->record->target.name.text;
    bool in_host = strncmp(host, escaped, bucket) == 0 && text_starts(host + bucket, ".s3");
    if (in_host)
        return escaped[bucket] && may_read(inspection, escaped + bucket);
    return !strstr(host, ".s3") && may_read(inspection, path);
}

/* One POST to a bucket deletes any of its objects. */
static bool may_delete_all(const struct inspection *inspection, const char *path)
{
    const struct rule *rule = inspection->record->rule;
    int length = (int)strcspn(path, "?");
    AUTO_FREE char *all = xformat("%.*s/**", length - (path[length - 1] == '/'), path);
    return !inspection->routed && rule_allows_method(rule, "DELETE") &&
           (!rule->paths.count || path_covers(&rule->paths, all));
}

/* The key by which a query reaches past the request's own path, on the heap; or NULL. */
static char *find_reaching_key(const struct inspection *inspection, const char *path)
{
    const char *query = strchrnul(path, '?');
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *value = NULL;
    for (query += *query != '\0'; query_next(&query, &key, &value);)
        if ((strcasecmp(key, COPY_SOURCE) == 0 && !may_copy_from(inspection, value)) ||
            (strcasecmp(key, "delete") == 0 && !may_delete_all(inspection, path)))
            return xstrdup(key);
    return NULL;
}

static enum reason check_aws(struct inspection *inspection, const struct head *request)
{
    static const struct body_filter whole = {hold_all, .needs_all = true};
    AUTO_FREE char *source = fields_join(&request->fields, COPY_SOURCE);
    AUTO_FREE char *key = find_reaching_key(inspection, request->path);
    const char *fault = aws_find_fault(request);
    if (fault)
        return inspection_refuse(inspection, REASON_UNSIGNABLE, fault);
    if (key)
        return inspection_refuse(inspection, REASON_PATH, key);
    if (source &&
        (fields_count(&request->fields, COPY_SOURCE) > 1 || !may_copy_from(inspection, source)))
        return inspection_refuse(inspection, REASON_PATH, source);
    if (!inspection->filter && head_has_body(request) &&
        aws_needs_body(&inspection->record->rule->credential))
        inspection->filter = &whole;
    return REASON_ALLOWED;
}

static bool is_issuing_path(const struct credential_source *source, const char *path)
{
    if (!source->issues.count || *path != '/')
        return false;
    AUTO_FREE char *normal = path_normalise(path, strcspn(path, "?"));
    return strncmp(normal, path, strlen(normal)) == 0 && path_matches(&source->issues, normal);
}

/* The secret replaces a segment, so that segment must not be what chose the rule. */
static bool stays_in_rule(const struct inspection *inspection, const struct head *request)
{
    const struct record *record = inspection->record;
    const struct credential_source *source = &record->rule->credential;
    if (!source->path || !inspection->routed)
        return true;
    AUTO_FREE char *path =
        credential_put_in_path(request->path, source->path, credential_placeholder(source));
    struct decision decision =
        policy_decide_request(inspection->policy, &record->target, request->method, path);
    return decision.reason == REASON_ALLOWED && decision.rule == record->rule;
}

enum reason signing_prepare(struct inspection *inspection, const struct head *request)
{
    const struct credential_source *source = &inspection->record->rule->credential;
    const char *fault = inspection->credential ? credential_fault(inspection->credential) : NULL;
    if (fault)
        return inspection_refuse(inspection, REASON_NO_SECRET, fault);
    if (!stays_in_rule(inspection, request))
        return inspection_refuse(inspection, REASON_AMBIGUOUS, "with the secret in its path");
    inspection->buys_token = inspection->secure && is_issuing_path(source, request->path);
    return source->aws_service ? check_aws(inspection, request) : REASON_ALLOWED;
}

/* A token serves only the rules that have the secret which bought it. On the heap. */
static char *mark_of_buyer(const struct credential_source *source)
{
    AUTO_BUFFER struct buffer mark = {0};
    buffer_format(&mark, BEARER_BOUGHT "\n%s\n%s", source->env ? source->env : "",
                  source->file ? source->file : "");
    for (size_t i = 0; i < source->command.count; i++)
        buffer_format(&mark, "\n%s", source->command.items[i]);
    return xstrdup(buffer_text(&mark));
}

bool signing_is_bought(const struct inspection *inspection, const char *authorization)
{
    const struct record *record = inspection->record;
    if (!record->rule->credential.issues.count || !inspection->secure || !authorization ||
        strncasecmp(authorization, BEARER, strlen(BEARER)) != 0)
        return false;
    const char *mark = issued_find(inspection->issued, ISSUED_BEARER, &record->target,
                                   authorization + strlen(BEARER));
    AUTO_FREE char *own = mark_of_buyer(&record->rule->credential);
    return mark && text_equal(mark, own);
}

/* Other members may be echoes of the request, and so hold a stranger's token. */
static void learn_token(const struct inspection *inspection, const char *key, const char *value)
{
    static const char *const keys[] = {"accesstoken", "authtoken", "bearertoken", "clienttoken",
                                       "idtoken",     "jwt",       "token",       NULL};
    AUTO_FREE char *squeezed = write_squeeze(key);
    if (!value || !*value || strchr(value, '*') || !text_listed(squeezed, keys))
        return;
    AUTO_FREE char *mark = mark_of_buyer(&inspection->record->rule->credential);
    issued_add(inspection->issued, ISSUED_BEARER, &inspection->record->target, value, mark);
}

static void learn_members(const struct inspection *inspection, json_t *object, int depth)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        learn_token(inspection, key, json_string_value(value));
        if (depth < TOKEN_DEPTH_MAX)
            learn_members(inspection, value, depth + 1);
    }
}

void signing_learn_tokens(const struct inspection *inspection, const json_t *document)
{
    learn_members(inspection, (json_t *)document, 1);
}

void signing_learn_form(struct inspection *inspection)
{
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *value = NULL;
    const char *form = buffer_text(&inspection->document);
    while (*form != '{' && query_next(&form, &key, &value))
        learn_token(inspection, key, value);
}

void inspection_sign(const struct inspection *inspection, struct head *request,
                     const struct buffer *body)
{
    const struct rule *rule = inspection->record->rule;
    if (!inspection->credential || !inspection->secure ||
        protocols_replace_credential(rule, request))
        return;
    if (inspection->buys_token ||
        !signing_is_bought(inspection, fields_get(&request->fields, "authorization")))
        credential_sign(inspection->credential, &rule->credential, request, body);
}
