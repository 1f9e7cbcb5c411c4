/*
 * Gets lines into whichever file has the log's name.
 *
 * The proxy cannot look a name up. It holds the file and its folder, and examines both after each
 * write, and before it too unless it did so in the same millisecond. While neither has changed, the
 * file still has the name. Otherwise it asks its monitor, and waits. A line counts only if the file
 * had the name after the write, so whatever renames and then compresses the file reads that line.
 * If not, it is written again.
 *
 * A rotator that copies and then truncates loses what is written between the two. Its copy changes
 * the folder, so lines that follow such a change are kept for a while, and written again after a
 * truncation. Readers pass over lines that both parts have.
 */
#pragma once

#include "base/buffer.h"

struct output;

/* Borrows the socket of a file's monitor, or else the pipe or device itself. */
struct output *output_new(int fd);
void output_free(struct output **output);

/* Turns to the file that has the log's name. On false there is none, and errno is the cause. */
MUST_CHECK bool output_follow(struct output *output);

/* On false errno is the cause, and a reader may find the first *whole bytes' lines all the same. */
MUST_CHECK bool output_append(struct output *output, const struct buffer *lines, size_t *whole);

/* How often the file has been replaced or emptied, so that earlier lines may be gone. */
uint64_t output_rotations(const struct output *output);

bool output_is_deleted(const struct output *output);

/* Whether it keeps lines that a later output_follow may have to write again. */
bool output_holds_lines(const struct output *output);
