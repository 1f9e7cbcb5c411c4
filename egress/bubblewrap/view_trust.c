/* Putting the sandbox's authority where clients look for roots. */
#include "egress/bubblewrap/view.h"

#include "base/file.h"
#include "base/roots.h"
#include "base/text.h"

#include <dirent.h>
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

static bool add_browser_policy(struct view *view, const char *folder, const struct buffer *policy,
                               struct error *error)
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
    return view_add_file(view, path, policy->data, policy->length, "0444", error);
}

bool view_add_trust(struct view *view, const struct trust *trust, struct error *error)
{
    static const char *const browsers[] = {"/etc/chromium/policies/managed",
                                           "/etc/opt/chrome/policies/managed"};
    const struct buffer *bundle = &trust->files[TRUST_BUNDLE];
    for (size_t i = 0; i < TRUST_FILES; i++) {
        AUTO_FREE char *path = xformat(TRUST_FOLDER "/%s", trust_file_names[i]);
        if (!view_add_file(view, path, trust->files[i].data, trust->files[i].length, "0444", error))
            return false;
    }
    for (const char *const *path = roots_system_bundles; *path; path++) {
        AUTO_FREE char *real = path_follow(*path);
        if (access(real, F_OK) == 0 && !strings_contain(&view->files, real) &&
            !view_add_file(view, real, bundle->data, bundle->length, "0444", error))
            return false;
    }
    for (size_t i = 0; i < COUNT(browsers); i++)
        if (!add_browser_policy(view, browsers[i], &trust->files[TRUST_CHROMIUM], error))
            return false;
    return true;
}
