/* Hosts, methods and paths have passed the policy's own readers, and so need no escapes. */
#include "netpolicy/import/sketch.h"

#include "base/text.h"

#include <string.h>

/* With no dot, YAML could read a name as null or as false. */
static void write_host(const char *text, struct buffer *out)
{
    buffer_format(out, strpbrk(text, "*:") || !strchr(text, '.') ? "\"%s\"" : "%s", text);
}

static void write_list(const char *key, const struct strings *list, struct buffer *out)
{
    for (size_t i = 0; i < list->count; i++) {
        if (i == 0)
            buffer_format(out, ", %s: [", key);
        buffer_format(out, "\"%s\"%s", list->items[i], i + 1 < list->count ? ", " : "]");
    }
}

static void write_origin(const char *origin, struct buffer *out)
{
    const char *slash = strrchr(origin, '/'), *name = slash ? slash + 1 : origin;
    AUTO_FREE char *line = xstrndup(name, (size_t)(strrchr(name, ':') - name));
    AUTO_FREE char *printable = text_printable(line);
    buffer_format(out, "  # %s\n", printable);
}

static void write_rule(const struct rule *rule, struct buffer *out)
{
    bool usual = rule->port_count == 2 && rule_has_port(rule, 80) && rule_has_port(rule, 443);
    if (usual && rule->access == ACCESS_TUNNEL) {
        write_host(rule->pattern.text, out);
        return;
    }
    buffer_add_text(out, rule->pattern.kind == PATTERN_CIDR ? "{cidr: " : "{host: ");
    write_host(rule->pattern.text, out);
    if (rule->access != ACCESS_TUNNEL)
        buffer_format(out, ", access: %s", access_name(rule->access));
    for (size_t i = 0; !usual && i < rule->port_count; i++)
        buffer_format(out, "%s%u%s", i ? "" : ", ports: [", rule->ports[i],
                      i + 1 < rule->port_count ? ", " : "]");
    write_list("methods", &rule->methods, out);
    write_list("paths", &rule->paths, out);
    buffer_add_text(out, "}");
}

void sketch_write(const struct sketch *sketch, struct buffer *out)
{
    const struct policy *policy = &sketch->policy;
    buffer_format(out, "version: 1\nallow:%s\n", policy->rule_count ? "" : " []");
    for (size_t i = 0; i < policy->rule_count; i++) {
        buffer_add_text(out, "  - ");
        write_rule(policy->rules[i], out);
        write_origin(policy->rules[i]->origin, out);
    }
    for (size_t i = 0; i < policy->denied_count; i++) {
        buffer_add_text(out, i ? "  - " : "deny:\n  - ");
        write_host(policy->denied[i].text, out);
        write_origin(sketch->denial_origins.items[i], out);
    }
}
