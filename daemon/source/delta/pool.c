#include "daemon/source/delta/pool.h"

#include <stdlib.h>

#include "daemon/base/memory.h"

struct delta_block {
    struct delta_block *older;
    uint64_t data[];
};

bool delta_pool_charge(struct delta_pool *pool, size_t size, struct error *err)
{
    if (!memory_charge(size, err))
        return false;
    pool->charged += size;
    return true;
}

void *delta_pool_take(struct delta_pool *pool, size_t size, struct error *err)
{
    size += sizeof(struct delta_block);
    struct delta_block *block =
        delta_pool_charge(pool, size + sizeof(max_align_t), err) ? allocate(size, err) : NULL;
    if (!block)
        return NULL;
    block->older = pool->newest;
    pool->newest = block;
    return block->data;
}

char *delta_pool_copy(struct delta_pool *pool, struct text text, struct error *err)
{
    char *copy = delta_pool_take(pool, text.size + 1, err);
    return copy ? memcpy(copy, text.data, text.size) : NULL;
}

char *delta_pool_keep(struct delta_pool *pool, struct buffer *text, struct error *err)
{
    char *copy = !text->failed || error_no_memory(err)
                     ? delta_pool_copy(pool, buffer_text(text), err)
                     : NULL;
    buffer_free(text);
    return copy;
}

void delta_pool_free(struct delta_pool *pool)
{
    for (struct delta_block *block; (block = pool->newest);) {
        pool->newest = block->older;
        free(block);
    }
    memory_refund(pool->charged);
    pool->charged = 0;
}
