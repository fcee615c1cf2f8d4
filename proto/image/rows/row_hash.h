/*
 * The steps of a record's hash, for the version id: its key, and then each cell in order. Daemons
 * of different releases must agree on it, so what is hashed here must never change.
 */
#pragma once

#include "proto/image/rows/cell.h"
#include "proto/image/rows/hash.h"

/* What a hashed text is. The tags of cells follow, two for each column. */
enum { TAG_KEY, TAG_BARE_KEY, TAG_NOTE, TAG_FILE_ROW = TAG_NOTE + 8, TAG_CELL };

/* The multiplier keeps a small change of the tag from cancelling a small change of the text. */
ALWAYS_INLINE uint64_t row_hash_extend(uint64_t hash, uint64_t tag, struct text text)
{
    return hash_text(text, hash + tag * 0x9e3779b97f4a7c15);
}

ALWAYS_INLINE uint64_t row_hash_key(struct text key, bool bare)
{
    return row_hash_extend(0, bare ? TAG_BARE_KEY : TAG_KEY, key);
}

/* The notes lie in the order in which the key's duplicates came, which changes no answer. */
ALWAYS_INLINE uint64_t row_hash_notes(uint64_t hash, struct text notes)
{
    uint64_t sum = hash;
    for (struct key_note note; UNLIKELY(note_next(&notes, &note));)
        sum += row_hash_extend(hash, TAG_NOTE + note.kind, note.text);
    return sum;
}

/* Under `collect`, this comes before the cells of each file row. */
ALWAYS_INLINE uint64_t row_hash_file_row(uint64_t hash)
{
    return row_hash_extend(hash, TAG_FILE_ROW, TEXT(""));
}

ALWAYS_INLINE uint64_t row_hash_cell(uint64_t hash, const struct cell_value *value)
{
    return row_hash_extend(hash, TAG_CELL + 2 * (uint64_t)value->slot + value->string, value->text);
}
