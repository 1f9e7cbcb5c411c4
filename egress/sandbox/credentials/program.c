#include "egress/sandbox/credentials/program.h"

#include "base/os/file.h"
#include "base/os/process.h"
#include "base/os/program.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FIRST_LINE_MAX = 256
};

bool program_resolve(const struct credential_source *source, const struct strings *words,
                     const char *folder, struct strings *argv, struct error *error)
{
    const char *name = words->items[0];
    char *path = NULL;
    if (strchr(name, '/')) {
        AUTO_FREE char *beside = path_beside(source->policy_file, name);
        path = path_join(folder, beside);
    } else if (!program_find(name, "", &path, error)) {
        return fail(error,
                    "the credential's program %s is not on PATH. Install it, or give its path",
                    name);
    }
    strings_adopt(argv, path);
    strings_add_all(argv, (const char *const *)words->items + 1);
    return true;
}

/* As a shell would expand it. */
static void add_path_in_home(const char *word, size_t length, struct strings *paths)
{
    static const char *const homes[] = {"~/", "$HOME/", "${HOME}/"};
    const char *home = getenv("HOME");
    for (size_t i = 0; home && i < COUNT(homes); i++)
        if (text_starts(word, homes[i]))
            strings_adopt(paths, xformat("%s/%.*s", home, (int)(length - strlen(homes[i])),
                                         word + strlen(homes[i])));
}

static void add_paths_in(const char *text, struct strings *paths)
{
    static const char separators[] = " \t\n=:,;'\"<>|&()!@";
    if (*text == '/')
        strings_add(paths, text);
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        if (*text == '/')
            strings_adopt(paths, xstrndup(text, length));
        add_path_in_home(text, length, paths);
        text += length;
    }
}

void program_list_paths(const struct strings *argv, struct strings *paths)
{
    char start[FIRST_LINE_MAX + 1] = "";
    AUTO_CLOSE int program = open(argv->items[0], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    for (size_t i = 0; i < argv->count; i++)
        add_paths_in(argv->items[i], paths);
    if (read(program, start, FIRST_LINE_MAX) <= 0 || !text_starts(start, "#!"))
        return;
    start[strcspn(start, "\n")] = '\0';
    add_paths_in(start, paths);
}

/* A link in such a folder is the workload's too, wherever it leads now. */
static bool is_workloads(const struct strings *writable, const char *path)
{
    AUTO_FREE char *real = *path == '/' ? path_follow(path) : NULL;
    for (size_t i = 0; real && i < writable->count; i++)
        if (path_within(real, writable->items[i]) || path_within(path, writable->items[i]))
            return true;
    return false;
}

static bool names_workloads(const struct strings *writable, const char *text)
{
    AUTO_STRINGS struct strings paths = {0};
    add_paths_in(text, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (is_workloads(writable, paths.items[i]))
            return true;
    return false;
}

/* As PATH may have a project's node_modules/.bin, and PYTHONPATH its sources. */
static void leave_out_writable(const struct strings *writable, const char *name)
{
    AUTO_BUFFER struct buffer kept = {0};
    const char *value = getenv(name);
    if (!value || !names_workloads(writable, value))
        return;
    AUTO_FREE char *items = xstrdup(value);
    for (char *rest = items, *item; (item = strsep(&rest, ":"));)
        if (!names_workloads(writable, item))
            buffer_format(&kept, "%s%s", kept.length ? ":" : "", item);
    if (kept.length)
        setenv(name, buffer_text(&kept), 1);
    else
        unsetenv(name);
}

void program_leave_out(const struct strings *writable)
{
    AUTO_STRINGS struct strings names = {0};
    for (char **entry = environ; entry && *entry; entry++)
        strings_adopt(&names, xstrndup(*entry, strcspn(*entry, "=")));
    for (size_t i = 0; i < names.count; i++)
        leave_out_writable(writable, names.items[i]);
}

/* So that a time limit can end its children too. */
static bool lead_a_group(const void *context, struct error *error)
{
    (void)context;
    return setpgid(0, 0) == 0 || fail_errno(error, "cannot make a process group");
}

/* It is not cut short by an interrupt, since a secret that it went on to mint would be lost. */
static bool await(pid_t pid, int errors, const char *name, int milliseconds, int socket,
                  struct error *error)
{
    AUTO_CLOSE int process = process_open(pid);
    struct pollfd watched[] = {{process, POLLIN, 0}, {socket, 0, 0}};
    TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), milliseconds));
    bool ended = watched[0].revents;
    if (!ended)
        kill(-pid, SIGKILL);
    int status = process_wait(pid);
    if (!ended)
        return fail(error, "%s did not finish within %d seconds", name, milliseconds / 1000);
    return status == 0 || process_explain(errors, name, status, error);
}

bool program_run(const struct strings *argv, const char *input, struct buffer *output,
                 struct error *error)
{
    return program_run_until(argv, input, output, 1000 * PROGRAM_SECONDS, -1, error);
}

bool program_run_until(const struct strings *argv, const char *input, struct buffer *output,
                       int milliseconds, int socket, struct error *error)
{
    AUTO_CLOSE int given = -1;
    AUTO_CLOSE int printed = -1;
    AUTO_CLOSE int errors = -1;
    pid_t pid;
    if (!file_in_memory(input ? input : "", input ? strlen(input) : 0, &given, error) ||
        !file_in_memory("", 0, &printed, error) || !file_in_memory("", 0, &errors, error))
        return false;
    struct command command = {argv, .input = given, printed, errors, lead_a_group};
    if (!process_start(&command, &pid, error))
        return false;
    const char *name = basename(argv->items[0]);
    bool worked = await(pid, errors, name, milliseconds, socket, error);
    bool whole = !output || fd_read_from_start(printed, output, SECRET_MAX);
    return worked && (whole || fail(error, "%s printed more than a secret can be", name));
}
