#include "egress/learn/requirements.h"

#include "audit/fix.h"
#include "base/text.h"
#include "netpolicy/parse/parse.h"
#include "netpolicy/request.h"
#include "netpolicy/services.h"

#include <stdlib.h>
#include <string.h>

enum {
    COMMENTS_MAX = 100,
    PATHS_KEPT = 1000
};

static void add_once(struct strings *list, const char *item, size_t most)
{
    if (list->count < most && !strings_contain(list, item))
        strings_add(list, item);
}

static void add_comment(struct requirements *requirements, const struct target *target,
                        const char *text)
{
    AUTO_FREE char *line = xformat("%s: %s", target_format(target).text, text);
    AUTO_FREE char *printable = text_printable(line);
    add_once(&requirements->comments, printable, COMMENTS_MAX);
}

static bool read_target(const json_t *record, struct target *target)
{
    const char *host = json_get_text(record, "host"), *address = json_get_text(record, "address");
    *target = (struct target){.port = (uint16_t)json_get_number(record, "port")};
    return *host ? name_parse(&target->name, host, strlen(host))
                 : address_parse(&target->address, address, strlen(address));
}

static bool is_web(const struct target *target)
{
    return target_is_name(target) &&
           (target->port == 0 || target->port == 80 || target->port == 443);
}

static char *key_of(struct target target)
{
    bool web = is_web(&target);
    target.port = 0;
    return xformat("%s %s", target_format(&target).text, web ? "" : "tcp");
}

const struct requirement *requirements_find(const struct requirements *requirements,
                                            struct target target)
{
    AUTO_FREE char *key = key_of(target);
    return map_get(&requirements->by_key, key);
}

/* A lookup has no port, and gives a requirement with none until a connection follows. */
static struct requirement *requirement_for(struct requirements *requirements, struct target target)
{
    uint16_t port = target.port;
    bool web = is_web(&target);
    AUTO_FREE char *key = key_of(target);
    target.port = 0;
    struct requirement *requirement = map_get(&requirements->by_key, key);
    if (!requirement) {
        requirement = *APPEND(requirements->all, requirements->count) =
            xalloc(sizeof(struct requirement));
        *requirement =
            (struct requirement){xstrdup(key), target, .rule = xalloc(sizeof(struct rule))};
        requirement->rule->access = web ? ACCESS_READ : ACCESS_TCP;
        map_put(&requirements->by_key, requirement->key, requirement);
    }
    if (port)
        rule_add_port(requirement->rule, port);
    return requirement;
}

static void note_path(struct rule *rule, const char *request, bool issued)
{
    AUTO_FREE char *method = xstrndup(request, strcspn(request, " "));
    add_once(&rule->methods, method, SIZE_MAX);
    const char *path = request + strlen(method) + (request[strlen(method)] != '\0');
    add_once(&rule->paths, path, PATHS_KEPT);
    if (!issued)
        add_once(&rule->grammar, path, PATHS_KEPT);
    /* With too many to keep, one that has nothing in common with any stands for the rest. */
    if (rule->paths.count == PATHS_KEPT)
        text_replace(&rule->paths.items[0], xstrdup(""));
}

static struct rule *writing_rule(struct rule **rule)
{
    if (!*rule)
        *rule = xalloc(sizeof **rule);
    (*rule)->access = ACCESS_WRITE;
    return *rule;
}

/* The pattern for all of the repository that a request of git's is for, on the heap; or NULL. */
static char *find_repository(const char *request)
{
    static const char *const marks[] = {"/info/refs", "/info/lfs/", GIT_FETCH_PATH, GIT_PUSH_PATH};
    const char *path = strchrnul(request, '/');
    for (size_t i = 0; i < COUNT(marks); i++) {
        const char *end = strstr(path, marks[i]);
        if (!end || memchr(path, '*', (size_t)(end - path)))
            continue;
        AUTO_FREE char *pattern = xformat("%.*s/**", (int)(end - path), path);
        return path_can_be_listed(pattern) ? xstrdup(pattern) : NULL;
    }
    return NULL;
}

/* Each of the record's is "REF OLD NEW". */
static void note_refs(struct rule *rule, const json_t *refs)
{
    const json_t *item;
    size_t i;
    json_array_foreach (refs, i, item) {
        const char *command = json_is_string(item) ? json_string_value(item) : "";
        const char *last = strrchr(command, ' ');
        AUTO_FREE char *ref = xstrndup(command, strcspn(command, " "));
        if (!last || strchr(ref, '*') || !ref_can_be_listed(ref))
            continue;
        rule->deletes_refs |= !last[1 + strspn(last + 1, "0")];
        add_once(&rule->refs, ref, PATHS_KEPT);
    }
}

