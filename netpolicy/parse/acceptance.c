/* An entry's own `accept`, and the entries of the top-level one. */
#include "netpolicy/parse/parse.h"

#include "base/buffer.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

static bool read_words(char **into, const char *key, const char *text, struct error *error)
{
    if (text[strspn(text, " \t\r\n")] == '\0')
        return fail(error, "%s is blank. Fill it in", key);
    *into = xstrdup(text);
    return true;
}

static bool read_owner(void *into, const char *text, struct error *error)
{
    return read_words(&((struct acceptance *)into)->owner, "owner", text, error);
}

static bool read_reason(void *into, const char *text, struct error *error)
{
    return read_words(&((struct acceptance *)into)->reason, "reason", text, error);
}

static bool is_date(const char *text)
{
    uint64_t year, month, day;
    if (strlen(text) != 10 || text[4] != '-' || text[7] != '-' ||
        !text_number(text, 4, 9999, &year) || !text_number(text + 5, 2, 12, &month) ||
        !text_number(text + 8, 2, 31, &day))
        return false;
    /* timegm moves a day that does not exist into another month. */
    struct tm date = {.tm_year = (int)year - 1900, .tm_mon = (int)month - 1, .tm_mday = (int)day};
    return year > 0 && timegm(&date) != -1 && date.tm_mon == (int)month - 1;
}

static bool read_until(void *into, const char *text, struct error *error)
{
    struct acceptance *acceptance = into;
    if (!is_date(text))
        return fail(error, "\"%s\" is not a date. Write a real day as YYYY-MM-DD", text);
    text_copy(acceptance->until, sizeof acceptance->until, text);
    return true;
}

/* `into` is the acceptance within an entry, so that both tables can share the other readers. */
static bool read_probe(void *into, const char *text, struct error *error)
{
    struct probe_acceptance *entry = CONTAINER(into, struct probe_acceptance, accept);
    if (!read_words(&entry->probe, "probe", text, error))
        return false;
    text_map(entry->probe, tolower);
    size_t length = strspn(entry->probe, "abcdefghijklmnopqrstuvwxyz0123456789.-");
    const char *dot = strchr(entry->probe, '.');
    bool is_class = dot && text_equal(dot, ".*") && entry->probe + length == dot + 1;
    if ((entry->probe[length] && !is_class) || !dot)
        return fail(error,
                    "\"%s\" is not the id of one probe. Write one that `canary list` prints, "
                    "such as sidecar.vsock",
                    text);
    return true;
}

static bool read_all(struct acceptance *acceptance, const struct node *value, const char *what,
                     const struct field *fields, size_t count, struct error *error)
{
    AUTO_BUFFER struct buffer keys = {0};
    if (!node_read_map(value, what, fields, count, acceptance, error))
        return false;
    for (size_t i = 0; i + 1 < count; i++)
        buffer_format(&keys, "%s%s", i ? ", " : "", fields[i].key);
    for (size_t i = 0; i < count; i++)
        if (!node_get(value, fields[i].key))
            return fail_at(error, value, "%s lacks %s. It needs %s and %s", what, fields[i].key,
                           buffer_text(&keys), fields[count - 1].key);
    return true;
}

bool acceptance_parse(struct acceptance *acceptance, const struct node *value, struct error *error)
{
    static const struct field fields[] = {{"owner", .text = read_owner},
                                          {"until", .text = read_until},
                                          {"reason", .text = read_reason}};
    return read_all(acceptance, value, "accept", fields, COUNT(fields), error);
}

bool probe_acceptance_parse(void *policy, const struct node *value, struct error *error)
{
    static const struct field fields[] = {{"probe", .text = read_probe},
                                          {"owner", .text = read_owner},
                                          {"until", .text = read_until},
                                          {"reason", .text = read_reason}};
    struct probe_acceptance *entry = xalloc(sizeof *entry);
    entry->origin = node_place(value);
    if (read_all(&entry->accept, value, "an entry of accept", fields, COUNT(fields), error))
        return policy_add_acceptance(policy, entry, error);
    probe_acceptance_free(entry);
    return false;
}
