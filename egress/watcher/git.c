/* The layout is that of gitrepository-layout(5), and the hooks are those of githooks(5). */
#include "egress/watcher/git.h"

#include "base/file.h"
#include "base/text.h"
#include "egress/watcher/git_config.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    POINTER_MAX = 1 << 20,
    INCLUDE_DEPTH = 10 /* git's own limit */
};

struct repository {
    struct survey *survey;
    const char *work_tree; /* or NULL, for settings that belong to none */
    bool known;            /* it was there before the workload, so the host may be using it */
};

static char *resolve(const char *folder, const char *path)
{
    if (text_starts(path, "~/") && getenv("HOME"))
        return xformat("%s%s", getenv("HOME"), path + 1);
    return path[0] == '/' ? xstrdup(path) : xformat("%s/%s", folder, path);
}

static bool is_a(const char *path, mode_t type)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

static struct autorun *add(const struct repository *repository, const char *path,
                           enum autorun_kind kind, bool on_status)
{
    struct autorun *item = survey_add(repository->survey, path, kind, "git");
    if (item)
        item->urgent |= repository->known || on_status;
    return item;
}

/* The path that a file holds after `prefix`, on the heap; or NULL. */
static char *read_pointer(const char *folder, const char *file, const char *prefix)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_CLOSE int fd = is_a(file, S_IFREG) ? open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (!fd_read_all(fd, &text, POINTER_MAX))
        return NULL;
    while (text.length &&
           (text.data[text.length - 1] == '\n' || text.data[text.length - 1] == '\r'))
        text.length--;
    if (!text_starts(buffer_text(&text), prefix))
        return NULL;
    const char *path = buffer_text(&text) + strlen(prefix);
    return path[0] == '/' ? xstrdup(path) : xformat("%s/%s", folder, path);
}

static bool is_hook(const char *name)
{
    static const char *const shapes[] = {"pre-*",
                                         "post-*",
                                         "*-msg",
                                         "update",
                                         "proc-receive",
                                         "p4-*",
                                         "reference-transaction",
                                         "push-to-checkout",
                                         "sendemail-validate",
                                         "fsmonitor-watchman*"};
    for (size_t i = 0; i < COUNT(shapes); i++)
        if (fnmatch(shapes[i], name, FNM_CASEFOLD) == 0)
            return !strchr(name, '.');
    return false;
}

static void survey_hooks(const struct repository *repository, const char *folder)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    add(repository, folder, AUTORUN_READ_ONLY, false);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        AUTO_FREE char *path = xformat("%s/%s", folder, entry->d_name);
        if (is_hook(entry->d_name))
            add(repository, path, AUTORUN_PROGRAM,
                strcasecmp(entry->d_name, "post-index-change") == 0);
    }
    closedir(entries);
}

/* A command in the settings may be a script of the project's. */
static void survey_command(const struct repository *repository, const char *command)
{
    AUTO_FREE char *copy = xstrdup(command);
    char *rest = copy;
    for (const char *word; (word = strsep(&rest, " \t\n\"'!;&|<>()="));) {
        AUTO_FREE char *path = resolve(repository->work_tree ? repository->work_tree : "/", word);
        if (strpbrk(word, "./") && is_a(path, S_IFREG))
            add(repository, path, AUTORUN_PROGRAM, true);
    }
}

static void survey_settings(const struct repository *repository, const char *path, int depth);

static void follow_setting(const struct repository *repository, const char *file, const char *entry,
                           int depth)
{
    const char *value = git_config_value(entry);
    if (git_config_matches(entry, "include.path") ||
        git_config_matches(entry, "includeif.*.path")) {
        AUTO_FREE char *folder = path_parent(file);
        AUTO_FREE char *included = resolve(folder, value);
        if (depth < INCLUDE_DEPTH)
            survey_settings(repository, included, depth + 1);
    } else if (git_config_matches(entry, "core.hookspath")) {
        AUTO_FREE char *hooks = resolve(repository->work_tree ? repository->work_tree : "/", value);
        survey_hooks(repository, hooks);
    } else if (!git_config_matches(entry, "alias.*") && !git_config_is_inert(entry)) {
        survey_command(repository, value);
    }
}

