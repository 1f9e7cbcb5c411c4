/* Days and times as policies and reports write them. All are in UTC. */
#pragma once

#include "base/base.h"

#include <time.h>

#define DAY_SECONDS ((time_t)86400)

struct day_text {
    char text[sizeof "YYYY-MM-DD"];
};

/* Takes YYYY-MM-DD, or a time as text_time_now writes it. */
MUST_CHECK bool calendar_parse(const char *text, time_t *moment);

struct day_text calendar_day(time_t moment);

/* 0 on the day `until` itself, and negative after it or if it is no date. */
int64_t calendar_days_left(const char *until, time_t now);
