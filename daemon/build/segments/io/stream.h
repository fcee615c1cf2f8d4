/* Buffered I/O on the files of a segment build: any bytes out, and items in. */
#pragma once

#include <stdatomic.h>

#include "daemon/base/memory.h"
#include "daemon/build/segments/item.h"
#include "proto/digest.h"

/* The folder in which a build keeps its files, and the flag by which another thread stops it. */
struct workspace {
    const char *directory;
    const atomic_bool *cancelled;
};

/* Fails with ERROR_CANCELLED once the build should stop. */
bool workspace_check(const struct workspace *workspace, struct error *err);

enum { STREAM_BUFFER_SIZE = 256 << 10 };

_Static_assert((int)STREAM_BUFFER_SIZE >= (int)MAX_ITEM_SIZE, "any item fits in a buffer");

/* It keeps its first failure, so callers append freely and check now and then. All zeros is a
 * closed output. */
struct output {
    int fd;
    bool owns_fd;
    uint64_t origin;  /* the offset in the file from which positions count */
    uint64_t flushed; /* the position of the buffer's start */
    struct region buffer;
    size_t size;
    struct digester *digester; /* sees what is flushed while `digesting` is set */
    bool digesting;
    bool write_behind; /* starts writing to disk early, so that the final fsync waits less */
    struct error error;
};

/* Writes to the caller's file. After this or the next, close it in any case. */
bool output_open(struct output *out, int fd, uint64_t origin, struct error *err);
/* Writes to a new file that has no name, so that not even a crash leaves it behind. */
bool output_create(struct output *out, const struct workspace *workspace, struct error *err);
bool output_start_digest(struct output *out, struct error *err);
void output_close(struct output *out);

void output_flush(struct output *out);
void output_append(struct output *out, const void *data, size_t size);

/* Appends zeros up to a multiple of `alignment`, and returns that position. */
uint64_t output_align(struct output *out, size_t alignment);

static inline bool output_check(const struct output *out, struct error *err)
{
    if (out->error.code == ERROR_NONE)
        return true;
    *err = out->error;
    return false;
}

static inline uint64_t output_position(const struct output *out)
{
    return out->flushed + out->size;
}

/* Room for `size` bytes, at most STREAM_BUFFER_SIZE. The caller adds what it wrote to `size`. */
static inline char *output_room(struct output *out, size_t size)
{
    if (STREAM_BUFFER_SIZE - out->size < size)
        output_flush(out);
    return out->buffer.data + out->size;
}

/* Reads the items between two offsets of a file. The caller owns the file and fills this in. */
struct item_input {
    const struct workspace *workspace;
    int fd;
    uint64_t offset; /* of the first byte that is not in the buffer yet */
    uint64_t end;
    bool punch_holes; /* frees the disk space of what has been read */
    uint64_t punched; /* up to here; at first, `offset` */
    char *buffer;     /* large enough for any of the items */
    size_t capacity;
    size_t at;
    size_t size;
};

/* Keeps the bytes from `at` on, and reads more after them. */
bool item_input_refill(struct item_input *in, struct error *err);

/* `*item` is NULL after the last, and lasts until the next call. */
bool item_input_next(struct item_input *in, const struct sort_item **item, struct error *err);

/* Reads exactly `size` bytes. */
bool stream_read_at(int fd, void *data, size_t size, uint64_t offset, struct error *err);
