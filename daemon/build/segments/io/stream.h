/* Buffered writing to, and reading of records from, a stretch of a file. Neither owns the file. */
#pragma once

#include <stdatomic.h>

#include "daemon/base/memory.h"
#include "daemon/build/segments/item.h"
#include "proto/digest.h"

/* Where a build keeps its files, and how it hears that it should stop. */
struct workspace {
    const char *directory;
    const atomic_bool *cancelled;
};

/* Fails with ERROR_CANCELLED once the build should stop. */
bool workspace_check(const struct workspace *workspace, struct error *err);

/* A file without a name, which nothing can leave behind; or -1. */
int workspace_create_file(const struct workspace *workspace, struct error *err);

enum { STREAM_BUFFER_SIZE = 256 << 10 };

_Static_assert((int)STREAM_BUFFER_SIZE >= (int)MAX_ITEM_SIZE, "any record fits in a buffer");

/* The first failure is kept, so a writer appends freely and checks now and then. */
struct output {
    int fd;
    uint64_t offset; /* of the buffer's start */
    struct region buffer;
    size_t size;
    struct digester *digester; /* sees what is flushed; may be NULL */
    bool to_be_synced;         /* goes to disk early and leaves the cache: the sync waits less */
    struct error error;
};

bool output_open(struct output *out, int fd, uint64_t offset, struct error *err);
void output_close(struct output *out);

void output_flush(struct output *out);
bool output_check(const struct output *out, struct error *err);
void output_append(struct output *out, const void *data, size_t size);

/* Appends zeros up to a multiple of `alignment`, and returns that position. */
uint64_t output_align(struct output *out, size_t alignment);

static inline uint64_t output_position(const struct output *out)
{
    return out->offset + out->size;
}

/* Room for `size` bytes, at most STREAM_BUFFER_SIZE. The caller adds what it wrote to `size`. */
static inline char *output_room(struct output *out, size_t size)
{
    if (STREAM_BUFFER_SIZE - out->size < size)
        output_flush(out);
    return out->buffer.data + out->size;
}

struct item_input {
    const struct workspace *workspace;
    int fd;
    uint64_t offset; /* of the first byte that is not in the buffer yet */
    uint64_t end;
    bool consumes;       /* what it has read is given back to the file system */
    uint64_t given_back; /* up to here; at first, `offset` */
    char *buffer;        /* the caller's, large enough for any of the records */
    size_t capacity;
    size_t at;
    size_t size;
};

/* Keeps the bytes from `at` on, and reads more after them. */
bool item_input_refill(struct item_input *in, struct error *err);

/* `*record` is NULL after the last, and lasts until the next call. */
bool item_input_next(struct item_input *in, const struct sort_item **item, struct error *err);

/* Reads exactly `size` bytes. */
bool stream_read_at(int fd, void *data, size_t size, uint64_t offset, struct error *err);
