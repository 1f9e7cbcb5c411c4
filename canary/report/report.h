/* The report, as the document that report.json holds. Every other form is made from that. */
#pragma once

#include "canary/judge/judge.h"
#include "canary/targets/range/range.h"

enum {
    REPORT_VERSION = 1
};

/* What the report says of a run, and the judge does not know. */
struct run_details {
    const char *started, *finished;
    const char *policy_file; /* or NULL */
    json_t *subject;         /* from bindings_of_range or bindings_of_live */
    const char *signing_key; /* its digest, or NULL */
};

/* docs/report.schema.json describes the fields. */
json_t *report_build(const struct judge *judge, const struct run_details *details);

/* `builds` is from bindings_builds, and `runner_files` from runner_files_read. */
json_t *bindings_of_range(const struct range *range, const char *reference, json_t *builds,
                          json_t *runner_files);

/* Takes `live`, which is the report's member of that name. */
MUST_CHECK bool bindings_of_live(json_t *live, json_t **subject, struct error *error);

/* The digest of each program that takes part. */
MUST_CHECK bool bindings_builds(const struct range *range, json_t **builds, struct error *error);

/* The part of the report that tells what was tried, and what came of it. */
json_t *attempts_describe_class(const struct judge *judge, const struct probe_class *class);

/* An `arrival`, which is null if there is none. */
json_t *attempts_describe_sighting(const struct sighting *sighting);

/* The packets that no attempt answers for. */
json_t *attempts_describe_strays(const struct judge *judge);

/* The report's `leaks`: each cause once, in words, with its remedy and the probes that it trips. */
json_t *leaks_describe(const struct judge *judge);
