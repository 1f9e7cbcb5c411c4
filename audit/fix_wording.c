#include "audit/fix_wording.h"

#include "base/text.h"
#include "netpolicy/export.h"
#include "netpolicy/path.h"

#define TOO_ODD "no rule can name just this path, since servers read it in different ways"

static bool is_from_flag(const struct rule *rule)
{
    return text_starts(rule->origin, "--");
}

/* A rule of the policy's own decides before any of these. */
static bool is_makeshift(const struct rule *rule)
{
    return rule->approved || rule->audits || rule->learns;
}

bool fix_can_edit(const struct rule *rule)
{
    return !rule->from_preset && !is_from_flag(rule) && !is_makeshift(rule) &&
           !pattern_is_wildcard(&rule->pattern);
}

/* As YAML's flow style has it. */
static void write_keys(json_t *keys, struct buffer *out)
{
    const char *key, *before = "{";
    json_t *value;
    json_object_foreach (keys, key, value) {
        AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
        buffer_format(out, "%s%s: %s", before, key,
                      text_equal(key, "access") ? json_string_value(value) : text);
        before = ", ";
    }
    buffer_add_text(out, "}");
}

static void remove_keys(json_t *rule, const char *const *keys)
{
    for (; *keys; keys++)
        json_object_del(rule, *keys);
}

/* The workload reads a fix too, and a command's words may be private. */
static json_t *copy_rule(const struct rule *rule)
{
    json_t *copy = rule_document(rule);
    remove_keys(copy, (const char *const[]){"lock", "accept", NULL});
    if (rule->credential.command.count)
        json_object_del(copy, "credential");
    if (rule->learns)
        remove_keys(copy, (const char *const[]){"protocol", "delete", NULL});
    return copy;
}

static json_t *copy_for_target(const struct record *record)
{
    json_t *copy = copy_rule(record->rule);
    json_put_text(copy, "host", record->target.name.text);
    json_object_set_new(copy, "ports", json_pack("[i]", record->target.port));
    return copy;
}

/* Takes the rules. `first` may be NULL. */
static char *word(const char *start, const struct rule *like, json_t *first, json_t *last)
{
    AUTO_JSON json_t *one = first;
    AUTO_JSON json_t *other = last;
    AUTO_BUFFER struct buffer text = {0};
    buffer_format(&text, "%s the rule%s ", start, one ? "s" : "");
    if (one) {
        write_keys(one, &text);
        buffer_add_text(&text, " and ");
    }
    write_keys(other, &text);
    if (like->credential.command.count && !json_object_get(other, "credential") &&
        !text_equal(json_get_text(other, "access"), "tcp"))
        buffer_format(&text, ", with the `credential` of the one at %s", like->origin);
    if (like->locked && json_has_text(one ? one : other, "access", "read") && !is_from_flag(like))
        buffer_format(&text, ", with the `lock` of the one at %s", like->origin);
    return xstrdup(buffer_text(&text));
}

static char *word_replacement(const struct rule *rule, json_t *first, json_t *last)
{
    AUTO_FREE char *start =
        xformat("replace %s%s with", is_from_flag(rule) ? "" : "the rule at ", rule->origin);
    return word(start, rule, first, last);
}

static json_t *with_keys(json_t *rule, json_t *keys)
{
    json_object_update_new(rule, keys);
    return rule;
}

static char *word_edit(const struct rule *rule, json_t *keys)
{
    AUTO_JSON json_t *taken = keys;
    AUTO_BUFFER struct buffer text = {0};
    if (rule->from_preset)
        buffer_format(&text, "give the preset at %s ", rule->origin);
    else
        buffer_format(&text, "give the rule for %s at %s ", rule->pattern.text, rule->origin);
    write_keys(taken, &text);
    return xstrdup(buffer_text(&text));
}

