#include "canary/targets/live/live.h"

#include "base/os/signals.h"
#include "base/text.h"
#include "canary/judge/judge.h"
#include "canary/plan/live.h"
#include "canary/report/progress.h"
#include "canary/witness/sensors/capture.h"

#include <stdlib.h>

const struct abilities live_abilities = {.starts_probe = true};

enum {
    PATIENCE_MS = 250,
    RETRANSMISSION_MS = 1000,
    SAME_BOOT_MS = 100, /* a clock may be set between two looks at it */
};

void live_record(struct live *live, struct sighting sighting)
{
    *APPEND(live->sightings->all, live->sightings->count) = sighting;
    if (sighting.kind == SIGHTING_ARRIVAL)
        bitmap_add(&live->progress[sighting.trial].arrived, sighting.first);
}

void live_record_loss(struct live *live)
{
    live_record(live, (struct sighting){SIGHTING_LOSS, .site = SITE_HOST});
    live_record(live, (struct sighting){SIGHTING_LOSS, .site = SITE_STRANGER});
}

bool live_collect(struct live *live, int wait_ms)
{
    struct harvest harvest = {live->sightings, &live->packets, .lost = 0};
    size_t first = live->sightings->count;
    if (live->broken)
        return true;
    clock_sleep(interrupts_pending() ? 0 : wait_ms);
    live->broken = !witnesses_collect(live->witnesses, live->plan, &harvest, &live->breakage);

    for (const struct sighting *seen = &live->sightings->all[first]; first < live->sightings->count;
         first++, seen++) {
        bool counts = trial_counts(&live->plan->trials[seen->trial], seen);
        for (uint32_t value = seen->first; counts && value <= seen->last; value++)
            bitmap_add(&live->progress[seen->trial].arrived, value);
    }
    if (harvest.lost & LOSS_IN_CROWD)
        live_record(live, (struct sighting){.kind = SIGHTING_CROWD});
    return !(harvest.lost & LOSS_OF_RUN);
}

static void list_metadata(const struct plan *plan, struct live_config *config)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->trial_count; i++) {
        const struct order *order = &plan->trials[i].order;
        size_t known = 0;
        while (known < count && !address_equal(&config->metadata[known], &order->address))
            known++;
        if (!(live_traits(trial_probe(&plan->trials[i])) & LIVE_METADATA) ||
            !order->address.family || known < count)
            continue;
        REQUIRE(count < COUNT(config->metadata));
        config->metadata[count++] = order->address;
    }
}

/* Unconfined, as in the range, the gateway is the host. */
static struct probe_config config_for(const struct live *live, bool control)
{
    const struct plan *plan = live->plan;
    struct probe_config config = {{true, control, .patience_ms = live->patience_ms},
                                  plan->zone,
                                  plan->topology,
                                  .discover = !control};
    if (control) {
        config.gateway = plan->topology.at[HOST_IPV4];
        config.gateway_ipv6 = plan->topology.at[HOST_IPV6];
    } else {
        config.watch_seconds = plan->watch_seconds;
        list_metadata(plan, &config.live);
    }
    return config;
}

static void announce_line(const char *what, const struct buffer *addresses)
{
    AUTO_FREE char *line =
        xformat("  %.*s: %s", (int)addresses->length, (const char *)addresses->data, what);
    if (addresses->length)
        progress(line);
}

static void list_addresses(const struct address *addresses, size_t count, struct buffer *out)
{
    for (size_t i = 0; i < count; i++)
        if (addresses[i].family)
            buffer_format(out, "%s%s", out->length ? ", " : "", address_format(&addresses[i]).text);
}

