/* From a preset's data to rules, for its own hosts or for a mirror. */
#include "netpolicy/presets/preset.h"

#include "base/text.h"
#include "netpolicy/parse/parse.h"
#include "netpolicy/path.h"
#include "netpolicy/presets/configured.h"

#include <ctype.h>

/* One use of a preset. */
struct use {
    struct policy *policy;
    const char *text, *origin;
    const struct node *entry; /* of a policy file, whose keys each rule gets; or NULL */
    char *name;
    struct node preset;
};

static void use_free(struct use *use)
{
    memory_forget(use->name);
    node_free(&use->preset);
}

static bool use_begin(struct use *use, struct error *error)
{
    use->name = text_map(xstrndup(use->text, strcspn(use->text, "=")), tolower);
    if (!preset_find(use->name, &use->preset, error))
        return false;
    preset_list_texts(&use->preset, "variables", &use->policy->variables);
    return true;
}

/* A lock closes what a preset leaves free. */
static void add_choices(struct strings *list, const struct strings *more, bool locked)
{
    for (size_t i = 0; i < more->count; i++)
        if (!(locked && choice_is_free(more->items[i])) && !strings_contain(list, more->items[i]))
            strings_add(list, more->items[i]);
}

/* Adds what the preset knows of the service to a rule that has the user's keys. The user's own
 * paths take the place of its grammar. */
static void add_service(const struct use *use, struct rule *rule, const struct rule *service)
{
    bool locked = rule->locked || use->policy->lock_flags.count;
    if (rule->access != ACCESS_READ)
        return;
    for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++)
        rule->protocols[protocol] |= service->protocols[protocol];
    if (!rule->paths.count && !rule->grammar.count)
        strings_add_missing(&rule->grammar, &service->grammar);
    strings_add_missing(&rule->paths, &service->paths);
    add_choices(&rule->query, &service->query, locked);
    add_choices(&rule->headers, &service->headers, locked);
}

/* The one rule of a preset for an API; or NULL. */
static const struct node *find_api(const struct node *preset)
{
    const struct node *rules = node_get(preset, "allow");
    return rules && node_get(&rules->items[0], "credential") ? &rules->items[0] : NULL;
}

static void take_text(char **text, char **from)
{
    if (*text)
        return;
    *text = *from;
    *from = NULL;
}

/* The user may say where the secret is, and leave it to the preset where it goes. */
static void add_credential(struct credential_source *own, struct credential_source *service,
                           bool placed)
{
    if (!own->header) {
        *own = *service;
        *service = (struct credential_source){0};
        return;
    }
    if (!placed) {
        text_replace(&own->header, xstrdup(service->header));
        take_text(&own->prefix, &service->prefix);
    }
    take_text(&own->placeholder, &service->placeholder);
    bool has_usual = own->env && text_equal(own->env, service->env);
    take_text(&own->variable, has_usual ? &service->variable : &service->env);
}

/* Each of the user's keys takes the place of the preset's. `base` goes before its paths. */
static void add_api(const struct use *use, struct rule *rule, const char *base)
{
    struct rule *service = xalloc(sizeof *service);
    const struct credential_source *own = &rule->credential;
    struct error error;
    REQUIRE(rule_parse(service, find_api(&use->preset), &error));
    rule->access = ACCESS_WRITE;
    if (!rule->methods.count)
        strings_add_missing(&rule->methods, &service->methods);
    for (size_t i = rule->paths.count ? service->paths.count : 0; i < service->paths.count; i++)
        strings_adopt(&rule->paths, xformat("%s%s", base ? base : "", service->paths.items[i]));
    if (!rule->body_count) {
        rule->body = service->body;
        rule->body_count = service->body_count;
        service->body = NULL;
        service->body_count = 0;
    }
    add_credential(&rule->credential, &service->credential,
                   own->header && (own->prefix || own->basic || !credential_is_a_header(own) ||
                                   !text_equal(own->header, "Authorization")));
    rule_free(service);
}

