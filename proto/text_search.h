/* Tells whether a text has a byte of some kind, sixteen bytes at a time and without reading past
 * its end. Writers use it to copy at once what needs no escape. */
#pragma once

#include "proto/bytes.h"
#include "proto/vector.h"

typedef byte_vector byte_test(byte_vector bytes);

static inline byte_vector are_control_characters(byte_vector bytes)
{
    return (bytes & ~(' ' - 1)) == 0;
}

/* Holds each byte of a text of 1 to 16 bytes at least once, and no other. */
ALWAYS_INLINE byte_vector vector_of_short_text(struct text text)
{
    typedef uint64_t long_words __attribute__((vector_size(VECTOR_SIZE)));
    typedef uint32_t short_words __attribute__((vector_size(VECTOR_SIZE)));
    const char *end = text.data + text.size;
    if (text.size >= sizeof(uint64_t)) {
        uint64_t first, last;
        memcpy(&first, text.data, sizeof first);
        memcpy(&last, end - sizeof last, sizeof last);
        return (byte_vector)(long_words){first, last};
    }
    uint32_t first, last;
    if (text.size >= sizeof(uint32_t)) {
        memcpy(&first, text.data, sizeof first);
        memcpy(&last, end - sizeof last, sizeof last);
    } else {
        first = (uint8_t)text.data[0] * 0x01010101U;
        last = (uint8_t)text.data[text.size / 2] * 0x0101U + (uint8_t)end[-1] * 0x01010000U;
    }
    return (byte_vector)(short_words){first, last, first, last};
}

ALWAYS_INLINE bool text_has(struct text text, byte_test *test)
{
    if (text.size <= VECTOR_SIZE)
        return text.size && vector_mask(test(vector_of_short_text(text)));
    byte_vector found = test(vector_load(text.data + text.size - VECTOR_SIZE));
    for (size_t at = 0; at + VECTOR_SIZE < text.size; at += VECTOR_SIZE)
        found |= test(vector_load(text.data + at));
    return vector_mask(found);
}
