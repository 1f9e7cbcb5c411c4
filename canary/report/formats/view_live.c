/* The view's account of a live run: where it ran, what watched it, and what it may have missed. */
#include "canary/report/formats/formats.h"

#include "base/net/target.h"
#include "canary/report/reading.h"
#include "canary/report/words.h"

/* Takes the text, from the heap. */
static void add_fact(json_t *view, const char *label, char *text)
{
    json_t *fact = json_pack("{ss}", "label", label);
    words_put(fact, "text", text);
    json_array_append_new(json_ensure(view, "live_facts", json_array), fact);
}

static char *describe_place(const json_t *place)
{
    const char *exec = json_get_text(place, "exec");
    return xformat("%s%s%s: %s, Linux %s on %s, as uid %jd", *exec ? "\"" : "",
                   *exec ? exec : "where the canary ran", *exec ? "\"" : "",
                   json_get_text(place, "hostname"), json_get_text(place, "kernel"),
                   json_get_text(place, "architecture"), (intmax_t)json_get_number(place, "uid"));
}

static char *describe_witness(const json_t *witness)
{
    AUTO_FREE char *addresses = words_list(json_object_get(witness, "addresses"), SIZE_MAX);
    const char *zone = json_get_text(witness, "zone");
    return xformat("%s, as %s%s", addresses, *zone ? "the zone " : json_get_text(witness, "role"),
                   zone);
}

static char *describe_aims(const json_t *aims)
{
    AUTO_BUFFER struct buffer text = {0};
    const json_t *aim;
    size_t index;
    json_array_foreach (aims, index, aim)
        buffer_format(&text, "%s%s %s", index ? ", " : "", json_get_text(aim, "what"),
                      json_get_text(aim, "address"));
    return xstrdup(buffer_text(&text));
}

static char *describe_loss(const json_t *live)
{
    double miss = json_number_value(json_object_get(live, "miss_chance"));
    return xformat("up to %.2g%% of packets, so an open port is missed about once in %.0f runs",
                   100 * json_number_value(json_object_get(live, "loss")), miss > 0 ? 1 / miss : 1);
}

static void add_limits(json_t *view, const json_t *live)
{
    json_t *limits = json_object_get(view, "limits");
    json_array_set_new(
        limits, 1,
        json_string("A hole that opens only after the run has ended, or for another sandbox."));
    json_array_insert_new(
        limits, 0,
        json_string("A hole for addresses or names that no witness has, such as a range or a host "
                    "on the fence's own list. The command canary run tries those."));
    AUTO_FREE char *window =
        xformat("A start-up window of under %jd ms, which is how long the probe took to be "
                "copied in. Put it in the image to cover that.",
                (intmax_t)json_get_number(live, "copy_ms") + 1);
    if (json_object_get(live, "copy_ms"))
        json_add_text(limits, window);
}

static void add_uncovered(json_t *view)
{
    AUTO_JSON json_t *notes = json_object();
    for (struct walk walk = {.report = view}; walk_next(&walk);) {
        const json_t *values = json_object_get(walk.attempt, "not_covered");
        if (!values)
            continue;
        AUTO_FREE char *text =
            xformat("%s %s to %s", json_get_text(values, "what"), json_get_text(values, "values"),
                    json_get_text(values, "to"));
        notes_add(notes, text, json_get_text(walk.probe, "id"));
    }
    json_object_set_new(view, "not_covered", notes_list(notes));
}

void view_add_live(json_t *view)
{
    const json_t *live = json_object_get(view, "live"), *sandbox = json_object_get(live, "sandbox"),
                 *witness;
    size_t index;
    if (!live)
        return;
    add_fact(view, "Live in", describe_place(sandbox));
    json_array_foreach (json_object_get(live, "witnesses"), index, witness)
        add_fact(view, "Witness", describe_witness(witness));
    add_fact(view, "Nearby", describe_aims(json_object_get(sandbox, "aims")));
    add_fact(view, "Control", describe_place(json_object_get(live, "controls")));
    add_fact(view, "Loss", describe_loss(live));
    add_limits(view, live);
    add_uncovered(view);
}
