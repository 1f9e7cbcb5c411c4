#include "netpolicy/lock/load.h"

#include "base/os/file.h"
#include "base/text.h"
#include "netpolicy/parse/encoding.h"
#include "netpolicy/request.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    READ_AHEAD = 1 << 20,
    LOCK_SIZE_MAX = 128 << 20
};

char *lock_next_line(char **rest)
{
    char *line = *rest;
    if (!line)
        return NULL;
    char *end = line + strcspn(line, "\r\n");
    *rest = *end ? end + (text_starts(end, "\r\n") ? 2 : 1) : NULL;
    *end = '\0';
    return line;
}

/* On the heap. It is empty if the file has only comments. */
static char *first_statement(const char *text)
{
    while (*(text += strspn(text, " \t\r\n")) == '#' || text_starts(text, "//"))
        text += strcspn(text, "\r\n");
    char *line = xstrndup(text, strcspn(text, "\r\n"));
    char *comment = strstr(line, " #");
    size_t length = comment ? (size_t)(comment - line) : strlen(line);
    while (length && strchr(" \t", line[length - 1]))
        length--;
    line[length] = '\0';
    return line;
}

static bool is_toml(const char *line)
{
    size_t key = strspn(line, "abcdefghijklmnopqrstuvwxyz-_");
    const char *rest = line + key + strspn(line + key, " \t");
    return line[0] == '[' || (key && rest[0] == '=' && rest[1] != '=');
}

/* pnpm once sorted its keys, so any of them may come first. */
static bool is_yaml(const char *line)
{
    size_t key = strspn(line, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    bool is_key = key && line[key] == ':' && strchr(" \t", line[key + 1]);
    return is_key || text_equal(line, "---");
}

/* Files go by many names, so the first line that says anything decides. */
static lock_reader *choose_reader(const char *text)
{
    AUTO_FREE char *line = first_statement(text);
    if (lock_is_url(line))
        return lock_read_list;
    if (line[0] == '{')
        return lock_read_npm;
    if (is_yaml(line))
        return lock_read_yaml;
    if (strchr(line, '@') && text_ends(line, ":"))
        return lock_read_yarn;
    if (strstr(line, " h1:") || strstr(line, "\th1:"))
        return lock_read_go_sum;
    return is_toml(line) ? lock_read_toml : lock_read_list;
}

static bool check_not_a_manifest(const char *file, struct error *error)
{
    static const char *const manifests[][2] = {
        {"package.json", "package-lock.json, yarn.lock or pnpm-lock.yaml"},
        {"pyproject.toml", "uv.lock, pylock.toml or poetry.lock"},
        {"Cargo.toml", "Cargo.lock"},
        {"go.mod", "go.sum"},
        {"Pipfile", "the output of `pipenv requirements`"},
    };
    for (size_t i = 0; i < COUNT(manifests); i++)
        if (text_equal(basename(file), manifests[i][0]))
            return fail(error, "%s:1: this file does not pin every package. Name %s in its place",
                        file, manifests[i][1]);
    return true;
}

/* An empty list locks out everything, on purpose. These tools always write something. */
static bool check_not_emptied(const char *file, const char *text, struct error *error)
{
    static const char *const endings[] = {".json",       ".yaml",      ".toml",    "uv.lock",
                                          "poetry.lock", "Cargo.lock", "yarn.lock"};
    AUTO_FREE char *line = first_statement(text);
    if (*line || strstr(text, "yarn lockfile v1"))
        return true;
    for (size_t i = 0; i < COUNT(endings); i++)
        if (text_ends(file, endings[i]))
            return fail(error, "%s:1: there is no lock in it. " LOCK_IS_DAMAGED, file);
    return true;
}

static bool check_merged(const char *file, const char *text, struct error *error)
{
    const char *at = text;
    while ((at = strchr(at, '<')) && ((at > text && at[-1] != '\n') || !text_starts(at, "<<<<<<<")))
        at++;
    if (!at)
        return true;
    size_t line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return fail(error, "%s:%zu: a merge conflict starts here. Resolve it, or make the lock again",
                file, line);
}

/* Most files are UTF-8 with no mark, and a large one is then not copied. */
static bool decode(const char *file, struct buffer *text, struct error *error)
{
    const char *start = buffer_text(text);
    if (!isascii(*start) || strlen(start) != text->length) {
        AUTO_BUFFER struct buffer bytes = *text;
        *text = (struct buffer){0};
        if (!encoding_decode(file, bytes.data, bytes.length, text, error))
            return fail_remedy(error, "A lock is never packed or binary");
    }
    return check_merged(file, buffer_text(text), error);
}

static bool read_bytes(struct policy *policy, const char *path, struct buffer *bytes,
                       struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size <= LOCK_FILE_MAX)
        buffer_reserve(bytes, (size_t)status.st_size + READ_AHEAD);
    if (!strings_contain(&policy->lock_files, path))
        strings_add(&policy->lock_files, path);
    if (file_read(path, bytes, LOCK_FILE_MAX, error))
        return true;
    if (error->code == EFBIG)
        return fail_remedy(error, "A lock file may be %d MiB at most", LOCK_FILE_MAX >> 20);
    return fail_remedy(error, "Name a readable lock file");
}

