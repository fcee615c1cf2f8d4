#include "daemon/build/rows/dictionary.h"

enum {
    CODE_COST = 16,
    FREE_CODES = 1024,
    /* Beyond these a dictionary falls out of the cache, and lookups would pay for it. */
    MOST_CODES = 1 << 17,
    LONGEST_VALUE = 4096,
    /* A value this short is hardly longer than a late code, which is slow to make and to read. */
    SHORT_VALUE = 8,
    MOST_SHORT_CODES = 1 << 13,
    MISSES_PER_HIT = 4,
    MISSES_BEFORE_SKIP = 1024,
    SKIP_COUNT = 32 * MISSES_BEFORE_SKIP,
    CODES_AFTER_SKIP = 8,
};

static uint32_t scope_of(const struct cell_value *value)
{
    return value->slot << 1 | value->string;
}

static struct cell_value value_of(const struct interned *interned)
{
    return (struct cell_value){
        {interned->text, interned->size}, interned->scope >> 1, interned->scope & 1};
}

static bool can_afford_a_code(const struct dictionary_builder *dictionary,
                              const struct column_stats *stats, size_t size)
{
    return stats->codes < FREE_CODES + stats->saved / CODE_COST &&
           stats->codes < (size <= SHORT_VALUE ? MOST_SHORT_CODES : MOST_CODES) &&
           dictionary->values.size < INTERNER_CAPACITY;
}

ALWAYS_INLINE struct column_stats *stats_of(struct dictionary_builder *dictionary, uint32_t slot,
                                            struct error *err)
{
    if (UNLIKELY(slot >= dictionary->slots)) {
        size_t slots = (size_t)slot + 1;
        if (!region_reserve(&dictionary->stats, slots * sizeof(struct column_stats), err))
            return NULL;
        dictionary->slots = (uint32_t)slots;
    }
    return (struct column_stats *)dictionary->stats.data + slot;
}

ALWAYS_INLINE uint32_t hash_of(const struct dictionary_builder *dictionary,
                               const struct cell_value *value)
{
    return value->text.size > LONGEST_VALUE
               ? 0
               : interner_hash(&dictionary->values, scope_of(value), value->text);
}

ALWAYS_INLINE void count_hit(struct column_stats *stats, size_t size)
{
    stats->saved += size;
    /* A column that has run out of codes must hit often to be worth looking up. */
    bool is_full = stats->codes >= MOST_SHORT_CODES && size <= SHORT_VALUE;
    stats->misses = is_full && stats->misses > MISSES_PER_HIT ? stats->misses - MISSES_PER_HIT : 0;
}

ALWAYS_INLINE bool look_up(struct dictionary_builder *dictionary, struct column_stats *stats,
                           const struct cell_value *value, uint32_t hash, uint32_t *code,
                           struct error *err)
{
    if (value->text.size > LONGEST_VALUE)
        return true;
    const struct interned *known =
        interner_find_hashed(&dictionary->values, scope_of(value), value->text, hash);
    if (known) {
        ((struct interned *)known)->uses += known->uses < UINT32_MAX;
        count_hit(stats, value->text.size);
        *code = known->number;
    } else if (can_afford_a_code(dictionary, stats, value->text.size)) {
        *code = stats->codes++;
        return interner_add(&dictionary->values, scope_of(value), value->text, *code, err);
    } else if (++stats->misses == MISSES_BEFORE_SKIP) {
        stats->misses = 0;
        stats->to_skip = SKIP_COUNT;
        stats->saved += CODES_AFTER_SKIP * CODE_COST;
    }
    return true;
}

bool dictionary_lookup(struct dictionary_builder *dictionary, const struct cell_value *value,
                       uint32_t *code, struct error *err)
{
    struct column_stats *stats = stats_of(dictionary, value->slot, err);
    return stats && look_up(dictionary, stats, value, hash_of(dictionary, value), code, err);
}

/* The memo's notes are codes, with NO_CODE for the values that are still to be looked up. */
static bool code_by_ids(struct dictionary_builder *dictionary, struct column_stats *stats,
                        const struct cell_value *values, size_t count,
                        const struct batch_column column, uint32_t *codes, struct error *err)
{
    struct value_memo *memo = column.memo;
    if (memo->edition != dictionary->restarts + 1)
        memset(memo->notes, 0xff, memo->count * sizeof *memo->notes);
    memo->edition = dictionary->restarts + 1;
    for (size_t i = 0; i < count; i++) {
        uint32_t *note = &memo->notes[column.ids[i]];
        if (LIKELY(*note != NO_CODE))
            count_hit(stats, values[i].text.size);
        else if (!dictionary_lookup(dictionary, &values[i], note, err))
            return false;
        codes[i] = *note;
    }
    return true;
}

bool dictionary_code_column(struct dictionary_builder *dictionary, const struct cell_value *values,
                            size_t count, const struct batch_column *column, uint32_t *codes,
                            struct error *err)
{
    struct column_stats *stats = stats_of(dictionary, values->slot, err);
    if (!stats)
        return false;
    memset(codes, 0xff, count * sizeof *codes);
    if (stats->to_skip) {
        stats->to_skip -= stats->to_skip < count ? stats->to_skip : (uint32_t)count;
        return true;
    }
    if (column->memo)
        return code_by_ids(dictionary, stats, values, count, *column, codes, err);
    /* The values take each step together, so that their waits for memory overlap. */
    uint32_t hashes[BATCH_ROWS];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_of(dictionary, &values[i]);
        interner_prefetch_slot(&dictionary->values, hashes[i]);
    }
    for (size_t i = 0; i < count; i++)
        interner_prefetch_text(&dictionary->values, hashes[i]);
    for (size_t i = 0; i < count; i++)
        if (!look_up(dictionary, stats, &values[i], hashes[i], &codes[i], err))
            return false;
    return true;
}

bool dictionary_write(const struct dictionary_builder *dictionary, uint32_t slots,
                      struct region *region, size_t *end, struct error *err)
{
    const struct interner *values = &dictionary->values;
    /* `values->size` is enough: an interned text's header is larger than an offset and a cell's. */
    if (!region_reserve(region, *end + (slots + 1) * sizeof(uint32_t) + values->size, err))
        return false;

    const struct column_stats *stats = (const struct column_stats *)dictionary->stats.data;
    uint32_t *firsts = (uint32_t *)(region->data + *end);
    firsts[0] = 0;
    for (uint32_t slot = 0; slot < slots; slot++)
        firsts[slot + 1] = firsts[slot] + (slot < dictionary->slots ? stats[slot].codes : 0);

    uint32_t *offsets = firsts + slots + 1;
    char *start = (char *)(offsets + values->count);
    char *at = start;
    for (const struct interned *interned = NULL; (interned = interner_next(values, interned));) {
        struct cell_value value = value_of(interned);
        offsets[firsts[value.slot] + interned->number] = (uint32_t)(at - start);
        at = cell_put_text(at, &value);
    }
    *end = (size_t)(at - region->data);
    return true;
}

void dictionary_free(struct dictionary_builder *dictionary)
{
    interner_free(&dictionary->values);
    region_free(&dictionary->stats);
    dictionary->slots = 0;
}
