#include "base/os/file.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_STEP = 16384,
    LONG_READ_STEP = 512 << 10,
    LINKS_MAX = 40
};

bool fd_read_all(int fd, struct buffer *out, size_t most)
{
    size_t start = out->length;
    while (out->length - start <= most) {
        size_t step = out->length - start < READ_STEP ? READ_STEP : LONG_READ_STEP;
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(out, step), step));
        if (count <= 0)
            return count == 0;
        out->length += (size_t)count;
    }
    errno = EFBIG;
    return false;
}

bool fd_read_from_start(int fd, struct buffer *out, size_t most)
{
    return lseek(fd, 0, SEEK_SET) == 0 && fd_read_all(fd, out, most);
}

bool fd_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool fd_same_file(int one, int other)
{
    struct stat a, b;
    return fstat(one, &a) == 0 && fstat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool file_read(const char *path, struct buffer *out, size_t most, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || !fd_read_all(fd, out, most))
        return fail_errno(error, "cannot read %s", path);
    return true;
}

bool file_write(const char *path, const void *bytes, size_t size, mode_t mode, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, mode);
    if (fd < 0 || !fd_write_all(fd, bytes, size))
        return fail_errno(error, "cannot write %s", path);
    return true;
}

bool file_write_text(const char *path, const char *text, struct error *error)
{
    return file_write(path, text, strlen(text), 0644, error);
}

bool file_replace(const char *path, const void *bytes, size_t size, struct error *error)
{
    uint32_t unique;
    random_fill(&unique, sizeof unique);
    AUTO_FREE char *draft = xformat("%s.%08x.tmp", path, unique);
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0 && fd_write_all(fd, bytes, size) && fsync(fd) == 0 && rename(draft, path) == 0)
        return true;
    error_set_errno(error, "cannot write %s", path);
    if (fd >= 0)
        unlink(draft);
    return false;
}

bool file_rewrite(const char *path, const void *bytes, size_t size, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0644);
    /* Cutting it last means that a reader never finds it empty. */
    if (fd < 0 || !fd_write_all(fd, bytes, size) || ftruncate(fd, (off_t)size) < 0 ||
        fchmod(fd, 0644) < 0)
        return fail_errno(error, "cannot write %s", path);
    return true;
}

bool file_in_memory(const void *bytes, size_t size, int *fd, struct error *error)
{
    AUTO_CLOSE int memory = memfd_create("data", MFD_CLOEXEC);
    if (memory < 0 || !fd_write_all(memory, bytes, size) || lseek(memory, 0, SEEK_SET) < 0)
        return fail_errno(error, "cannot make a file in memory");
    *fd = fd_take(&memory);
    return true;
}

bool folder_make(const char *path, mode_t mode, struct error *error)
{
    AUTO_FREE char *partial = xformat("%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, mode) < 0 && errno != EEXIST)
            return fail_errno(error, "cannot make the folder %s", partial);
        *slash = '/';
    }
    if (access(partial, F_OK) < 0)
        return fail_errno(error, "cannot use %s as a folder", path);
    return true;
}

bool folder_make_private(const char *path, struct error *error)
{
    struct stat status;
    if (!folder_make(path, 0700, error))
        return false;
    if (lstat(path, &status) < 0)
        return fail_errno(error, "cannot examine %s", path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return fail(error, "%s is a link, or belongs to another user. Remove it", path);
    if ((status.st_mode & 077) && chmod(path, 0700) < 0)
        return fail_errno(error, "cannot make %s private", path);
    return true;
}

bool folder_list_at(int folder, const char *path, struct strings *names)
{
    int fd = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries) {
        fd_close(&fd);
        return false;
    }
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            strings_add(names, entry->d_name);
    closedir(entries);
    return true;
}

bool folder_list(const char *path, struct strings *names)
{
    return folder_list_at(AT_FDCWD, path, names);
}

static bool remove_at(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return false;
    /* Unpacked images hold folders that even their owner may not enter. */
    if (fchmodat(parent, name, 0700, 0) < 0 && errno != EPERM)
        return false;
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    if (fd < 0 || !folder_list_at(fd, ".", &names))
        return false;
    for (size_t i = 0; i < names.count; i++)
        if (!remove_at(fd, names.items[i]))
            return false;
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool tree_remove(const char *path, struct error *error)
{
    return remove_at(AT_FDCWD, path) || fail_errno(error, "cannot remove %s", path);
}

bool path_within(const char *path, const char *folder)
{
    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup(".");
    return xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}

char *path_join(const char *folder, const char *path)
{
    return path[0] == '/' ? xstrdup(path) : xformat("%s/%s", folder, path);
}

char *path_beside(const char *file, const char *path)
{
    const char *slash = path[0] == '/' ? NULL : strrchr(file, '/');
    return xformat("%.*s%s", slash ? (int)(slash + 1 - file) : 0, file, path);
}

char *path_absolute(const char *path)
{
    AUTO_FREE char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    return here ? path_join(here, path) : xstrdup(path);
}

char *path_follow_until(const char *path, const char *folder)
{
    char resolved[PATH_MAX], link[PATH_MAX];
    char *current = xstrdup(path);
    for (int i = 0; i < LINKS_MAX; i++) {
        AUTO_FREE char *parent = path_parent(current);
        if (realpath(parent, resolved))
            text_replace(&current,
                         xformat("%s/%s", resolved[1] ? resolved : "", basename(current)));
        ssize_t length = readlink(current, link, sizeof link - 1);
        if (length < 0 || (folder && path_within(current, folder)))
            break;
        link[length] = '\0';
        text_replace(&current, path_join(parent, link));
    }
    return current;
}

char *path_follow(const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? xstrdup(resolved) : path_follow_until(path, NULL);
}

char *path_for_user(const char *variable, const char *fallback, const char *leaf)
{
    const char *chosen = getenv(variable), *home = getenv("HOME");
    if (chosen && chosen[0] == '/')
        return xformat("%s/%s", chosen, leaf);
    if (!home || home[0] != '/') {
        const struct passwd *user = getpwuid(geteuid());
        home = user ? user->pw_dir : NULL;
    }
    return home ? xformat("%s/%s/%s", home, fallback, leaf) : NULL;
}
