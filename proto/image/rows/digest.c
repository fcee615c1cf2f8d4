/*
 * The digest of what an image answers, from which its version id is made. Each row is hashed by
 * itself and the hashes are added up, so the order of the rows, the dictionary and the index play
 * no part. Daemons of different releases must agree on it, so what is hashed here must never
 * change.
 */
#include <endian.h>

#include "proto/image/rows/hash.h"
#include "proto/image/rows/stack.h"

/* What a hashed text is. The tags of cells follow, two for each column. */
enum { TAG_KEY, TAG_BARE_KEY, TAG_NOTE, TAG_FILE_ROW = TAG_NOTE + 8, TAG_CELL };

/* The multiplier keeps a small change of the tag from cancelling a small change of the text. */
ALWAYS_INLINE uint64_t extend(uint64_t hash, uint64_t tag, struct text text)
{
    return hash_text(text, hash + tag * 0x9e3779b97f4a7c15);
}

ALWAYS_INLINE uint64_t extend_by_cells(uint64_t hash, const struct dictionary *dictionary,
                                       struct payload payload)
{
    struct cell_reader cells = cells_of(payload);
    for (struct cell_value value; cells_next(&cells, dictionary, &value);)
        hash = extend(hash, TAG_CELL + 2 * (uint64_t)value.slot + value.string, value.text);
    return hash;
}

ALWAYS_INLINE uint64_t hash_record(struct record record, const struct dictionary *dictionary,
                                   bool collected)
{
    uint64_t hash = extend(0, record.key.bare ? TAG_BARE_KEY : TAG_KEY, record.key.text);
    /* The notes lie in the order in which the key's duplicates came, which changes no answer. */
    uint64_t notes = 0;
    for (struct key_note note; UNLIKELY(note_next(&record.key.notes, &note));)
        notes += extend(hash, TAG_NOTE + note.kind, note.text);
    hash += notes;
    if (!collected)
        return extend_by_cells(hash, dictionary, record.payload);
    for (struct payload row; payload_next(&record.payload, &row);)
        hash = extend_by_cells(extend(hash, TAG_FILE_ROW, TEXT("")), dictionary, row);
    return hash;
}

uint64_t record_hash(struct record record, const struct dictionary *dictionary, bool collected)
{
    return hash_record(record, dictionary, collected);
}

uint64_t layer_sum(const struct row_layout *layout)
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