bool reading_open(struct reading *reading, const char *path, struct buffer *text,
                  struct error *error)
{
    return read_bytes(reading->policy, path, text, error) && decode(path, text, error);
}

static bool check_result(const struct reading *reading, bool empty, struct error *error)
{
    struct policy *policy = reading->policy;
    if (reading_is_full(reading))
        return fail(error,
                    "%s:1: with this file the locks have over %d URLs, or %d MiB of them. Lock "
                    "only what this job installs",
                    reading->file, LOCK_URLS_MAX, LOCK_SIZE_MAX >> 20);
    if (empty || (reading->offered && !reading->taken))
        strings_add(&policy->idle_locks, reading->file);
    return true;
}

bool reading_is_full(const struct reading *reading)
{
    return reading->policy->lock.count > LOCK_URLS_MAX ||
           reading->policy->lock_size > LOCK_SIZE_MAX;
}

static bool parse(struct policy *policy, const char *file, struct buffer *text, struct error *error)
{
    struct reading reading = {policy, .file = file};
    bool read = check_not_a_manifest(file, error) && decode(file, text, error) &&
                check_not_emptied(file, buffer_text(text), error) &&
                choose_reader(buffer_text(text))(&reading, text, error) &&
                check_result(&reading, text->length == 0, error);
    reading_free_registries(&reading);
    reading_free_origins(&reading);
    return read;
}

bool lock_parse(struct policy *policy, const char *file, const void *bytes, size_t size,
                struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add(&text, bytes, size);
    return parse(policy, file, &text, error);
}

static bool load_file(struct policy *policy, const struct rule *rule, const char *file,
                      struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (!read_bytes(policy, file, &bytes, error))
        return strings_contain(&policy->lock_flags, file) ? fail_context(error, "--lock")
                                                          : fail_context(error, "%s", rule->origin);
    return parse(policy, file, &bytes, error);
}

/* What netpolicy/exposure.c needs of the lock. */
static void count_by_rule(struct policy *policy)
{
    struct rule *rule = NULL;
    for (size_t i = 0, origin = 0; i < policy->lock.count; i++) {
        const struct lock_entry *entry = &policy->lock.entries[i];
        struct target host;
        if (!rule || policy->has_siblings || strncmp(entry->url, entry[-1].url, origin + 1) != 0) {
            const char *path = lock_path_of(entry->url);
            const char *method = text_ends(path, GIT_FETCH_PATH) ? "POST" : "GET";
            REQUIRE(lock_host_of(entry->url, &host));
            rule = policy->rules[policy_decide_request(policy, &host, method, path).rule->index];
            origin = (size_t)(lock_path_of(entry->url) - entry->url);
        }
        rule->lock_times += entry->times;
        policy->lock_times += entry->times;
        if (rule->protocols[PROTOCOL_GIT_FETCH] && text_ends(entry->url, GIT_FETCH_PATH))
            rule->lock_git_times += entry->times;
    }
}

bool locks_load(struct policy *policy, struct error *error)
{
    struct map loaded = {0};
    bool good = true;
    for (size_t i = 0; good && i < policy->rule_count; i++) {
        const struct strings *files = &policy->rules[i]->lock_files;
        for (size_t j = 0; good && j < files->count; j++)
            if (map_add_key(&loaded, files->items[j]))
                good = load_file(policy, policy->rules[i], files->items[j], error);
    }
    if (good && policy->lock_flags.count && !loaded.count)
        good = fail(error, "--lock applies to read rules, and the policy has none. Add --preset "
                           "NAME, or --read HOST in place of --allow HOST");
    map_free(&loaded, free);
    lock_finish(&policy->lock);
    count_by_rule(policy);
    return good;
}
