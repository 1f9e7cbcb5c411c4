#include "audit/write/output.h"

#include "control/bodies.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    ANSWER_MS = 5000,
    RECHECK_MS = 200, /* for an answer that would only confirm the last */
    COPY_SECONDS = 60,
    HELD_MAX = 1 << 20,
    TRIES_MAX = 8
};

struct output {
    int monitor, file, folder;    /* a pipe or a device has only `file` */
    bool asked;                   /* an answer is overdue */
    struct log_position position; /* in the latest answer */
    off_t size;                   /* the least that the file holds, unless it was truncated */
    bool torn;                    /* the last write stopped in mid-line */
    bool copying;                 /* the folder's last change may have been the start of a copy */
    uint64_t rotations;
    int64_t asked_ms;     /* when the latest question was sent */
    int64_t confirmed_ms; /* when the file last had the name and every line; or 0 */

    /* Lines. The first `written` bytes are in the file, and `confirmed` were while it had its name.
     */
    struct buffer held;
    size_t written, confirmed;
};

/* The C library's fstat makes a call that also takes a path, which the filter cannot allow. */
static bool examine(int fd, struct stat *status)
{
    return syscall(SYS_fstat, fd, status) == 0;
}

struct output *output_new(int fd)
{
    struct stat status;
    struct output *output = xalloc(sizeof *output);
    *output = (struct output){.monitor = -1, .file = -1, .folder = -1};
    if (examine(fd, &status) && S_ISSOCK(status.st_mode))
        output->monitor = fd;
    else
        output->file = fd;
    return output;
}

void output_free(struct output **output)
{
    if (!*output)
        return;
    if ((*output)->monitor >= 0)
        fd_close(&(*output)->file);
    fd_close(&(*output)->folder);
    buffer_free(&(*output)->held);
    free(*output);
    *output = NULL;
}

static size_t line_length(const struct buffer *lines, size_t start)
{
    const uint8_t *line = lines->data + start;
    return (size_t)((const uint8_t *)memchr(line, '\n', lines->length - start) - line) + 1;
}

static void release(struct output *output, size_t size)
{
    buffer_drop(&output->held, size);
    output->written -= size;
    output->confirmed -= size;
}

/* Turns the last `size` bytes that this process wrote into a blank line, which takes no new room.
 */
static bool blank_out(int file, size_t size)
{
    AUTO_FREE char *blank = xformat("%*s\n", (int)size - 1, "");
    int flags = fcntl(file, F_GETFL);
    if (lseek(file, -(off_t)size, SEEK_CUR) < 0 || fcntl(file, F_SETFL, flags & ~O_APPEND) < 0)
        return false;
    bool done = write(file, blank, size) == (ssize_t)size;
    REQUIRE(fcntl(file, F_SETFL, flags) == 0);
    return done;
}

/* Whole lines go in one write, so that the lines of several sandboxes never mix. */
static bool put(struct output *output, const uint8_t *lines, size_t length, size_t *whole)
{
    const struct iovec parts[] = {{"\n", output->torn}, {(void *)lines, length}};
    ssize_t count = TEMP_FAILURE_RETRY(writev(output->file, parts, COUNT(parts)));
    *whole = 0;
    if (count < 0)
        return false;
    output->size += count;
    size_t taken = (size_t)count - size_min((size_t)count, output->torn);
    const uint8_t *last = memrchr(lines, '\n', taken);
    *whole = last ? (size_t)(last - lines) + 1 : 0;
    output->torn = count ? *whole < taken : output->torn;
    /* The next line may be another sandbox's, which does not know that this one has no end. */
    if (*whole < taken && output->folder >= 0 && blank_out(output->file, 1))
        output->torn = false;
    else if (*whole < taken && lines[taken] == '\n')
        *whole = taken + 1; /* a record needs no line feed */
    errno = ENOSPC;         /* what a short write means */
    return taken == length;
}

static void begin_part(struct output *output)
{
    output->written = output->confirmed = 0;
    output->size = 0;
    output->torn = output->copying = false;
    output->rotations++;
}

static void note_truncation(struct output *output, off_t size)
{
    size_t latest = output->written - output->confirmed;
    off_t end = lseek(output->file, 0, SEEK_CUR);
    /* A line that came just after the truncation would stand before those that are written again.
     */
    if (latest && end < output->size && end <= size)
        blank_out(output->file, size_min(latest, (size_t)end));
    begin_part(output);
}

