#include "proto/image/segments/bitmap.h"

struct stored_container {
    enum container_type type;
    size_t key; /* which CONTAINER_ROWS rows it is of */
    struct text contents;
};

struct container_list {
    struct stored_container each[BITMAP_CONTAINERS];
    size_t count;
};

static uint16_t number_at(const char *list, size_t index)
{
    uint16_t number;
    memcpy(&number, list + index * sizeof number, sizeof number);
    return number;
}

static size_t container_size(enum container_type type, size_t count)
{
    return type == TYPE_BITSET ? BITSET_SIZE : type == TYPE_RUNS ? 4 * count : 2 * (count + 1);
}

/* Whether the containers' contents, which are sorted by type, fill exactly these bytes. */
static bool place_contents(struct container_list *list, struct text bytes)
{
    static const enum container_type order[] = {TYPE_BITSET, TYPE_RUNS, TYPE_ARRAY};
    size_t at = 0;
    for (const enum container_type *type = order; type < order + COUNT_OF(order); type++) {
        for (size_t i = 0; i < list->count && at <= bytes.size; i++) {
            if (list->each[i].type != *type)
                continue;
            list->each[i].contents.data = bytes.data + at;
            at += list->each[i].contents.size;
        }
    }
    return at == bytes.size;
}

/* Each description is read once, since a file could change between a check and a second read. */
static bool list_containers(const char *bitmap, struct bitmap_shape shape,
                            struct container_list *list)
{
    uint32_t header;
    if (shape.size < sizeof header)
        return false;
    memcpy(&header, bitmap + shape.size - sizeof header, sizeof header);
    size_t count = list->count = header >> BITMAP_COUNT_SHIFT;
    size_t end_size = count * CONTAINER_DESCRIPTION_SIZE + sizeof header;
    if (header % (1 << BITMAP_COUNT_SHIFT) != BITMAP_COOKIE || count > BITMAP_CONTAINERS ||
        shape.plain_containers > count || end_size > shape.size)
        return false;
    const char *keys = bitmap + shape.size - end_size;
    const char *counts = keys + 2 * count;
    const char *types = counts + 2 * count;
    for (size_t i = 0, least = 0; i < count; i++) {
        enum container_type type = (uint8_t)types[i];
        size_t key = number_at(keys, i);
        if (type < TYPE_BITSET || type > TYPE_RUNS || key < least || key >= BITMAP_CONTAINERS ||
            (i < shape.plain_containers && (type != TYPE_BITSET || key != i)))
            return false;
        list->each[i] = (struct stored_container){
            type, key, {bitmap, container_size(type, number_at(counts, i))}};
        least = key + 1;
    }
    return place_contents(list, text_between(bitmap, keys));
}

static void add_bitset(uint64_t *restrict words, const char *restrict bitset)
{
    for (size_t i = 0; i < CONTAINER_WORDS; i++) {
        uint64_t word;
        memcpy(&word, bitset + i * sizeof word, sizeof word);
        words[i] |= word;
    }
}

static void add_array(uint64_t *words, struct text array)
{
    for (size_t i = 0; i < array.size / sizeof(uint16_t); i++) {
        unsigned row = number_at(array.data, i);
        words[row / 64] |= (uint64_t)1 << row % 64;
    }
}

/* A run is its first row, and how many follow that. False if one passes the container's end. */
static bool add_runs(uint64_t *words, struct text runs)
{
    for (size_t i = 0; i < runs.size / sizeof(uint16_t); i += 2) {
        unsigned first = number_at(runs.data, i);
        unsigned last = first + number_at(runs.data, i + 1);
        if (last >= CONTAINER_ROWS)
            return false;
        uint64_t bits = UINT64_MAX << first % 64;
        for (unsigned word = first / 64; word < last / 64; word++, bits = UINT64_MAX)
            words[word] |= bits;
        words[last / 64] |= bits & UINT64_MAX >> (63 - last % 64);
    }
    return true;
}

bool bitmap_add_to(uint64_t words[BITMAP_WORDS], const char *bitmap, struct bitmap_shape shape)
{
    struct container_list list;
    if (!list_containers(bitmap, shape, &list))
        return false;
    for (const struct stored_container *one = list.each; one < list.each + list.count; one++) {
        uint64_t *own = words + one->key * CONTAINER_WORDS;
        if (one->type == TYPE_BITSET)
            add_bitset(own, one->contents.data);
        else if (one->type == TYPE_ARRAY)
            add_array(own, one->contents);
        else if (!add_runs(own, one->contents))
            return false;
    }
    return true;
}
