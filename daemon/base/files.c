#include "daemon/base/files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_SIZE = 4096, MAX_SECRET_SIZE = 1 << 16, OPEN_FOLDERS = 8 };

/* This and close_after keep errno, by which callers tell an absent file from other failures. */
static bool fail(struct error *err, const char *action, const char *path)
{
    int cause = errno;
    error_format(err, ERROR_DISK, "cannot %s %s: %s", action, path, strerror(cause));
    errno = cause;
    return false;
}

static bool close_after(int fd, bool succeeded)
{
    int cause = errno;
    close(fd);
    errno = cause;
    return succeeded;
}

static bool read_all(int fd, size_t max_size, struct buffer *out)
{
    for (size_t start = out->size; out->size - start <= max_size;) {
        char *room = buffer_reserve(out, READ_SIZE);
        if (!room) {
            errno = ENOMEM;
            return false;
        }
        ssize_t size = read(fd, room, out->capacity - out->size - 1);
        if (size == 0)
            return true;
        if (size > 0)
            out->size += (size_t)size;
        else if (errno != EINTR)
            return false;
    }
    errno = EFBIG;
    return false;
}

bool file_read(const char *path, size_t max_size, struct buffer *out, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return (fd >= 0 && close_after(fd, read_all(fd, max_size, out))) || fail(err, "read", path);
}

char *file_read_secret(const char *path, struct error *err)
{
    struct buffer contents = {0};
    char *secret = NULL;
    if (file_read(path, MAX_SECRET_SIZE, &contents, err)) {
        const char *start = text_without_bom(buffer_text(&contents)).data;
        const char *end = contents.data + contents.size;
        while (start < end && isspace((unsigned char)*start))
            start++;
        while (start < end && isspace((unsigned char)end[-1]))
            end--;
        if (start == end || !*start)
            error_format(err, ERROR_DISK, "%s is empty", path);
        else if (!(secret = strndup(start, (size_t)(end - start))))
            (void)error_no_memory(err);
    }
    buffer_free(&contents);
    return secret;
}

bool file_write_at(int fd, struct text bytes, uint64_t offset, struct error *err)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t size = pwrite(fd, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (size >= 0)
            done += (size_t)size;
        else if (errno != EINTR)
            return fail(err, "write", "to disk");
    }
    return true;
}

bool file_replace(const char *path, struct text contents, struct error *err)
{
    char temporary[PATH_MAX + sizeof ".tmp"];
    snprintf(temporary, sizeof temporary, "%s.tmp", path);
    int fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail(err, "write", path);
    if (close_after(fd, file_write_at(fd, contents, 0, err) && fsync(fd) == 0) &&
        rename(temporary, path) == 0)
        return file_sync_parent(path, err);
    fail(err, "write", path);
    unlink(temporary);
    return false;
}

bool file_sync_parent(const char *path, struct error *err)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *parent = dirname(copy);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && close_after(fd, fsync(fd) == 0)) || fail(err, "sync", parent);
}

static bool create_one(const char *path, struct error *err)
{
    struct stat found;
    if (mkdir(path, 0700) == 0)
        return file_sync_parent(path, err);
    int cause = errno == EEXIST ? ENOTDIR : errno;
    if (stat(path, &found) == 0 && S_ISDIR(found.st_mode))
        return true;
    errno = cause;
    return fail(err, "create", path);
}

bool directory_create(const char *path, struct error *err)
{
    char ancestor[PATH_MAX];
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        snprintf(ancestor, sizeof ancestor, "%.*s", (int)(slash - path), path);
        if (!create_one(ancestor, err))
            return false;
    }
    return create_one(path, err);
}

static int remove_one(const char *path, const struct stat *found, int type, struct FTW *walk)
{
    (void)found, (void)type, (void)walk;
    return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

bool directory_remove(const char *path, struct error *err)
{
    return nftw(path, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           fail(err, "remove", path);
}

char *path_join(const char *directory, const char *name)
{
    const char *slash = text_ends_with(text_of(directory), "/") ? "" : "/";
    size_t size = strlen(directory) + strlen(slash) + strlen(name) + 1;
    char *path = malloc(size);
    if (path)
        snprintf(path, size, "%s%s%s", directory, slash, name);
    return path;
}

int file_create_temporary(const char *folder, char **path, struct error *err)
{
    if (!directory_create(folder, err) ||
        !((*path = path_join(folder, "XXXXXX" TEMPORARY_SUFFIX)) || error_no_memory(err)))
        return -1;
    int fd = mkostemps(*path, sizeof TEMPORARY_SUFFIX - 1, O_CLOEXEC);
    if (fd < 0) {
        error_format(err, ERROR_DISK, "cannot write in %s: %s", folder, strerror(errno));
        free(*path);
        *path = NULL;
    }
    return fd;
}
