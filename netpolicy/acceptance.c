#include "netpolicy/acceptance.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static bool read_words(char **into, const char *key, const struct node *value, struct error *error)
{
    if (!node_expect_text(value, key, error))
        return false;
    if (value->text[strspn(value->text, " \t\r\n")] == '\0')
        return fail_at(error, value, "%s is blank. Fill it in", key);
    *into = xstrdup(value->text);
    return true;
}

static bool read_owner(void *into, const struct node *value, struct error *error)
{
    return read_words(&((struct acceptance *)into)->owner, "owner", value, error);
}

static bool read_reason(void *into, const struct node *value, struct error *error)
{
    return read_words(&((struct acceptance *)into)->reason, "reason", value, error);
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

static bool read_until(void *into, const struct node *value, struct error *error)
{
    struct acceptance *acceptance = into;
    if (!node_expect_text(value, "until", error))
        return false;
    if (!is_date(value->text))
        return fail_at(error, value, "\"%s\" is not a date. Write a real day as YYYY-MM-DD",
                       value->text);
    text_copy(acceptance->until, sizeof acceptance->until, value->text);
    return true;
}

bool acceptance_parse(struct acceptance *acceptance, const struct node *value, struct error *error)
{
    static const struct field fields[] = {
        {"owner", read_owner}, {"until", read_until}, {"reason", read_reason}};
    if (!node_read_map(value, "accept", fields, COUNT(fields), acceptance, error))
        return false;
    for (size_t i = 0; i < COUNT(fields); i++)
        if (!node_get(value, fields[i].key))
            return fail_at(error, value, "accept lacks %s. It needs owner, until and reason",
                           fields[i].key);
    return true;
}

void acceptance_free(struct acceptance *acceptance)
{
    free(acceptance->owner);
    free(acceptance->reason);
}
