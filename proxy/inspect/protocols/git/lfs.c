/*
 * Git LFS, with its basic transfers. A batch names objects, and is written afresh. The server
 * answers with a URL and headers for each, and a request for such a URL is sent with those headers.
 */
#include "proxy/inspect/protocols/git/git.h"

#include "base/text.h"
#include "proxy/inspect/json/strict.h"
#include "proxy/inspect/read.h"

#define LFS_AGENT "git-lfs/3 (egress)"
#define LFS_TYPE "application/vnd.git-lfs+json"

enum {
    OBJECTS_MAX = 1000
};

static enum filter_step refuse(const struct inspection *inspection, const char *detail)
{
    return inspection_refuse_body(inspection, REASON_NOT_A_FETCH, detail);
}

/* NULL unless each is a SHA-256 and a size. */
static json_t *copy_objects(const json_t *objects)
{
    AUTO_JSON json_t *copy = json_array();
    const json_t *object;
    size_t i;
    json_array_foreach (objects, i, object) {
        const char *id = json_get_text(object, "oid");
        double size = json_number_value(json_object_get(object, "size"));
        if (i == OBJECTS_MAX || strlen(id) != GIT_SHA256_DIGITS || !git_is_id(id) || size < 0 ||
            size > (double)(INT64_MAX / 2))
            return NULL;
        json_array_append_new(copy, json_pack("{ss sI}", "oid", id, "size", (json_int_t)size));
    }
    return json_incref(copy);
}

static void copy_ref(const json_t *from, json_t *to)
{
    const char *ref = json_get_text(json_object_get(from, "ref"), "name");
    if (git_is_ref(ref))
        json_object_set_new(to, "ref", json_pack("{ss}", "name", ref));
}

static enum filter_step rewrite_batch(struct inspection *inspection, struct buffer *held,
                                      bool ended)
{
    const struct rule *rule = inspection->record->rule;
    AUTO_JSON json_t *given = NULL;
    if (!ended)
        return FILTER_HOLD;
    if (rule->locked)
        return refuse(inspection, "no lock names the objects of git LFS");
    if (!strict_json_read(inspection, held, &given))
        return FILTER_REFUSE;
    const char *operation = json_get_text(given, "operation");
    if (!text_equal(operation, "download") &&
        !(text_equal(operation, "upload") && rule->protocols[PROTOCOL_GIT_PUSH]))
        return refuse(inspection, "it is not a download from git LFS");
    json_t *objects = copy_objects(json_object_get(given, "objects"));
    if (!objects)
        return refuse(inspection, "its objects are malformed, or too many");

    AUTO_JSON json_t *batch = json_pack("{ss s[s] so ss}", "operation", operation, "transfers",
                                        "basic", "objects", objects, "hash_algo", "sha256");
    copy_ref(given, batch);
    strings_adopt(&inspection->values, xformat("lfs %s=%zu", operation, json_array_size(objects)));
    buffer_free(held);
    json_write(batch, JSON_COMPACT, held);
    return FILTER_SEND;
}

/* Before a push, the client asks whether any of its files is locked. */
static enum filter_step rewrite_lock_check(struct inspection *inspection, struct buffer *held,
                                           bool ended)
{
    AUTO_JSON json_t *given = NULL;
    AUTO_JSON json_t *check = json_object();
    if (!ended)
        return FILTER_HOLD;
    if (!strict_json_read(inspection, held, &given))
        return FILTER_REFUSE;
    copy_ref(given, check);
    if (*json_get_text(given, "cursor"))
        json_put_text(check, "cursor", json_get_text(given, "cursor"));
    buffer_free(held);
    json_write(check, JSON_COMPACT, held);
    return FILTER_SEND;
}

static void write_fields(json_t *given, struct buffer *out)
{
    struct fields fields = {0};
    const char *name;
    const json_t *value;
    json_object_foreach (given, name, value)
        if (json_is_string(value) && fields.count < FIELDS_MAX &&
            http_is_token(name, strlen(name)) &&
            http_is_value(json_string_value(value), json_string_length(value)))
            fields_add(&fields, name, json_string_value(value));
    fields_remove_hop_by_hop(&fields);
    for (size_t i = 0; i < fields.count; i++)
        buffer_format(out, "\n%s:%s", fields.items[i].name, fields.items[i].value);
    fields_free(&fields);
}