/* A checkout there would write wherever this names. */
static bool is_work_tree_inside(const struct survey *survey, const char *file, const char *entry)
{
    AUTO_STRINGS struct strings links = {0};
    AUTO_FREE char *folder = path_parent(file);
    AUTO_FREE char *path = resolve(folder, git_config_value(entry));
    AUTO_FREE char *real = view_trace(path, &links);
    return git_config_matches(entry, "core.worktree") && view_granting(survey->view, real);
}

static bool may_stay(const struct survey *survey, const char *file, const char *entry)
{
    if (!survey->first || git_config_is_inert(entry) || is_work_tree_inside(survey, file, entry))
        return true;
    const struct autorun *earlier = map_get(&survey->first->by_path, file);
    return (earlier && strings_contain(&earlier->kept, entry)) || survey_is_shielded(survey, file);
}

static void survey_settings(const struct repository *repository, const char *path, int depth)
{
    struct survey *survey = repository->survey;
    struct autorun *item = add(repository, path, AUTORUN_SETTINGS, false);
    if (!item && !repository->work_tree && !is_a(path, S_IFREG))
        return;
    const struct strings *entries = git_config_read(survey, path);
    bool is_new = item && !item->kept.count && !item->unwanted.count;
    for (size_t i = 0; i < entries->count; i++) {
        const char *entry = entries->items[i];
        bool stays = !item || may_stay(survey, path, entry);
        if (is_new)
            strings_add(stays ? &item->kept : &item->unwanted, entry);
        if (stays)
            follow_setting(repository, path, entry, depth);
        else
            item->urgent |= !git_config_matches(entry, "core.hookspath");
    }
}

static void survey_user_settings(const struct repository *repository)
{
    const char *home = getenv("HOME");
    AUTO_FREE char *own = home ? xformat("%s/.gitconfig", home) : NULL;
    AUTO_FREE char *other = path_for_user("XDG_CONFIG_HOME", ".config", "git/config");
    const char *const files[] = {"/etc/gitconfig", own, other, getenv("GIT_CONFIG_SYSTEM"),
                                 getenv("GIT_CONFIG_GLOBAL")};
    for (size_t i = 0; i < COUNT(files); i++)
        if (files[i] && files[i][0] == '/')
            survey_settings(repository, files[i], 0);
}

void git_survey_user(struct survey *survey)
{
    survey->protect = true;
    survey_user_settings(&(struct repository){survey, NULL, true});
}

void git_survey_folder(struct survey *survey, const char *path, const char *work_tree)
{
    AUTO_FREE char *real = path_follow(path);
    bool is_known_folder = survey_note_repository(survey, real);
    bool is_known_tree = survey_note_repository(survey, work_tree);
    struct repository repository = {survey, work_tree, is_known_folder || is_known_tree};
    AUTO_FREE char *pointer = xformat("%s/commondir", real);
    AUTO_FREE char *shared = read_pointer(real, pointer, "");
    AUTO_FREE char *common = path_follow(shared ? shared : real);
    AUTO_FREE char *settings = xformat("%s/config", common);
    AUTO_FREE char *own_settings = xformat("%s/config.worktree", real);
    AUTO_FREE char *hooks = xformat("%s/hooks", common);
    AUTO_FREE char *rebase = xformat("%s/rebase-merge/git-rebase-todo", real);
    add(&repository, path, AUTORUN_GIT_FOLDER, false);
    /* A new work tree has one by right, and what it leads to is judged below. */
    if (is_known_folder)
        add(&repository, pointer, AUTORUN_POINTER, true);
    /* Only a folder that exists can be made read-only. */
    if (!survey->first && survey->protect && view_is_writable(survey->view, hooks))
        mkdir(hooks, 0777);
    survey_settings(&repository, settings, 0);
    survey_settings(&repository, own_settings, 0);
    survey_user_settings(&repository);
    survey_hooks(&repository, hooks);
    struct autorun *steps = survey_add(survey, rebase, AUTORUN_PROJECT, "git rebase --continue");
    if (steps)
        steps->protect = false;
}

void git_survey_work_tree(struct survey *survey, const char *path)
{
    AUTO_FREE char *entry = xformat("%s/.git", path);
    AUTO_FREE char *elsewhere = read_pointer(path, entry, "gitdir: ");
    if (elsewhere)
        survey_add(survey, entry, AUTORUN_READ_ONLY, "git");
    if (is_a(elsewhere ? elsewhere : entry, S_IFDIR))
        git_survey_folder(survey, elsewhere ? elsewhere : entry, path);
}