static void note_request(struct requirement *requirement, const json_t *record)
{
    const char *request = json_get_text(record, "request"),
               *needs = json_get_text(record, "detail");
    AUTO_FREE char *words = xstrdup(needs);
    AUTO_FREE char *repository = find_repository(request);
    AUTO_STRINGS struct strings listed = {0};
    for (char *rest = words, *word; (word = strsep(&rest, " "));)
        strings_add(&listed, word);
    bool pushes = strings_contain(&listed, protocol_names[PROTOCOL_GIT_PUSH]);
    bool logs_in = strings_contain(&listed, "credential");
    requirement->credential |= logs_in;
    if (repository && pushes) {
        add_once(&writing_rule(&requirement->pushes)->paths, repository, PATHS_KEPT);
        note_refs(requirement->pushes, json_object_get(record, "refs"));
        return;
    }
    struct rule *rule = pushes || logs_in || strings_contain(&listed, "write")
                            ? writing_rule(&requirement->writes)
                            : requirement->rule;
    note_path(rule, request, text_starts(needs, "issued"));
    for (enum protocol protocol = 0; protocol < PROTOCOL_GIT_PUSH; protocol++)
        rule->protocols[protocol] |= strings_contain(&listed, protocol_names[protocol]);
    for (size_t i = 0; i < listed.count; i++)
        if (listed.items[i][0] == '?')
            add_once(&rule->query, listed.items[i] + 1, SIZE_MAX);
}

static void note_allowed(struct requirements *requirements, const struct target *target,
                         const json_t *record)
{
    const char *request = json_get_text(record, "request");
    struct requirement *requirement = requirement_for(requirements, *target);
    if (record_is_npm_audit(request))
        add_comment(
            requirements, target,
            "left out: npm's audit, which an install does without. `npm audit` needs access: "
            "write");
    else if (*request)
        note_request(requirement, record);
}

/* Half of what the lock allows is left for a run that goes less smoothly. */
static void note_url(struct requirements *requirements, const char *url)
{
    struct url_count {
        uint32_t fetches;
        char url[];
    } *count = map_get(&requirements->url_counts, url);
    if (!count) {
        count = xalloc(sizeof *count + strlen(url) + 1);
        memcpy(count->url, url, strlen(url));
        map_put(&requirements->url_counts, count->url, count);
    }
    uint32_t times = count->fetches / (LOCK_FETCHES / 2) + 1;
    if (count->fetches++ % (LOCK_FETCHES / 2) == 0)
        lock_add(&requirements->urls, lock_spell(url), NULL,
                 (uint32_t)size_min(times, LOCK_TIMES_MAX));
}

/* The proxy's own record, as far as the log and the known policy give it. */
static struct record restore(const struct requirements *requirements, const struct target *target,
                             enum reason reason, const json_t *logged)
{
    struct record record = {reason, json_get_text(logged, "via"), .target = *target};
    const char *address = json_get_text(logged, "address");
    text_copy(record.request, sizeof record.request, json_get_text(logged, "request"));
    text_copy(record.detail, sizeof record.detail, json_get_text(logged, "detail"));
    if (!address_parse(&record.address, address, strlen(address)))
        record.address = (struct address){0};
    AUTO_FREE char *method = xstrndup(record.request, strcspn(record.request, " "));
    if (requirements->known)
        record.rule = policy_decide_request(requirements->known, target, method,
                                            strchrnul(record.request, '/'))
                          .rule;
    return record;
}

static void note_refusal(struct requirements *requirements, const struct record *record)
{
    AUTO_FREE char *fix = fix_propose(record);
    AUTO_FREE char *text = xformat("not granted [%s]%s%.100s: %s", reason_code(record->reason),
                                   *record->request ? " " : "", record->request, fix);
    add_comment(requirements, &record->target, text);
}

/* NULL if the known policy has a rule for it by now. */
static struct requirement *note_missing(struct requirements *requirements,
                                        const struct target *target, enum access access)
{
    if (!reason_lacks_rule(policy_decide(requirements->known, target).reason))
        return NULL;
    struct requirement *requirement = requirement_for(requirements, *target);
    if (is_web(target) && target->port && access == ACCESS_TUNNEL)
        requirement->rule->access = access;
    return requirement;
}

