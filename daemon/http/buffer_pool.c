#include "daemon/http/buffer_pool.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/memory.h"
#include "daemon/http/session.h"

enum {
    UNCHARGED_BYTES = 8 << 10, /* like the connection itself, too little to count */
    SMALL_BYTES = 256 << 10,   /* such requests may use the last eighth of limits.buffered */
    LARGEST_KEPT = 128 << 10,
    LARGEST_FREED_AT_ONCE = 512 << 10,
    SWEEP_BYTES = 64 << 10,
};

/* A large buffer that is freed in steps, because freeing megabytes at once would stall the loop.
 * This header is written over the buffer's first bytes. */
struct retired_buffer {
    struct retired_buffer *next;
    size_t size;
};

struct http_session *buffer_pool_take_session(struct buffer_pool *pool)
{
    if (pool->spare_count)
        return pool->spares[--pool->spare_count];
    struct http_session *session = calloc(1, sizeof *session);
    if (session) {
        session->buffers = pool;
        session->exchange.reader.shared = pool->shared;
    }
    return session;
}

static void free_session(struct http_session *session)
{
    buffer_free(&session->exchange.reader.input);
    buffer_free(&session->exchange.writer.headers);
    buffer_free(&session->exchange.writer.body);
    buffer_free(&session->exchange.writer.output);
    buffer_free(&session->collected);
    free(session);
}

void buffer_pool_return_session(struct buffer_pool *pool, struct http_session *session)
{
    if (pool->spare_count < COUNT_OF(pool->spares))
        pool->spares[pool->spare_count++] = session;
    else
        free_session(session);
}

void buffer_pool_clear(struct buffer_pool *pool, struct buffer *buffer)
{
    if (buffer->capacity > LARGEST_FREED_AT_ONCE) {
        struct retired_buffer *retired = (struct retired_buffer *)buffer->data;
        *retired = (struct retired_buffer){pool->retired, buffer->capacity};
        pool->retired = retired;
        *buffer = (struct buffer){0};
    } else if (buffer->capacity > LARGEST_KEPT) {
        buffer_free(buffer);
    }
    buffer_clear(buffer);
}

/* Drops the last pages, except the partial one that the allocator may share. */
static void shorten(struct retired_buffer *retired)
{
    char *end = (char *)retired + retired->size;
    end -= (uintptr_t)end % (uintptr_t)getpagesize();
    madvise(end - SWEEP_BYTES, SWEEP_BYTES, MADV_DONTNEED);
    retired->size -= SWEEP_BYTES;
}

void buffer_pool_sweep(struct buffer_pool *pool)
{
    for (struct retired_buffer **link = &pool->retired, *retired; (retired = *link);) {
        if (retired->size > 2 * SWEEP_BYTES) {
            shorten(retired);
            link = &retired->next;
        } else {
            *link = retired->next;
            free(retired);
        }
    }
}

static bool refuse(const struct server_shared *shared, uint64_t bytes, struct error *err)
{
    /* Trying again could never help. */
    if (bytes > shared->limits.buffered)
        return error_set(err, ERROR_TOO_LARGE,
                         "the request needs more than limits.buffered (%" PRIu64 " bytes) for its "
                         "body and answer: send smaller batches, or raise the limit",
                         (uint64_t)shared->limits.buffered);
    return error_set(err, ERROR_OVERLOADED,
                     "no room within limits.buffered (%" PRIu64 " bytes for all bodies and answers "
                     "in progress): try again, send smaller batches, or raise the limit",
                     (uint64_t)shared->limits.buffered);
}

/* Large requests leave a share to small ones, unless they are alone. */
static bool fits(const struct server_shared *shared, uint64_t others, uint64_t bytes)
{
    uint64_t limit = shared->limits.buffered;
    if (bytes > SMALL_BYTES && others > limit / 8)
        limit -= limit / 8;
    return others <= limit && bytes <= limit - others;
}

bool buffer_pool_has_room(const struct buffer_pool *pool, uint64_t bytes, struct error *err)
{
    const struct server_shared *shared = pool->shared;
    return bytes <= UNCHARGED_BYTES || fits(shared, shared->buffered, bytes) ||
           refuse(shared, bytes, err);
}

bool buffer_pool_charge(struct buffer_pool *pool, uint64_t *charged, uint64_t bytes,
                        struct error *err)
{
    struct server_shared *shared = pool->shared;
    if (bytes <= UNCHARGED_BYTES)
        bytes = 0;
    if (bytes < *charged) {
        shared->buffered -= *charged - bytes;
        memory_refund(*charged - bytes);
    } else if (bytes > *charged) {
        uint64_t more = bytes - *charged;
        uint64_t others = atomic_fetch_add(&shared->buffered, more) - *charged;
        if (!(fits(shared, others, bytes) || refuse(shared, bytes, err)) ||
            !memory_charge_request(more, err)) {
            shared->buffered -= more;
            return false;
        }
    }
    *charged = bytes;
    return true;
}

void buffer_pool_free(struct buffer_pool *pool)
{
    while (pool->retired)
        buffer_pool_sweep(pool);
    while (pool->spare_count)
        free_session(pool->spares[--pool->spare_count]);
}
