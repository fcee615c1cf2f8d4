/*
 * Growable bytes; all zeros is an empty buffer. A failed allocation sets `failed`, which stays
 * set until the buffer is cleared, so a writer appends freely and checks once before any use.
 */
#pragma once

#include <stdint.h>

#include "proto/error.h"
#include "proto/text.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

bool buffer_grow(struct buffer *buffer, size_t extra);

/* Room for `extra` bytes at the end, or NULL. The caller adds what it wrote to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->capacity - buffer->size <= extra && !buffer_grow(buffer, extra))
        return NULL;
    return buffer->data + buffer->size;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    char *room = size ? buffer_reserve(buffer, size) : NULL;
    if (room) {
        memcpy(room, data, size);
        buffer->size += size;
    }
}

static inline void buffer_append_byte(struct buffer *buffer, char byte)
{
    buffer_append(buffer, &byte, 1);
}

static inline void buffer_append_text(struct buffer *buffer, struct text text)
{
    buffer_append(buffer, text.data, text.size);
}

static inline void buffer_append_string(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, string, strlen(string));
}

static inline struct text buffer_text(const struct buffer *buffer)
{
    return (struct text){buffer->data ? buffer->data : "", buffer->size};
}

/* Keeps the allocation. */
static inline void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

void buffer_append_number(struct buffer *buffer, uint64_t number);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Drops the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);

/* The contents ending in NUL, still owned by the buffer; NULL if it has failed. */
const char *buffer_string(struct buffer *buffer);

/* The same, handed to the caller to free; the buffer is left empty. */
char *buffer_detach(struct buffer *buffer);

void buffer_free(struct buffer *buffer);
