/*
 * The frozen form has the containers' contents sorted by type, then their descriptions:
 *
 *     | bitsets | runs | arrays | keys 2 each | counts 2 each | types 1 each | header 4 |
 */
#include "proto/image/segments/bitmap.h"

#include <roaring/roaring.h>

enum container_type { TYPE_BITSET = 1, TYPE_ARRAY = 2, TYPE_RUNS = 3 };

enum {
    LARGEST_ARRAY = 4096,
    BITSET_SIZE = CONTAINER_ROWS / 8,
    CONTAINER_WORDS = CONTAINER_ROWS / 64,
    HEADER_COOKIE = 13766,
    HEADER_COUNT_SHIFT = 15,
    LARGEST_BITMAP = BITMAP_CONTAINERS * (BITSET_SIZE + 5) + 4,
    READ_AT_ONCE = 256,
};

_Static_assert(LARGEST_BITMAP <= UINT16_MAX, "a shape holds any size");

/* The rows that share their upper 16 bits. */
struct container {
    const uint32_t *rows;
    size_t count;
    size_t runs;
    enum container_type type;
};

static struct container first_container(const uint32_t *rows, size_t count)
{
    struct container container = {rows, 1, 1, TYPE_RUNS};
    uint32_t last = rows[0] | UINT16_MAX;
    for (; container.count < count && rows[container.count] <= last; container.count++)
        container.runs += rows[container.count] != rows[container.count - 1] + 1;
    bool few = container.count <= LARGEST_ARRAY;
    if (2 + 4 * container.runs >= (few ? 2 + 2 * container.count : BITSET_SIZE))
        container.type = few ? TYPE_ARRAY : TYPE_BITSET;
    return container;
}

static char *put_16(char *at, size_t value)
{
    uint16_t narrow = (uint16_t)value;
    memcpy(at, &narrow, sizeof narrow);
    return at + sizeof narrow;
}

static char *put_bitset(char *at, const struct container *container)
{
    uint64_t words[CONTAINER_WORDS] = {0};
    for (size_t i = 0; i < container->count; i++)
        words[(uint16_t)container->rows[i] / 64] |= (uint64_t)1 << container->rows[i] % 64;
    return mempcpy(at, words, sizeof words);
}

static char *put_runs(char *at, const struct container *container)
{
    const uint32_t *rows = container->rows;
    for (size_t first = 0, last = 0; first < container->count; first = ++last) {
        while (last + 1 < container->count && rows[last + 1] == rows[last] + 1)
            last++;
        at = put_16(put_16(at, rows[first]), last - first);
    }
    return at;
}

static char *put_array(char *at, const struct container *container)
{
    const uint32_t *end = container->rows + container->count;
    for (const uint32_t *row = container->rows; row < end; row++)
        at = put_16(at, *row);
    return at;
}

static char *put_contents(char *at, const struct container *containers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (containers[i].type == TYPE_BITSET)
            at = put_bitset(at, &containers[i]);
    for (size_t i = 0; i < count; i++)
        if (containers[i].type == TYPE_RUNS)
            at = put_runs(at, &containers[i]);
    for (size_t i = 0; i < count; i++)
        if (containers[i].type == TYPE_ARRAY)
            at = put_array(at, &containers[i]);
    return at;
}

static char *put_descriptions(char *at, const struct container *containers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        at = put_16(at, containers[i].rows[0] / CONTAINER_ROWS);
    for (size_t i = 0; i < count; i++)
        at = put_16(at,
                    containers[i].type == TYPE_RUNS ? containers[i].runs : containers[i].count - 1);
    for (size_t i = 0; i < count; i++)
        *at++ = (char)containers[i].type;
    uint32_t header = (uint32_t)count << HEADER_COUNT_SHIFT | HEADER_COOKIE;
    return mempcpy(at, &header, sizeof header);
}

struct bitmap_shape bitmap_write(struct output *out, const uint32_t *rows, size_t count)
{
    struct container containers[BITMAP_CONTAINERS];
    struct bitmap_shape shape = {0};
    size_t used = 0;
    for (size_t at = 0; at < count; at += containers[used++].count) {
        containers[used] = first_container(rows + at, count - at);
        if (containers[used].type == TYPE_BITSET &&
            rows[at] / CONTAINER_ROWS == shape.plain_containers)
            shape.plain_containers++;
    }
    char *start = output_room(out, LARGEST_BITMAP);
    char *end = put_descriptions(put_contents(start, containers, used), containers, used);
    shape.size = (uint16_t)(end - start);
    out->size += shape.size;
    return shape;
}

static void add_plain(uint64_t *restrict words, const uint64_t *restrict plain)
{
    for (size_t i = 0; i < CONTAINER_WORDS; i++)
        words[i] |= plain[i];
}

bool bitmap_add_to(uint64_t words[BITMAP_WORDS], const char *bitmap, struct bitmap_shape shape,
                   struct error *err)
{
    for (size_t i = 0; i < shape.plain_containers; i++)
        add_plain(words + i * CONTAINER_WORDS, (const uint64_t *)(bitmap + i * BITSET_SIZE));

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
