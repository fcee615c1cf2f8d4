/* A mark is the id of a key's lowest record, since that is where a walk visits the key. */
#include "proto/image/rows/differences.h"

#include <stdlib.h>

#include "proto/image/rows/checked.h"
#include "proto/image/rows/hash.h"
#include "proto/image/rows/stack.h"

static bool answer_alike(const struct image *a, const struct image *b)
{
    if (a->ops->next != rows_next || b->ops != a->ops || a->column_count != b->column_count ||
        a->key_count != b->key_count || a->value_column != b->value_column ||
        !text_equal(a->key_separator, b->key_separator) ||
        (row_top_layer(a)->header->flags ^ row_top_layer(b)->header->flags) & IMAGE_RULES)
        return false;
    for (uint32_t column = 0; column < a->column_count; column++)
        if (!text_equal(a->column_names[column], b->column_names[column]))
            return false;
    return true;
}

/* By their sum, as version ids do, so that it does not matter how each was packed or merged. */
static bool have_same_rows(const struct diverged_image *pair)
{
    const struct row_header *a =
        row_image_of(pair[0].image)->layers[pair[0].common_layers - 1].header;
    const struct row_header *b =
        row_image_of(pair[1].image)->layers[pair[1].common_layers - 1].header;
    return a->format > 1 && b->format > 1 && a->rows == b->rows && a->sum == b->sum;
}

static uint64_t count_own_records(const struct diverged_image *side)
{
    uint64_t count = 0;
    for (size_t i = side->common_layers; i < side->image->layer_count; i++)
        count += row_image_of(side->image)->layers[i].header->record_count;
    return count;
}

bool rows_diverge(struct diverged_image *pair, uint64_t *records)
{
    if (!answer_alike(pair[0].image, pair[1].image))
        return false;
    for (size_t first = pair[0].image->layer_count; first > 0; first--) {
        for (size_t second = pair[1].image->layer_count; second > 0; second--) {
            pair[0].common_layers = first;
            pair[1].common_layers = second;
            if (have_same_rows(pair)) {
                *records = count_own_records(&pair[0]) + count_own_records(&pair[1]);
                return true;
            }
        }
    }
    return false;
}

static row_id find_lowest(const struct image *image, struct text key)
{
    const struct row_layout *layers = row_image_of(image)->layers;
    uint64_t hash = hash_text(key, layers[0].index.seed);
    for (size_t number = 0; number < image->layer_count; number++) {
        uint64_t offset = layer_find(&layers[number], key, hash);
        if (offset)
            return row_in_layer(number, offset);
    }
    return NO_ROW;
}

/* Marks in `image` the keys of one layer of `source`. Returns how many it has found. */
static size_t mark_layer(const struct image *source, size_t number, const struct image *image,
                         uint64_t *marks, struct buffer *scratch)
{
    const struct row_layout *layer = &row_image_of(source)->layers[number];
    uint64_t offset = layer->header->records.offset, checked = 0;
    uint64_t end = offset + layer->header->records.size;
    size_t count = 0;
    for (uint64_t left = layer->header->record_count;
         left && offset < end && layer_check_record(layer, offset, &checked); left--) {
        marks[count] =
            find_lowest(image, rows_unpack_key(source, row_in_layer(number, offset), scratch));
        count += marks[count] != NO_ROW;
        offset = (uint64_t)(record_at(layer->base + offset).end - layer->base);
    }
    return count;
}

static int compare_marks(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

size_t rows_mark_differences(const struct diverged_image *pair, const struct image *image,
                             uint64_t *marks, struct buffer *scratch)
{
    size_t count = 0, distinct = 0;
    for (const struct diverged_image *side = pair; side < pair + 2; side++)
        for (size_t i = side->common_layers; i < side->image->layer_count; i++)
            count += mark_layer(side->image, i, image, marks + count, scratch);
    qsort(marks, count, sizeof *marks, compare_marks);
    for (size_t i = 0; i < count; i++)
        if (!distinct || marks[i] != marks[distinct - 1])
            marks[distinct++] = marks[i];
    return distinct;
}

row_id rows_at_mark(const struct image *image, uint64_t mark, struct buffer *scratch)
{
    struct row_cursor cursor = {.part = row_layer_number(mark),
                                .position = row_offset(mark) -
                                            row_layer(image, mark)->header->records.offset};
    row_id row = stack_next_record(image, &cursor, scratch);
    return row == NO_ROW || rows_is_tombstone(image, row) ? NO_ROW : row;
}
