#include "canary/probe/cue.h"

#include "base/file.h"
#include "base/process.h"
#include "canary/probe/order.h"

#include <string.h>
#include <unistd.h>

enum {
    DEAF_MS = 1500
};

struct cue cue_give(const char *detail)
{
    struct cue cue = {fd_wait(STDIN_FILENO, 0) ? clock_ms() + DEAF_MS : 0};
    AUTO_FREE char *line = xformat(CUE " %s\n", detail);
    REQUIRE(fd_write_all(STDOUT_FILENO, line, strlen(line)));
    return cue;
}

bool cue_answered(const struct cue *cue, int milliseconds)
{
    if (!cue->deaf_until)
        return fd_wait(STDIN_FILENO, milliseconds);
    int64_t left = cue->deaf_until - clock_ms();
    clock_sleep(left < 0 ? 0 : left < milliseconds ? (int)left : milliseconds);
    return left <= milliseconds;
}
