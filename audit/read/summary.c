#include "audit/read/summary.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    ROWS_MAX = 50
};

struct row {
    const char *text;
    json_t *fields;
    json_int_t weight;
};

static void add_to(json_t *row, const char *key, int64_t more)
{
    uint64_t sum = (uint64_t)json_get_number(row, key) + (uint64_t)more;
    json_put_number(row, key, (int64_t)(sum & INT64_MAX));
}

/* A log may have been written by anything, so its text is made safe again. */
static json_t *count(json_t **rows, const char *text, int64_t times)
{
    AUTO_FREE char *key = text_printable(text);
    *rows = *rows ? *rows : json_object();
    json_t *row = json_ensure(*rows, key, json_object);
    add_to(row, "times", times);
    return row;
}

/* `text` is the start of the row's. */
static json_t *count_target(json_t **rows, const json_t *record, struct buffer *text)
{
    const char *host = json_get_text(record, "host"), *address = json_get_text(record, "address");
    json_int_t port = json_get_number(record, "port");
    buffer_format(text, !*host && strchr(address, ':') ? "[%s]" : "%s", *host ? host : address);
    if (port)
        buffer_format(text, ":%jd", (intmax_t)port);
    json_t *row = count(rows, buffer_text(text), 1);
    json_put_text(row, "host", *host ? host : address);
    if (port)
        json_put_number(row, "port", port);
    return row;
}

static void count_decision(struct log_summary *summary, const json_t *record)
{
    static const char *const keys[] = {"decision", "via", "reason"};
    AUTO_BUFFER struct buffer text = {0};
    buffer_format(&text, "%-9s %-11s%-22s ", json_get_text(record, "decision"),
                  json_get_text(record, "via"), json_get_text(record, "reason"));
    json_t *row = count_target(&summary->decisions, record, &text);
    for (size_t i = 0; i < COUNT(keys); i++)
        json_put_text(row, keys[i], json_get_text(record, keys[i]));
}

static void count_traffic(struct log_summary *summary, const json_t *record)
{
    AUTO_BUFFER struct buffer text = {0};
    json_t *row = count_target(&summary->traffic, record, &text);
    add_to(row, "sent", json_get_number(record, "sent"));
    add_to(row, "received", json_get_number(record, "received"));
}

static void count_unlisted(struct log_summary *summary, const json_t *record)
{
    const char *reason;
    const json_t *times;
    json_object_foreach (json_object_get(record, "counts"), reason, times)
        json_put_text(count(&summary->unlisted, reason, json_integer_value(times)), "reason",
                      reason);
}

void log_summary_add(struct log_summary *summary, const json_t *record)
{
    const char *event = json_get_text(record, "event"), *policy = json_get_text(record, "policy");
    AUTO_FREE char *time = text_printable(json_get_text(record, "time"));
    if (!summary->records++ || strcmp(time, summary->first) < 0)
        text_copy(summary->first, sizeof summary->first, time);
    if (strcmp(time, summary->last) > 0)
        text_copy(summary->last, sizeof summary->last, time);
    if (text_equal(event, "decision"))
        count_decision(summary, record);
    else if (text_equal(event, "end"))
        count_traffic(summary, record);
    else if (text_equal(event, "summary"))
        count_unlisted(summary, record);
    else if (text_equal(event, "start") || text_equal(event, "reload"))
        json_put_text(count(&summary->policies, *policy ? policy : "not recorded", 1), "policy",
                      policy);
}

static int by_weight(const void *one, const void *other)
{
    const struct row *a = one, *b = other;
    return a->weight == b->weight ? strcmp(a->text, b->text) : a->weight < b->weight ? 1 : -1;
}

/* On the heap. What was sent weighs more than how often. */
static struct row *sort_rows(json_t *table, size_t *total)
{
    struct row *rows = NULL;
    const char *text;
    json_t *fields;
    *total = 0;
    json_object_foreach (table, text, fields)
        *APPEND(rows, *total) = (struct row){
            text, fields,
            json_get_number(fields, json_object_get(fields, "sent") ? "sent" : "times")};
    if (rows)
        qsort(rows, *total, sizeof *rows, by_weight);
    return rows;
}

static void print_counts(json_t *table, const char *heading, FILE *out)
{
    size_t total;
    AUTO_FREE struct row *rows = sort_rows(table, &total);
    if (!rows)
        return;
    fprintf(out, "\n%7s  %s\n", "TIMES", heading);
    for (size_t i = 0; i < size_min(total, ROWS_MAX); i++) {
        const json_t *fields = rows[i].fields;
        fprintf(out, "%7jd  ", (intmax_t)json_get_number(fields, "times"));
        if (json_object_get(fields, "sent"))
            fprintf(out, "%14jd  %14jd  ", (intmax_t)json_get_number(fields, "sent"),
                    (intmax_t)json_get_number(fields, "received"));
        fprintf(out, "%s\n", rows[i].text);
    }
    if (total > ROWS_MAX)
        fprintf(out, "and %zu more. Narrow it with a filter, or add --records\n", total - ROWS_MAX);
}

static json_t *list_rows(json_t *table)
{
    size_t total;
    AUTO_FREE struct row *rows = sort_rows(table, &total);
    json_t *list = json_array();
    for (size_t i = 0; i < total; i++)
        json_array_append(list, rows[i].fields);
    return list;
}

void log_summary_print_json(const struct log_summary *summary, FILE *out)
{
    AUTO_JSON json_t *document =
        json_pack("{sI so so so so}", "records", (json_int_t)summary->records, "policies",
                  list_rows(summary->policies), "decisions", list_rows(summary->decisions),
                  "traffic", list_rows(summary->traffic), "unlisted", list_rows(summary->unlisted));
    json_put_text(document, "first", summary->first);
    json_put_text(document, "last", summary->last);
    json_dumpf(document, out, JSON_COMPACT | JSON_ENSURE_ASCII);
    fputc('\n', out);
}

void log_summary_print(const struct log_summary *summary, FILE *out)
{
    if (!summary->records) {
        fputs("No record matches.\n", out);
        return;
    }
    fprintf(out, "%zu record%s, from %s to %s\n", summary->records,
            summary->records == 1 ? "" : "s", summary->first, summary->last);
    print_counts(summary->policies, "POLICY", out);
    print_counts(summary->decisions, "DECISION  VIA        REASON                 TARGET", out);
    print_counts(summary->traffic, "    BYTES SENT  BYTES RECEIVED  TARGET", out);
    print_counts(summary->unlisted, "REFUSED, WITH NO RECORD OF ITS OWN", out);
}

void log_summary_free(struct log_summary *summary)
{
    json_decref(summary->decisions);
    json_decref(summary->traffic);
    json_decref(summary->policies);
    json_decref(summary->unlisted);
}
