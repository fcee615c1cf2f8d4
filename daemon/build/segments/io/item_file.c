#include "daemon/build/segments/io/item_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/files.h"

struct item_file_trailer {
    union item_file_summary summary;
    struct digest digest;
};

_Static_assert(sizeof(struct item_file_trailer) == 32, "as drawn in item_file.h");

bool item_file_create(struct output *out, const struct workspace *workspace,
                      const struct file_type *type, struct error *err)
{
    if (!output_create(out, workspace, err) || !output_start_digest(out, err))
        return false;
    char room[CHECKSUMMED_HEAD_SIZE];
    struct text head = checksummed_head(room, type);
    output_append(out, head.data, head.size);
    return true;
}

/* linkat cannot replace a file, so this links PATH.tmp and renames that. */
static bool give_name(int fd, const char *path, struct error *err)
{
    char unnamed[32];
    char temporary[PATH_MAX + sizeof ".tmp"];
    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", fd);
    snprintf(temporary, sizeof temporary, "%s.tmp", path);
    unlink(temporary);
    if (linkat(AT_FDCWD, unnamed, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) != 0 ||
        rename(temporary, path) != 0)
        return error_set(err, ERROR_DISK, "cannot write %s: %m", path);
    return true;
}

bool item_file_commit(struct output *out, union item_file_summary summary, const char *path,
                      bool durably, struct error *err)
{
    output_append(out, &summary, sizeof summary);
    output_flush(out);
    struct digest digest = digester_finish(out->digester);
    output_append(out, &digest, sizeof digest);
    output_flush(out);
    if (!output_check(out, err))
        return false;
    if (durably && fsync(out->fd) != 0)
        return error_set(err, ERROR_DISK, "cannot write %s: %m", path);
    return give_name(out->fd, path, err) && (!durably || file_sync_parent(path, err));
}

static bool digest_input(struct item_input in, struct digest *digest, struct error *err)
{
    struct digester *digester = digester_create();
    bool ok = digester || error_no_memory(err);
    while (ok && in.offset < in.end) {
        in.at = in.size;
        ok = item_input_refill(&in, err);
        digester_add(digester, (struct text){in.buffer, in.size});
    }
    if (ok)
        *digest = digester_finish(digester);
    digester_free(digester);
    return ok;
}

static enum stored verify(struct item_file *file, const struct file_type *type, const char *path,
                          uint64_t size, struct error *err)
{
    struct item_input *in = &file->in;
    char head[CHECKSUMMED_HEAD_SIZE];
    size_t head_size = checksummed_head(head, type).size;
    struct item_file_trailer trailer;
    struct digest digest;
    if (size < head_size + sizeof trailer) {
        error_format(err, ERROR_DISK, "%s is damaged: it is cut short", path);
        return STORED_DAMAGED;
    }
    in->end = size - sizeof digest;
    if (!stream_read_at(in->fd, head, head_size, 0, err) ||
        !stream_read_at(in->fd, &trailer, sizeof trailer, size - sizeof trailer, err) ||
        !digest_input(*in, &digest, err))
        return STORED_UNREADABLE;
    in->offset = head_size;
    in->end = size - sizeof trailer;
    file->summary = trailer.summary;
    struct unpacker fields = {.rest = {head, head_size}};
    return checksummed_judge(&fields, digest_equal(digest, trailer.digest), type, path, err);
}

enum stored item_file_open(struct item_file *file, const struct workspace *workspace,
                           const struct file_type *type, const char *path, struct error *err)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    *file = (struct item_file){.open = fd >= 0, .in = {.workspace = workspace, .fd = fd}};
    if (fd < 0 || fstat(fd, &status) != 0) {
        enum stored stored = errno == ENOENT ? STORED_ABSENT : STORED_UNREADABLE;
        error_format(err, ERROR_DISK, "cannot open %s: %m", path);
        return stored;
    }
    if (!region_reserve(&file->buffer, STREAM_BUFFER_SIZE, err))
        return STORED_UNREADABLE;
    file->in.buffer = file->buffer.data;
    file->in.capacity = STREAM_BUFFER_SIZE;
    return verify(file, type, path, (uint64_t)status.st_size, err);
}

void item_file_close(struct item_file *file)
{
    if (file->open)
        close(file->in.fd);
    region_free(&file->buffer);
    file->open = false;
}
