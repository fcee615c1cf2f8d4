#include "daemon/build/segments/io/item_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/files.h"

struct trailer {
    union sealed_summary summary;
    struct digest checksum;
};

_Static_assert(sizeof(struct sealed_kind) == 12 && sizeof(struct trailer) == 32, "as drawn");

bool sealed_create(struct sealed_writer *writer, const struct workspace *workspace,
                   const struct sealed_kind *kind, struct error *err)
{
    int fd = workspace_create_file(workspace, err);
    if (fd < 0)
        return false;
    writer->open = true;
    if (!output_open(&writer->out, fd, 0, err))
        return false;
    writer->out.digester = digester_create();
    if (!writer->out.digester)
        return error_no_memory(err);
    output_append(&writer->out, kind, sizeof *kind);
    return true;
}

/* A link cannot replace a name, so the file passes through another. */
static bool give_name(int fd, const char *path, struct error *err)
{
    char unnamed[32];
    char passing[PATH_MAX + sizeof ".tmp"];
    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", fd);
    snprintf(passing, sizeof passing, "%s.tmp", path);
    unlink(passing);
    if (linkat(AT_FDCWD, unnamed, AT_FDCWD, passing, AT_SYMLINK_FOLLOW) != 0 ||
        rename(passing, path) != 0)
        return error_set(err, ERROR_DISK, "cannot write %s: %m", path);
    return true;
}

bool sealed_commit(struct sealed_writer *writer, union sealed_summary summary, const char *path,
                   bool durably, struct error *err)
{
    struct output *out = &writer->out;
    output_append(out, &summary, sizeof summary);
    output_flush(out);
    struct digest checksum = digester_finish(out->digester);
    output_append(out, &checksum, sizeof checksum);
    output_flush(out);
    if (!output_check(out, err))
        return false;
    if (durably && fsync(out->fd) != 0)
        return error_set(err, ERROR_DISK, "cannot write %s: %m", path);
    return give_name(out->fd, path, err) && (!durably || file_sync_parent(path, err));
}

void sealed_writer_close(struct sealed_writer *writer)
{
    if (!writer->open)
        return;
    close(writer->out.fd);
    digester_free(writer->out.digester);
    output_close(&writer->out);
    writer->open = false;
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

static enum sealed_state damaged(const char *path, const char *how, struct error *err)
{
    error_format(err, ERROR_DISK, "%s %s", path, how);
    return SEALED_DAMAGED;
}

static enum sealed_state verify(struct sealed_reader *reader, const struct sealed_kind *kind,
                                const char *path, uint64_t size, struct error *err)
{
    struct item_input *in = &reader->in;
    struct sealed_kind found;
    struct trailer trailer;
    struct digest checksum;
    if (size < sizeof found + sizeof trailer)
        return damaged(path, "is damaged: it is cut short", err);
    if (!stream_read_at(in->fd, &found, sizeof found, 0, err) ||
        !stream_read_at(in->fd, &trailer, sizeof trailer, size - sizeof trailer, err))
        return SEALED_FAILED;
    if (memcmp(found.magic, kind->magic, sizeof found.magic) != 0)
        return damaged(path, "is damaged: it starts with the wrong bytes", err);
    if (found.format != kind->format)
        return damaged(path, "has a format that this release does not read", err);
    in->end = size - sizeof checksum;
    if (!digest_input(*in, &checksum, err))
        return SEALED_FAILED;
    if (!digest_equal(checksum, trailer.checksum))
        return damaged(path, "is damaged: its checksum is wrong", err);
    in->offset = sizeof found;
    in->end = size - sizeof trailer;
    reader->summary = trailer.summary;
    return SEALED_SOUND;
}

enum sealed_state sealed_open(struct sealed_reader *reader, const struct workspace *workspace,
                              const struct sealed_kind *kind, const char *path, struct error *err)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    *reader = (struct sealed_reader){.open = fd >= 0, .in = {.workspace = workspace, .fd = fd}};
    if (fd < 0 || fstat(fd, &status) != 0) {
        enum sealed_state state = errno == ENOENT ? SEALED_ABSENT : SEALED_FAILED;
        error_format(err, ERROR_DISK, "cannot open %s: %m", path);
        return state;
    }
    if (!region_reserve(&reader->buffer, STREAM_BUFFER_SIZE, err))
        return SEALED_FAILED;
    reader->in.buffer = reader->buffer.data;
    reader->in.capacity = STREAM_BUFFER_SIZE;
    return verify(reader, kind, path, (uint64_t)status.st_size, err);
}

void sealed_reader_close(struct sealed_reader *reader)
{
    if (reader->open)
        close(reader->in.fd);
    region_free(&reader->buffer);
    reader->open = false;
}
