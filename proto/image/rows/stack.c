#include "proto/image/rows/stack.h"

#include "proto/image/rows/hash.h"
#include "proto/image/rows/stored_key.h"

enum { READ_AHEAD = 1024 };

uint64_t layer_probe_next(const struct row_layout *layer, struct index_probe *probe)
{
    uint64_t offset = layer_index_next(layer, &layer->index, probe);
    return offset && layer_check_record(layer, offset, &(uint64_t){0}) ? offset : 0;
}

uint64_t layer_find(const struct row_layout *layer, struct text key, uint64_t hash)
{
    struct index_probe probe = {.hash = hash};
    uint64_t offset;
    while ((offset = layer_probe_next(layer, &probe)) &&
           !stored_key_equals(layer_key_form(layer), layer->base + offset, key))
        ;
    return offset;
}

ALWAYS_INLINE bool layer_may_have(const struct row_layout *layer, uint64_t hash, uint64_t bits)
{
    if (UNLIKELY(image_bytes_need_check(layer->bytes)))
        return true;
    return layer->filter.words ? filter_may_have(layer->filter, hash, bits)
                               : index_may_have(&layer->index, hash);
}

/* The record with this key in the highest of the layers from `first` up to `end`. */
static row_id find_highest(const struct row_image *stack, struct text key, size_t first, size_t end)
{
    uint64_t hash = hash_text(key, stack->layers[0].index.seed);
    uint64_t bits = filter_bits(hash);
    while (end-- > first) {
        const struct row_layout *layer = &stack->layers[end];
        uint64_t offset = layer_may_have(layer, hash, bits) ? layer_find(layer, key, hash) : 0;
        if (offset)
            return row_in_layer(end, offset);
    }
    return NO_ROW;
}

bool stack_has_row(const struct image *image, row_id row, struct buffer *scratch)
{
    size_t above = row_layer_number(row) + 1;
    return !rows_is_tombstone(image, row) &&
           (above == image->layer_count ||
            !find_highest(row_image_of(image), rows_unpack_key(image, row, scratch), above,
                          image->layer_count));
}

/* The next record of any layer, from the lowest up, whether it is hidden or not. */
ALWAYS_INLINE row_id next_stored(const struct row_image *stack, struct row_cursor *cursor)
{
    for (; cursor->part < stack->view.layer_count;
         *cursor = (struct row_cursor){.part = cursor->part + 1}) {
        const struct row_layout *layer = &stack->layers[cursor->part];
        if (cursor->position >= layer->header->records.size)
            continue;
        uint64_t offset = layer->header->records.offset + cursor->position;
        if (!layer_check_record(layer, offset, &cursor->checked))
            return NO_ROW;
        const char *start = layer->base + offset;
        __builtin_prefetch(start + READ_AHEAD);
        cursor->position += (uint64_t)(record_at(start).end - start);
        return row_in_layer(cursor->part, offset);
    }
    return NO_ROW;
}

struct row_cursor rows_cursor_after(const struct image *image, row_id row)
{
    struct row_cursor cursor = {.position = row - row_layer(image, row)->header->records.offset};
    next_stored(row_image_of(image), &cursor);
    return cursor;
}

/* A key is visited where its lowest record lies, so a row that changes keeps its place. */
static __attribute__((noinline)) row_id
next_of_several(const struct image *image, struct row_cursor *cursor, struct buffer *scratch)
{
    const struct row_image *stack = row_image_of(image);
    for (row_id row; (row = next_stored(stack, cursor));) {
        struct text key = rows_unpack_key(image, row, scratch);
        if (!cursor->part || !find_highest(stack, key, 0, cursor->part))
            return find_highest(stack, key, cursor->part + 1, image->layer_count) ?: row;
    }
    return NO_ROW;
}

row_id stack_next_record(const struct image *image, struct row_cursor *cursor,
                         struct buffer *scratch)
{
    return image->layer_count == 1 ? next_stored(row_image_of(image), cursor)
                                   : next_of_several(image, cursor, scratch);
}

row_id rows_next(const struct image *image, struct row_cursor *cursor, struct buffer *scratch)
{
    row_id row;
    while ((row = stack_next_record(image, cursor, scratch)) && rows_is_tombstone(image, row))
        ;
    return row;
}
