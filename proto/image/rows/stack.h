/*
 * A rows image as a stack of layers. Of the records with one key, the one in the highest layer
 * counts and hides the others. If that is a tombstone, the table has no such row.
 *
 * A layer refers to those below it by key alone. So any run of layers can be merged into one, or
 * one of them be packed, and the layers above stay valid.
 */
#pragma once

#include "proto/image/rows/layout.h"

/* As probe_next, in a layer whose blocks may need a check. `probe` starts with only its hash. */
uint64_t layer_probe_next(const struct row_layout *layer, struct index_probe *probe);

/* The offset of the layer's record with this key, a tombstone too, or 0. */
uint64_t layer_find(const struct row_layout *layer, struct text key, uint64_t hash);

/* Whether this record is a row of the table: neither a tombstone nor hidden. */
bool stack_has_row(const struct image *image, row_id row, struct buffer *scratch);

/* As `next`, but it also gives the tombstones that no higher layer hides. */
row_id stack_next_record(const struct image *image, struct row_cursor *cursor,
                         struct buffer *scratch);

/* The cursor of a walk that has just passed this record of the base. */
struct row_cursor rows_cursor_after(const struct image *image, row_id row);

/* Whether `image` is one layer on top of the rows of `earlier`. Either may be of any kind. */
bool rows_extend(const struct image *image, const struct image *earlier);

ALWAYS_INLINE bool rows_is_tombstone(const struct image *image, row_id row)
{
    const struct row_layout *layer = row_layer(image, row);
    if (LIKELY(!(layer->header->flags & IMAGE_TOMBSTONES)))
        return false;
    struct record record = record_at(layer->base + row_offset(row));
    return key_is_removal(&record.key);
}

/* As `find`, but it takes keys in their stored form and ignores a record's other names. */
void rows_find_keys(const struct image *image, const struct text *keys, size_t count, row_id *rows);

/* Whether the row's key has these parts, apart from its range. */
bool rows_have_parts(const struct image *image, row_id row, const struct text *parts, bool by_value,
                     struct buffer *scratch);

/* The record in its plain form: no cell is a code or packed, and a row of one string in the first
 * column is a lone string. So equal rows have equal bytes. It lies in the image or in `scratch`,
 * which is overwritten. If `scratch->failed` is set afterwards, it must not be used. */
struct record rows_unpack(const struct image *image, row_id row, struct buffer *scratch);

/* The same for the key alone, as it is looked up. */
struct text rows_unpack_key(const struct image *image, row_id row, struct buffer *scratch);

/* What a record adds to the sum in a layer's header. A plain one needs no `dictionary`. */
uint64_t record_hash(struct record record, const struct dictionary *dictionary, bool collected);

/* The sum in the header of the highest layer. For format 1, which has none, it reads every row. */
uint64_t rows_sum(const struct image *image);
