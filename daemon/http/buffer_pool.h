/* The memory of one loop's requests in progress. It reuses sessions with their buffers, charges
 * them to limits.buffered, and frees large buffers in small steps. Only that loop's thread calls
 * it. */
#pragma once

#include "daemon/http/shared.h"

struct buffer_pool {
    struct server_shared *shared;
    struct http_session *spares[32];
    size_t spare_count;
    struct retired_buffer *retired;
};

/* A session with nothing in it, or NULL. */
struct http_session *buffer_pool_take_session(struct buffer_pool *pool);
void buffer_pool_return_session(struct buffer_pool *pool, struct http_session *session);

/* Empties the buffer. If it has grown large, its memory is freed too. */
void buffer_pool_clear(struct buffer_pool *pool, struct buffer *buffer);

/* Gives a little of each large buffer back to the system. Call it each turn while any is retired.
 */
void buffer_pool_sweep(struct buffer_pool *pool);

/* Whether `bytes` more would fit in limits.buffered just now. */
bool buffer_pool_has_room(const struct buffer_pool *pool, uint64_t bytes, struct error *err);

/* Changes the charge in `*charged` to the cost of holding `bytes`. Lowering it always succeeds. */
bool buffer_pool_charge(struct buffer_pool *pool, uint64_t *charged, uint64_t bytes,
                        struct error *err);

void buffer_pool_free(struct buffer_pool *pool);
