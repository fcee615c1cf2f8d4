#include "proto/image/segments/bitmap.h"

#include <roaring/roaring.h>

enum { READ_AT_ONCE = 256 };

static void add_plain(uint64_t *restrict words, const uint64_t *restrict plain)
{
    for (size_t i = 0; i < CONTAINER_WORDS; i++)
        words[i] |= plain[i];
}

bool bitmap_add_to(uint64_t words[BITMAP_WORDS], const char *bitmap, struct bitmap_shape shape,
                   struct error *err)
{
    for (size_t i = 0; i < shape.plain_containers; i++)
        add_plain(words + i * CONTAINER_WORDS, (const uint64_t *)bitmap + i * CONTAINER_WORDS);

    const roaring_bitmap_t *view = roaring_bitmap_frozen_view(bitmap, shape.size);
    if (!view)
        return error_set(err, ERROR_OVERLOADED, "out of memory");
    roaring_uint32_iterator_t iterator;
    roaring_init_iterator(view, &iterator);
    roaring_move_uint32_iterator_equalorlarger(&iterator,
                                               (uint32_t)shape.plain_containers * CONTAINER_ROWS);
    while (iterator.has_value) {
        uint32_t rows[READ_AT_ONCE];
        uint32_t count = roaring_read_uint32_iterator(&iterator, rows, READ_AT_ONCE);
        for (uint32_t i = 0; i < count; i++)
            words[rows[i] / 64 % BITMAP_WORDS] |= (uint64_t)1 << rows[i] % 64;
    }
    roaring_bitmap_free(view);
    return true;
}
