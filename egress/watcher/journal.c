/* The file is in the state folder, which no workload sees. Each path ends in a terminator. */
#include "egress/watcher/journal.h"

#include "base/file.h"
#include "egress/state.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    NEWS_MAX = 256 << 20
};

static int open_journal(int flags)
{
    AUTO_FREE char *folder = state_folder();
    AUTO_FREE char *path = xformat("%s/disarmed", folder);
    return open(path, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
}

void journal_begin(struct survey *first)
{
    AUTO_CLOSE int fd = open_journal(O_RDONLY);
    first->journal_read = fd < 0 ? 0 : (size_t)lseek(fd, 0, SEEK_END);
}

void journal_catch_up(struct survey *first)
{
    AUTO_CLOSE int fd = open_journal(O_RDONLY);
    AUTO_BUFFER struct buffer news = {0};
    if (lseek(fd, (off_t)first->journal_read, SEEK_SET) < 0 || !fd_read_all(fd, &news, NEWS_MAX))
        return;
    const char *all = buffer_text(&news);
    for (size_t at = 0; at + strlen(all + at) < news.length; at += strlen(all + at) + 1) {
        first->journal_read += strlen(all + at) + 1;
        for (enum autorun_kind kind = AUTORUN_LINK; kind <= AUTORUN_SETTINGS; kind++) {
            struct autorun *item = survey_find(first, all + at, kind);
            if (item) {
                item->stamp = 0;
                item->config = NULL;
            }
        }
    }
}

void journal_add(const char *path)
{
    AUTO_CLOSE int fd = open_journal(O_WRONLY | O_APPEND | O_CREAT);
    bool written = fd_write_all(fd, path, strlen(path) + 1);
    (void)written; /* it is disarmed either way */
}