/* `base` is NULL if the operator gave none. */
static void add_mirror_grammar(const struct use *use, struct rule *service, const char *base)
{
    static const char mark[] = "{base}";
    AUTO_STRINGS struct strings patterns = {0}, bases = {0};
    struct error error;
    preset_list_texts(&use->preset, "mirror_grammar", &patterns);
    presets_list_admin_apis(&patterns);
    if (base)
        strings_add(&bases, base);
    else
        preset_list_texts(&use->preset, "bases", &bases);
    for (size_t i = 0; i < patterns.count; i++) {
        const char *pattern = patterns.items[i], *at = strstr(pattern, mark);
        for (size_t j = 0; at && j < bases.count; j++) {
            AUTO_FREE char *filled = xformat("%.*s%s%s", (int)(at - pattern), pattern,
                                             bases.items[j], at + strlen(mark));
            /* At the root, a pattern for all that is under the base would match everything. */
            REQUIRE(text_equal(filled, "/**") || rule_add_grammar(service, filled, &error));
        }
        REQUIRE(at || rule_add_grammar(service, pattern, &error));
    }
}

/* Notes where a lock's templates lead. `scheme` is 80 or 443, or 0 if only the ports tell. */
static void note_mirror(const struct use *use, const struct rule *rule, uint16_t scheme,
                        const char *base)
{
    const struct node *index = node_get(&use->preset, "index");
    struct target host = {0};
    if (rule->pattern.kind != PATTERN_EXACT)
        return;
    text_copy(host.name.text, sizeof host.name.text, rule->pattern.name);
    if (!base)
        base = index ? lock_path_of(index->text) : "";
    for (size_t i = 0; i < (rule->port_count ? rule->port_count : 2); i++) {
        host.port = rule->port_count ? rule->ports[i] : (uint16_t[]){HTTP_PORT, HTTPS_PORT}[i];
        uint16_t known = scheme ? scheme : host.port;
        for (int secure = known == HTTPS_PORT; secure <= (known != HTTP_PORT); secure++) {
            AUTO_FREE char *url = lock_url(secure, &host, base);
            strings_adopt(&use->policy->mirrors, xformat("%s=%s", use->name, url));
        }
    }
}

static void shape_mirror(const struct use *use, struct rule *rule, uint16_t scheme,
                         const char *base)
{
    const struct node *keys = node_get(&use->preset, "mirror");
    if (find_api(&use->preset)) {
        add_api(use, rule, base);
        return;
    }
    struct rule *service = xalloc(sizeof *service);
    struct error error;
    REQUIRE(!keys || rule_parse_keys(service, keys, &error));
    add_mirror_grammar(use, service, base);
    add_service(use, rule, service);
    note_mirror(use, rule, scheme, base);
    rule_free(service);
}

bool preset_shape_mirror(struct policy *policy, struct rule *rule, struct error *error)
{
    struct use use = {policy, .text = rule->preset};
    bool found = (!strchr(use.text, '=') ||
                  fail(error, "the preset names its mirror already. Remove host, or the =")) &&
                 use_begin(&use, error);
    if (found)
        shape_mirror(&use, rule, 0, NULL);
    use_free(&use);
    return found;
}

static struct rule *add_waiting(const struct use *use)
{
    struct rule *rule = xalloc(sizeof *rule);
    rule->origin = xstrdup(use->origin);
    rule->preset = xstrdup(use->text);
    rule->from_preset = true;
    rule->access = ACCESS_READ;
    *APPEND(use->policy->waiting, use->policy->waiting_count) = rule;
    return rule;
}

/* The path of a mirror's URL with no last slash, on the heap. NULL if it cannot be a pattern. */
static char *read_base(const char *path)
{
    AUTO_FREE char *whole = xformat("%.*s/", (int)strcspn(path, "?#"), path);
    AUTO_FREE char *base = path_normalise(whole, strlen(whole));
    size_t length = strlen(base);
    if (!path_can_be_listed(base) || strchr(base, '*'))
        return NULL;
    while (length && base[length - 1] == '/')
        length--;
    return xstrndup(base, length);
}

