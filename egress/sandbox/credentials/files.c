/*
 * The minter that reads a credential's file again when it changes. While the file is missing or
 * faulty, as in the middle of a rotation, the last secret stays.
 */
#include "egress/sandbox/credentials/minter.h"

#include "base/os/file.h"
#include "base/os/message.h"
#include "base/text.h"
#include "egress/sandbox/credentials/secret.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOOK_MS = 1000, /* for changes that no event tells of, such as those on another machine */
    SETTLE_MS = 2,
    EVENTS_SIZE = 4096
};

struct watched_file {
    const struct rule *rule;
    char *path;
    char *secret;
};

static void watch_folder_of(int events, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    inotify_add_watch(events, folder, IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE);
}

static void look(const struct minter *minter, int events, struct watched_file *file)
{
    AUTO_FREE char *real = path_follow(file->path);
    AUTO_FREE char *secret = NULL;
    struct error ignored;
    struct stat status;
    watch_folder_of(events, file->path);
    watch_folder_of(events, real);
    if (stat(real, &status) < 0 || !S_ISREG(status.st_mode) ||
        !secret_read_file(&file->rule->credential, real, &secret, &ignored) ||
        (file->secret && text_equal(secret, file->secret)))
        return;
    minter_send(minter, (struct secret_update){(uint32_t)file->rule->index, .secret = secret});
    text_replace(&file->secret, xstrdup(secret));
}

void minter_serve_files(struct minter *minter)
{
    const struct policy_input *input = &minter->settings->input;
    struct watched_file *files = NULL;
    size_t count = 0;
    AUTO_CLOSE int events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    for (size_t i = 0; i < input->policy.rule_count; i++) {
        AUTO_FREE char *path = policy_input_secret_path(input, input->policy.rules[i]);
        if (path)
            *APPEND(files, count) = (struct watched_file){input->policy.rules[i],
                                                          .path = path_join(minter->folder, path)};
    }
    fd_close(&minter->parent);
    outcome_send(minter->starter, NULL, NULL, 0);
    fd_close(&minter->starter);
    do {
        char discarded[EVENTS_SIZE];
        if (read(events, discarded, sizeof discarded) > 0)
            clock_sleep(SETTLE_MS);
        for (size_t i = 0; i < count; i++)
            look(minter, events, &files[i]);
    } while (minter_rest(minter, events, LOOK_MS));
    for (size_t i = 0; i < count; i++) {
        memory_forget(files[i].path);
        memory_forget(files[i].secret);
    }
    memory_forget(files);
}
