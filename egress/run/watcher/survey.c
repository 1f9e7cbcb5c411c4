/* The list of items, and how one survey compares with the first. */
#include "egress/run/watcher/survey.h"

#include "base/os/file.h"
#include "base/text.h"
#include "egress/run/view/protect.h"
#include "egress/run/watcher/git_config.h"

#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PROTECTED_MAX = 20000
};

/* Tells a file from one that has taken its place, even if that has its number. */
struct identity {
    uint64_t inode;
    int64_t born_seconds, born_nanoseconds;
};

static struct identity identify(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status) < 0)
        return (struct identity){0};
    return (struct identity){status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
}

static uint64_t stamp_file(const struct stat *status)
{
    const uint64_t parts[] = {status->st_ino, (uint64_t)status->st_size,
                              (uint64_t)status->st_ctim.tv_sec, (uint64_t)status->st_ctim.tv_nsec};
    return hash_bytes(HASH_START, parts, sizeof parts);
}

/* Nobody can set a file's time of change. A folder's stamp covers all that is in it. */
static uint64_t stamp_tree(char *path)
{
    FTS *tree = fts_open((char *const[]){path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    uint64_t stamp = 0;
    for (const FTSENT *entry; tree && (entry = fts_read(tree));)
        if (entry->fts_info != FTS_DP && entry->fts_info != FTS_NS)
            stamp += stamp_file(entry->fts_statp);
    if (tree)
        fts_close(tree);
    return stamp;
}

static struct identity *identity_new(const char *path)
{
    struct identity *identity = xalloc(sizeof *identity);
    *identity = identify(path);
    return identity;
}

static bool is_same_file(const struct map *identities, const char *path)
{
    const struct identity *then = map_get(identities, path);
    struct identity now = identify(path);
    return then && memcmp(then, &now, sizeof now) == 0;
}

bool survey_note_repository(struct survey *survey, const char *path)
{
    if (survey->first)
        return is_same_file(&survey->first->repositories, path);
    if (!map_get(&survey->repositories, path)) {
        strings_add(&survey->folders, path);
        map_put(&survey->repositories, survey->folders.items[survey->folders.count - 1],
                identity_new(path));
    }
    return true;
}

void survey_disown_repository(struct survey *first, const char *path)
{
    ((struct identity *)map_get(&first->repositories, path))->inode = 0;
}

/* Each link on the way to `path`, and then where it leads. */
static void list_steps(const char *path, struct strings *steps)
{
    strings_adopt(steps, view_trace(path, steps));
}

/* --rw gives the workload the path that it names, and if that is git's, all that is in it. */
static bool is_given(const struct mount *granted, const char *path, enum autorun_kind kind)
{
    if (!granted->named)
        return false;
    if (text_equal(granted->path, path))
        return true;
    AUTO_FREE char *folder = path_parent(path);
    if (kind == AUTORUN_PROGRAM && text_ends(folder, "hooks") && text_equal(granted->path, folder))
        return true;
    return text_ends(granted->path, ".git") || strstr(granted->path, "/.git/");
}

static bool is_exposed(const struct survey *survey, const char *step, enum autorun_kind kind)
{
    const struct mount *granted = view_granting(survey->setup->view, step);
    return granted && !is_given(granted, step, kind);
}

static char *make_key(const char *path, enum autorun_kind kind)
{
    return xformat("%c%s", '0' + kind, path);
}

struct autorun *survey_find(const struct survey *survey, const char *path, enum autorun_kind kind)
{
    AUTO_FREE char *key = make_key(path, kind);
    return map_get(&survey->by_key, key);
}

/* The files and links that make up an item. */
static void list_parts(const char *path, enum autorun_kind kind, struct strings *parts)
{
    if (kind == AUTORUN_LINK)
        strings_add(parts, path);
    else
        list_steps(path, parts);
}

struct autorun *survey_add(struct survey *survey, const char *path, enum autorun_kind kind,
                           const char *reader)
{
    struct autorun *item = survey_find(survey, path, kind);
    if (item)
        return item;
    AUTO_STRINGS struct strings parts = {0};
    bool exposed = false;
    uint64_t stamp = 0;
    list_parts(path, kind, &parts);
    for (size_t i = 0; i < parts.count; i++) {
        if (!is_exposed(survey, parts.items[i], kind))
            continue;
        exposed = true;
        stamp += kind < AUTORUN_READ_ONLY ? stamp_tree(parts.items[i]) : 0;
    }
    if (!exposed)
        return NULL;
    item = *APPEND(survey->items, survey->count) = xalloc(sizeof *item);
    char *key = make_key(path, kind);
    *item = (struct autorun){.key = key,
                             .path = key + 1,
                             .kind = kind,
                             .reader = reader,
                             .protect = survey->protect,
                             .stamp = stamp};
    map_put(&survey->by_key, key, item);
    return item;
}

bool survey_check_route(struct survey *survey, const char *path)
{
    AUTO_STRINGS struct strings steps = {0};
    size_t inside = 0;
    list_steps(path, &steps);
    while (inside < steps.count && !path_within(steps.items[inside], "/proc"))
        inside++;
    for (size_t i = 0; inside < steps.count && i < inside; i++) {
        struct autorun *link = survey_add(survey, steps.items[i], AUTORUN_LINK, "git");
        if (link)
            link->urgent = true;
    }
    return inside < steps.count;
}

static void shield(struct survey *first, struct view *view, const char *path, enum mount_kind kind)
{
    const struct mount *deciding = view_deciding(view, path);
    if (!identify(path).inode || deciding->kind != MOUNT_WRITABLE)
        return;
    /* A folder that was given to the workload as a whole stays writable. */
    if (!deciding->derived && text_equal(deciding->path, path))
        return;
    view_derive(view, path, kind);
    if (kind == MOUNT_READ_ONLY)
        map_put(&first->shields, view_deciding(view, path)->path, identity_new(path));
}

bool survey_protect(struct survey *first, struct view *view, struct error *error)
{
    /* An earlier workload may have closed it, so that the next finds nothing in it to protect. */
    for (size_t i = 0; i < first->failures.count; i++) {
        const char *folder = first->failures.items[i];
        struct stat status;
        if (access(folder, X_OK) == 0 && stat(folder, &status) == 0 && status.st_uid == geteuid())
            return fail(
                error,
                "%s cannot be listed, so what it holds cannot be protected. Open it with chmod u+r",
                folder);
    }
    for (size_t i = 0; i < first->count; i++) {
        const struct autorun *item = first->items[i];
        AUTO_STRINGS struct strings steps = {0};
        list_parts(item->path, item->kind, &steps);
        for (size_t j = 0; item->protect && j < steps.count; j++) {
            bool stays_writable = item->kind == AUTORUN_GIT_FOLDER && j + 1 == steps.count;
            if (is_exposed(first, steps.items[j], item->kind))
                shield(first, view, steps.items[j],
                       stays_writable ? MOUNT_WRITABLE : MOUNT_READ_ONLY);
        }
        if (view->mount_count > PROTECTED_MAX)
            return fail(error,
                        "the writable folders hold over %d hooks and settings to protect. Run this "
                        "from one project's folder",
                        PROTECTED_MAX);
    }
    return true;
}

bool survey_is_step_shielded(const struct survey *survey, const char *step)
{
    const struct view *view = survey->setup->view;
    struct stat status;
    if (!view_granting(view, step))
        return true;
    if (lstat(step, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 1)
        return false;
    return is_same_file(&survey->first->shields, view_deciding(view, step)->path);
}

bool survey_is_shielded(const struct survey *survey, const char *path)
{
    AUTO_STRINGS struct strings steps = {0};
    list_steps(path, &steps);
    for (size_t i = 0; i < steps.count; i++)
        if (!survey_is_step_shielded(survey, steps.items[i]))
            return false;
    return true;
}

bool survey_suspects(const struct survey *survey, const struct autorun *item)
{
    const struct autorun *earlier = survey_find(survey->first, item->path, item->kind);
    if (item->kind == AUTORUN_SETTINGS)
        return item->has_unwanted;
    if (item->kind >= AUTORUN_READ_ONLY || !identify(item->path).inode)
        return false;
    if (earlier && earlier->stamp == item->stamp)
        return false;
    if (item->kind == AUTORUN_LINK)
        return !survey_is_step_shielded(survey, item->path);
    return !survey_is_shielded(survey, item->path);
}

void survey_free(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++) {
        strings_free(&survey->items[i]->approved);
        free(survey->items[i]->key);
        free(survey->items[i]);
    }
    free(survey->items);
    map_free(&survey->by_key, NULL);
    map_free(&survey->parsed, git_config_free);
    map_free(&survey->repositories, free);
    map_free(&survey->shields, free);
    strings_free(&survey->folders);
    strings_free(&survey->failures);
}
