#include "daemon/build/segments/io/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/base/files.h"

/* Writing behind and punching holes go by extents of this size. */
enum { EXTENT = 8 << 20, EXTENTS_CACHED = 16 };

bool workspace_check(const struct workspace *workspace, struct error *err)
{
    return !*workspace->cancelled || error_set(err, ERROR_CANCELLED, "the build was cancelled");
}

bool output_open(struct output *out, int fd, uint64_t origin, struct error *err)
{
    *out = (struct output){.fd = fd, .origin = origin};
    return region_reserve(&out->buffer, STREAM_BUFFER_SIZE, err);
}

bool output_create(struct output *out, const struct workspace *workspace, struct error *err)
{
    int fd = open(workspace->directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(err, ERROR_DISK, "cannot create a file in %s: %m", workspace->directory);
    *out = (struct output){.fd = fd, .owns_fd = true};
    return region_reserve(&out->buffer, STREAM_BUFFER_SIZE, err);
}

bool output_start_digest(struct output *out, struct error *err)
{
    out->digester = digester_create();
    out->digesting = out->digester != NULL;
    return out->digesting || error_no_memory(err);
}

void output_close(struct output *out)
{
    if (out->owns_fd)
        close(out->fd);
    digester_free(out->digester);
    region_free(&out->buffer);
    *out = (struct output){0};
}

/* Starts writing a finished extent to disk, and drops an earlier one from the page cache. */
static void write_behind(int fd, uint64_t extent)
{
    sync_file_range(fd, (off_t)extent * EXTENT, EXTENT, SYNC_FILE_RANGE_WRITE);
    if (extent >= EXTENTS_CACHED)
        posix_fadvise(fd, (off_t)(extent - EXTENTS_CACHED) * EXTENT, EXTENT, POSIX_FADV_DONTNEED);
}

void output_flush(struct output *out)
{
    struct text bytes = {out->buffer.data, out->size};
    uint64_t offset = out->origin + out->flushed;
    if (out->digesting)
        digester_add(out->digester, bytes);
    if (out->error.code == ERROR_NONE && !file_write_at(out->fd, bytes, offset, &out->error))
        error_prepend(&out->error, "a segment table is built in state_dir, which needs room");
    if (out->write_behind && (offset + out->size) / EXTENT > offset / EXTENT)
        write_behind(out->fd, offset / EXTENT);
    out->flushed += out->size;
    out->size = 0;
}

void output_append(struct output *out, const void *data, size_t size)
{
    for (const char *from = data; size > 0;) {
        size_t piece = size < STREAM_BUFFER_SIZE ? size : STREAM_BUFFER_SIZE;
        char *room = output_room(out, piece);
        memcpy(room, from, piece);
        out->size += piece;
        from += piece;
        size -= piece;
    }
}

uint64_t output_align(struct output *out, size_t alignment)
{
    size_t gap = (alignment - output_position(out) % alignment) % alignment;
    char *room = output_room(out, gap);
    memset(room, 0, gap);
    out->size += gap;
    return output_position(out);
}

bool stream_read_at(int fd, void *data, size_t size, uint64_t offset, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return error_set(err, ERROR_DISK, "a file in state_dir is cut short");
        if (got < 0 && errno != EINTR)
            return error_set(err, ERROR_DISK, "cannot read a file in state_dir: %m");
        done += got < 0 ? 0 : (size_t)got;
    }
    return true;
}

/* This lets the image grow into the disk space and page cache that the spill file had. */
static void punch_hole(struct item_input *in)
{
    uint64_t read = in->offset / EXTENT * EXTENT;
    if (read <= in->punched)
        return;
    fallocate(in->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)in->punched,
              (off_t)(read - in->punched));
    in->punched = read;
}

bool item_input_refill(struct item_input *in, struct error *err)
{
    if (in->punch_holes)
        punch_hole(in);
    in->size -= in->at;
    memmove(in->buffer, in->buffer + in->at, in->size);
    in->at = 0;
    size_t wanted = in->capacity - in->size;
    if (wanted > in->end - in->offset)
        wanted = in->end - in->offset;
    if (!workspace_check(in->workspace, err) ||
        !stream_read_at(in->fd, in->buffer + in->size, wanted, in->offset, err))
        return false;
    in->offset += wanted;
    in->size += wanted;
    return true;
}

static const struct sort_item *whole_item(const struct item_input *in)
{
    const struct sort_item *item = (const struct sort_item *)(in->buffer + in->at);
    size_t left = in->size - in->at;
    return left >= sizeof *item && left >= item_size(item) ? item : NULL;
}

bool item_input_next(struct item_input *in, const struct sort_item **item, struct error *err)
{
    *item = whole_item(in);
    if (!*item) {
        if (!item_input_refill(in, err))
            return false;
        *item = whole_item(in);
        if (!*item)
            return in->size == 0 || error_set(err, ERROR_DISK, "a file in state_dir is damaged");
    }
    in->at += item_size(*item);
    return true;
}