static char *transfer_key(const char *method, const char *path)
{
    AUTO_FREE char *key = url_key(path);
    return xformat("%s %s", method, key);
}

static void learn_action(struct inspection *inspection, const json_t *action, const char *method)
{
    AUTO_BUFFER struct buffer fields = {0};
    struct target host;
    const char *href = json_get_text(action, "href");
    AUTO_FREE char *path = *href ? read_learn_url(inspection, href, &host) : NULL;
    if (!path)
        return;
    AUTO_FREE char *key = transfer_key(method, path);
    write_fields(json_object_get(action, "header"), &fields);
    if (fields.length < HEAD_MAX)
        issued_add(inspection->issued, ISSUED_TRANSFER, &host, key, buffer_text(&fields));
}

static void learn_transfers(struct inspection *inspection, const json_t *document)
{
    const json_t *object;
    size_t i;
    json_array_foreach (json_object_get(document, "objects"), i, object) {
        const json_t *actions = json_object_get(object, "actions");
        learn_action(inspection, json_object_get(actions, "download"), "GET");
        if (!inspection->record->rule->protocols[PROTOCOL_GIT_PUSH])
            continue;
        learn_action(inspection, json_object_get(actions, "upload"), "PUT");
        learn_action(inspection, json_object_get(actions, "verify"), "POST");
    }
}

static const char *find_transfer(const struct inspection *inspection, const struct head *request)
{
    AUTO_FREE char *key = transfer_key(request->method, request->path);
    return issued_find(inspection->issued, ISSUED_TRANSFER, &inspection->record->target, key);
}

static void add_api_fields(struct inspection *inspection, const struct fields *given,
                           struct head *request)
{
    (void)inspection, (void)given;
    fields_set(&request->fields, "Accept", LFS_TYPE);
}

static void add_issued_fields(struct inspection *inspection, const struct fields *given,
                              struct head *request)
{
    const char *issued = find_transfer(inspection, request);
    AUTO_FREE char *lines = xstrdup(issued ? issued : "");
    if (text_equal(request->method, "POST"))
        add_api_fields(inspection, given, request);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, ":");
        if (line)
            fields_set(&request->fields, name, line);
    }
}

static enum filter_step pass(struct inspection *inspection, struct buffer *held, bool ended)
{
    (void)inspection, (void)held, (void)ended;
    return FILTER_SEND;
}

static const struct body_filter batch_filter = {rewrite_batch, .needs_all = true};
static const struct body_filter lock_filter = {rewrite_lock_check, .needs_all = true};
static const struct body_filter any_body = {.step = pass};

static const struct operation batch = {PROTOCOL_GIT_FETCH,
                                       LFS_AGENT,
                                       LFS_TYPE,
                                       .add_fields = add_api_fields,
                                       .filter = &batch_filter,
                                       .read_document = learn_transfers};
static const struct operation check_locks = {PROTOCOL_GIT_PUSH, LFS_AGENT, LFS_TYPE,
                                             .add_fields = add_api_fields, .filter = &lock_filter};
static const struct operation download = {PROTOCOL_GIT_FETCH, LFS_AGENT,
                                          .add_fields = add_issued_fields};
static const struct operation upload = {PROTOCOL_GIT_PUSH, LFS_AGENT, "application/octet-stream",
                                        .add_fields = add_issued_fields, .filter = &any_body};
static const struct operation verify = {PROTOCOL_GIT_PUSH, LFS_AGENT, LFS_TYPE,
                                        .add_fields = add_issued_fields, .filter = &any_body};

/* A download may be from a host whose rule names no protocol. */
const struct operation *lfs_recognise(const struct inspection *inspection,
                                      const struct head *request)
{
    const struct rule *rule = inspection->record->rule;
    const char *path = request->path;
    bool posts = text_equal(request->method, "POST"), plain = !strchr(path, '?');
    bool pushes = rule->protocols[PROTOCOL_GIT_PUSH];
    if (rule_fetches_git(rule) && posts && plain && text_ends(path, "/info/lfs/objects/batch"))
        return &batch;
    if (pushes && posts && plain && text_ends(path, "/info/lfs/locks/verify"))
        return &check_locks;
    if (rule->locked || !inspection->issued->has_transfers || !find_transfer(inspection, request))
        return NULL;
    if (text_equal(request->method, "GET"))
        return rule->learns ? NULL : &download;
    return !pushes ? NULL : posts ? &verify : &upload;
}
