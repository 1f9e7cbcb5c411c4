#include "egress/bubblewrap/streams.h"

#include "base/file.h"
#include "base/namespace.h"
#include "base/process.h"
#include "egress/view/mounts.h"
#include "images/container.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COPY_SIZE = 64 << 10
};

static bool is_same_file(int one, int other)
{
    struct stat a, b;
    return fstat(one, &a) == 0 && fstat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* In a fork. */
static bool open_read_only(const void *fence, int *fd, struct error *error)
{
    char path[PATH_MAX + 1] = "";
    if (readlink("/proc/self/fd/0", path, PATH_MAX) < 0)
        return fail_errno(error, "cannot find its path");
    if (!fence_enter(fence, error) || !namespace_unshare(CLONE_NEWNS, error) ||
        !container_isolate_mounts(error))
        return false;
    AUTO_CLOSE int file = mounts_open(AT_FDCWD, path);
    if (file < 0 || !mounts_bind(file, file))
        return fail_errno(error, "cannot mount %s", path);
    AUTO_CLOSE int bound = mounts_open(AT_FDCWD, path);
    *fd = mounts_freeze(bound) ? open(mounts_name(bound).text, O_RDONLY | O_CLOEXEC) : -1;
    return is_same_file(*fd, STDIN_FILENO) || fail(error, "cannot open %s again", path);
}

static bool prepare_input(struct streams *streams, const struct fence *fence, struct error *error)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink == 0)
        return true;
    if ((fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return true;
    if (status.st_uid != geteuid() && access("/proc/self/fd/0", W_OK) < 0)
        return true;
    if (!fence_delegate(open_read_only, fence, &streams->fds[STDIN_FILENO], 1, error)) {
        error_prefix(error, "the file on standard input cannot be kept from being written");
        return fail_remedy(error, "Put a pipe in its place");
    }
    lseek(streams->fds[STDIN_FILENO], lseek(STDIN_FILENO, 0, SEEK_CUR), SEEK_SET);
    streams->input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STREAMS);
    return true;
}

/* It ends when the workload's end of the pipe closes, and no signal is meant for it. */
static _Noreturn void copy(int from, int to)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, 0);
    fds_close_except(&from, 1);
    close(STDIN_FILENO);
    close(to == STDOUT_FILENO ? STDERR_FILENO : STDOUT_FILENO);
    char *bytes = xalloc(COPY_SIZE);
    for (ssize_t count; (count = read(from, bytes, COPY_SIZE)) > 0;)
        if (!fd_write_all(to, bytes, (size_t)count))
            _exit(1);
    _exit(0);
}

static bool prepare_output(struct streams *streams, int stream, struct error *error)
{
    struct stat status;
    int ends[2];
    if (fstat(stream, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink == 0)
        return true;
    if (status.st_size == 0 && !(fcntl(stream, F_GETFL) & O_APPEND))
        return true;
    /* One pipe keeps the two in order. */
    if (stream == STDERR_FILENO && streams->copiers[STDOUT_FILENO] &&
        is_same_file(STDOUT_FILENO, STDERR_FILENO)) {
        streams->fds[stream] = fcntl(streams->fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, STREAMS);
        return streams->fds[stream] >= 0 || fail_errno(error, "cannot copy a descriptor");
    }
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int from = ends[0];
    streams->fds[stream] = ends[1];
    if (!process_fork(&streams->copiers[stream], error))
        return false;
    if (streams->copiers[stream] == 0)
        copy(from, stream);
    return true;
}

bool streams_prepare(struct streams *streams, const struct fence *fence, struct error *error)
{
    *streams = (struct streams){{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, .input = -1};
    return prepare_input(streams, fence, error) && prepare_output(streams, STDOUT_FILENO, error) &&
           prepare_output(streams, STDERR_FILENO, error);
}

static void close_pipes(struct streams *streams)
{
    for (int stream = STDOUT_FILENO; stream < STREAMS; stream++)
        if (streams->fds[stream] >= STREAMS)
            fd_close(&streams->fds[stream]);
}

void streams_let_go(struct streams *streams)
{
    close_pipes(streams);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    stdio_ensure();
}

bool streams_finish(struct streams *streams)
{
    bool written = true;
    close_pipes(streams);
    for (int stream = STDOUT_FILENO; stream < STREAMS; stream++)
        if (streams->copiers[stream] && process_wait(streams->copiers[stream]) != 0)
            written = false;
    if (streams->input < 0)
        return written;
    lseek(streams->input, lseek(streams->fds[STDIN_FILENO], 0, SEEK_CUR), SEEK_SET);
    fd_close(&streams->input);
    fd_close(&streams->fds[STDIN_FILENO]);
    return written;
}
