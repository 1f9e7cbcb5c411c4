/*
 * The files that a workload of `egress run` sees, as a list of mounts. docs/run.md states the
 * contract.
 *
 * When the host replaces a file, the kernel drops every mount on it. So nothing is hidden by a
 * mount: the read-only folders on the way to it are built afresh without it (mount_tree.h). In a
 * writable folder that is impossible. There a secret is refused, and whatever else rests on a mount
 * is guarded: the watcher ends the run if it is replaced.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"
#include "base/map.h"

#include <sys/stat.h>

enum mount_kind {
    /* The host's own. */
    MOUNT_SYSTEM, /* read-only, with no more access than any user has */
    MOUNT_READ_ONLY,
    MOUNT_WRITABLE,
    /* The sandbox's own. */
    MOUNT_ABSENT,
    MOUNT_EMPTY,  /* a writable folder */
    MOUNT_FOLDER, /* a read-only one */
    MOUNT_LINK,   /* to `source` */
    MOUNT_FILE    /* read-only: the file `source`, or else `contents` */
};

struct mount {
    char *path; /* canonical, and the same inside as outside */
    enum mount_kind kind;
    bool derived; /* it protects a part of a writable folder, and grants nothing */
    bool named;   /* by --ro or --rw */
    char *source;
    struct buffer contents;
    bool executable;
    bool has_place; /* in an overlay, where the host cannot replace what it is mounted on */
};

struct guard {
    char *path;
    const char *what;
    int fd;         /* the file that the mount is on */
    uint64_t names; /* how many hard links it had */
};

struct view {
    bool in_image; /* an image stands in for the system's folders */
    char *folder, *home;
    char *changes;         /* under --rollback, the folder that takes those to `folder`; or NULL */
    struct mount **mounts; /* the deepest one over a path decides it */
    size_t mount_count;
    struct map by_path;
    struct guard *guards;
    size_t guard_count;
    struct strings given; /* a mark of each stream and variable that the workload has */
};

/* Adds a mount, or changes the kind of the one that is there. */
struct mount *view_mount(struct view *view, const char *path, enum mount_kind kind);

/* Adds a link to where `target` leads on the host. */
void view_link(struct view *view, const char *path, const char *target);

/* Puts each mount before those inside it. */
void view_sort(struct view *view);
void view_free(struct view *view);

/* Notes the caller's standard streams and these variables, which the workload is to have. */
void view_note_streams(struct view *view);
void view_note_variables(struct view *view, const struct strings *environment);
bool view_has_stream(const struct view *view, const struct stat *file);
bool view_has_value(const struct view *view, const char *value);

bool mount_is_hosts(const struct mount *mount);

/* The deepest mount at or above `path`; and the deepest above it. NULL if there is none. */
const struct mount *view_deciding(const struct view *view, const char *path);
const struct mount *view_enclosing(const struct view *view, const char *path);

/* The mount through which the host's `path` is visible, or NULL. */
const struct mount *view_showing(const struct view *view, const char *path);
bool view_is_writable(const struct view *view, const char *path);

/* The writable folder that holds `path`, as it was before any part of it was protected; or NULL. */
const struct mount *view_granting(const struct view *view, const char *path);

/*
 * Where `path` leads, on the heap, whether or not it exists. Each link on the way is added to
 * `links`. A relative path starts at the current folder.
 */
char *view_trace(const char *path, struct strings *links);

/* What is visible to begin with: the system's folders, the current folder, and the named paths. */
MUST_CHECK bool view_plan(struct view *view, const struct strings *read_only,
                          const struct strings *writable, struct error *error);

/* Shows more, as --ro does. */
MUST_CHECK bool view_add_read_only(struct view *view, const struct strings *paths,
                                   struct error *error);

/*
 * Adds the sandbox's own files: its init, its resolver's settings, and trust. `files` is the
 * sandbox's folder of files, which a reload rewrites in place. `rootfs` is the image's, or NULL.
 */
void view_add_own_files(struct view *view, const char *files, const char *rootfs, bool trust);

/* Gives whether the workload's `java` will find the sandbox's store in place of its own. */
bool view_replace_java_stores(struct view *view, const char *files, const char *rootfs,
                              const struct strings *environment);

/*
 * Where a program is out of the view and another would run in its place, adds a stand-in that
 * fails and names the cause. Their folder goes first in the environment's PATH.
 */
void view_add_stand_ins(struct view *view, struct strings *environment);

/* Keeps what a sandbox sees of the host, for a later command that must not trust those files. */
struct state;
MUST_CHECK bool view_store(struct view *view, const struct state *state, struct error *error);

/* Leaves a zeroed `view` empty if `egress run` did not make the sandbox. */
MUST_CHECK bool view_load(struct view *view, const struct state *state, struct error *error);
