#include "netpolicy/presets/configured.h"

#include "base/os/file.h"
#include "base/os/process.h"
#include "base/os/program.h"
#include "base/text.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    FILE_MAX = 1 << 20,
    TOOL_SECONDS = 30
};

/* A folder at or above the home folder is never a workload's: `egress run` refuses it. */
static bool is_the_workloads(const char *path)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_FREE char *home = path_follow(getenv("HOME") ? getenv("HOME") : "/");
    AUTO_FREE char *real = path_follow(path);
    return path[0] != '/' || !folder ||
           (!path_within(home, folder) && (path_within(real, folder) || path_within(path, folder)));
}

bool configured_read(const char *path, struct buffer *text)
{
    struct error ignored;
    return !is_the_workloads(path) && file_read(path, text, FILE_MAX, &ignored);
}

bool configured_read_in_home(const char *name, char **path, struct buffer *text)
{
    const char *home = getenv("HOME");
    *path = home ? xformat("%s/%s", home, name) : NULL;
    return *path && configured_read(*path, text);
}

bool configured_ask(const char *const *argv, const char *const *variables, struct buffer *said)
{
    AUTO_FREE char *program = NULL;
    AUTO_STRINGS struct strings words = {0}, environment = {0};
    struct error ignored;
    if (!program_find(argv[0], argv[0], &program, &ignored) || is_the_workloads(program))
        return false;
    AUTO_FREE char *folder = path_parent(program);
    strings_adopt(&environment, xformat("PATH=%s:/usr/local/bin:/usr/bin:/bin", folder));
    strings_add_all(&environment, variables);
    strings_add(&words, program);
    strings_add_all(&words, argv + 1);
    struct command command = {.argv = &words,
                              .environment = environment.items,
                              .prepare = command_enter_folder,
                              .context = "/"};
    return process_run(&command, TOOL_SECONDS, said, &ignored);
}

char *configured_add_url(struct configured *configured, const char *url, const char *place)
{
    bool secure = text_starts(url, "https://");
    if (!secure && !text_starts(url, "http://"))
        return NULL;
    const char *start = strstr(url, "://") + 3, *end = start + strcspn(start, "/?#");
    const char *at = memrchr(start, '@', (size_t)(end - start));
    start = at ? at + 1 : start;
    const char *scheme = secure ? "https" : "http";
    AUTO_FREE char *with_path =
        xformat("%s://%.*s%s", scheme, (int)(end - start), start, *end == '/' ? end : "/");
    if (!strings_contain(&configured->urls, with_path)) {
        strings_add(&configured->urls, with_path);
        strings_add(&configured->places, place);
    }
    return xformat("%s://%s", scheme, start);
}

char *configured_next_word(char **rest)
{
    char *word;
    while ((word = strsep(rest, " \t\r\n\"'")) && !*word)
        ;
    return word;
}

bool configured_find(struct configured *configured, const char *tool, struct error *error)
{
    if (text_equal(tool, "npm"))
        configured_find_npm(configured);
    else if (text_equal(tool, "apt"))
        configured_find_apt(configured);
    else
        configured_find_conda(configured);
    return configured->urls.count ||
           fail(error, "your own %s configuration names no host. Name one: %s=HOST", tool, tool);
}

void configured_free(struct configured *configured)
{
    strings_free(&configured->urls);
    strings_free(&configured->places);
    strings_free(&configured->variables);
}
