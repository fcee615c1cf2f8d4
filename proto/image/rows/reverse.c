/* Finds rows by value. Each layer has a reverse index of its own, and their results are merged. */
#include "proto/image/rows/reverse.h"

#include "proto/image/rows/checked.h"
#include "proto/image/rows/stack.h"

/* How many rows of a group have their records on the way from memory. */
enum { ROWS_AHEAD = 8 };

/* The offset of format 1's first pair that is not less than `bound`. */
static uint64_t first_pair_from(const struct row_layout *layer, struct sort_pair bound)
{
    struct row_section section = layer->header->reverse;
    uint64_t low = 0;
    for (uint64_t high = section.size / sizeof bound; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        uint64_t offset = section.offset + middle * sizeof bound;
        if (!image_bytes_check(layer->bytes, offset, sizeof bound))
            return section.offset;
        struct sort_pair pair = reverse_pair_at(layer, offset);
        if (pair.major != bound.major ? pair.major < bound.major : pair.minor < bound.minor)
            low = middle + 1;
        else
            high = middle;
    }
    return section.offset + low * sizeof bound;
}

/* No record starts at 0 or at ROW_MASK, so these two bounds enclose the value's pairs. */
static struct reverse_run find_pairs(const struct row_layout *layer, struct sort_pair hash)
{
    return (struct reverse_run){
        NO_ROW, first_pair_from(layer, (struct sort_pair){hash.major, hash.minor & ~ROW_MASK}),
        first_pair_from(layer, (struct sort_pair){hash.major, hash.minor | ROW_MASK})};
}

static bool record_has_value(const struct row_layout *layer, uint64_t offset, struct text value,
                             struct buffer *scratch)
{
    const struct row_header *header = layer->header;
    if (header->flags & IMAGE_COLLECTED || !layer_check_record(layer, offset, &(uint64_t){0}))
        return false;
    const struct dictionary *dictionary = layer_dictionary(layer);
    struct cell_reader cells = cells_of(record_payload(layer->base + offset));
    struct cell_value cell;
    if (!cells_seek(&cells, dictionary, header->value_column - header->key_count, &cell))
        return false;
    const struct codec *codec = cells_codec(&cells, dictionary, &cell);
    if (!codec)
        return bytes_equal(cell.text, value);
    scratch->size = 0;
    codec_append(scratch, codec, cell.text);
    return bytes_equal(buffer_text(scratch), value);
}

/* Gives a value's only record as the run's head, or else the rows of its group. */
static struct reverse_run find_run(const struct row_layout *layer, const struct hash_index *index,
                                   struct sort_pair hash, struct text value, struct buffer *scratch)
{
    if (!index->count)
        return layer->header->format == 1 ? find_pairs(layer, hash) : (struct reverse_run){0};
    struct index_probe probe = {.hash = hash.major};
    for (uint64_t offset; (offset = layer_index_next(layer, index, &probe));) {
        if (offset < layer->header->reverse.offset) {
            if (record_has_value(layer, offset, value, scratch))
                return (struct reverse_run){.head = offset};
        } else if (image_bytes_check(layer->bytes, offset, sizeof hash) &&
                   reverse_same_value(reverse_pair_at(layer, offset), hash)) {
            return reverse_group_rows(layer, offset);
        }
    }
    return (struct reverse_run){0};
}

/* Asks for the values' buckets, and then for what their first candidates name. */
static void prefetch_candidates(const struct row_layout *layer, const struct hash_index *index,
                                const struct sort_pair *hashes, size_t count)
{
    if (!index->count || image_bytes_need_check(layer->bytes))
        return;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(index_home(index, hashes[i].major));
    for (size_t i = 0; i < count; i++) {
        struct index_probe probe = probe_start(index, hashes[i].major);
        if (probe.matches)
            layer_prefetch_record(layer, probe_take(index, &probe));
        else
            __builtin_prefetch(index_after(index, probe.bucket));
    }
}

/* Asks for the records of a run's rows, from the `first` to before the `last`. */
static void prefetch_rows(const struct row_layout *layer, const struct reverse_run *run,
                          size_t first, size_t last)
{
    size_t size = reverse_row_size(layer);
    for (size_t i = first; i < last && run->position + i * size < run->end; i++)
        layer_prefetch_record(layer, reverse_row_at(layer, run->position + i * size));
}

/* Moves one layer's head on to its next row that the table has. */
static void advance_head(const struct image *image, struct reverse_run *run, size_t number,
                         struct buffer *scratch)
{
    const struct row_layout *layer = &row_image_of(image)->layers[number];
    size_t size = reverse_row_size(layer);
    while (run->position < run->end && image_bytes_check(layer->bytes, run->position, size)) {
        uint64_t offset = reverse_row_at(layer, run->position);
        prefetch_rows(layer, run, ROWS_AHEAD, ROWS_AHEAD + 1);
        run->position += size;
        if (!offset || !layer_check_record(layer, offset, &(uint64_t){0}))
            break;
        run->head = row_in_layer(number, offset);
        if (stack_has_row(image, run->head, scratch))
            return;
    }
    run->head = NO_ROW;
}

static void find_in_layer(const struct image *image, size_t number, const struct text *values,
                          const struct sort_pair *hashes, size_t count,
                          struct reverse_cursor *cursors, struct buffer *scratch)
{
    const struct row_layout *layer = &row_image_of(image)->layers[number];
    const struct hash_index index = reverse_index_of(layer->base, layer->header);
    prefetch_candidates(layer, &index, hashes, count);
    for (size_t i = 0; i < count; i++) {
        struct reverse_run *run = &cursors[i].runs[number];
        *run = find_run(layer, &index, hashes[i], values[i], scratch);
        prefetch_rows(layer, run, 0, ROWS_AHEAD);
    }
    for (size_t i = 0; i < count; i++) {
        struct reverse_run *run = &cursors[i].runs[number];
        if (run->head && stack_has_row(image, row_in_layer(number, run->head), scratch))
            run->head = row_in_layer(number, run->head);
        else
            advance_head(image, run, number, scratch);
    }
}

void rows_reverse_find(const struct image *image, const struct text *values, size_t count,
                       struct reverse_cursor *cursors, struct buffer *scratch)
{
    struct sort_pair hashes[IMAGE_WINDOW];
    for (size_t i = 0; i < count; i++)
        hashes[i] = reverse_hash(values[i], row_top_layer(image)->index.seed);
    for (size_t number = 0; count && number < image->layer_count; number++)
        find_in_layer(image, number, values, hashes, count, cursors, scratch);
}

static bool sorts_before(const struct image *image, row_id a, row_id b, struct buffer *scratch)
{
    scratch->size = 0;
    rows_write_key(image, a, scratch);
    size_t middle = scratch->size;
    rows_write_key(image, b, scratch);
    struct text both = buffer_text(scratch);
    return text_compare((struct text){both.data, middle},
                        (struct text){both.data + middle, both.size - middle}) < 0;
}

row_id rows_reverse_next(const struct image *image, struct reverse_cursor *cursor,
                         struct buffer *scratch)
{
    row_id first = NO_ROW;
    for (size_t number = 0; number < image->layer_count; number++) {
        row_id head = cursor->runs[number].head;
        if (head && (!first || sorts_before(image, head, first, scratch)))
            first = head;
    }
    if (first)
        advance_head(image, &cursor->runs[row_layer_number(first)], row_layer_number(first),
                     scratch);
    return first;
}
