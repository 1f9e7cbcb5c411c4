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

static const char *add_store(struct java_stores *stores, const char *rootfs, const char *path)
{
    AUTO_FREE char *real = container_has_file(rootfs, path) ? follow(rootfs, path) : NULL;
    if (!real)
        return NULL;
    for (size_t i = 0; i < stores->paths.count; i++)
        if (text_equal(stores->paths.items[i], real))
            return stores->paths.items[i];
    strings_add(&stores->paths, real);
    return stores->paths.items[stores->paths.count - 1];
}

static const char *add_home(struct java_stores *stores, const char *rootfs, const char *home)
{
    AUTO_FREE char *path = xformat("%s/lib/security/cacerts", home);
    AUTO_FREE char *of_java_8 = xformat("%s/jre/lib/security/cacerts", home);
    const char *store = add_store(stores, rootfs, path);
    return store ? store : add_store(stores, rootfs, of_java_8);
}

static void add_homes_in(struct java_stores *stores, const char *rootfs, const char *folder)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_CLOSE int fd = container_open(rootfs, folder);
    if (fd >= 0)
        folder_list_at(fd, ".", &names);
    for (size_t i = 0; i < size_min(names.count, SIBLINGS_MAX); i++) {
        AUTO_FREE char *home = xformat("%s/%s", folder, names.items[i]);
        add_home(stores, rootfs, home);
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
    for (size_t i = 0; i < COUNT(of_systems); i++)
        add_store(stores, rootfs, of_systems[i]);
    add_homes_in(stores, rootfs, "/usr/lib/jvm");
    /* Version managers keep their JDKs side by side. */
    for (size_t i = 0; i < COUNT(homes); i++) {
        if (!homes[i] || homes[i][0] != '/')
            continue;
        AUTO_FREE char *above = path_parent(homes[i]);
        stores->first = add_home(stores, rootfs, homes[i]);
        if (stores->first)
            add_homes_in(stores, rootfs, above);
    }
}
