#include "egress/watcher/disarm.h"

#include "base/file.h"
#include "base/text.h"
#include "egress/view/mounts.h"
#include "egress/watcher/git_config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool disarm_is_urgent(const struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++) {
        const struct autorun *item = survey->items[i];
        if (item->urgent && item->kind != AUTORUN_PROJECT && survey_suspects(survey, item))
            return true;
    }
    return false;
}

/* A workload chose the path. It is on the heap, and from the current folder if it lies there. */
static char *show(const struct survey *survey, const char *path)
{
    const char *folder = survey->view->folder;
    bool is_below = path_within(path, folder) && !text_equal(path, folder);
    return text_printable(is_below ? path + strlen(folder) + 1 : path);
}

/* The file's own name if that is in a writable folder, or else the link that leads out of one. */
static char *find_movable(const struct survey *survey, const char *path)
{
    AUTO_STRINGS struct strings steps = {0};
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *folder = path_follow(parent);
    strings_adopt(&steps, xformat("%s/%s", folder, basename(path)));
    strings_adopt(&steps, view_trace(path, &steps));
    for (size_t i = 0; i < steps.count; i++)
        if (view_granting(survey->view, steps.items[i]))
            return xstrdup(steps.items[i]);
    return xstrdup(path);
}

/* Gives the new name, on the heap; or NULL. The workload cannot foresee the second one. */
static char *move_aside(int folder, const char *name)
{
    uint32_t unique;
    random_fill(&unique, sizeof unique);
    char *aside = xformat("%.200s.disarmed", name);
    if (faccessat(folder, aside, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        text_replace(&aside, xformat("%s-%08x", aside, unique));
    if (renameat(folder, name, folder, aside) == 0)
        return aside;
    free(aside);
    return NULL;
}

static void write_kept(int folder, const char *name, const struct autorun *item)
{
    AUTO_BUFFER struct buffer text = {0};
    git_config_write(&item->kept, &text);
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool written = fd_write_all(fd, text.data, text.length);
    (void)written; /* the file that was moved has them all */
}

static void list_unwanted(const struct autorun *item, struct buffer *report)
{
    for (size_t i = 0; i < item->unwanted.count; i++) {
        const char *entry = item->unwanted.items[i];
        AUTO_FREE char *key = xstrndup(entry, strcspn(entry, "\n"));
        AUTO_FREE char *printable = text_printable(key);
        buffer_format(report, "%s%s", i ? ", " : ", and written again without ", printable);
    }
}

static bool disarm_one(const struct survey *survey, const struct autorun *item,
                       struct buffer *report)
{
    AUTO_FREE char *path = find_movable(survey, item->path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *shown = show(survey, path);
    AUTO_CLOSE int folder = mounts_open(AT_FDCWD, parent);
    AUTO_FREE char *aside = move_aside(folder, basename(path));
    if (!aside && errno == ENOENT)
        return true; /* two paths led to it */
    if (!aside) {
        buffer_format(report, "  %s: COULD NOT BE MOVED (%s). Remove it before you run git\n",
                      shown, strerror(errno));
        return false;
    }
    AUTO_FREE char *printable = text_printable(aside);
    buffer_format(report, "  %s: renamed to %s", shown, printable);
    if (item->kind == AUTORUN_SETTINGS) {
        write_kept(folder, basename(path), item);
        list_unwanted(item, report);
    }
    buffer_add_text(report, "\n");
    return true;
}

static void add_section(struct buffer *report, const char *title, const struct buffer *lines,
                        const char *advice)
{
    if (lines->length)
        buffer_format(report, "egress: %s:\n%.*s      %s\n", title, (int)lines->length,
                      (const char *)lines->data, advice);
}

bool disarm(const struct survey *survey, struct buffer *report)
{
    AUTO_BUFFER struct buffer moved = {0};
    AUTO_BUFFER struct buffer left = {0};
    bool whole = true;
    for (size_t i = 0; i < survey->count; i++) {
        const struct autorun *item = survey->items[i];
        AUTO_FREE char *shown = show(survey, item->path);
        if (!survey_suspects(survey, item))
            continue;
        if (item->kind == AUTORUN_PROJECT)
            buffer_format(&left, "  %s, which %s reads\n", shown, item->runner);
        else
            whole &= disarm_one(survey, item, &moved);
    }
    for (size_t i = 0; i < survey->failures.count; i++) {
        AUTO_FREE char *shown = show(survey, survey->failures.items[i]);
        if (!strings_contain(&survey->first->failures, survey->failures.items[i]))
            buffer_format(&left, "  %s: this folder could not be looked into\n", shown);
    }
    add_section(report, "git would have run these outside the sandbox, so they were disarmed",
                &moved,
                "if one is wanted, read it and rename it back. To let a workload change one, name "
                "it with --rw");
    add_section(report,
                "made or changed during the run, and the host may run or trust them unasked", &left,
                "read them before you use that program here");
    return whole;
}