/* A write rule for just these requests stands beside the rule that lacks them. */
static void note_waived(struct requirements *requirements, const struct record *record)
{
    if (reason_lacks_rule(record->reason) && !*record->request) {
        note_missing(requirements, &record->target, ACCESS_TUNNEL);
        return;
    }
    bool is_beside = !record->rule || record->rule->access == ACCESS_READ ||
                     record->reason == REASON_METHOD || record->reason == REASON_PATH;
    if (!is_beside || !is_web(&record->target) || record->reason == REASON_UNLOCKED ||
        record->reason == REASON_REFETCHED)
        note_refusal(requirements, record);
    else
        note_path(writing_rule(&requirement_for(requirements, record->target)->writes),
                  record->request, false);
}

static void note_answer(struct requirements *requirements, const struct target *target,
                        const json_t *record)
{
    bool reads = json_has_text(record, "access", "read");
    if (!reads && !json_has_text(record, "access", "full"))
        return;
    struct requirement *requirement =
        note_missing(requirements, target, reads ? ACCESS_READ : ACCESS_TUNNEL);
    if (requirement && reads && requirement->rule->port_count == 1)
        requirement->rule->access = ACCESS_READ;
}

/* Gives whether the record is of a lookup of a service. */
static bool note_service(struct requirements *requirements, const struct target *target,
                         const json_t *record, enum reason reason)
{
    struct service_name parts;
    if (!json_has_text(record, "detail", DETAIL_SRV) || !service_name_split(&parts, &target->name))
        return false;
    bool lacks_rule = requirements->from_denials
                          ? reason_lacks_rule(reason)
                          : json_has_text(record, "rule_origin", LEARNING_ORIGIN);
    if (!lacks_rule || policy_service_rule(requirements->known, &parts.host, &parts.service))
        return true;
    struct target host = {.name = parts.host};
    struct decision decision = policy_decide(requirements->known, &host);
    if (reason_lacks_rule(decision.reason) || (decision.rule && decision.rule->learns))
        add_once(&requirement_for(requirements, host)->rule->services, parts.service.text,
                 SIZE_MAX);
    else
        note_refusal(requirements,
                     &(struct record){REASON_NO_RULE, "dns", *target, .detail = DETAIL_SRV});
    return true;
}

static void visit(void *context, const json_t *record)
{
    struct requirements *requirements = context;
    const char *via = json_get_text(record, "via");
    struct target target;
    enum reason reason;
    if (!log_owner_matches(&requirements->owner, record))
        return;
    requirements->records++;
    if (text_listed(via, (const char *const[]){"inbound", "publish", "host_port", NULL}) ||
        !read_target(record, &target))
        return;
    if (requirements->from_denials && json_has_text(record, "event", "answer"))
        note_answer(requirements, &target, record);
    if (!reason_parse(&reason, json_get_text(record, "reason")) ||
        note_service(requirements, &target, record, reason))
        return;
    if (reason == REASON_ALLOWED) {
        if (*json_get_text(record, "url") && requirements->lock)
            note_url(requirements, json_get_text(record, "url"));
        if (!requirements->from_denials && json_has_text(record, "rule_origin", LEARNING_ORIGIN))
            note_allowed(requirements, &target, record);
        return;
    }
    struct record refusal = restore(requirements, &target, reason, record);
    if (requirements->from_denials && json_has_text(record, "decision", "would-deny"))
        note_waived(requirements, &refusal);
    else if (!reason_lacks_rule(reason) || target.port == DNS_PORT)
        note_refusal(requirements, &refusal);
    else if (requirements->from_denials)
        note_missing(requirements, &target, ACCESS_READ);
}

static int by_key(const void *one, const void *other)
{
    return strcmp((*(const struct requirement *const *)one)->key,
                  (*(const struct requirement *const *)other)->key);
}

bool requirements_read(struct requirements *requirements, const char *log, struct error *error)
{
    struct log_reader reader = {
        .visit = visit, .context = requirements, .owner = requirements->owner};
    AUTO_STRINGS struct strings logs = {0};
    strings_add(&logs, log);
    bool read = log_read(&reader, &logs, error);
    requirements->incomplete = reader.gaps > 0;
    log_reader_free(&reader);
    lock_finish(&requirements->urls);
    if (requirements->all)
        qsort(requirements->all, requirements->count, sizeof(struct requirement *), by_key);
    return read;
}

void requirements_free(struct requirements *requirements)
{
    map_free(&requirements->by_key, NULL);
    for (size_t i = 0; i < requirements->count; i++) {
        rule_free(requirements->all[i]->rule);
        if (requirements->all[i]->writes)
            rule_free(requirements->all[i]->writes);
        if (requirements->all[i]->pushes)
            rule_free(requirements->all[i]->pushes);
        free(requirements->all[i]->key);
        free(requirements->all[i]);
    }
    free(requirements->all);
    strings_free(&requirements->comments);
    lock_free(&requirements->urls);
    map_free(&requirements->url_counts, free);
}
