#include "daemon/settings/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct arena_block {
    struct arena_block *next;
    size_t size;
    alignas(max_align_t) char bytes[];
};

void *arena_allocate(struct settings_arena *arena, size_t size, struct error *err)
{
    struct arena_block *block = allocate(sizeof *block + size, err);
    if (!block)
        return NULL;
    block->next = arena->blocks;
    block->size = size;
    arena->blocks = block;
    return block->bytes;
}

char *arena_printf(struct settings_arena *arena, struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *string = arena_allocate(arena, size, err);
    if (string) {
        va_start(arguments, format);
        vsnprintf(string, size, format, arguments);
        va_end(arguments);
    }
    return string;
}

void arena_free(struct settings_arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        explicit_bzero(block->bytes, block->size);
        free(block);
    }
}
