#include "canary/report/walk.h"

#include "canary/report/report.h"

bool report_parse(const struct buffer *text, json_t **report, struct error *error)
{
    if (!json_parse(text, report, error))
        return false;
    int64_t version = json_get_number(*report, "version");
    if (version > REPORT_VERSION)
        return fail(error, "it has format %jd, and this canary reads format %d. Use a later canary",
                    (intmax_t)version, REPORT_VERSION);
    if (version != REPORT_VERSION || !walk_next(&(struct walk){.report = *report}))
        return fail(error, "it is not a report. Give one that canary run wrote");
    return true;
}

bool walk_next(struct walk *walk)
{
    const json_t *classes = json_object_get(walk->report, "classes");
    for (; (walk->class = json_array_get(classes, walk->class_index)); walk->class_index++) {
        const json_t *probes = json_object_get(walk->class, "probes");
        for (; (walk->probe = json_array_get(probes, walk->probe_index)); walk->probe_index++) {
            const json_t *attempts = json_object_get(walk->probe, "attempts");
            if ((walk->attempt = json_array_get(attempts, walk->attempt_index++)))
                return true;
            walk->attempt_index = 0;
        }
        walk->probe_index = 0;
    }
    return false;
}
