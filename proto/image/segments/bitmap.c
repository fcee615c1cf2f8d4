#include "proto/image/segments/bitmap.h"

#include <roaring/roaring.h>
#include <stdalign.h>

enum { READ_AT_ONCE = 256 };

static uint16_t number_at(const char *list, size_t index)
{
    uint16_t number;
    memcpy(&number, list + index * sizeof number, sizeof number);
    return number;
}

/* CRoaring takes it for granted that no container is empty, and that no run passes the end. */
static bool is_container(enum container_type type, struct text contents)
{
    if (type == TYPE_BITSET)
        return contents.data[0] || memcmp(contents.data, contents.data + 1, BITSET_SIZE - 1) != 0;
    for (size_t i = 0; type == TYPE_RUNS && i < contents.size / sizeof(uint16_t); i += 2)
        if (number_at(contents.data, i) + number_at(contents.data, i + 1) > UINT16_MAX)
            return false;
    return contents.size > 0;
}

static size_t container_size(enum container_type type, size_t count)
{
    return type == TYPE_BITSET ? BITSET_SIZE : type == TYPE_RUNS ? 4 * count : 2 * (count + 1);
}

bool bitmap_is_well_formed(const char *bitmap, struct bitmap_shape shape)
{
    static const enum container_type order[] = {TYPE_BITSET, TYPE_RUNS, TYPE_ARRAY};
    uint32_t header;
    if (shape.size < sizeof header || shape.size > LARGEST_BITMAP)
        return false;
    memcpy(&header, bitmap + shape.size - sizeof header, sizeof header);
    size_t count = header >> BITMAP_COUNT_SHIFT;
    size_t end_size = count * CONTAINER_DESCRIPTION_SIZE + sizeof header;
    if (header % (1 << BITMAP_COUNT_SHIFT) != BITMAP_COOKIE || count > BITMAP_CONTAINERS ||
        shape.plain_containers > count || end_size > shape.size)
        return false;
    const char *keys = bitmap + shape.size - end_size;
    const char *counts = keys + 2 * count;
    const char *types = counts + 2 * count;
    for (size_t i = 0; i < count; i++)
        if (types[i] < TYPE_BITSET || types[i] > TYPE_RUNS ||
            number_at(keys, i) >= (i + 1 < count ? number_at(keys, i + 1) : BITMAP_CONTAINERS) ||
            (i < shape.plain_containers && (types[i] != TYPE_BITSET || number_at(keys, i) != i)))
            return false;
    for (const enum container_type *type = order; type < order + COUNT_OF(order); type++) {
        for (size_t i = 0; i < count; i++) {
            if (types[i] != (char)*type)
                continue;
            struct text contents = {bitmap, container_size(*type, number_at(counts, i))};
            if (contents.size > (size_t)(keys - bitmap) || !is_container(*type, contents))
                return false;
            bitmap += contents.size;
        }
    }
    return bitmap == keys;
}

static void add_plain(uint64_t *restrict words, const char *restrict plain)
{
    for (size_t i = 0; i < CONTAINER_WORDS; i++) {
        uint64_t word;
        memcpy(&word, plain + i * sizeof word, sizeof word);
        words[i] |= word;
    }
}

/* CRoaring reads a copy, since a file could change between the check and the walk. */
static bool add_others(uint64_t words[BITMAP_WORDS], const char *bitmap, struct bitmap_shape shape,
                       struct error *err)
{
    alignas(BITMAP_ALIGNMENT) char copy[LARGEST_BITMAP];
    if (shape.size > sizeof copy || !bitmap_is_well_formed(memcpy(copy, bitmap, shape.size), shape))
        return error_set(err, ERROR_DISK, "a bitmap of this version is damaged");
    const roaring_bitmap_t *view = roaring_bitmap_frozen_view(copy, shape.size);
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

bool bitmap_add_to(uint64_t words[BITMAP_WORDS], const char *bitmap, struct bitmap_shape shape,
                   struct error *err)
{
    size_t plain = shape.plain_containers;
    size_t plain_size = plain * (BITSET_SIZE + CONTAINER_DESCRIPTION_SIZE) + BITMAP_HEADER_SIZE;
    if ((plain > BITMAP_CONTAINERS || shape.size != plain_size) &&
        !add_others(words, bitmap, shape, err))
        return false;
    for (size_t i = 0; i < plain; i++)
        add_plain(words + i * CONTAINER_WORDS, bitmap + i * BITSET_SIZE);
    return true;
}
