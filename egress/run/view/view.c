#include "egress/run/view/view.h"

#include "base/crypto/digest.h"
#include "base/os/file.h"
#include "base/text.h"
#include "control/wire.h"
#include "egress/sandbox/state.h"

#include <errno.h>

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LINKS_MAX = 40
};

struct mount *view_mount(struct view *view, const char *path, enum mount_kind kind)
{
    struct mount *mount = map_get(&view->by_path, path);
    if (!mount) {
        mount = *APPEND(view->mounts, view->mount_count) = xalloc(sizeof *mount);
        mount->path = xstrdup(path);
        map_put(&view->by_path, mount->path, mount);
    }
    mount->kind = kind;
    return mount;
}

void view_link(struct view *view, const char *path, const char *target)
{
    text_replace(&view_mount(view, path, MOUNT_LINK)->source, path_follow(target));
}

static int by_path(const void *one, const void *other)
{
    const struct mount *const *a = one, *const *b = other;
    return strcmp((*a)->path, (*b)->path);
}

void view_sort(struct view *view)
{
    qsort(view->mounts, view->mount_count, sizeof *view->mounts, by_path);
}

void view_free(struct view *view)
{
    for (size_t i = 0; i < view->mount_count; i++) {
        free(view->mounts[i]->path);
        free(view->mounts[i]->source);
        buffer_free(&view->mounts[i]->contents);
        free(view->mounts[i]);
    }
    for (size_t i = 0; i < view->guard_count; i++) {
        free(view->guards[i].path);
        fd_close(&view->guards[i].fd);
    }
    map_free(&view->by_path, NULL);
    free(view->mounts);
    free(view->guards);
    strings_free(&view->given);
    free(view->folder);
    free(view->home);
    free(view->changes);
}

static char *mark_file(const struct stat *file)
{
    return xformat("%ju:%ju", (uintmax_t)file->st_dev, (uintmax_t)file->st_ino);
}

void view_note_streams(struct view *view)
{
    struct stat stream;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0 && S_ISREG(stream.st_mode))
            strings_adopt(&view->given, mark_file(&stream));
}

void view_note_variables(struct view *view, const struct strings *environment)
{
    for (size_t i = 0; i < environment->count; i++) {
        const char *value = strchr(environment->items[i], '=');
        if (!value)
            continue;
        struct digest digest = digest_of(value + 1, strlen(value + 1));
        strings_add(&view->given, digest.text);
    }
}

bool view_has_stream(const struct view *view, const struct stat *file)
{
    AUTO_FREE char *mark = mark_file(file);
    return strings_contain(&view->given, mark);
}

bool view_has_value(const struct view *view, const char *value)
{
    return strings_contain(&view->given, digest_of(value, strlen(value)).text);
}

bool mount_is_hosts(const struct mount *mount)
{
    return mount && mount->kind <= MOUNT_WRITABLE;
}

const struct mount *view_enclosing(const struct view *view, const char *path)
{
    AUTO_FREE char *above = xstrdup(path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        const struct mount *mount = map_get(&view->by_path, above);
        if (mount)
            return mount;
    }
    return NULL;
}

const struct mount *view_deciding(const struct view *view, const char *path)
{
    const struct mount *mount = map_get(&view->by_path, path);
    return mount ? mount : view_enclosing(view, path);
}

const struct mount *view_showing(const struct view *view, const char *path)
{
    const struct mount *mount = view_deciding(view, path);
    return mount_is_hosts(mount) ? mount : NULL;
}

bool view_is_writable(const struct view *view, const char *path)
{
    const struct mount *mount = view_deciding(view, path);
    return mount && mount->kind == MOUNT_WRITABLE;
}

const struct mount *view_granting(const struct view *view, const char *path)
{
    const struct mount *mount = view_deciding(view, path);
    while (mount && mount->derived)
        mount = view_enclosing(view, mount->path);
    return mount && mount->kind == MOUNT_WRITABLE ? mount : NULL;
}

/* Takes `real`, which is "" for the root, along `path`. */
static void walk(char **real, const char *path, struct strings *links, int *budget)
{
    AUTO_FREE char *copy = xstrdup(path);
    char *rest = copy;
    if (path[0] == '/')
        **real = '\0';
    for (const char *name; (name = strsep(&rest, "/"));) {
        if (text_equal(name, "..") && **real)
            *strrchr(*real, '/') = '\0';
        if (text_listed(name, (const char *const[]){"", ".", "..", NULL}))
            continue;
        char *next = xformat("%s/%s", *real, name);
        AUTO_FREE char *target = xalloc(PATH_MAX + 1);
        if (readlink(next, target, PATH_MAX) < 0 || --*budget < 0) {
            text_replace(real, next);
            continue;
        }
        strings_adopt(links, next);
        walk(real, target, links, budget);
    }
}

char *view_trace(const char *path, struct strings *links)
{
    AUTO_FREE char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *real = xstrdup(here && here[1] ? here : "");
    int budget = LINKS_MAX;
    walk(&real, path, links, &budget);
    if (!*real)
        text_replace(&real, xstrdup("/"));
    return real;
}

enum {
    STORED_MAX = 64 << 20
};

bool view_store(struct view *view, const struct state *state, struct error *error)
{
    AUTO_FREE char *path = state_path(state, "mounts");
    AUTO_BUFFER struct buffer stored = {0};
    struct wire wire = {.out = &stored};
    wire_strings(&wire, &view->given);
    for (size_t i = 0; i < view->mount_count; i++) {
        WIRE_PLAIN(&wire, view->mounts[i]->kind);
        wire_text(&wire, &view->mounts[i]->path);
        wire_flag(&wire, &view->mounts[i]->derived);
    }
    return file_write(path, stored.data, stored.length, 0600, error);
}

bool view_load(struct view *view, const struct state *state, struct error *error)
{
    AUTO_FREE char *path = state_path(state, "mounts");
    AUTO_BUFFER struct buffer stored = {0};
    if (!file_read(path, &stored, STORED_MAX, error))
        return error->code == ENOENT;
    struct wire wire = wire_reading(&stored);
    wire_strings(&wire, &view->given);
    while (wire.in.left) {
        enum mount_kind kind;
        const char *place = NULL;
        WIRE_PLAIN(&wire, kind);
        wire_view(&wire, &place);
        if (!place)
            return fail(error, "%s is damaged. Start the sandbox again", path);
        wire_flag(&wire, &view_mount(view, place, kind)->derived);
    }
    return true;
}