static bool await_answer(struct output *output, int milliseconds)
{
    AUTO_MESSAGE struct control_message answer = control_message(CONTROL_FAILED);
    struct log_position position;
    struct error error;
    uint8_t first;
    if (!fd_wait(output->monitor, milliseconds)) {
        errno = ETIMEDOUT;
        return false;
    }
    output->asked = false;
    if (recv(output->monitor, &first, 1, MSG_PEEK) != 1) {
        errno = EPIPE;
        return false;
    }
    /* The monitor holds both too, and connections may have taken every other descriptor. */
    fd_close(&output->file);
    fd_close(&output->folder);
    bool found = control_await(output->monitor, "the monitor", 0, &answer, &error);
    if (!found || answer.fds[SLOT_LOG_FILE] < 0) {
        errno = found ? EMFILE : error.code;
        return false;
    }
    struct wire wire = wire_reading(&answer.body);
    WIRE_PLAIN(&wire, position);
    if (position.part != output->position.part) {
        release(output, output->confirmed);
        begin_part(output);
    }
    output->position = position;
    output->file = fd_take(&answer.fds[SLOT_LOG_FILE]);
    output->folder = fd_take(&answer.fds[SLOT_LOG_FOLDER]);
    return true;
}

/* A monitor that has stopped is waited for once, and its late answer says nothing of the present.
 */
static bool ask(struct output *output, int milliseconds)
{
    int64_t patience = output->asked_ms + milliseconds - clock_ms();
    if (output->asked && !await_answer(output, patience > 0 ? (int)patience : 0) && output->asked)
        return false;
    output->asked_ms = clock_ms();
    output->asked = control_notify(output->monitor, CONTROL_GET_LOG);
    return output->asked && await_answer(output, milliseconds);
}

static bool find_file(struct output *output)
{
    struct stat folder, file;
    /* In this order, a change that follows a truncation is never seen without it. */
    if (!examine(output->folder, &folder) || !examine(output->file, &file))
        return ask(output, ANSWER_MS);
    bool changed = folder.st_ctim.tv_sec != output->position.changed.tv_sec ||
                   folder.st_ctim.tv_nsec != output->position.changed.tv_nsec;
    if (file.st_size < output->size) {
        note_truncation(output, file.st_size);
    } else if (changed && output->written == output->held.length) {
        release(output, output->confirmed);
        output->copying = true;
    }
    output->size = file.st_size;
    if (file.st_nlink == 0)
        return ask(output, ANSWER_MS);
    /* With no monitor left, the proxy is ending, and its last lines go where they can. */
    if (changed)
        return ask(output, ANSWER_MS) || errno == EPIPE;
    return output->position.settled || ask(output, RECHECK_MS) || output->file >= 0;
}

static void confirm(struct output *output)
{
    output->confirmed = output->written;
    output->confirmed_ms = clock_ms();
    if (output->copying)
        output->copying = time(NULL) - output->position.changed.tv_sec < COPY_SECONDS;
    if (!output->copying)
        release(output, output->confirmed);
    while (output->held.length > HELD_MAX)
        release(output, line_length(&output->held, 0));
}

static bool write_again(struct output *output)
{
    while (output->written < output->held.length) {
        size_t length = line_length(&output->held, output->written);
        size_t whole;
        bool done = put(output, output->held.data + output->written, length, &whole);
        output->written += whole;
        if (!done)
            return false;
    }
    return true;
}

bool output_follow(struct output *output)
{
    if (output->monitor < 0)
        return true;
    output->confirmed_ms = 0;
    for (int i = 0; i < TRIES_MAX; i++) {
        if (!find_file(output))
            return false;
        if (output->written == output->held.length) {
            confirm(output);
            return true;
        }
        if (!write_again(output))
            return false;
    }
    errno = EBUSY;
    return false;
}

bool output_append(struct output *output, const struct buffer *lines, size_t *whole)
{
    *whole = 0;
    bool just_followed = output->confirmed_ms == clock_ms();
    if (!just_followed && !output_follow(output))
        return false;
    bool done = put(output, lines->data, lines->length, whole);
    if (output->monitor < 0)
        return done;
    /* The chain goes on from these even after a failure, so a rotation must not lose them. */
    buffer_add(&output->held, lines->data, *whole);
    output->written += *whole;
    return done && output_follow(output);
}

uint64_t output_rotations(const struct output *output)
{
    return output->rotations;
}

bool output_is_deleted(const struct output *output)
{
    struct stat file;
    return !examine(output->file, &file) || file.st_nlink == 0;
}

bool output_holds_lines(const struct output *output)
{
    return output->held.length > 0;
}