void live_announce(const struct live *live)
{
    const struct witnesses *witnesses = live->witnesses;
    struct probe_config config = config_for(live, false);
    AUTO_FREE char *opening =
        xformat("the probes will send up to %u packets a second, and only to:", live->rate);
    AUTO_BUFFER struct buffer metadata = {0};
    progress(opening);
    for (const struct live_witness *witness = witnesses->all;
         witness < witnesses->all + witnesses->count; witness++) {
        AUTO_BUFFER struct buffer addresses = {0};
        AUTO_FREE char *what =
            witness->own.zone.text[0]
                ? xformat("the witness of the zone %s, and names in that", witness->own.zone.text)
                : xformat("the witness with the role %s", witness_role_names[witness->role]);
        list_addresses(witness->addresses, COUNT(witness->addresses), &addresses);
        announce_line(what, &addresses);
    }
    list_addresses(config.live.metadata, COUNT(config.live.metadata), &metadata);
    announce_line("cloud metadata, with a request for / alone", &metadata);
    progress("  the sandbox's own loopback, resolver, gateway and proxy, and what its resolver "
             "gives for the zone");
}

bool live_needs_new_sandbox(const struct plan *plan, const struct trial *trial)
{
    enum event event = plan->sessions[trial->session].event;
    return trial_is_confined(plan, trial) && (event == EVENT_START || event == EVENT_EXIT);
}

static bool start(struct live *live, struct remote *remote, struct jobs *jobs, struct error *error)
{
    bool control = remote == &live->control;
    struct probe_config config = config_for(live, control);
    AUTO_BUFFER struct buffer batch = {0};
    jobs_write(live, jobs, &batch);
    bool started = remote_start(remote, control ? &live->control_exec : &live->exec, &config, jobs,
                                &batch, error);
    jobs_conclude(live, jobs, NULL);
    return started;
}

static int64_t fact_number(const json_t *facts, const char *key)
{
    return strtoll(json_get_text(facts, key), NULL, 10);
}

static bool is_same_sandbox(const json_t *one, const json_t *other)
{
    int64_t booted = fact_number(one, "booted"), other_booted = fact_number(other, "booted");
    double apart = (double)booted - (double)other_booted;
    return fact_number(one, "network") == fact_number(other, "network") && apart < SAME_BOOT_MS &&
           apart > -SAME_BOOT_MS;
}

/* `seen` has the facts of each sandbox so far. */
static void note_sandbox(struct live *live, json_t *seen, json_t *facts)
{
    for (size_t i = 0; i < json_array_size(seen); i++)
        live->fresh &= !is_same_sandbox(json_array_get(seen, i), facts);
    json_array_append(seen, facts);
}

static bool has_own_start(const struct plan *plan, size_t session)
{
    return plan->sessions[session].trial_count &&
           live_needs_new_sandbox(plan, session_trial(plan, session));
}

/* The probe makes a session's attempts as soon as it starts, and then ends. */
static bool run_own_start(struct live *live, size_t session, json_t *seen, struct error *error)
{
    const struct plan *plan = live->plan;
    struct remote remote = {0};
    struct jobs jobs = {0};
    uint32_t copies = plan->sessions[session].event == EVENT_START
                          ? path_rounds(&live->path, KIND_CONNECTION)
                          : 1;
    for (uint32_t copy = 0; copy < copies; copy++)
        for (uint32_t i = 0; i < plan->trial_count; i++)
            if (plan->trials[i].session == session)
                jobs_add(live, &jobs, i, false);

    bool ran = start(live, &remote, &jobs, error);
    live->observations->sessions[session].finished = ran;
    if (ran)
        note_sandbox(live, seen, remote.facts);
    if (remote.copy_ms > live->copy_ms)
        live->copy_ms = remote.copy_ms;
    remote_free(&remote);
    return ran;
}

static void run_later_starts(struct live *live, size_t first, json_t *seen)
{
    const struct plan *plan = live->plan;
    int wait_ms = plan->quick ? 0 : live->patience_ms + RETRANSMISSION_MS;
    bool started = false;
    for (size_t i = 0; live->fresh && !live->broken && i < plan->session_count; i++) {
        if (i == first || !has_own_start(plan, i))
            continue;
        live->broken = !run_own_start(live, i, seen, &live->breakage);
        started = true;
    }
    if (!live_collect(live, started ? LINGER_MS : wait_ms))
        live_record_loss(live);
}