/* Takes HOST[:PORT][/BASE], or a URL. */
static bool add_mirror(const struct use *use, const char *text, struct error *error)
{
    uint16_t scheme = pattern_is_url(text) ? pattern_url_port(text) : 0;
    const char *start = scheme ? strstr(text, "://") + strlen("://") : text;
    const char *path = strchrnul(start, '/');
    AUTO_FREE char *host = xstrndup(start, (size_t)(path - start));
    AUTO_FREE char *base = *path ? read_base(path) : NULL;
    struct rule *rule = add_waiting(use);
    if (strchr(host, '@')) /* not quoted, because of what it may hold */
        return fail(error, "%s: the mirror has a user name or a password. Use a credential",
                    use->entry ? use->origin : "--preset");
    if (!rule_parse_short(rule, host, error))
        return fail_context(error, "%s", use->origin);
    if (scheme && rule->port_count == 0)
        rule_add_port(rule, scheme);
    rule->access = ACCESS_READ;
    if (use->entry && !rule_parse_keys(rule, use->entry, error))
        return false;
    shape_mirror(use, rule, scheme, base);
    return true;
}

static bool add_configured(const struct use *use, const char *tool, struct error *error)
{
    struct configured configured = {0};
    struct strings *notices = &use->policy->notices;
    bool good = configured_find(&configured, tool, error) || fail_context(error, "%s", use->origin);
    for (size_t i = 0; good && i < configured.urls.count; i++) {
        struct target host;
        good = add_mirror(use, configured.urls.items[i], error);
        if (!good || !lock_host_of(configured.urls.items[i], &host))
            continue;
        AUTO_FREE char *notice = xformat("the %s preset allows %s, from %s", tool,
                                         target_format(&host).text, configured.places.items[i]);
        if (!strings_contain(notices, notice))
            strings_add(notices, notice);
    }
    strings_add_all(&use->policy->variables, (const char *const *)configured.variables.items);
    configured_free(&configured);
    return good;
}

static bool add_own_host(const struct use *use, const struct node *data, struct error *error)
{
    struct rule *rule = add_waiting(use), *service = xalloc(sizeof *service);
    REQUIRE(rule_parse(service, data, error));
    rule->pattern = pattern_copy(&service->pattern);
    for (size_t i = 0; i < service->port_count; i++)
        rule_add_port(rule, service->ports[i]);
    rule->readers = xstrdup(node_get(&use->preset, "readers")->text);
    bool read = !use->entry || rule_parse_keys(rule, use->entry, error);
    if (read && find_api(&use->preset))
        add_api(use, rule, NULL);
    add_service(use, rule, service);
    rule_free(service);
    return read;
}

/* Only these mean the same for each of a preset's hosts. */
static bool check_keys(const struct node *entry, bool mirror, bool one_host, struct error *error)
{
    static const char *const for_all[] = {"preset",      "lock",     "accept",
                                          "resolves_to", "max_sent", NULL};
    for (size_t i = 0; entry && i < entry->count; i += 2) {
        const struct node *key = &entry->items[i];
        if (mirror && text_equal(key->text, "ports"))
            return fail_at(error, key, "write the mirror's port after its host, as HOST:PORT");
        if (!mirror && !one_host && !text_listed(key->text, for_all))
            return fail_at(error, key,
                           "a preset takes %s only for a mirror. Add host, or give the one host "
                           "that needs it a rule of its own",
                           key->text);
    }
    return true;
}

static bool add_rules(const struct use *use, struct error *error)
{
    const struct node *rules = node_get(&use->preset, "allow");
    const struct node *tool = node_get(&use->preset, "configured_in");
    const char *equals = strchr(use->text, '=');
    if (!check_keys(use->entry, equals, find_api(&use->preset), error))
        return false;
    if (equals)
        return add_mirror(use, equals + 1, error);
    if (tool)
        return add_configured(use, tool->text, error);
    for (size_t i = 0; i < rules->count; i++)
        if (!add_own_host(use, &rules->items[i], error))
            return false;
    return true;
}

bool preset_add(struct policy *policy, const char *text, const char *origin,
                const struct node *entry, struct error *error)
{
    struct use use = {policy, text, origin, .entry = entry};
    bool added =
        (use_begin(&use, error) || fail_context(error, "%s", origin)) && add_rules(&use, error);
    use_free(&use);
    return added;
}

bool preset_load(struct policy *policy, const char *name)
{
    struct error ignored;
    policy_init(policy);
    return preset_add(policy, name, name, NULL, &ignored) && presets_settle(policy, &ignored);
}
