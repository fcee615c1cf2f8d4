/*
 * How the records of a merge will be packed. One pass over them counts the values that repeat and
 * picks rows for a sample. The codecs are chosen from that; and then a value gets a code in the
 * dictionary if that is shorter than packing it each time. Only rows that the new layer will have
 * play a part, so it keeps no trace of an overwritten or deleted value.
 */
#pragma once

#include "daemon/build/pack/encoders.h"
#include "daemon/build/pack/source.h"
#include "daemon/build/rows/dictionary.h"

/* Starts as zeros. */
struct pack_plan {
    bool collected;
    bool spelled_keys;
    struct encoder_set encoders;
    struct dictionary_builder dictionary;
    struct buffer folded;
    /* For each entry in the dictionary of the lowest layer: its value's new code plus 1, or 0. */
    struct region recoded;
    size_t recoded_count;
};

bool pack_plan_make(struct pack_plan *plan, struct merge_source *source, struct error *err);

/* The text that is stored for a key if it can do without its notes (stored_key.h). Else false. */
bool pack_plan_key_text(struct pack_plan *plan, const struct row_key *key, struct text *text);

/* NULL if the dictionary lacks the value. */
ALWAYS_INLINE const struct interned *dictionary_entry(const struct dictionary_builder *dictionary,
                                                      const struct cell_value *value)
{
    return interner_find(&dictionary->values, value->slot << 1 | value->string, value->text);
}

/* The value's code, or NO_CODE. */
ALWAYS_INLINE uint32_t pack_plan_code(const struct pack_plan *plan, const struct cell_value *value)
{
    const struct dictionary_builder *dictionary = &plan->dictionary;
    const struct column_stats *stats = (const struct column_stats *)dictionary->stats.data;
    if (value->slot >= dictionary->slots || !stats[value->slot].codes)
        return NO_CODE;
    const struct interned *known = dictionary_entry(dictionary, value);
    return known ? known->number : NO_CODE;
}

/* What `recoded` has for the latest cell, which is a code; NULL if the layer is damaged. */
ALWAYS_INLINE uint32_t *pack_plan_recoded(const struct pack_plan *plan,
                                          const struct cell_reader *cells,
                                          const struct dictionary *dictionary)
{
    const uint32_t *entry = cells_entry(cells, dictionary);
    size_t number = entry ? (size_t)(entry - dictionary->offsets) : SIZE_MAX;
    return number < plan->recoded_count ? (uint32_t *)plan->recoded.data + number : NULL;
}

void pack_plan_free(struct pack_plan *plan);
