/* The keys of a rule that limit what may be sent. */
#include "netpolicy/parse/parse.h"

#include "base/buffer.h"
#include "base/os/file.h"
#include "base/text.h"
#include "netpolicy/path.h"

#include <ctype.h>
#include <string.h>

bool method_can_be_listed(const char *text)
{
    return text_made_of(text, "-_") && strcasecmp(text, "CONNECT") != 0;
}

bool path_can_be_listed(const char *text)
{
    return text[0] == '/' && text_made_of(text, "/*-._~%!$&'()+,;=:@") && !strstr(text, "***") &&
           !strstr(text, "/..");
}

bool rule_add_method(void *into, const char *text, struct error *error)
{
    struct rule *rule = into;
    if (!method_can_be_listed(text))
        return fail(error,
                    "\"%s\" is not a method that can be allowed. Write a list such as [GET, POST]",
                    text);
    strings_adopt(&rule->methods, text_map(xstrdup(text), toupper));
    return true;
}

static bool check_pattern(const char *text, struct error *error)
{
    if (text[0] != '/')
        return fail(error, "the path \"%s\" must start with a slash", text);
    if (!path_can_be_listed(text))
        return fail(error,
                    "\"%s\" is not a path pattern. Leave out any query and any .., write other "
                    "characters as %%XX, and use * or ** as wildcards",
                    text);
    return true;
}

bool paths_add(void *list, const char *text, struct error *error)
{
    if (!check_pattern(text, error))
        return false;
    strings_adopt(list, path_normalise(text, strlen(text)));
    return true;
}

bool rule_add_path(void *into, const char *text, struct error *error)
{
    return paths_add(&((struct rule *)into)->paths, text, error);
}

bool rule_add_grammar(void *into, const char *text, struct error *error)
{
    bool excludes = text[0] == '!';
    AUTO_FREE char *plain = xstrdup(text + excludes);
    for (char *mark = plain; (mark = strchr(mark, '?'));)
        *mark = 'x';
    if (!check_pattern(plain, error))
        return false;
    AUTO_FREE char *normal = path_normalise(text + excludes, strlen(plain));
    strings_adopt(&((struct rule *)into)->grammar, xformat("%s%s", excludes ? "!" : "", normal));
    return true;
}

static bool add_query_key(void *list, const char *text, struct error *error)
{
    if (!text_made_of(text, "-._~[]$:"))
        return fail(error,
                    "\"%s\" is not the key of a query. Write a list of keys, such as [page, q]",
                    text);
    strings_add(list, text);
    return true;
}

bool header_is_framing(const char *name)
{
    static const char *const framing[] = {"connection", "content-length",    "host",
                                          "te",         "transfer-encoding", "upgrade"};
    for (size_t i = 0; i < COUNT(framing); i++)
        if (strcasecmp(name, framing[i]) == 0)
            return true;
    return false;
}

bool header_can_be_kept(const char *name)
{
    return text_made_of(name, "-_.") && !header_is_framing(name) &&
           strcasecmp(name, "range") != 0 && strcasecmp(name, "if-range") != 0 &&
           strcasecmp(name, "accept-encoding") != 0;
}

static bool add_header(void *list, const char *text, struct error *error)
{
    if (!header_can_be_kept(text))
        return fail(error,
                    "\"%s\" is not a header that can be kept. Write names, such as [accept]. The "
                    "proxy sets Host, Range, Accept-Encoding and the framing by itself",
                    text);
    strings_adopt(list, text_map(xstrdup(text), tolower));
    return true;
}

struct named_values {
    struct strings *list;
    const char *name;
};

static bool add_value(void *into, const char *text, struct error *error)
{
    const struct named_values *values = into;
    const char *star = strchr(text, '*');
    for (const char *at = text; *at; at++)
        if (!isascii(*at) || !isprint(*at))
            return fail(error, "a value of %s must be printable ASCII. Write any", values->name);
    if (star && star[1] && !strchr(text, '/'))
        return fail(error,
                    "\"%s\" has a * before its end. Write START* for each value that starts so",
                    text);
    strings_adopt(values->list, text_equal(text, "*") ? xstrdup(values->name)
                                                      : xformat("%s=%s", values->name, text));
    return true;
}

/* A list of names, or a map from each name to its values or to `any`. */
static bool read_choices(struct strings *list, const struct node *node, const char *what,
                         text_reader *add_name, struct error *error)
{
    if (node->kind != NODE_MAP)
        return node_read_texts(node, what, add_name, list, error);
    if (node->count == 0)
        return fail_at(error, node, "%s is empty. Fill it in, or remove it", what);
    for (size_t i = 0; i < node->count; i += 2) {
        const struct node *values = &node->items[i + 1];
        AUTO_STRINGS struct strings name = {0};
        if (!node_read_texts(&node->items[i], what, add_name, &name, error))
            return false;
        if (values->kind == NODE_TEXT && strcasecmp(values->text, "any") == 0)
            strings_add(list, name.items[0]);
        else if (!node_read_texts(values, name.items[0], add_value,
                                  &(struct named_values){list, name.items[0]}, error))
            return false;
    }
    return true;
}