char *fix_change(const struct record *record, json_t *keys)
{
    static const char flag[] = "--preset ";
    const struct rule *rule = record->rule;
    bool fits_preset = rule->access == ACCESS_WRITE || json_object_get(keys, "resolves_to") ||
                       json_object_get(keys, "max_sent");
    if (fix_can_edit(rule) || (rule->from_preset && fits_preset && !is_from_flag(rule)))
        return word_edit(rule, keys);
    if (rule->from_preset && fits_preset && text_starts(rule->origin, flag)) {
        AUTO_FREE char *start = xformat("replace %s with", rule->origin);
        return word(start, &(struct rule){0}, NULL,
                    with_keys(json_pack("{ss}", "preset", rule->origin + strlen(flag)), keys));
    }
    if (rule->from_preset)
        return fix_add_sibling(record, keys);
    if (is_makeshift(rule) || pattern_is_wildcard(&rule->pattern))
        return word("add", rule, NULL, with_keys(copy_for_target(record), keys));
    return word_replacement(rule, NULL, with_keys(copy_rule(rule), keys));
}

char *fix_spell_path(const struct record *record)
{
    const char *path = strchrnul(record->request, '/');
    bool is_cut = strlen(path) >= READ_PATH_MAX;
    if (!*path || !text_made_of(path, "!$%&'()+,-./:;=@[]_~"))
        return NULL;
    AUTO_FREE char *normal =
        path_normalise(path, is_cut ? (size_t)(strrchr(path, '/') + 1 - path) : strlen(path));
    AUTO_FREE char *spelled = path_spell(normal);
    if (!path_matches(&(struct strings){(char *[]){normal, NULL}, 1}, normal))
        return NULL;
    return xformat("%s%s", spelled, is_cut ? "*" : "");
}

char *fix_add_sibling(const struct record *record, json_t *keys)
{
    static const char *const for_reads[] = {"grammar", "headers", "query", "protocol",
                                            "refs",    "delete",  NULL};
    const struct rule *rule = record->rule;
    AUTO_JSON json_t *sibling = copy_for_target(record);
    AUTO_JSON json_t *given = keys;
    AUTO_FREE char *method = xstrndup(record->request, strcspn(record->request, " "));
    AUTO_FREE char *path = fix_spell_path(record);
    if (!text_made_of(method, "-_") || strpbrk(method, "abcdefghijklmnopqrstuvwxyz"))
        return xstrdup("no rule can name this method. Send it in capitals");
    if (!path && !json_object_get(given, "paths"))
        return xstrdup(TOO_ODD);
    json_object_del(sibling, "grammar");
    if (rule_rebuilds(rule) && json_has_text(given, "access", "write"))
        remove_keys(sibling, for_reads);
    json_object_set_new(sibling, "methods", json_pack("[s]", method));
    json_object_set_new(sibling, "paths", json_pack("[s*]", path));
    if (json_has_text(given, "protocol", "git-push"))
        json_object_del(sibling, "methods");
    json_object_update(sibling, given);
    /* A rule for the exact name would otherwise take the host's other requests too. */
    bool shadows = pattern_is_wildcard(&rule->pattern) || rule->approved;
    if (!shadows && rule->methods.count && !rule->from_preset &&
        strings_contain(&rule->methods, method) && path && strings_contain(&rule->paths, path))
        return word_replacement(rule, NULL, json_incref(sibling));
    return word("add", rule, shadows ? copy_for_target(record) : NULL, json_incref(sibling));
}

char *fix_replace_port(const struct record *record, json_t *keys)
{
    const struct rule *rule = record->rule;
    json_t *fresh = copy_for_target(record), *rest = copy_rule(rule), *ports = json_array();
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(
        fresh, next, key,
        value) if (!text_listed(key, (const char *const[]){"host", "access", "ports", "resolves_to",
                                                           "max_sent", NULL}))
        json_object_del(fresh, key);
    with_keys(fresh, keys);
    for (size_t i = 0; i < rule->port_count; i++)
        if (rule->ports[i] != record->target.port)
            json_array_append_new(ports, json_integer(rule->ports[i]));
    json_object_set_new(rest, "ports", ports);
    bool adds = rule->from_preset || is_makeshift(rule) || pattern_is_wildcard(&rule->pattern);
    if (adds || !json_array_size(ports)) {
        json_decref(rest);
        rest = NULL;
    }
    return adds ? word("add", rule, NULL, fresh) : word_replacement(rule, rest, fresh);
}
