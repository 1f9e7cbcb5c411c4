#include "base/os/process.h"

#include "base/os/file.h"
#include "base/os/signals.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    OUTPUT_MAX = 16 << 20,
    QUOTE_MAX = 600
};

bool process_fork(pid_t *pid, struct error *error)
{
    AUTO_CLOSE int parent = process_open(getpid());
    if (parent < 0)
        return fail_errno(error, "Linux 5.11 or later is needed: pidfd_open");
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        return fail_errno(error, "cannot start a process");
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || fd_wait(parent, 0)))
        _exit(1);
    *pid = child;
    return true;
}

bool command_enter_folder(const void *folder, struct error *error)
{
    return chdir(folder) == 0 || fail_errno(error, "cannot enter %s", (const char *)folder);
}

static bool redirect(int from, int to, struct error *error)
{
    AUTO_CLOSE int null = from == 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    if (from != COMMAND_INHERIT && dup2(from == 0 ? null : from, to) < 0)
        return fail_errno(error, "cannot redirect descriptor %d", to);
    return true;
}

static void unblock_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void execute(const struct command *command, struct error *error)
{
    unblock_signals();
    if (!redirect(command->input, STDIN_FILENO, error) ||
        !redirect(command->output, STDOUT_FILENO, error) ||
        !redirect(command->errors, STDERR_FILENO, error) ||
        (command->prepare && !command->prepare(command->context, error)))
        return;
    /* Joining a user namespace clears the signal that process_fork asked for. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char *const *argv = command->argv->items;
    execve(argv[0], argv, command->environment ? command->environment : environ);
    error_set_errno(error, "cannot run %s", argv[0]);
}

bool process_start(const struct command *command, pid_t *pid, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int listen = ends[0];
    AUTO_CLOSE int tell = ends[1];
    if (!process_fork(pid, error))
        return false;
    if (*pid == 0) {
        execute(command, error);
        _exit(fd_write_all(tell, error, sizeof *error) ? 126 : 127);
    }
    fd_close(&tell);
    struct error told;
    if (TEMP_FAILURE_RETRY(read(listen, &told, sizeof told)) != sizeof told)
        return true;
    *error = told;
    process_kill(pid);
    return false;
}

bool process_explain(int errors, const char *name, int status, struct error *error)
{
    AUTO_BUFFER struct buffer said = {0};
    if (fd_read_from_start(errors, &said, OUTPUT_MAX) && said.length > QUOTE_MAX)
        buffer_drop(&said, said.length - QUOTE_MAX);
    while (said.length && said.data[said.length - 1] == '\n')
        said.length--;
    for (size_t i = 0; i < said.length; i++)
        if (said.data[i] == '\n')
            said.data[i] = ' ';
    if (said.length)
        return fail(error, "%s", buffer_text(&said));
    if (WIFSIGNALED(status))
        return fail(error, "%s died of signal %d", name, WTERMSIG(status));
    return fail(error, "%s exited with status %d", name, WEXITSTATUS(status));
}

void tool_error_tidy(struct error *error)
{
    const char *cause = NULL;
    for (const char *at = error->text; (at = strstr(at, " msg=\"")); at++)
        cause = at + strlen(" msg=\"");
    if (!cause)
        return;
    char *out = error->text;
    for (; *cause && *cause != '"'; cause++) {
        cause += cause[0] == '\\' && cause[1];
        *out++ = *cause;
    }
    *out = '\0';
}

bool process_run(const struct command *command, int seconds, struct buffer *output,
                 struct error *error)
{
    AUTO_CLOSE int printed = -1;
    AUTO_CLOSE int errors = -1;
    if (!file_in_memory("", 0, &printed, error) || !file_in_memory("", 0, &errors, error))
        return false;
    struct command capturing = *command;
    capturing.output = output ? printed : command->output;
    capturing.errors = errors;
    pid_t pid;
    if (!process_start(&capturing, &pid, error))
        return false;
    const char *name = basename(command->argv->items[0]);
    if (!process_await(pid, seconds * 1000)) {
        process_kill(&pid);
        return interrupts_pending()
                   ? fail(error, "interrupted")
                   : fail(error, "%s did not finish within %d seconds", name, seconds);
    }
    int status = process_wait(pid);
    if (status != 0)
        return process_explain(errors, name, status, error);
    return !output || fd_read_from_start(printed, output, OUTPUT_MAX) ||
           fail_errno(error, "cannot read from %s", name);
}

bool process_await(pid_t pid, int milliseconds)
{
    AUTO_CLOSE int process = process_open(pid);
    AUTO_CLOSE int pending = interrupts_open();
    struct pollfd watched[] = {{process, POLLIN, 0}, {pending, POLLIN, 0}};
    return process >= 0 && TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), milliseconds)) > 0 &&
           watched[0].revents;
}

int process_wait(pid_t pid)
{
    int status = 0;
    REQUIRE(TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid);
    return status;
}

void process_kill(pid_t *pid)
{
    if (*pid > 0) {
        kill(*pid, SIGKILL);
        process_wait(*pid);
    }
    *pid = 0;
}

int process_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

void process_signal(int process, int signal)
{
    syscall(SYS_pidfd_send_signal, process, signal, NULL, 0);
}

void fds_close_except(const int *keep, size_t count)
{
    for (int from = STDERR_FILENO + 1;;) {
        int next = INT_MAX;
        for (size_t i = 0; i < count; i++)
            if (keep[i] >= from && keep[i] < next)
                next = keep[i];
        if (next > from)
            REQUIRE(syscall(SYS_close_range, from, next - 1, 0) == 0);
        if (next == INT_MAX)
            return;
        from = next + 1;
    }
}

bool process_detach(const char *name, const int *keep, size_t count, bool keep_errors,
                    struct error *error)
{
    fds_close_except(keep, count);
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || setsid() < 0 || chdir("/") < 0 || dup2(null, STDIN_FILENO) < 0 ||
        dup2(null, STDOUT_FILENO) < 0 || (!keep_errors && dup2(null, STDERR_FILENO) < 0))
        return fail_errno(error, "cannot detach %s", name);
    prctl(PR_SET_NAME, name);
    unblock_signals();
    return true;
}

void environment_forget(const char *const *keep)
{
    for (char **entry = environ; entry && *entry; entry++) {
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (!text_listed(name, keep))
            explicit_bzero(*entry, strlen(*entry));
    }
}

size_t descriptor_limit_raise(void)
{
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    bool raised = setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
    return raised ? limit.rlim_max : limit.rlim_cur;
}

void stdio_ensure(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            REQUIRE(open("/dev/null", O_RDWR) == fd);
}

void process_hang_up(void)
{
    enum {
        HANG_UP_MS = 3000
    };
    int64_t deadline = clock_ms() + HANG_UP_MS;
    close_range(STDERR_FILENO + 1, ~0u, 0);
    while (waitpid(-1, NULL, WNOHANG) >= 0 && clock_ms() < deadline)
        clock_sleep(1);
}

void *memory_share(size_t size)
{
    void *memory = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return allocated(memory == MAP_FAILED ? NULL : memory);
}

void memory_unshare(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size + 1);
}
