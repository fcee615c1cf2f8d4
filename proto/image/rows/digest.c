/*
 * The digest of what an image answers, from which its version id is made. Each row is hashed by
 * itself and the hashes are added up, so the order of the rows, the dictionary and the index play
 * no part. Daemons of different releases must agree on it, so what is hashed here must never
 * change.
 */
#include <endian.h>

#include "proto/image/rows/row_hash.h"
#include "proto/image/rows/stack.h"

ALWAYS_INLINE uint64_t extend_by_cells(uint64_t hash, const struct dictionary *dictionary,
                                       struct payload payload)
{
    struct cell_reader cells = cells_of(payload);
    for (struct cell_value value; cells_next(&cells, dictionary, &value);)
        hash = row_hash_cell(hash, &value);
    return hash;
}

ALWAYS_INLINE uint64_t hash_record(struct record record, const struct dictionary *dictionary,
                                   bool collected)
{
    uint64_t hash =
        row_hash_notes(row_hash_key(record.key.text, record.key.bare), record.key.notes);
    if (!collected)
        return extend_by_cells(hash, dictionary, record.payload);
    for (struct payload row; payload_next(&record.payload, &row);)
        hash = extend_by_cells(row_hash_file_row(hash), dictionary, row);
    return hash;
}

uint64_t record_hash(struct record record, const struct dictionary *dictionary, bool collected)
{
    return hash_record(record, dictionary, collected);
}

/* The sum over a plain layer's own records, without its tombstones. */
static uint64_t layer_sum(const struct row_layout *layout)
{
    bool collected = layout->header->flags & IMAGE_COLLECTED;
    const char *at = layout->base + layout->header->records.offset;
    const char *end = at + layout->header->records.size;
    uint64_t sum = 0;
    while (at < end) {
        struct record record = record_at(at);
        if (!key_is_removal(&record.key))
            sum += hash_record(record, &layout->dictionary, collected);
        at = record.end;
    }
    return sum;
}

uint64_t rows_sum(const struct image *image)
{
    const struct row_layout *top = row_top_layer(image);
    if (top->header->format > 1)
        return top->header->sum;
    return image_bytes_check(top->bytes, 0, top->bytes->text.size) ? layer_sum(top) : 0;
}

struct digest row_image_digest(const struct image *image)
{
    const struct row_layout *layout = row_top_layer(image);
    uint64_t sum = rows_sum(image);
    uint32_t rules = layout->header->flags & IMAGE_RULES;
    uint64_t facts[] = {htole64(sum), htole64(image->rows), htole64(rules),
                        htole64(image->key_count), htole64(image->value_column)};
    struct digest digest = digest_of((struct text){(const char *)facts, sizeof facts});
    if (image_asked_columns(image) > 1)
        digest_extend(&digest, image->key_separator);
    for (uint32_t column = 0; column < image->column_count; column++)
        digest_extend(&digest, image->column_names[column]);
    return digest;
}
