/* The files that the workload sees. docs/run.md states the contract. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "egress/trust.h"

enum mount_kind {
    MOUNT_READ_ONLY,
    MOUNT_WRITABLE,
    MOUNT_EMPTY,
    MOUNT_MASK
};

struct mount {
    char *path; /* canonical, and the same inside as outside */
    enum mount_kind kind;
};

/* A trust file whose contents come later. */
struct blank {
    enum trust_file kind;
    int fd;
};

struct view {
    bool in_image; /* an image stands in for the system's folders */
    char *folder, *home;
    struct mount *mounts; /* the deepest one over a path decides it */
    size_t mount_count;
    struct strings links, files; /* ready-made arguments, which go before and after the mounts */
    int *fds;                    /* the contents of those files */
    size_t fd_count;
    struct blank *blanks; /* the first owns the writing end of a pipe, and the rest are in `fds` */
    size_t blank_count;
};

/* What root needs to act as root on the files and processes that it can see. NULL-terminated. */
extern const char *const view_root_capabilities[];

/* The system's folders, the current folder, and the named paths. */
MUST_CHECK bool view_plan(struct view *view, const struct strings *read_only,
                          const struct strings *writable, struct error *error);

/* Makes a path of ours appear empty, if it exists and would be visible. NULL is allowed. */
void view_hide(struct view *view, const char *path);

/* Refuses a path that passes through a link which a workload could have made, or could change. */
MUST_CHECK bool view_check_links(const struct view *view, const char *path, const char *what,
                                 struct error *error);

/* Refuses a program that is to run outside the sandbox, if a workload could have put it there. */
MUST_CHECK bool view_check_program(const struct view *view, const char *path, struct error *error);

/* Makes sure that a file can be neither changed nor replaced from inside. NULL is allowed. */
MUST_CHECK bool view_protect(struct view *view, const char *path, const char *what,
                             struct error *error);

/* Makes sure that a file can be neither read nor changed from inside. */
MUST_CHECK bool view_conceal(struct view *view, const char *path, const char *what,
                             struct error *error);

/* Shows a read-only file with these contents. `mode` is in octal. */
MUST_CHECK bool view_add_file(struct view *view, const char *path, const void *bytes, size_t size,
                              const char *mode, struct error *error);

/* The sandbox's own /etc/hosts, on the heap. */
char *view_hosts_file(void);

/* Replaces the files that name lookups read. */
MUST_CHECK bool view_set_resolver(struct view *view, const char *resolv_conf, struct error *error);

/*
 * Adds the trust files before their contents are known. bwrap makes every other mount and then
 * waits, until view_fill_trust has been called. A NULL `trust` only ends the wait.
 */
MUST_CHECK bool view_add_trust(struct view *view, struct error *error);
MUST_CHECK bool view_fill_trust(struct view *view, const struct trust *trust, struct error *error);

void view_arguments(const struct view *view, struct strings *argv);
void view_free(struct view *view);

/* For the files that make up this module. */
void view_mount(struct view *view, const char *path, enum mount_kind kind);

/* Shows what bwrap reads from `fd`, which is taken. */
void view_add_source(struct view *view, const char *path, int fd, const char *mode);

/* The mount through which the host's `path` is visible, or NULL. */
const struct mount *view_showing(const struct view *view, const char *path);

bool view_is_writable(const struct view *view, const char *path);

/* Makes each writable folder on the way to `path` a mount point, which cannot be renamed. */
void view_pin_parents(struct view *view, const char *path);

/* Masks the Unix sockets that listen in visible folders. */
MUST_CHECK bool view_hide_sockets(struct view *view, struct error *error);
