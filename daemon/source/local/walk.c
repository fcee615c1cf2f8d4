#include "daemon/source/local/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/source/confine.h"
#include "daemon/source/fetch.h"
#include "proto/timestamp.h"

enum {
    MAX_DEPTH = 64,
    MAX_FOLDER_LINKS = 10000,
    /* Two writes this close together can get the same timestamps. */
    CLOCK_TICK_MS = 20,
    COARSE_CLOCK_TICK_MS = 2020, /* on file systems that keep whole seconds, or even ones */
};

struct folder_walk {
    const struct source_options *options;
    const atomic_bool *cancelled;
    struct listing *listing;
    char path[PATH_MAX];
    size_t name_at; /* where in `path` the name after the source's folder starts */
    const char *root;
    struct stat above[MAX_DEPTH]; /* the folders that are open */
    unsigned depth;
    unsigned folder_links;
};

static int64_t to_ms(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

const char *local_stamp(char out[LOCAL_STAMP_SIZE], const struct stat *status)
{
    (void)snprintf(out, LOCAL_STAMP_SIZE, "%jx-%jx-%jx.%lx-%jx.%lx", (uintmax_t)status->st_ino,
                   (uintmax_t)status->st_size, (uintmax_t)status->st_mtim.tv_sec,
                   status->st_mtim.tv_nsec, (uintmax_t)status->st_ctim.tv_sec,
                   status->st_ctim.tv_nsec);
    return out;
}

static void note_change(struct listing *listing, const struct stat *status)
{
    if (to_ms(status->st_ctim) > listing->changed_at)
        listing->changed_at = to_ms(status->st_ctim);
}

struct source_file local_describe(struct listing *listing, const char *name,
                                  const struct stat *status, char stamp[LOCAL_STAMP_SIZE])
{
    note_change(listing, status);
    int64_t tick_ms = status->st_ctim.tv_nsec ? CLOCK_TICK_MS : COARSE_CLOCK_TICK_MS;
    int64_t age_ms = timestamp_now() - to_ms(status->st_ctim);
    int64_t racy_ms = tick_ms - (age_ms > 0 ? age_ms : 0);
    if (racy_ms > listing->racy_ms)
        listing->racy_ms = racy_ms;
    return (struct source_file){.name = name,
                                .stamp = local_stamp(stamp, status),
                                .size = (uint64_t)status->st_size,
                                .modified_at = to_ms(status->st_mtim)};
}

bool local_failure(const char *path, struct error *err)
{
    if (errno == ENOENT || errno == ENOTDIR)
        return error_set(err, ERROR_SOURCE_MISSING,
                         "%s does not exist; put it there or correct `source`", path);
    if (errno == EACCES || errno == EPERM)
        return error_set(
            err, ERROR_SOURCE_FORBIDDEN,
            "%s: permission denied; let user %u read it and enter the folders above it", path,
            (unsigned)geteuid());
    return error_set(err, ERROR_SOURCE_UNAVAILABLE, "cannot read %s: %m", path);
}

static bool is_beneath(const char *path, const char *folder)
{
    size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && (path[size] == '/' || path[size] == '\0');
}

/* A link such as `latest` or `up` leads to files that are listed anyway, or round in a circle. */
static bool leads_back(const struct folder_walk *walk, const struct stat *folder)
{
    for (unsigned i = 0; i < walk->depth; i++) {
        if (walk->above[i].st_ino == folder->st_ino && walk->above[i].st_dev == folder->st_dev)
            return true;
    }
    char root[PATH_MAX];
    char target[PATH_MAX];
    if (!realpath(walk->root, root) || !realpath(walk->path, target))
        return false;
    if (is_beneath(root, target))
        return true;
    return is_beneath(target, root) && listing_role_of(target + strlen(root) + 1) == ROLE_DATA;
}

static bool walk_folder(struct folder_walk *walk, int parent, const char *name, struct error *err);

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep */
static bool visit_folder(struct folder_walk *walk, int parent, const char *name,
                         const struct stat *status, bool is_link, struct error *err)
{
    if (strcmp(name, "lost+found") == 0 || (is_link && leads_back(walk, status)))
        return true;
    if (walk->depth == MAX_DEPTH || (is_link && ++walk->folder_links > MAX_FOLDER_LINKS))
        return error_set(err, ERROR_SOURCE_UNAVAILABLE,
                         "%s: folders nest deeper than %d, or over %d links lead to folders",
                         walk->options->url, MAX_DEPTH, MAX_FOLDER_LINKS);
    return walk_folder(walk, parent, name, err);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool visit(struct folder_walk *walk, int parent, const char *name, struct error *err)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || local_failure(walk->path, err);
    bool is_link = S_ISLNK(status.st_mode);
    if (is_link) {
        if (!confine_path(walk->options, walk->path, err))
            return false;
        struct stat target;
        if (fstatat(parent, name, &target, 0) == 0)
            status = target;
        else if (errno == ELOOP)
            return true;
    }

    const char *listed = walk->path + walk->name_at;
    if (S_ISDIR(status.st_mode) && (walk->listing->within || !strchr("_.", name[0])))
        return visit_folder(walk, parent, name, &status, is_link, err);
    /* A broken link stays in, so that reading it fails: its rows must not just go missing. */
    bool is_file = S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
    if (!is_file && !text_ends_with(text_of(listed), "/"))
        return true;
    char stamp[LOCAL_STAMP_SIZE];
    struct source_file file = local_describe(walk->listing, listed, &status, stamp);
    return listing_add(walk->listing, &file, err);
}

/* A folder that matters only by being there is listed with a slash, and not entered. */
static bool is_stand_in(const struct folder_walk *walk, const char *name)
{
    return !walk->listing->within &&
           (strcmp(name, "_temporary") == 0 || strcmp(name, "_delta_log") == 0 ||
            strcmp(name, ".hoodie") == 0);
}

/* Whether the last part of the path, at `part`, is worth a look. */
static bool is_wanted(const struct folder_walk *walk, const char *part)
{
    const struct listing *listing = walk->listing;
    const char *name = walk->path + walk->name_at;
    if (!listing->within)
        return listing_role_of(part) != ROLE_NONE || listing_find_table_sign(part);
    if (*part == '.')
        return false;
    if (text_starts_with(text_of(listing->within), name))
        return listing->within[strlen(name)] == '/';
    return text_starts_with(text_of(name), listing->within) &&
           (!listing->after || strncmp(name, listing->after, strlen(name)) >= 0);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool visit_each(struct folder_walk *walk, DIR *folder, struct error *err)
{
    size_t end = strlen(walk->path);
    while (check_cancelled(walk->cancelled, err)) {
        walk->path[end] = '\0';
        errno = 0;
        const struct dirent *found = readdir(folder);
        if (!found)
            return errno == 0 || local_failure(walk->path, err);
        const char *name = found->d_name;
        size_t room = sizeof(walk->path) - end;
        const char *slash = is_stand_in(walk, name) ? "/" : "";
        if ((size_t)snprintf(walk->path + end, room, "/%s%s", name, slash) >= room) {
            errno = ENAMETOOLONG;
            return local_failure(walk->options->url, err);
        }
        if (is_wanted(walk, walk->path + end + 1) && !visit(walk, dirfd(folder), name, err))
            return false;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool walk_folder(struct folder_walk *walk, int parent, const char *name, struct error *err)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return (errno == ENOENT && walk->depth > 0) || local_failure(walk->path, err);
    struct stat *status = &walk->above[walk->depth];
    DIR *folder = fstat(fd, status) == 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        local_failure(walk->path, err);
        close(fd);
        return false;
    }
    note_change(walk->listing, status);
    walk->depth++;
    bool ok = confine_opened(walk->options, fd, walk->path, err) && visit_each(walk, folder, err);
    walk->depth--;
    closedir(folder);
    return ok;
}

bool local_walk(const struct source_options *options, const char *folder,
                const atomic_bool *cancelled, struct listing *listing, struct error *err)
{
    struct folder_walk walk = {
        .options = options, .cancelled = cancelled, .listing = listing, .root = folder};
    size_t size = strnlen(folder, sizeof(walk.path) - 1);
    while (size > 0 && folder[size - 1] == '/')
        size--;
    memcpy(walk.path, folder, size);
    walk.name_at = size + 1;
    return walk_folder(&walk, AT_FDCWD, folder, err);
}
