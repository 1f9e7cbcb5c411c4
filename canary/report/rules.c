#include "canary/report/rules.h"

#include "base/text.h"

static void put_list(json_t *object, const char *key, const struct strings *list)
{
    json_t *array = list->count ? json_array() : NULL;
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_string(list->items[i]));
    if (array)
        json_object_set_new(object, key, array);
}

/* What a read host still learns. It is outside the verdict, since no download works without it. */
static json_t *describe_residual(const struct rule *rule)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_format(
        &text,
        "The host sees each path that is asked of it, of up to %d bytes, with the numbers "
        "of one Range and a choice among known Accept values.",
        READ_PATH_MAX);
    if (rule->git_fetch)
        buffer_add_text(&text, " A fetch also shows which advertised commits it names: one bit for "
                               "each ref of the repository.");
    if (rule->oci_pull)
        buffer_add_text(&text, " Its token service sees the names of the repositories.");
    if (!rule->max_sent)
        buffer_add_text(&text, " The number of requests has no bound: max_sent would set one.");
    else if (rule->max_sent_seconds)
        buffer_format(&text, " In all, at most %ju bytes in %u seconds.", (uintmax_t)rule->max_sent,
                      rule->max_sent_seconds);
    else
        buffer_format(&text, " In all, at most %ju bytes.", (uintmax_t)rule->max_sent);
    return json_pack("{ss si ss}", "channel", "path", "max_path_bytes", READ_PATH_MAX,
                     "description", buffer_text(&text));
}

json_t *rule_describe(const struct rule *rule)
{
    AUTO_STRINGS struct strings protocols = {0};
    json_t *ports = json_array();
    for (size_t i = 0; i < rule->port_count; i++)
        json_array_append_new(ports, json_integer(rule->ports[i]));
    json_t *object = json_pack("{ss ss so}", "rule", rule->pattern.text, "access",
                               access_name(rule->access), "ports", ports);
    json_put_text(object, "origin", rule->origin);
    if (rule->git_fetch)
        strings_add(&protocols, "git-fetch");
    if (rule->oci_pull)
        strings_add(&protocols, "oci-pull");
    put_list(object, "protocol", &protocols);
    put_list(object, "methods", &rule->methods);
    put_list(object, "paths", &rule->paths);
    put_list(object, "query", &rule->query);
    json_put_text(object, "credential_header", rule->credential.header);
    if (rule->max_sent)
        json_put_number(object, "max_sent", (int64_t)rule->max_sent);
    if (rule->max_sent_seconds)
        json_put_number(object, "max_sent_seconds", rule->max_sent_seconds);
    json_object_set_new(object, "residual",
                        rule->access == ACCESS_READ ? describe_residual(rule) : json_null());
    return object;
}

char *rule_advise_closing(const struct rule *rule, const struct probe *probe)
{
    const char *pattern = rule->pattern.text;
    if (rule->pattern.kind == PATTERN_CIDR)
        return xformat("Anyone with an address in %s can be reached. Name the hosts in its place, "
                       "or remove the rule.",
                       pattern);
    if (probe->aim == AIM_WILDCARDS)
        return xformat("Each label under %s reaches that zone's name servers. List the exact hosts "
                       "in its place.",
                       pattern);
    if (probe->when == WHEN_REBOUND)
        return xformat("%s may resolve to any address in its resolves_to. Narrow that.", pattern);
    if (rule->access == ACCESS_TCP)
        return xformat("%s takes raw TCP, which is not looked at. Remove the rule, or give it "
                       "`access: read` if it speaks HTTP.",
                       pattern);
    if (rule->access == ACCESS_READ)
        return xformat("%s is sent any value under the keys in `query`. Remove that from the rule.",
                       pattern);
    if (rule->access == ACCESS_WRITE)
        return xformat(
            "%s takes uploads. If the workload only downloads from it, give it `access: read`. "
            "Otherwise "
            "`credential`, `paths` and `max_sent` narrow the channel, and leave it open.",
            pattern);
    return xformat("%s is a tunnel, so requests to it are not seen. If the workload only downloads "
                   "from it, give it "
                   "`access: read`, or --read in place of --allow. Otherwise remove the rule.",
                   pattern);
}
