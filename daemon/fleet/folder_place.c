/*
 * A place in a folder. A file is written as NAME.tmp and renamed, and its tag is the digest of its
 * bytes. Other users read these files, so their modes are left to the umask.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/fleet/place_driver.h"
#include "daemon/runtime/cancel.h"
#include "daemon/source/confine.h"

/* Conditional writes hold a lock on this file. */
#define LOCK_NAME ".lock"

enum { PIECE_SIZE = 128 << 10 };

struct place_path {
    char text[PATH_MAX];
};

/* A path that is too long comes out empty, and so cannot name another file. */
static struct place_path path_of(const struct place *place, const char *name, const char *suffix)
{
    struct place_path path;
    if (snprintf(path.text, PATH_MAX, "%s%s%s", place->options.url, name, suffix) >= PATH_MAX)
        path.text[0] = '\0';
    return path;
}

static bool fail(struct error *err)
{
    if (errno == ENOENT)
        return PLACE_MISSING(err);
    return error_set(err, errno == EACCES ? ERROR_SOURCE_FORBIDDEN : ERROR_SOURCE_UNAVAILABLE, "%s",
                     strerror(errno));
}

static bool pass_file(const struct place *place, int fd, struct place_sink *sink,
                      struct digester *digester, struct error *err)
{
    char *piece = malloc(PIECE_SIZE);
    bool ok = piece || error_no_memory(err);
    for (uint64_t offset = 0; ok;) {
        ssize_t size = read(fd, piece, PIECE_SIZE);
        if (size == 0)
            break;
        struct text bytes = {piece, size > 0 ? (size_t)size : 0};
        ok = (size > 0 || errno == EINTR || fail(err)) && check_cancelled(place->cancelled, err) &&
             (!sink || sink->take(sink, bytes, offset, err));
        if (digester)
            digester_add(digester, bytes);
        offset += bytes.size;
    }
    free(piece);
    return ok;
}

/* `sink` may be NULL. */
static bool folder_get(struct place *place, const char *name, struct place_sink *sink,
                       struct place_tag *tag, struct error *err)
{
    struct place_path path = path_of(place, name, "");
    if (!confine_path(&place->options, path.text, err))
        return false;
    int fd = open(path.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fail(err);
    struct digester *digester = tag ? digester_create() : NULL;
    bool ok = (digester || !tag || error_no_memory(err)) &&
              confine_opened(&place->options, fd, path.text, err) &&
              pass_file(place, fd, sink, digester, err);
    if (ok && tag)
        digest_hex(tag->text, digester_finish(digester));
    digester_free(digester);
    close(fd);
    return ok;
}

static bool create_parents(struct place_path path)
{
    for (char *slash = path.text; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(path.text, F_OK) == 0)
            continue;
        if (mkdir(path.text, 0777) != 0 && errno != EEXIST)
            return false;
        file_sync_parent(path.text, &(struct error){0});
    }
    return true;
}

static int create_file(struct place_path path, int flags, struct error *err)
{
    flags |= O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    int fd = open(path.text, flags, 0666);
    if (fd < 0 && errno == ENOENT && create_parents(path))
        fd = open(path.text, flags, 0666);
    if (fd < 0)
        fail(err);
    return fd;
}

/* Closes the temporary file. If it was `written`, it takes the name, and otherwise it goes. */
static bool conclude(const struct place *place, const char *name, int fd, bool written,
                     struct error *err)
{
    struct place_path temporary = path_of(place, name, TEMPORARY_SUFFIX);
    struct place_path path = path_of(place, name, "");
    bool ok = written && ((fsync(fd) == 0 && rename(temporary.text, path.text) == 0) || fail(err));
    close(fd);
    if (!ok)
        unlink(temporary.text);
    return ok && file_sync_parent(path.text, err);
}

static bool replace_file(const struct place *place, const char *name, struct text contents,
                         struct error *err)
{
    int fd = create_file(path_of(place, name, TEMPORARY_SUFFIX), O_TRUNC, err);
    return fd >= 0 && conclude(place, name, fd, file_write_at(fd, contents, 0, err), err);
}

static bool folder_write(struct place *place, const char *name, struct text contents,
                         const struct place_tag *expected, struct error *err)
{
    if (!expected)
        return replace_file(place, name, contents, err);
    int lock = create_file(path_of(place, LOCK_NAME, ""), 0, err);
    if (lock < 0)
        return false;
    struct place_tag tag = {0};
    bool ok =
        (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK || PLACE_CONFLICT(err)) &&
        (folder_get(place, name, NULL, &tag, err) || err->code == ERROR_SOURCE_MISSING) &&
        (strcmp(tag.text, expected->text) == 0 || PLACE_CONFLICT(err)) &&
        replace_file(place, name, contents, err);
    close(lock);
    return ok;
}

static bool folder_put(struct place *place, const char *name, struct upload *upload,
                       struct error *err)
{
    int fd = create_file(path_of(place, name, TEMPORARY_SUFFIX), O_TRUNC, err);
    bool ok = fd >= 0;
    for (struct text part; ok && upload->offset < upload->size;)
        ok = check_cancelled(place->cancelled, err) &&
             upload_next(upload, PIECE_SIZE, &part, err) &&
             file_write_at(fd, part, upload->offset - part.size, err);
    return fd >= 0 && conclude(place, name, fd, ok, err);
}

static bool folder_list(struct place *place, const char *folder, place_visitor *visit,
                        void *context, struct error *err)
{
    struct place_path path = path_of(place, folder, "");
    DIR *directory = opendir(path.text);
    bool ok = directory || errno == ENOENT || fail(err);
    while (ok && directory) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry) {
            ok = !errno || fail(err);
            break;
        }
        struct stat found;
        char name[PATH_MAX];
        (void)snprintf(name, sizeof name, "%s%s", folder, entry->d_name);
        if (fstatat(dirfd(directory), entry->d_name, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(found.st_mode))
            ok = visit(context, name, (uint64_t)found.st_size, err);
    }
    if (directory)
        closedir(directory);
    return ok || error_wrap(err, "listing %s", path.text);
}

static bool folder_delete(struct place *place, const char *name, struct error *err)
{
    return unlink(path_of(place, name, "").text) == 0 || errno == ENOENT || fail(err);
}

const struct place_driver folder_place_driver = {
    .size = sizeof(struct place),
    .get = folder_get,
    .write = folder_write,
    .put = folder_put,
    .list = folder_list,
    .delete = folder_delete,
};
