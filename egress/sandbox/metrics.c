#include "egress/sandbox/metrics.h"

#include "audit/record.h"
#include "base/os/file.h"
#include "base/text.h"
#include "control/counters.h"
#include "egress/sandbox/sandbox.h"

enum metric {
    INFO,
    STALE,
    DECISIONS,
    REQUESTS,
    REQUEST_SECONDS,
    CONNECTIONS,
    SENT,
    RECEIVED,
    OPEN,
    METRICS
};

static const struct {
    const char *name, *help;
} metrics[METRICS] = {
    [INFO] = {"sandbox_info", "A sandbox's state, mode and policy."},
    [STALE] = {"policy_stale", "Whether a followed policy's files could not be put in force."},
    [DECISIONS] = {"decisions_total", "Decisions on lookups, connections, requests and packets."},
    [REQUESTS] = {"requests_total", "Forwarded requests that have ended, by the server's status."},
    [REQUEST_SECONDS] = {"request_seconds_total", "The time that those requests took."},
    [CONNECTIONS] = {"connections_total", "Relayed connections that have ended."},
    [SENT] = {"sent_bytes_total", "What the workload sent in bodies and relayed connections."},
    [RECEIVED] = {"received_bytes_total", "What it received in them."},
    [OPEN] = {"open_connections", "Connections that the proxy holds for the workload."}};

/* The samples of one metric have to stand together. */
struct page {
    struct buffer samples[METRICS];
    struct buffer labels; /* of the sandbox at hand */
};

/* A description's texts have no control character. */
static void add_label(struct buffer *labels, const char *name, const char *value)
{
    buffer_format(labels, "%s%s=\"", labels->length ? "," : "", name);
    for (; *value; value++)
        buffer_format(labels, *value == '"' || *value == '\\' ? "\\%c" : "%c", *value);
    buffer_add_text(labels, "\"");
}

static struct buffer *begin_sample(struct page *page, enum metric metric, const char *more)
{
    buffer_format(&page->samples[metric], "egress_%s{%s%s%s} ", metrics[metric].name,
                  buffer_text(&page->labels), *more ? "," : "", more);
    return &page->samples[metric];
}

static void add_sample(struct page *page, enum metric metric, const char *more, uint64_t value)
{
    buffer_format(begin_sample(page, metric, more), "%ju\n", (uintmax_t)value);
}

static void add_decisions(struct page *page, const char *decision, enum reason reason,
                          uint64_t times)
{
    if (!times && !(reason == REASON_ALLOWED && text_equal(decision, "allow")))
        return;
    AUTO_FREE char *more = xformat("decision=\"%s\",reason=\"%s\"", decision, reason_code(reason));
    add_sample(page, DECISIONS, more, times);
}

static void add_counters(struct page *page, const struct counters *counters)
{
    for (enum reason reason = 0; (int)reason < REASON_COUNT; reason++) {
        add_decisions(page, record_decision(&(struct record){.reason = reason}), reason,
                      counters->decisions[reason]);
        add_decisions(page, "would-deny", reason, counters->waived[reason]);
    }
    for (int digit = 0; digit < STATUS_CLASSES; digit++) {
        AUTO_FREE char *more =
            digit ? xformat("status=\"%dxx\"", digit) : xstrdup("status=\"none\"");
        add_sample(page, REQUESTS, more, counters->requests[digit]);
    }
    buffer_format(begin_sample(page, REQUEST_SECONDS, ""), "%.3f\n",
                  (double)counters->request_ms / 1000);
    add_sample(page, CONNECTIONS, "", counters->connections);
    add_sample(page, SENT, "", counters->sent);
    add_sample(page, RECEIVED, "", counters->received);
    add_sample(page, OPEN, "", counters->open);
}

static bool read_counters(const char *name, struct counters *counters)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct state state;
    struct error ignored;
    state_find(&state, name);
    AUTO_FREE char *path = state_path(&state, "counters");
    state_forget(&state);
    if (!file_read(path, &bytes, sizeof *counters, &ignored) || bytes.length != sizeof *counters)
        return false;
    memcpy(counters, bytes.data, sizeof *counters);
    return strncmp(counters->release, PROJECT_VERSION, sizeof counters->release) == 0;
}

static void add_sandbox(struct page *page, const json_t *sandbox)
{
    AUTO_BUFFER struct buffer facts = {0};
    struct counters counters;
    buffer_free(&page->labels);
    add_label(&page->labels, "sandbox", json_get_text(sandbox, "name"));
    add_label(&page->labels, "tenant", json_get_text(sandbox, "tenant"));
    /* Prometheus has a label `job` of its own. */
    add_label(&page->labels, "job_name", json_get_text(sandbox, "job"));
    add_label(&facts, "state", json_get_text(sandbox, "state"));
    add_label(&facts, "mode",
              json_is_true(json_object_get(sandbox, "audit")) ? "audit" : "enforce");
    add_label(&facts, "policy", json_get_text(sandbox, "policy"));
    add_sample(page, INFO, buffer_text(&facts), 1);
    add_sample(page, STALE, "", *json_get_text(sandbox, "stale") != '\0');
    if (read_counters(json_get_text(sandbox, "name"), &counters))
        add_counters(page, &counters);
}

void metrics_write(struct buffer *out)
{
    AUTO_JSON json_t *sandboxes = description_list();
    struct page page = {0};
    for (size_t i = 0; i < json_array_size(sandboxes); i++)
        add_sandbox(&page, json_array_get(sandboxes, i));
    buffer_format(out,
                  "# HELP egress_sandboxes Sandboxes of this user.\n"
                  "# TYPE egress_sandboxes gauge\negress_sandboxes %zu\n",
                  json_array_size(sandboxes));
    for (enum metric metric = INFO; metric < METRICS; metric++) {
        const char *name = metrics[metric].name;
        buffer_format(out, "# HELP egress_%s %s\n# TYPE egress_%s %s\n", name, metrics[metric].help,
                      name, text_ends(name, "_total") ? "counter" : "gauge");
        buffer_add(out, page.samples[metric].data, page.samples[metric].length);
        buffer_free(&page.samples[metric]);
    }
    buffer_free(&page.labels);
}
