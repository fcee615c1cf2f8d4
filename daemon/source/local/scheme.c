/* A local file or folder. An idle poll of a file is one stat, and the file does not stay open. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/base/memory.h"
#include "daemon/source/confine.h"
#include "daemon/source/files/file_source.h"
#include "daemon/source/files/match.h"
#include "daemon/source/local/walk.h"
#include "daemon/source/local/writer.h"

/* Small enough to stay in the processor's cache until it is parsed. */
enum { CHUNK_SIZE = 256 << 10, LOCAL_SETTLE_MS = 1000 };

struct local_source {
    struct file_source files;
    char *folder; /* where the last listing's files lie; NULL for a single file */
    struct watches watches;
};

/* Kubernetes swaps a volume's ..data link in one step, but updates the links beside it one by one,
 * so the files are read through ..data. */
static char *find_folder(const char *path)
{
    char *data = path_join(path, "..data");
    struct stat status;
    if (!data || (stat(data, &status) == 0 && S_ISDIR(status.st_mode)))
        return data;
    size_t size = strlen(path);
    data[size > 1 && path[size - 1] == '/' ? size - 1 : size] = '\0';
    return data;
}

static bool list_path(struct local_source *self, const struct fetch *fetch, struct listing *listing,
                      struct error *err)
{
    const struct source_options *options = self->files.source.options;
    const char *path = options->url;
    struct stat status;
    if (!confine_path(options, path, err))
        return false;
    if (stat(path, &status) != 0)
        return local_failure(path, err);
    free(self->folder);
    self->folder = S_ISDIR(status.st_mode) ? find_folder(path) : NULL;
    if (S_ISDIR(status.st_mode))
        return self->folder ? local_walk(options, self->folder, fetch->cancelled, listing, err)
                            : error_no_memory(err);
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERROR_SOURCE_UNAVAILABLE,
                         "%s is a pipe, device or socket; save the data to a file and name that",
                         path);
    char stamp[LOCAL_STAMP_SIZE];
    struct source_file file = local_describe(listing, strrchr(path, '/') + 1, &status, stamp);
    listing_set_single(listing, &file);
    return true;
}

/* Adds a watch on `folder` to `watches`, which then take the place of the source's own. */
static void replace_watches(struct local_source *self, struct watches watches, const char *folder)
{
    if (folder)
        watches_add(&watches, folder, "", &(struct watch_report){0});
    watches_free(&self->watches);
    self->watches = watches;
}

static bool local_list(struct file_source *files, const struct fetch *fetch,
                       struct listing *listing, struct error *err)
{
    struct local_source *self = (struct local_source *)files;
    bool listed = list_path(self, fetch, listing, err);
    bool is_absent = listed ? listing->count == 0 : err->code == ERROR_SOURCE_MISSING;
    /* To know who writes the first file, watch the folder in which it will appear. */
    if (is_absent && files->source.options->settle_ms == SETTLE_DEFAULT) {
        char *path = strdup(files->source.options->url);
        replace_watches(self, (struct watches){0}, path && !listed ? dirname(path) : path);
        free(path);
    }
    return listed;
}

static char *path_of(const struct local_source *self, const struct source_file *file)
{
    return self->folder ? path_join(self->folder, file->name)
                        : strdup(self->files.source.options->url);
}

static struct file_writers local_find_writers(struct file_source *files,
                                              const struct source_plan *plan, bool at_rest)
{
    struct local_source *self = (struct local_source *)files;
    struct file_writers found = {0};
    struct watches watches = {0};
    for (const struct source_file *file = plan->files; file < plan->files + plan->count; file++) {
        char *path = path_of(self, file);
        enum writer_state writer =
            path ? writer_of(path, at_rest && !found.open, &watches) : WRITER_UNKNOWN;
        free(path);
        if (writer == WRITER_OPEN && !found.open)
            found.open = file;
        if (writer == WRITER_UNKNOWN &&
            (!found.unknown || file->modified_at > found.unknown->modified_at))
            found.unknown = file;
    }
    replace_watches(self, watches, self->folder);
    return found;
}

static bool is_as_listed(int fd, const struct source_file *file, struct error *err)
{
    struct stat status;
    char stamp[LOCAL_STAMP_SIZE];
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        strcmp(local_stamp(stamp, &status), file->stamp) == 0)
        return true;
    return file_source_changed(file->name, err);
}

