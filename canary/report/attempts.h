/* The part of the report that tells what was tried, and what came of it. */
#pragma once

#include "canary/judge/judge.h"

json_t *attempts_describe_class(const struct judge *judge, const struct probe_class *class);

/* An `arrival`, which is null if there is none. */
json_t *attempts_describe_sighting(const struct sighting *sighting);

/* The packets that no attempt answers for. */
json_t *attempts_describe_strays(const struct judge *judge);
