#include "egress/run/view/tools.h"

#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "egress/run/init/init.h"
#include "egress/run/view/protect.h"
#include "egress/sandbox/trust.h"

#include <limits.h>
#include <stdlib.h>

#define SETTINGS TRUST_FOLDER "/gitconfig"

enum {
    GIT_SECONDS = 10
};

static void add_setting(const char *git, const char *key, struct buffer *settings)
{
    AUTO_STRINGS struct strings argv = {0};
    AUTO_BUFFER struct buffer value = {0};
    AUTO_FREE char *name = xformat("user.%s", key);
    struct error unset;
    strings_add(&argv, git, "config", "--global", "--includes", "--get", name);
    if (!process_run(&(struct command){.argv = &argv}, GIT_SECONDS, &value, &unset))
        return;
    buffer_format(settings, "\t%s = \"", key);
    for (const char *at = buffer_text(&value); *at && *at != '\n'; at++)
        buffer_format(settings, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    buffer_add_text(settings, "\"\n");
}

/* As the system's settings, these yield to a repository's, and leave ~/.gitconfig free to write. */
static void give_identity(struct view *view, const char *git, struct strings *environment)
{
    struct buffer *settings = &view_mount(view, SETTINGS, MOUNT_FILE)->contents;
    buffer_add_text(settings, "[include]\n\tpath = /etc/gitconfig\n[user]\n");
    add_setting(git, "name", settings);
    add_setting(git, "email", settings);
    strings_set_variable(environment, "GIT_CONFIG_SYSTEM", SETTINGS);
}

/* Where the path in one of git's files leads, on the heap; or NULL. */
static char *follow_pointer(const char *folder, const char *name, const char *prefix)
{
    AUTO_FREE char *file = path_join(folder, name);
    AUTO_BUFFER struct buffer text = {0};
    struct stat status;
    struct error ignored;
    if (lstat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
        !file_read(file, &text, PATH_MAX, &ignored) || !text_starts(buffer_text(&text), prefix))
        return NULL;
    const char *start = buffer_text(&text) + strlen(prefix);
    AUTO_FREE char *given = xstrndup(start, strcspn(start, "\r\n"));
    AUTO_FREE char *path = path_join(folder, given);
    return realpath(path, NULL);
}

/* A workload can write .git, so the repository has to name this work tree too. */
static char *find_repository(const struct view *view)
{
    AUTO_FREE char *own = follow_pointer(view->folder, ".git", "gitdir: ");
    if (!own || view_showing(view, own))
        return NULL;
    AUTO_FREE char *back = follow_pointer(own, "gitdir", "");
    AUTO_FREE char *expected = path_join(view->folder, ".git");
    AUTO_FREE char *trees = path_parent(own);
    AUTO_FREE char *repository = path_parent(trees);
    AUTO_FREE char *head = path_join(repository, "HEAD");
    bool is_linked = back && text_equal(back, expected) && text_ends(trees, "/worktrees");
    struct stat status;
    return is_linked && lstat(head, &status) == 0 && !path_within(view->home, repository)
               ? xstrdup(repository)
               : NULL;
}

bool tools_fit_git(struct view *view, const char *git, bool may_commit, struct strings *environment,
                   struct error *error)
{
    if (!git)
        return true;
    give_identity(view, git, environment);
    AUTO_FREE char *repository = find_repository(view);
    if (!repository)
        return true;
    if (path_within(view->folder, repository))
        return fail(error,
                    "this work tree lies in its repository, which may hold others too. To share "
                    "them all, add --rw %s",
                    repository);
    bool writable = may_commit && view_is_writable(view, view->folder);
    view_mount(view, repository, writable ? MOUNT_WRITABLE : MOUNT_READ_ONLY);
    return view_check_links(view, repository, "repository", error);
}
