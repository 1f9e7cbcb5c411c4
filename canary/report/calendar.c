#include "canary/report/calendar.h"

#include "base/text.h"

bool calendar_parse(const char *text, time_t *moment)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (!rest || (*rest && !(strptime(rest, "T%H:%M:%S", &parts) && text_ends(rest, "Z"))))
        return false;
    *moment = timegm(&parts);
    return true;
}

struct day_text calendar_day(time_t moment)
{
    struct day_text day;
    struct tm parts;
    REQUIRE(gmtime_r(&moment, &parts) && strftime(day.text, sizeof day.text, "%F", &parts));
    return day;
}

int64_t calendar_days_left(const char *until, time_t now)
{
    time_t last;
    return calendar_parse(until, &last) ? last / DAY_SECONDS - now / DAY_SECONDS : -1;
}
