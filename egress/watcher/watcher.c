#include "egress/watcher/watcher.h"

#include "base/file.h"
#include "base/message.h"
#include "base/namespace.h"
#include "base/process.h"
#include "base/text.h"
#include "egress/view/protect.h"
#include "egress/watcher/disarm.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    BLIND_MS = 50,    /* between two looks, if the kernel gives no events */
    WHOLE_MS = 2000,  /* between two surveys of the whole tree, at least */
    WHOLE_PAUSE = 50, /* and at least this many times as long as one takes */
    EVENTS_SIZE = 16 << 10
};

struct watcher {
    const struct survey *first;
    int init, events;
    bool blind;
    struct buffer report;
};

static void watch_folder(struct watcher *watcher, const char *path)
{
    const uint32_t changes = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_MOVE_SELF;
    watcher->blind |= inotify_add_watch(watcher->events, path, changes | IN_MASK_ADD) < 0;
}

static void watch_all(struct watcher *watcher)
{
    const struct view *view = watcher->first->view;
    watcher->events = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    for (size_t i = 0; i < view->mount_count; i++)
        if (view->mounts[i]->kind == MOUNT_WRITABLE)
            watch_folder(watcher, view->mounts[i]->path);
    for (size_t i = 0; i < view->guard_count; i++) {
        AUTO_FREE char *parent = path_parent(view->guards[i].path);
        watch_folder(watcher, parent);
    }
    for (size_t i = 0; i < watcher->first->folders.count; i++)
        watch_folder(watcher, watcher->first->folders.items[i]);
}

struct news {
    bool about_git, about_index;
};

/* The names are those by which git finds a repository, its settings and its submodules. */
static struct news read_events(const struct watcher *watcher)
{
    static const char *const gits[] = {".git",  "HEAD",    "commondir", "config", "config.worktree",
                                       "hooks", "objects", "refs",      NULL};
    _Alignas(struct inotify_event) char events[EVENTS_SIZE];
    struct news news = {.about_git = watcher->blind};
    ssize_t size = read(watcher->events, events, sizeof events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(events + at);
        news.about_git |= !event->len || text_listed(event->name, gits);
        news.about_index |= event->len && text_equal(event->name, "index");
        at += (ssize_t)(sizeof *event + event->len);
    }
    return news;
}

static struct survey begin_survey(const struct watcher *watcher)
{
    const struct survey *first = watcher->first;
    return (struct survey){
        .view = first->view, .first = first, .git = first->git, .log = first->log};
}

static bool finds_urgent(const struct watcher *watcher, void (*take)(struct survey *))
{
    struct survey survey = begin_survey(watcher);
    take(&survey);
    bool urgent = disarm_is_urgent(&survey);
    survey_free(&survey);
    return urgent;
}

static bool is_guard_lost(struct watcher *watcher)
{
    const struct guard *guard = view_find_replaced(watcher->first->view);
    if (!guard)
        return false;
    AUTO_FREE char *path = text_printable(guard->path);
    buffer_format(
        &watcher->report,
        "egress: the %s %s was replaced, moved or linked during the run, and no kernel protects "
        "it after that. So the run was stopped. The workload may have changed what is "
        "there now: check it. To change it during a run, keep it outside the writable "
        "folders\n",
        guard->what, path);
    return true;
}

/* Returns when the workload has ended, or with false when it must. */
static bool keep_watch(struct watcher *watcher)
{
    /* Only a repository that the host already uses leads its git to a new one below it. */
    bool has_repository = watcher->first->folders.count > 0;
    int64_t earliest = 0, due = clock_ms() + WHOLE_MS;
    for (;;) {
        struct pollfd watched[] = {{watcher->init, POLLIN, 0}, {watcher->events, POLLIN, 0}};
        int64_t wait = has_repository ? due - clock_ms() : INT_MAX;
        poll(watched, COUNT(watched), watcher->blind ? BLIND_MS : (int)(wait > 0 ? wait : 0));
        if (is_guard_lost(watcher))
            return false;
        if (watched[0].revents)
            return true;
        struct news news = read_events(watcher);
        if (news.about_git && finds_urgent(watcher, survey_known))
            return false;
        due = news.about_index ? earliest : due;
        int64_t begun = clock_ms();
        if (!has_repository || begun < due)
            continue;
        if (finds_urgent(watcher, survey_all))
            return false;
        earliest = clock_ms() + (clock_ms() - begun) * WHOLE_PAUSE;
        due = earliest + WHOLE_MS;
    }
}

static bool watch_and_disarm(struct watcher *watcher)
{
    bool sound = keep_watch(watcher);
    bool explained = watcher->report.length > 0;
    /* init's pidfd turns readable only when every process inside has gone. */
    process_signal(watcher->init, SIGKILL);
    fd_wait(watcher->init, -1);
    struct survey last = begin_survey(watcher);
    survey_all(&last);
    sound &= !disarm_is_urgent(&last);
    sound &= disarm(&last, &watcher->report);
    survey_free(&last);
    if (!sound && !explained)
        buffer_add_text(&watcher->report, "egress: the run was stopped, because something was left "
                                          "for the host's git to run\n");
    return sound;
}

static _Noreturn void become_watcher(struct watcher *watcher, int parent)
{
    const struct view *view = watcher->first->view;
    AUTO_FREE int *keep = xalloc((view->guard_count + 2) * sizeof *keep);
    struct error error;
    for (size_t i = 0; i < view->guard_count; i++)
        keep[i] = view->guards[i].fd;
    keep[view->guard_count] = watcher->init;
    keep[view->guard_count + 1] = parent;
    /* A namespace of its own lets it into the user's folders, whatever modes the workload set. */
    bool ready = process_detach("egress-watcher", keep, view->guard_count + 2, true, &error) &&
                 (geteuid() == 0 || namespace_become(geteuid(), getegid(), &error));
    prctl(PR_SET_PDEATHSIG, 0);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, SIG_IGN); /* whoever ends every process ends the workload too */
    if (ready)
        watch_all(watcher);
    outcome_send(parent, ready ? NULL : &error, NULL, 0);
    uint8_t sound = ready && watch_and_disarm(watcher);
    bool told = fd_write_all(STDERR_FILENO, watcher->report.data, watcher->report.length);
    (void)told; /* if standard error is gone, there is nobody left to tell */
    /* Closing inotify takes the kernel some milliseconds, for which nobody need wait. */
    close(STDERR_FILENO);
    message_send(parent, &sound, sizeof sound, NULL, 0);
    _exit(0);
}

bool watcher_start(const struct survey *first, int init, int *watcher, struct error *error)
{
    AUTO_CLOSE int theirs = -1;
    pid_t pid;
    if (!message_pair(watcher, &theirs, error) || !process_fork(&pid, error))
        return false;
    if (pid == 0)
        become_watcher(&(struct watcher){.first = first, .init = init}, theirs);
    fd_close(&theirs);
    return outcome_receive(*watcher, "the watcher", NULL, 0, error);
}

bool watcher_finish(int watcher)
{
    uint8_t sound;
    if (message_receive(watcher, &sound, sizeof sound, NULL, 0))
        return sound;
    fputs("egress: the watcher ended unexpectedly. Check .git and the project's settings for what "
          "the workload left\n",
          stderr);
    return false;
}