bool rule_read_query(void *into, const struct node *value, struct error *error)
{
    return read_choices(&((struct rule *)into)->query, value, "query", add_query_key, error);
}

bool rule_read_headers(void *into, const struct node *value, struct error *error)
{
    return read_choices(&((struct rule *)into)->headers, value, "headers", add_header, error);
}

struct lock_paths {
    struct rule *rule;
    const char *policy_file;
};

static bool add_lock_file(void *into, const char *text, struct error *error)
{
    const struct lock_paths *paths = into;
    if (!*text || *text == '~')
        return fail(error, "lock takes the path of a file, with no ~. Write it in full, or as it "
                           "is from this policy's folder");
    strings_adopt(&paths->rule->lock_files, path_beside(paths->policy_file, text));
    paths->rule->locked = true;
    return true;
}

bool rule_read_lock(void *into, const struct node *value, struct error *error)
{
    return node_read_texts(value, "lock", add_lock_file, &(struct lock_paths){into, value->file},
                           error);
}

void rule_note_mistake(struct rule *rule, const struct node *value, struct error *error)
{
    AUTO_FREE char *place = node_place(value);
    strings_adopt(&rule->mistakes, xformat("%s: %s", place, error->text));
}

/* As in Mb and Kib. A unit that is all in lower case shows no such care, and is read as bytes. */
static bool is_in_bits(const char *unit)
{
    unit += strspn(unit, " ");
    size_t length = strcspn(unit, " /");
    return length > 1 && isupper((uint8_t)unit[0]) && unit[length - 1] == 'b';
}

struct unit {
    const char *name;
    uint64_t value;
};

static uint64_t find_unit(const struct unit *units, size_t count, const char *text, size_t length)
{
    for (; length && *text == ' '; length--)
        text++;
    while (length && text[length - 1] == ' ')
        length--;
    for (size_t i = 0; i < count; i++)
        if (strlen(units[i].name) == length && strncasecmp(units[i].name, text, length) == 0)
            return units[i].value;
    return 0;
}

bool rule_read_max_sent(void *into, const struct node *value, struct error *error)
{
    static const struct unit sizes[] = {{"", 1},          {"B", 1},           {"kB", 1000},
                                        {"MB", 1000000},  {"GB", 1000000000}, {"KiB", 1 << 10},
                                        {"MiB", 1 << 20}, {"GiB", 1 << 30}};
    static const struct unit periods[] = {{"s", 1},       {"sec", 1},     {"second", 1},
                                          {"min", 60},    {"minute", 60}, {"h", 3600},
                                          {"hour", 3600}, {"day", 86400}};
    struct rule *rule = into;
    if (!node_expect_text(value, "max_sent", error))
        return false;
    const char *text = value->text, *unit = text + strspn(text, "0123456789"),
               *slash = strchr(text, '/');
    uint64_t number, size = find_unit(sizes, COUNT(sizes), unit, strcspn(unit, "/"));
    uint64_t seconds = slash ? find_unit(periods, COUNT(periods), slash + 1, strlen(slash + 1)) : 0;
    /* The bound is on the bytes, because an export gives the amount in those. */
    if (!size || !text_number(text, (size_t)(unit - text), INT64_MAX / 2 / size, &number) ||
        !number || (slash && !seconds))
        return fail_at(
            error, value,
            "\"%s\" is not an amount. Write a whole number above 0 and a unit of bytes, such "
            "as 2MiB in all, or 2MiB/min",
            text);
    if (is_in_bits(unit)) {
        error_set(error,
                  "\"%s\" is in bits, and max_sent counts bytes. Divide it by 8 if bits were "
                  "meant, and write the unit with a capital B",
                  text);
        rule_note_mistake(rule, value, error);
    }
    rule->max_sent = number * size;
    rule->max_sent_seconds = (uint32_t)seconds;
    return true;
}

bool rule_add_protocol(void *into, const char *text, struct error *error)
{
    AUTO_BUFFER struct buffer known = {0};
    for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++) {
        if (strcasecmp(text, protocol_names[protocol]) == 0) {
            ((struct rule *)into)->protocols[protocol] = true;
            return true;
        }
        buffer_format(&known, "%s%s", protocol ? ", " : "", protocol_names[protocol]);
    }
    return fail(error, "protocol is one of %s, not \"%s\"", buffer_text(&known), text);
}
