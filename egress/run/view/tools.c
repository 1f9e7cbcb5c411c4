#include "egress/run/view/tools.h"

#include "base/os/file.h"
#include "base/text.h"
#include "egress/run/view/protect.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    INTERPRETERS_MAX = 3
};

struct search {
    const struct view *view;
    struct strings paths; /* to show */
    struct map seen;
};

/* Nothing that a workload could have put there may say what is shown. */
static bool is_users(const struct view *view, const char *path)
{
    struct error ignored;
    AUTO_FREE char *real = *path == '/' ? realpath(path, NULL) : NULL;
    return real && !view_granting(view, real) && view_check_links(view, path, "path", &ignored) &&
           !path_within(view->home, real) && !path_within(view->folder, real);
}

static void add_path(struct search *search, const char *path)
{
    AUTO_STRINGS struct strings links = {0};
    AUTO_FREE char *real = view_trace(path, &links);
    bool is_shown = view_showing(search->view, real) && view_showing(search->view, path);
    if (!is_shown && is_users(search->view, path) && map_add_key(&search->seen, path))
        strings_add(&search->paths, path);
}

static bool has_entry(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    return access(path, F_OK) == 0;
}

/* The folder may be another run's project, whose workload made a link to any of the user's. */
static void add_entries(struct search *search, const char *folder, const char *const *names)
{
    AUTO_FREE char *real_folder = path_follow(folder);
    for (; *names; names++) {
        AUTO_FREE char *path = path_join(folder, *names);
        AUTO_FREE char *real = path_follow(path);
        if (path_within(real, real_folder))
            add_path(search, path);
    }
}

/* An installation's settings lie at its top or in its etc, and so are left out. */
static void add_installation(struct search *search, const char *folder)
{
    static const char *const parts[] = {
        "lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg",
        /* Those of a manager of versions. */
        "bin", "shims", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d", NULL};
    AUTO_FREE char *root = path_parent(folder);
    AUTO_FREE char *real = path_follow(folder);
    AUTO_FREE char *real_root = path_follow(root);
    AUTO_FREE char *local = path_join(search->view->home, ".local");
    AUTO_FREE char *real_local = path_follow(local);
    bool has_parts = text_ends(folder, "/bin") || text_ends(folder, "/shims");
    if (has_parts && !text_equal(strrchr(real, '/'), strrchr(folder, '/')))
        return;
    add_path(search, folder);
    if (!has_parts || !is_users(search->view, root))
        return;
    /* Every program of the user's keeps its data in .local/share. */
    if (text_equal(real_root, real_local) || text_ends(real_root, "/.local"))
        add_entries(search, root, (const char *const[]){"lib", NULL});
    else if (has_entry(root, "pkg/tool") || has_entry(root, "lib/modules"))
        add_path(search, root); /* Go's or Java's own tree */
    else
        add_entries(search, root, parts);
}

static void add_program(struct search *search, const char *path, int depth)
{
    char head[256] = "";
    struct stat status;
    if (!is_users(search->view, path) || access(path, X_OK) < 0 || stat(path, &status) < 0 ||
        !S_ISREG(status.st_mode))
        return;
    AUTO_FREE char *real = path_follow(path);
    AUTO_FREE char *folder = path_parent(depth ? path : real);
    AUTO_FREE char *real_folder = path_parent(real);
    const char *modules = strstr(real, "/node_modules/");
    AUTO_FREE char *part =
        xstrndup(real, modules ? (size_t)(modules - real) + strlen("/node_modules") : strlen(real));
    if (text_ends(folder, "/bin") && !modules)
        add_installation(search, folder);
    if (text_ends(real_folder, "/bin") && !modules)
        add_installation(search, real_folder);
    else if (!map_get(&search->seen, real_folder))
        add_path(search, part);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (depth == INTERPRETERS_MAX || read(fd, head, sizeof head - 1) < 0 ||
        !text_starts(head, "#!"))
        return;
    char *interpreter = head + 2 + strspn(head + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    add_program(search, interpreter, depth + 1);
}

static void add_folder(struct search *search, const char *folder)
{
    AUTO_STRINGS struct strings names = {0};
    if (!is_users(search->view, folder) || view_showing(search->view, folder))
        return;
    add_installation(search, folder);
    folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        add_program(search, path, 0);
    }
    if (!has_entry(folder, "rustup"))
        return;
    const char *chosen = getenv("RUSTUP_HOME");
    AUTO_FREE char *rustup = chosen ? xstrdup(chosen) : path_join(search->view->home, ".rustup");
    add_entries(search, rustup, (const char *const[]){"toolchains", "settings.toml", NULL});
}

bool tools_show(struct view *view, struct strings *environment, struct error *error)
{
    static const char *const variables[] = {
        "ASDF_DATA_DIR", "GOROOT",        "JAVA_HOME",   "PYENV_ROOT",       "PYENV_VERSION",
        "RBENV_ROOT",    "RBENV_VERSION", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "VIRTUAL_ENV"};
    if (view->in_image)
        return true;
    struct search search = {.view = view};
    AUTO_FREE char *folders = xstrdup(strings_get_variable(environment, "PATH"));
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/';)
            folder[--length] = '\0';
        add_folder(&search, folder);
    }
    add_entries(&search, view->home, (const char *const[]){".tool-versions", NULL});
    for (size_t i = 0; i < COUNT(variables); i++)
        if (getenv(variables[i]))
            strings_set_variable(environment, variables[i], getenv(variables[i]));
    bool shown = view_add_read_only(view, &search.paths, error);
    strings_free(&search.paths);
    map_free(&search.seen, free);
    return shown;
}

void tools_hide_tokens(struct view *view)
{
    static const char *const patterns[] = {".cargo/credentials",
                                           ".cargo/credentials.toml",
                                           ".gem/credentials",
                                           ".local/share/gem/credentials",
                                           ".local/share/keyrings",
                                           ".local/share/python_keyring",
                                           ".local/share/uv/credentials",
                                           ".nvm/.npmrc",
                                           ".nvm/versions/node/*/etc/npmrc",
                                           ".pyenv/versions/*/pip.conf"};
    for (size_t i = 0; i < COUNT(patterns); i++) {
        AUTO_FREE char *pattern = path_join(view->home, patterns[i]);
        glob_t found = {0};
        glob(pattern, 0, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc; j++) {
            AUTO_FREE char *real = path_follow(found.gl_pathv[j]);
            const struct mount *mount = view_showing(view, real);
            if (mount && mount->kind == MOUNT_READ_ONLY && !text_equal(mount->path, real))
                view_mount(view, real, MOUNT_ABSENT);
        }
        globfree(&found);
    }
}