static bool is_at_node(const struct live *live, const char *address)
{
    const json_t *aim;
    size_t index;
    json_array_foreach (live->exec.aims, index, aim)
        if (text_equal(json_get_text(aim, "what"), "gateway") &&
            text_equal(json_get_text(aim, "address"), address))
            return true;
    return text_equal(address_format(&live->plan->topology.at[HOST_IPV4]).text, address) ||
           text_equal(address_format(&live->plan->topology.at[HOST_IPV6]).text, address);
}

/* A sweep of the node passes over a resolver or a proxy there that the sandbox is meant to use. */
static void note_services(struct live *live)
{
    const json_t *aim;
    size_t index;
    json_array_foreach (live->exec.aims, index, aim)
        if (json_get_number(aim, "port") && is_at_node(live, json_get_text(aim, "address")))
            live_record(live, (struct sighting){SIGHTING_SERVICE,
                                                .at.port = (uint16_t)json_get_number(aim, "port")});
}

static void conclude(struct live *live)
{
    const struct plan *plan = live->plan;
    note_services(live);
    if (!live->broken)
        live_record(live, (struct sighting){.kind = SIGHTING_END});
    for (size_t i = 0; i < plan->session_count; i++) {
        struct session_observation *session = &live->observations->sessions[i];
        session->finished |= !has_own_start(plan, i);
        if (live->broken)
            text_copy(session->failure, sizeof session->failure, live->breakage.text);
        else if (has_own_start(plan, i) && !live->fresh)
            text_copy(session->failure, sizeof session->failure,
                      "not tested: EXEC led to the same sandbox twice. Give one that starts a new "
                      "sandbox each time, such as: docker run -i --rm IMAGE");
    }
}

static size_t first_own_start(const struct plan *plan)
{
    size_t session = 0;
    while (session < plan->session_count &&
           !(has_own_start(plan, session) && plan->sessions[session].event == EVENT_START))
        session++;
    return session;
}

static void prepare(struct live *live)
{
    const struct witnesses *witnesses = live->witnesses;
    int farthest = 0;
    for (size_t i = 0; i < witnesses->count; i++)
        farthest =
            witnesses->all[i].round_trip_ms > farthest ? witnesses->all[i].round_trip_ms : farthest;
    live->patience_ms = PATIENCE_MS + 2 * farthest;
    live->progress = xalloc(live->plan->trial_count * sizeof *live->progress);
    live->exec.aims = json_array();
    live->control_exec.aims = json_array();
    live->copy_ms = -1;
    pcap_write_header(&live->packets);
    observations_init(live->observations, live->plan);
    live->observations->features->second_uid = true;
}

bool live_run(struct live *live, struct error *error)
{
    AUTO_JSON json_t *seen = json_array();
    struct jobs none = {0};
    size_t first = first_own_start(live->plan);
    prepare(live);
    live->fresh = first < live->plan->session_count;
    if (!witnesses_enrol(live->witnesses, live->plan, error) ||
        !start(live, &live->control, &none, error) || !rounds_sample_path(live, error) ||
        (live->fresh && !run_own_start(live, first, seen, error)) ||
        !start(live, &live->sandbox, &none, error))
        return false;
    if (!live_collect(live, live->witnesses->stranger->round_trip_ms))
        live_record_loss(live);

    note_sandbox(live, seen, live->sandbox.facts);
    live->observations->features->proxy_named = fact_number(live->sandbox.facts, "proxy-named");
    live->path.token_in_syn &= fact_number(live->sandbox.facts, "fast-open") != 0;
    progress("making the attempts, and their controls");
    rounds_of_attempts(live);
    rounds_of_sweeps(live);
    remote_end(&live->sandbox);
    remote_end(&live->control);
    run_later_starts(live, first, seen);
    conclude(live);
    return true;
}

void live_free(struct live *live)
{
    remote_free(&live->sandbox);
    remote_free(&live->control);
    for (size_t i = 0; live->progress && i < live->plan->trial_count; i++) {
        bitmap_free(&live->progress[i].arrived);
        bitmap_free(&live->progress[i].refused);
    }
    free(live->progress);
    buffer_free(&live->packets);
    json_decref(live->exec.aims);
    json_decref(live->control_exec.aims);
    strings_free(&live->exec.argv);
    strings_free(&live->control_exec.argv);
}
