/* Whole-file reads and writes, and folders. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"

#include <sys/types.h>

/* Appends everything up to the end of the file. Fails with EFBIG past `most` bytes. */
MUST_CHECK bool fd_read_all(int fd, struct buffer *out, size_t most);

/* The same, from the start of a file that may have been read or written before. */
MUST_CHECK bool fd_read_from_start(int fd, struct buffer *out, size_t most);

MUST_CHECK bool fd_write_all(int fd, const void *bytes, size_t size);

/* Whether both are open, on one file. */
bool fd_same_file(int one, int other);

MUST_CHECK bool file_read(const char *path, struct buffer *out, size_t most, struct error *error);
MUST_CHECK bool file_write(const char *path, const void *bytes, size_t size, mode_t mode,
                           struct error *error);
MUST_CHECK bool file_write_text(const char *path, const char *text, struct error *error);

/* Like file_write, but `path` never holds a part of the contents, even after a crash. */
MUST_CHECK bool file_replace(const char *path, const void *bytes, size_t size, struct error *error);

/*
 * Changes a file's contents but not its inode, so that a mount of it sees them. Anyone may read it.
 */
MUST_CHECK bool file_rewrite(const char *path, const void *bytes, size_t size, struct error *error);

/* A file with no name that holds `bytes`, positioned at its start. */
MUST_CHECK bool file_in_memory(const void *bytes, size_t size, int *fd, struct error *error);

/* Makes a folder and any missing parents. */
MUST_CHECK bool folder_make(const char *path, mode_t mode, struct error *error);

/* Makes a folder if need be, and checks that this user owns it and nobody else can enter it. */
MUST_CHECK bool folder_make_private(const char *path, struct error *error);

/* Appends the name of each entry but . and .. to `names`. On false, errno is the cause. */
bool folder_list(const char *path, struct strings *names);
bool folder_list_at(int folder, const char *path, struct strings *names);

/* Removes a file or a whole tree, following no link. A missing path is no error. */
MUST_CHECK bool tree_remove(const char *path, struct error *error);

/* Whether `path` is `folder` or lies under it. Both must be canonical. */
bool path_within(const char *path, const char *folder);

/* The folder that holds `path`, on the heap. */
char *path_parent(const char *path);

/* `path` as it is read from `folder`, on the heap. */
char *path_join(const char *folder, const char *path);

/* `path` as it is read from the folder that holds `file`, on the heap. */
char *path_beside(const char *file, const char *path);

/* The same file from any folder, on the heap. No link is followed. */
char *path_absolute(const char *path);

/* Where an absolute `path` leads, on the heap. Unlike realpath, a last link may dangle. */
char *path_follow(const char *path);

/* The same, but it stops at the first link that lies in `folder`, which is about to be emptied. */
char *path_follow_until(const char *path, const char *folder);

/* $VARIABLE/leaf, or else HOME/fallback/leaf, on the heap. NULL when there is no home. */
char *path_for_user(const char *variable, const char *fallback, const char *leaf);
