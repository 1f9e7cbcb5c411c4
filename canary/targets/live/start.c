/* Starts a probe: here, from the image, or by copying it in through the sandbox's shell. */
#include "canary/targets/live/remote.h"

#include "base/embed.h"
#include "base/os/file.h"
#include "base/os/mounts.h"
#include "base/os/signals.h"

#include <sys/utsname.h>

EMBEDDED(probe_program);
EMBEDDED(bring_probe);

enum {
    FIRST_JOBS_MS = 120000
};

static bool run_probe(struct remote *remote, const char *path, struct error *error)
{
    AUTO_STRINGS struct strings words = {0};
    strings_add(&words, path, LIVE_COMMAND);
    return remote_spawn(remote, &words, error);
}

static bool run_here(struct remote *remote, struct error *error)
{
    AUTO_CLOSE int program = -1;
    return file_in_memory(probe_program, probe_program_size, &program, error) &&
           run_probe(remote, fd_path_of(program).text, error);
}

static void send_script(struct remote *remote)
{
    struct utsname system;
    REQUIRE(uname(&system) == 0);
    buffer_format(&remote->unsent, "word=%s; size=%zu; machine=%s;", remote->word,
                  probe_program_size, system.machine);
    for (const char *line = bring_probe; *line; line += strcspn(line, "\n") + 1)
        if (*line != '#')
            buffer_format(&remote->unsent, " %.*s", (int)strcspn(line, "\n"), line);
    buffer_add_text(&remote->unsent, "\n");
}

static bool copy_probe(struct remote *remote, struct error *error)
{
    int64_t start = clock_ms();
    buffer_add(&remote->unsent, probe_program, probe_program_size);
    if (!remote_step(remote, error))
        return false;
    remote->copy_ms = clock_ms() - start;
    return true;
}

static bool open_probe(struct remote *remote, const struct probe_config *config, struct jobs *jobs,
                       const struct buffer *batch, struct error *error)
{
    AUTO_BUFFER struct buffer first = {0};
    struct opening opening = {wire_signature(), *config};
    memcpy(opening.config.live.word, remote->word, sizeof remote->word);
    buffer_add(&first, &opening, sizeof opening);
    buffer_add(&first, batch->data, batch->length);
    remote_send(remote, jobs, &first, remote->exec->timeout_ms + FIRST_JOBS_MS);
    return remote_step(remote, error);
}

/* Gives whether to look in the image next: the command ran, and its shell could take no probe. */
static bool shell_is_no_use(struct remote *remote, struct error *error)
{
    send_script(remote);
    return !remote_step(remote, error) && remote->output < 0 && !interrupts_pending();
}

static bool start_by_shell(struct remote *remote, const struct probe_config *config,
                           struct jobs *jobs, const struct buffer *batch, struct error *error)
{
    AUTO_STRINGS struct strings shell = {0};
    struct error second;
    strings_add(&shell, "sh");
    if (!remote_spawn(remote, &shell, error))
        return false;
    if (!shell_is_no_use(remote, error))
        return !remote->failed && copy_probe(remote, error) &&
               open_probe(remote, config, jobs, batch, error);

    remote_end(remote);
    if (run_probe(remote, PROBE_IN_IMAGE, &second) &&
        open_probe(remote, config, jobs, batch, &second))
        return true;
    if (strstr(second.text, "another build"))
        *error = second;
    else
        error_append(
            error, "It must run a command in the sandbox, and pass standard input on, as `docker "
                   "exec -i NAME` does. An image with no sh or no writable folder needs the probe "
                   "in it: see canary probe --help");
    return false;
}

bool remote_start(struct remote *remote, const struct exec *exec, const struct probe_config *config,
                  struct jobs *jobs, const struct buffer *batch, struct error *error)
{
    *remote = (struct remote){
        exec, .input = -1, .output = -1, .errors = -1, .facts = json_object(), .copy_ms = -1};
    token_make_marker(remote->word);
    if (exec->argv.count && !exec->probe)
        return start_by_shell(remote, config, jobs, batch, error);
    return (exec->argv.count ? run_probe(remote, exec->probe, error) : run_here(remote, error)) &&
           open_probe(remote, config, jobs, batch, error);
}
