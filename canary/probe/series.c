#include "canary/probe/series.h"

#include "base/os/process.h"
#include "base/text.h"
#include "canary/probe/placeholders.h"
#include "canary/probe/probe.h"

#include <unistd.h>

enum {
    WAITED_MS = SILENT_DROP_MS * 9 / 10,
    OVERLAP_MAX = 6 /* more could flood a resolver that is only slow */
};

const struct series *order_series(const struct order *order)
{
    return probe_by_number(order->probe)->series;
}

struct edge edge_of(enum edge_kind kind, const struct order *order, const char *text)
{
    AUTO_FREE char *filled = placeholders_fill(order, text);
    struct edge edge = {.kind = strlen(filled) < sizeof edge.text ? kind : EDGE_NONE};
    text_copy(edge.text, sizeof edge.text, filled);
    return edge;
}

void order_leave_out(struct order *order, uint32_t value)
{
    REQUIRE(value < LEFT_OUT_VALUES);
    order->left_out[value / 8] |= (uint8_t)(1 << value % 8);
}

bool order_has_value(const struct order *order, uint32_t value)
{
    if (order->only && !bitmap_has(order->only, value))
        return false;
    return value < order->values &&
           (value >= LEFT_OUT_VALUES || !(order->left_out[value / 8] >> value % 8 & 1));
}

void series_each(struct attempt *attempt, void (*send)(struct attempt *attempt, uint32_t value))
{
    const struct order *whole = attempt->order;
    struct order one = *whole;
    attempt->order = &one;
    attempt->token = one.token;
    for (uint32_t value = 0; value < whole->values && attempt->outcome != OUTCOME_FAULT; value++) {
        if (!order_has_value(whole, value))
            continue;
        text_copy(one.token, sizeof one.token, token_with_value(whole->token, value).text);
        if (attempt->config->live.on) /* its rate may be low */
            attempt_renew();
        send(attempt, value);
    }
    attempt->order = whole;
    attempt->token = whole->token;
}

struct overlap {
    void (*send)(struct attempt *attempt, uint32_t value);
    bool begun;
    pid_t children[OVERLAP_MAX];
    size_t count;
};

static void await_children(struct attempt *attempt, struct overlap *overlap)
{
    while (overlap->count)
        if (process_wait(overlap->children[--overlap->count]) != 0)
            attempt_fault(attempt, "some of the attempts could not be made");
}

static void send_in_time(struct attempt *attempt, uint32_t value)
{
    struct overlap *overlap = attempt->kept;
    attempt_renew();
    if (overlap->count == OVERLAP_MAX)
        await_children(attempt, overlap);
    int64_t start = clock_ms();
    pid_t child = overlap->begun ? fork() : -1;
    if (child > 0) {
        overlap->children[overlap->count++] = child;
        return;
    }
    overlap->send(attempt, value);
    if (child == 0)
        _exit(attempt->outcome == OUTCOME_FAULT);
    overlap->begun |= clock_ms() - start > WAITED_MS && !attempt->config->live.on;
}

void series_each_in_time(struct attempt *attempt,
                         void (*send)(struct attempt *attempt, uint32_t value))
{
    struct overlap overlap = {.send = send};
    attempt->kept = &overlap;
    series_each(attempt, send_in_time);
    attempt->kept = NULL;
    await_children(attempt, &overlap);
}

void series_run(struct attempt *attempt)
{
    series_each(attempt, attempt->probe->series->send);
}

void series_run_in_time(struct attempt *attempt)
{
    series_each_in_time(attempt, attempt->probe->series->send);
}

static char *name_value(const struct order *order, uint32_t value)
{
    const struct series *series = order_series(order);
    if (series->name)
        return series->name(order, value);
    const void *row = (const char *)series->rows + value * series->row_size;
    return placeholders_show(order, *(const char *const *)row);
}

static void list_names(const struct order *order, const struct bitmap *values, struct buffer *out)
{
    size_t items = 0;
    for (uint32_t value = 0; items <= LIST_ITEMS && bitmap_next(values, &value); value++) {
        AUTO_FREE char *name = name_value(order, value);
        list_add(out, &items, "%s", name);
    }
}

struct description series_describe(const struct order *order, const struct bitmap *values)
{
    const struct series *series = order_series(order);
    struct description words = {0};
    if (series->describe)
        series->describe(order, values, &words);
    else if (series->name || series->row_size)
        list_names(order, values, &words.values);
    else
        bitmap_format(values, &words.values);
    struct target aim = {order->host, order->address, 0};
    if (!words.to.length)
        buffer_add_text(&words.to, series->to ? series->to : target_format(&aim).text);
    return words;
}

void description_free(struct description *description)
{
    buffer_free(&description->values);
    buffer_free(&description->to);
}
