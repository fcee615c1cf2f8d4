/*
 * The digest of what a table answers, which is its version id. Each row is hashed by itself and the
 * hashes are added up, so the order of the rows, the dictionary and the index play no part. Daemons
 * of different releases must agree on it, so the spelling here never changes.
 */
#include <endian.h>

#include "proto/image/rows/hash.h"
#include "proto/image/rows/layout.h"

/* What a hashed text is. The tags of cells follow, two for each column. */
enum { TAG_KEY, TAG_BARE_KEY, TAG_NOTE, TAG_FILE_ROW = TAG_NOTE + 8, TAG_CELL };

/* The multiplier keeps a small change of the tag from cancelling a small change of the text. */
ALWAYS_INLINE uint64_t extend(uint64_t hash, uint64_t tag, struct text text)
{
    return hash_text(text, hash + tag * 0x9e3779b97f4a7c15);
}

ALWAYS_INLINE uint64_t extend_by_cells(uint64_t hash, const struct row_layout *layout,
                                       struct entry entry)
{
    struct cells cells = cells_of(entry);
    for (struct value value; cells_next(&cells, &layout->lexicon, &value);)
        hash = extend(hash, TAG_CELL + 2 * (uint64_t)value.slot + value.string, value.text);
    return hash;
}

ALWAYS_INLINE uint64_t hash_record(const struct row_layout *layout, struct record record,
                                   bool collected)
{
    uint64_t hash = extend(0, record.key.bare ? TAG_BARE_KEY : TAG_KEY, record.key.text);
    /* The notes lie in the order in which the key's duplicates came, which changes no answer. */
    uint64_t notes = 0;
    for (struct note note; UNLIKELY(note_next(&record.key.notes, &note));)
        notes += extend(hash, TAG_NOTE + note.kind, note.text);
    hash += notes;
    if (!collected)
        return extend_by_cells(hash, layout, record.entry);
    for (struct entry row; entry_next(&record.entry, &row);)
        hash = extend_by_cells(extend(hash, TAG_FILE_ROW, TEXT("")), layout, row);
    return hash;
}

static uint64_t sum_rows(const struct row_layout *layout)
{
    bool collected = layout->header->flags & IMAGE_COLLECTED;
    const char *at = layout->base + layout->header->records.offset;
    const char *end = at + layout->header->records.size;
    uint64_t sum = 0;
    while (at < end) {
        struct record record = record_at(at);
        sum += hash_record(layout, record, collected);
        at = record.end;
    }
    return sum;
}

struct digest row_image_digest(const struct image *table)
{
    const struct row_layout *layout = row_layout_of(table);
    uint32_t rules = layout->header->flags &
                     (IMAGE_INTEGER_KEYS | IMAGE_IGNORE_CASE | IMAGE_COLLECTED | IMAGE_REVERSIBLE);
    uint64_t facts[] = {htole64(sum_rows(layout)), htole64(table->rows), htole64(rules),
                        htole64(table->key_count), htole64(table->value_column)};
    struct digest digest = digest_of((struct text){(const char *)facts, sizeof facts});
    if (table->key_count > 1)
        digest = digest_chain(digest, digest_of(table->key_separator));
    for (uint32_t column = 0; column < table->column_count; column++)
        digest = digest_chain(digest, digest_of(table->column_names[column]));
    return digest;
}
