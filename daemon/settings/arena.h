/* Allocations that are freed together. All zeros is an empty arena. */
#pragma once

#include "proto/error.h"

struct settings_arena {
    struct arena_block *blocks;
};

/* Zeroed. */
void *arena_allocate(struct settings_arena *arena, size_t size, struct error *err);
char *arena_printf(struct settings_arena *arena, struct error *err, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Wipes the memory, which may hold tokens and passwords. */
void arena_free(struct settings_arena *arena);
