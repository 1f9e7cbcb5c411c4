#include "egress/sandbox/java.h"

#include "base/os/file.h"
#include "base/os/mounts.h"
#include "base/text.h"
#include "images/container.h"

#include <stdlib.h>

enum {
    SIBLINGS_MAX = 64
};

/* Where `path` leads inside the root, on the heap; or NULL. */
static char *follow(const char *rootfs, const char *path)
{
    AUTO_CLOSE int fd = container_open(rootfs, path);
    AUTO_FREE char *real = fd >= 0 ? realpath(fd_path_of(fd).text, NULL) : NULL;
    AUTO_FREE char *root = real ? realpath(rootfs, NULL) : NULL;
    if (!root || !text_starts(real, root))
        return NULL;
    return xstrdup(real + (text_equal(root, "/") ? 0 : strlen(root)));
}

/* A workload may have made the links, so they must not lead to any other kind of file. */
static void add_store(struct strings *paths, const char *rootfs, const char *path)
{
    AUTO_FREE char *real = container_has_file(rootfs, path) ? follow(rootfs, path) : NULL;
    if (real && text_ends(real, "cacerts") && !strings_contain(paths, real))
        strings_add(paths, real);
}

static void add_home(struct strings *paths, const char *rootfs, const char *home)
{
    static const char *const places[] = {"lib/security/cacerts", "lib/security/jssecacerts",
                                         "jre/lib/security/cacerts",
                                         "jre/lib/security/jssecacerts"};
    for (size_t i = 0; i < COUNT(places); i++) {
        AUTO_FREE char *path = xformat("%s/%s", home, places[i]);
        add_store(paths, rootfs, path);
    }
}

static void add_homes_in(struct strings *paths, const char *rootfs, const char *folder)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_CLOSE int fd = container_open(rootfs, folder);
    if (fd >= 0)
        folder_list_at(fd, ".", &names);
    for (size_t i = 0; i < size_min(names.count, SIBLINGS_MAX); i++) {
        AUTO_FREE char *home = xformat("%s/%s", folder, names.items[i]);
        add_home(paths, rootfs, home);
    }
}

/* The home of the first `java` on the PATH, on the heap; or NULL. */
static char *home_on_path(const char *rootfs, const char *path)
{
    AUTO_FREE char *folders = xstrdup(path ? path : "");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *program = xformat("%s/java", folder);
        AUTO_FREE char *real = folder[0] == '/' ? follow(rootfs, program) : NULL;
        AUTO_FREE char *bin = real ? path_parent(real) : NULL;
        if (bin)
            return path_parent(bin);
    }
    return NULL;
}

void java_find_stores(struct java_stores *stores, const char *rootfs,
                      const struct strings *environment)
{
    static const char *const of_systems[] = {"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts",
                                             "/var/lib/ca-certificates/java-cacerts"};
    AUTO_FREE char *on_path = home_on_path(rootfs, strings_get_variable(environment, "PATH"));
    const char *const homes[] = {strings_get_variable(environment, "JAVA_HOME"), on_path};
    bool all_found = true;
    for (size_t i = 0; i < COUNT(of_systems); i++)
        add_store(&stores->paths, rootfs, of_systems[i]);
    add_homes_in(&stores->paths, rootfs, "/usr/lib/jvm");
    for (size_t i = 0; i < COUNT(homes); i++) {
        if (!homes[i] || homes[i][0] != '/')
            continue;
        AUTO_STRINGS struct strings own = {0};
        AUTO_FREE char *above = path_parent(homes[i]);
        add_home(&own, rootfs, homes[i]);
        all_found &= own.count > 0;
        strings_add_missing(&stores->needed, &own);
        strings_add_missing(&stores->paths, &own);
        if (own.count) /* version managers keep their JDKs side by side */
            add_homes_in(&stores->paths, rootfs, above);
    }
    if (!all_found)
        strings_free(&stores->needed);
}

void java_stores_free(struct java_stores *stores)
{
    strings_free(&stores->paths);
    strings_free(&stores->needed);
}
