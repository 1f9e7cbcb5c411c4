/* Putting the sandbox's authority where clients look for roots. */
#include "egress/bubblewrap/view.h"

#include "base/file.h"
#include "base/roots.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A read-only folder takes no new file, so it is replaced by one that holds the same entries. */
static void make_extensible(struct view *view, const char *folder)
{
    DIR *entries = opendir(folder);
    view_mount(view, folder, MOUNT_EMPTY);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        AUTO_FREE char *path = xformat("%s/%s", folder, entry->d_name);
        if (entry->d_name[0] != '.' && access(path, R_OK) == 0)
            view_mount(view, path, MOUNT_READ_ONLY);
    }
    if (entries)
        closedir(entries);
}

/* bwrap takes its arguments in order. So it waits at the first blank, which is a pipe. */
static bool add_blank(struct view *view, const char *path, enum trust_file kind,
                      struct error *error)
{
    _Static_assert(TRUST_AUTHORITY == 0, "the first is small enough for any pipe");
    int ends[2];
    bool first = view->blank_count == 0;
    if (first ? pipe2(ends, O_CLOEXEC) < 0 : !file_in_memory("", 0, &ends[0], error))
        return fail_errno(error, "cannot make %s for the sandbox", path);
    *APPEND(view->blanks, view->blank_count) = (struct blank){kind, ends[first]};
    view_add_source(view, path, ends[0], "0444");
    return true;
}

static bool add_browser_policy(struct view *view, const char *folder, struct error *error)
{
    char *existing = xstrdup(folder);
    AUTO_FREE char *path = xformat("%s/egress.json", folder);
    while (access(existing, F_OK) < 0)
        text_replace(&existing, path_parent(existing));
    AUTO_FREE char *real = path_follow(existing);
    bool usable = text_equal(real, existing) && !text_equal(real, "/etc");
    free(existing);
    if (!usable)
        return true;
    make_extensible(view, real);
    return add_blank(view, path, TRUST_CHROMIUM, error);
}

bool view_add_trust(struct view *view, struct error *error)
{
    static const char *const browsers[] = {"/etc/chromium/policies/managed",
                                           "/etc/opt/chrome/policies/managed"};
    for (enum trust_file i = TRUST_AUTHORITY; i < TRUST_FILES; i++) {
        AUTO_FREE char *path = xformat(TRUST_FOLDER "/%s", trust_file_names[i]);
        if (!add_blank(view, path, i, error))
            return false;
    }
    for (const char *const *path = roots_system_bundles; *path; path++) {
        AUTO_FREE char *real = path_follow(*path);
        if (access(real, F_OK) == 0 && !strings_contain(&view->files, real) &&
            !add_blank(view, real, TRUST_BUNDLE, error))
            return false;
    }
    for (size_t i = 0; i < COUNT(browsers); i++)
        if (!add_browser_policy(view, browsers[i], error))
            return false;
    return true;
}

bool view_fill_trust(struct view *view, const struct trust *trust, struct error *error)
{
    bool filled = true;
    for (size_t i = view->blank_count; trust && filled && i-- > 0;) {
        const struct blank *blank = &view->blanks[i];
        const struct buffer *contents = &trust->files[blank->kind];
        filled = (fd_write_all(blank->fd, contents->data, contents->length) &&
                  (i == 0 || lseek(blank->fd, 0, SEEK_SET) == 0)) ||
                 fail_errno(error, "cannot write the sandbox's %s", trust_file_names[blank->kind]);
    }
    if (view->blank_count)
        fd_close(&view->blanks[0].fd);
    return filled;
}
