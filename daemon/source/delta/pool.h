/* Memory that is charged to the budget, never moves, and is freed all at once. Zeros are empty. */
#pragma once

#include "proto/buffer.h"

struct delta_pool {
    struct delta_block *newest;
    size_t charged;
};

/* Zeroed. */
void *delta_pool_take(struct delta_pool *pool, size_t size, struct error *err);

/* The buffer's text with a NUL, or NULL if it has failed. It leaves the buffer freed. */
char *delta_pool_keep(struct delta_pool *pool, struct buffer *text, struct error *err);

char *delta_pool_copy(struct delta_pool *pool, struct text text, struct error *err);

/* Charges memory that lies elsewhere and lasts as long. */
bool delta_pool_charge(struct delta_pool *pool, size_t size, struct error *err);

void delta_pool_free(struct delta_pool *pool);