static bool explain_unopened(const char *path, const struct source_file *file, struct error *err)
{
    struct stat status;
    if (errno != ENOENT)
        return local_failure(path, err);
    char stamp[LOCAL_STAMP_SIZE];
    if (lstat(path, &status) == 0 && strcmp(local_stamp(stamp, &status), file->stamp) == 0)
        return error_set(err, ERROR_SOURCE_MISSING, "%s is a link to nothing; mend it or remove it",
                         path);
    return file_source_changed(file->name, err);
}

static bool stream_file(int fd, const char *path, const struct source_file *file, char *chunk,
                        struct delivery *delivery, struct error *err)
{
    posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    for (uint64_t left = file->size; left > 0;) {
        ssize_t size = read(fd, chunk, left < CHUNK_SIZE ? left : CHUNK_SIZE);
        if (size < 0 && errno == EINTR)
            continue;
        if (size < 0)
            return local_failure(path, err);
        if (size == 0)
            return file_source_changed(file->name, err);
        if (!delivery_bytes(delivery, (struct text){chunk, (size_t)size}, err))
            return false;
        left -= (uint64_t)size;
    }
    return is_as_listed(fd, file, err);
}

/* A change to it then shows in the listing that follows the delivery. */
static bool is_taken_in_place(int fd, const struct source_file *file, struct delivery *delivery)
{
    struct source_sink *sink = delivery->fetch->sink;
    return sink->takes_in_place && sink->takes_in_place(sink, fd, file->size);
}

static bool read_file(const struct local_source *self, const struct source_file *file, char *chunk,
                      struct delivery *delivery, struct error *err)
{
    const struct source_options *options = self->files.source.options;
    char *path = path_of(self, file);
    if (!path)
        return error_no_memory(err);
    /* Without O_NONBLOCK, a pipe put there since the listing would hang the open. */
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool ok = fd < 0 ? explain_unopened(path, file, err)
                     : confine_opened(options, fd, path, err) && is_as_listed(fd, file, err) &&
                           (is_taken_in_place(fd, file, delivery) ||
                            stream_file(fd, path, file, chunk, delivery, err));
    if (fd >= 0)
        close(fd);
    free(path);
    return ok;
}

static bool local_read(struct file_source *files, const struct source_plan *plan,
                       struct delivery *delivery, struct error *err)
{
    struct region chunk = {0};
    bool ok = region_reserve(&chunk, CHUNK_SIZE, err);
    for (size_t i = 0; ok && i < plan->count; i++) {
        const struct source_file *file = &plan->files[i];
        bool skip = delivery_can_skip(delivery, file);
        ok = delivery_open(delivery, file, err) &&
             (skip || read_file((struct local_source *)files, file, chunk.data, delivery, err)) &&
             delivery_close(delivery, err);
    }
    region_free(&chunk);
    return ok;
}

static bool local_check(const struct source_options *options, struct error *err)
{
    return match_check(options->match, err);
}

/* By its spelling alone: where a symlink leads is the content, which may change. */
static bool local_identify(const struct source_options *options, struct buffer *identity,
                           struct error *err)
{
    (void)err;
    size_t start = identity->size;
    struct text rest = text_of(options->url);
    for (struct text part; text_split(&rest, '/', &part);) {
        if (text_is(part, "..")) {
            while (identity->size > start && identity->data[--identity->size] != '/')
                continue;
        } else if (part.size > 0 && !text_is(part, ".")) {
            buffer_append_string(identity, "/");
            buffer_append_text(identity, part);
        }
    }
    if (identity->size == start)
        buffer_append_string(identity, "/");
    return true;
}

static enum fetch_result local_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
    static const struct file_source_ops ops = {local_list, local_read, LOCAL_SETTLE_MS,
                                               LOCAL_SETTLE_MS, local_find_writers};
    return file_source_fetch(source, &ops, fetch, err);
}

static void local_close(struct source *source)
{
    struct local_source *self = (struct local_source *)source;
    watches_free(&self->watches);
    free(self->folder);
}

static const struct source_driver driver = {
    .size = sizeof(struct local_source),
    .check = local_check,
    .identify = local_identify,
    .fetch = local_fetch,
    .close = local_close,
};

const struct source_scheme local_scheme = {
    .prefixes = {"/"},
    .poll_ms = 1000,
    .confines_each_fetch = true, /* a symlink can be changed to lead elsewhere */
    .driver = &driver,
};
