#include "proto/image/rows/stack.h"

#include "proto/image/rows/hash.h"
#include "proto/image/rows/stored_key.h"

uint64_t layer_probe_next(const struct row_layout *layer, struct index_probe *probe)
{
    const struct hash_index *index = &layer->index;
    while (!probe->matches) {
        if (probe->bucket && !probe_overflows(probe))
            return 0;
        probe->bucket =
            probe->bucket ? index_after(index, probe->bucket) : index_home(index, probe->hash);
        if (!layer_check_bucket(layer, probe->bucket))
            return 0;
        probe->matches = bucket_match(probe->bucket, hash_tag(probe->hash));
    }
    uint64_t offset = probe_take(index, probe);
    return layer_check_record(layer, offset, &(uint64_t){0}) ? offset : 0;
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

/* The record with this key in the highest of the layers from `first` up to `end`. */
static row_id find_highest(const struct row_image *stack, struct text key, size_t first, size_t end)
{
    uint64_t hash = hash_text(key, stack->layers[0].index.seed);
    while (end-- > first) {
        const struct row_layout *layer = &stack->layers[end];
        if (LIKELY(!image_bytes_need_check(layer->bytes)) && !index_may_have(&layer->index, hash))
            continue;
        uint64_t offset = layer_find(layer, key, hash);
        if (offset)
            return row_in_layer(end, offset);
    }
    return NO_ROW;
}

bool rows_is_tombstone(const struct image *image, row_id row)
{
    const struct row_layout *layer = row_layer(image, row);
    if (!(layer->header->flags & IMAGE_TOMBSTONES))
        return false;
    struct record record = record_at(layer->base + row_offset(row));
    return key_is_removal(&record.key);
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
static row_id next_stored(const struct row_image *stack, struct row_cursor *cursor)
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
row_id stack_next_record(const struct image *image, struct row_cursor *cursor,
                         struct buffer *scratch)
{
    const struct row_image *stack = row_image_of(image);
    row_id row;
    while ((row = next_stored(stack, cursor)) && image->layer_count > 1) {
        struct text key = rows_unpack_key(image, row, scratch);
        if (!cursor->part || !find_highest(stack, key, 0, cursor->part))
            return find_highest(stack, key, cursor->part + 1, image->layer_count) ?: row;
    }
    return row;
}

row_id rows_next(const struct image *image, struct row_cursor *cursor, struct buffer *scratch)
{
    row_id row;
    while ((row = stack_next_record(image, cursor, scratch)) && rows_is_tombstone(image, row))
        ;
    return row;
}
