#include "audit/read/follow.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 1 << 20,
    LINE_LONGEST = 4 << 20,
    CHAINS_MAX = 100000
};

static int open_log(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

bool log_follower_open(struct log_follower *log, const char *path, bool from_start,
                       struct error *error)
{
    struct stat status;
    *log = (struct log_follower){.fd = -1};
    if (text_equal(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return fail(error, "the log %s is no ordinary file, so it cannot be followed", path);
    if ((log->fd = open_log(path)) < 0 && errno != ENOENT)
        return fail_errno(error, "cannot read %s", path);
    log->path = xstrdup(path);
    log->lengths = json_object();
    if (log->fd >= 0 && !from_start)
        lseek(log->fd, 0, SEEK_END);
    return true;
}

static bool is_new(const struct log_follower *log, const json_t *record)
{
    const char *chain = json_get_text(record, "chain");
    int64_t sequence = json_get_number(record, "sequence");
    if (sequence < json_get_number(log->lengths, chain) || sequence == INT64_MAX)
        return false;
    if (json_object_size(log->lengths) == CHAINS_MAX)
        json_object_clear(log->lengths);
    if (*chain)
        json_put_number(log->lengths, chain, sequence + 1);
    return *json_get_text(record, "event");
}

/* For a file that has been read to its end. */
static void follow_rotation(struct log_follower *log)
{
    struct stat held, named;
    if (stat(log->path, &named) < 0 || !S_ISREG(named.st_mode))
        return;
    if (fstat(log->fd, &held) == 0 && held.st_dev == named.st_dev && held.st_ino == named.st_ino &&
        held.st_size >= lseek(log->fd, 0, SEEK_CUR))
        return;
    fd_close(&log->fd);
    buffer_free(&log->unread);
    log->fd = open_log(log->path);
}

bool log_follower_read(struct log_follower *log, void (*visit)(void *context, const json_t *record),
                       void *context)
{
    struct buffer *unread = &log->unread;
    if (!log->path)
        return false;
    ssize_t size = read(log->fd, buffer_reserve(unread, READ_SIZE), READ_SIZE);
    if (size <= 0) {
        follow_rotation(log);
        return false;
    }
    unread->length += (size_t)size;
    for (const uint8_t *end;
         unread->length && (end = memchr(unread->data, '\n', unread->length));) {
        size_t length = (size_t)(end - unread->data) + 1;
        AUTO_JSON json_t *record = json_loadb((const char *)unread->data, length, 0, NULL);
        if (is_new(log, record))
            visit(context, record);
        buffer_drop(unread, length);
    }
    if (unread->length > LINE_LONGEST)
        buffer_free(unread);
    return true;
}

void log_follower_free(struct log_follower *log)
{
    fd_close(&log->fd);
    free(log->path);
    buffer_free(&log->unread);
    json_decref(log->lengths);
    *log = (struct log_follower){.fd = -1};
}

/* A log may have been written by anything, so its text is made safe again. */
void log_print_line(const json_t *record, FILE *out)
{
    static const char *const words[] = {"request", "access", "lasts", "policy", "detail"};
    const char *decision = json_get_text(record, "decision"), *time = json_get_text(record, "time");
    const char *host = json_get_text(record, "host"), *reason = json_get_text(record, "reason");
    AUTO_BUFFER struct buffer line = {0};
    buffer_format(&line, "%.8s %s %-10s", strchr(time, 'T') ? strchr(time, 'T') + 1 : time,
                  json_get_text(record, "sandbox"),
                  *decision ? decision : json_get_text(record, "event"));
    if (*host || *json_get_text(record, "address"))
        buffer_format(&line, " %s", *host ? host : json_get_text(record, "address"));
    if (json_get_number(record, "port"))
        buffer_format(&line, ":%jd", (intmax_t)json_get_number(record, "port"));
    if (*reason && !text_equal(reason, "allowed"))
        buffer_format(&line, " [%s]", reason);
    for (size_t i = 0; i < COUNT(words); i++)
        if (*json_get_text(record, words[i]))
            buffer_format(&line, " %s", json_get_text(record, words[i]));
    if (json_get_number(record, "status"))
        buffer_format(&line, " %jd", (intmax_t)json_get_number(record, "status"));
    if (json_object_get(record, "ms"))
        buffer_format(&line, ", sent %jd and received %jd bytes in %jd ms",
                      (intmax_t)json_get_number(record, "sent"),
                      (intmax_t)json_get_number(record, "received"),
                      (intmax_t)json_get_number(record, "ms"));
    AUTO_FREE char *printable = text_printable(buffer_text(&line));
    fprintf(out, "%s\n", printable);
}
