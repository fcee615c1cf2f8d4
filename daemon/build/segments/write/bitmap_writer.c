/*
 * Writes the same bytes as CRoaring gives after run_optimize, straight from the sorted rows. Its
 * frozen form has the containers' contents sorted by type, then their descriptions:
 *
 *     | bitsets | runs | arrays | keys 2 each | counts 2 each | types 1 each | header 4 |
 */
#include "daemon/build/segments/write/bitmap_writer.h"

enum { LARGEST_ARRAY = 4096 };

_Static_assert(LARGEST_BITMAP <= UINT16_MAX, "a shape holds any size");

/* The rows that share their upper 16 bits. */
struct bitmap_container {
    const uint32_t *rows;
    size_t count;
    size_t runs;
    enum container_type type;
};

/* Takes the first container's rows, and chooses the type in which they are smallest. */
static struct bitmap_container first_container(const uint32_t *rows, size_t count)
{
    struct bitmap_container container = {rows, 1, 1, TYPE_RUNS};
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

static char *put_bitset(char *at, const struct bitmap_container *container)
{
    uint64_t words[CONTAINER_WORDS] = {0};
    for (size_t i = 0; i < container->count; i++)
        words[(uint16_t)container->rows[i] / 64] |= (uint64_t)1 << container->rows[i] % 64;
    return mempcpy(at, words, sizeof words);
}

static char *put_runs(char *at, const struct bitmap_container *container)
{
    const uint32_t *rows = container->rows;
    for (size_t first = 0, last = 0; first < container->count; first = ++last) {
        while (last + 1 < container->count && rows[last + 1] == rows[last] + 1)
            last++;
        at = put_16(put_16(at, rows[first]), last - first);
    }
    return at;
}

static char *put_array(char *at, const struct bitmap_container *container)
{
    const uint32_t *end = container->rows + container->count;
    for (const uint32_t *row = container->rows; row < end; row++)
        at = put_16(at, *row);
    return at;
}

static char *put_contents(char *at, const struct bitmap_container *containers, size_t count)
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

static char *put_descriptions(char *at, const struct bitmap_container *containers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        at = put_16(at, containers[i].rows[0] / CONTAINER_ROWS);
    for (size_t i = 0; i < count; i++)
        at = put_16(at,
                    containers[i].type == TYPE_RUNS ? containers[i].runs : containers[i].count - 1);
    for (size_t i = 0; i < count; i++)
        *at++ = (char)containers[i].type;
    uint32_t header = (uint32_t)count << BITMAP_COUNT_SHIFT | BITMAP_COOKIE;
    return mempcpy(at, &header, sizeof header);
}

struct bitmap_shape bitmap_write(struct output *out, const uint32_t *rows, size_t count)
{
    struct bitmap_container containers[BITMAP_CONTAINERS];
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
