#include "daemon/build/rows/dictionary.h"

enum {
    CODE_COST = 16,
    FREE_CODES = 1024,
    /* Beyond these a dictionary falls out of the cache, and lookups would pay for it. */
    MOST_CODES = 1 << 17,
    LONGEST_VALUE = 4096,
    MISSES_BEFORE_REST = 1024,
    REST = 32 * MISSES_BEFORE_REST,
    CODES_AFTER_REST = 8,
};

static uint32_t scope_of(const struct value *value)
{
    return value->slot << 1 | value->string;
}

static struct value value_of(const struct interned *entry)
{
    return (struct value){{entry->text, entry->size}, entry->scope >> 1, entry->scope & 1};
}

static bool can_afford_a_code(const struct dictionary *dictionary,
                              const struct column_habits *habits)
{
    return habits->codes < FREE_CODES + habits->earned / CODE_COST && habits->codes < MOST_CODES &&
           dictionary->values.size < INTERNER_CAPACITY;
}

bool dictionary_consult(struct dictionary *dictionary, const struct value *value, uint32_t *code,
                        struct error *err)
{
    if (UNLIKELY(value->slot >= dictionary->slots)) {
        size_t slots = (size_t)value->slot + 1;
        if (!region_reserve(&dictionary->habits, slots * sizeof(struct column_habits), err))
            return false;
        dictionary->slots = (uint32_t)slots;
    }
    if (value->text.size > LONGEST_VALUE)
        return true;

    struct column_habits *habits = (struct column_habits *)dictionary->habits.data + value->slot;
    const struct interned *known = interner_find(&dictionary->values, scope_of(value), value->text);
    if (known) {
        habits->earned += value->text.size;
        habits->misses = 0;
        *code = known->number;
    } else if (can_afford_a_code(dictionary, habits)) {
        *code = habits->codes++;
        return interner_add(&dictionary->values, scope_of(value), value->text, *code, err);
    } else if (++habits->misses == MISSES_BEFORE_REST) {
        habits->misses = 0;
        habits->resting = REST;
        habits->earned += CODES_AFTER_REST * CODE_COST;
    }
    return true;
}

bool dictionary_write(const struct dictionary *dictionary, uint32_t slots, struct region *region,
                      size_t *end, struct error *err)
{
    const struct interner *values = &dictionary->values;
    /* An interned value's head is larger than its offset and its cell's head together. */
    if (!region_reserve(region, *end + (slots + 1) * sizeof(uint32_t) + values->size, err))
        return false;

    const struct column_habits *habits = (const struct column_habits *)dictionary->habits.data;
    uint32_t *firsts = (uint32_t *)(region->data + *end);
    firsts[0] = 0;
    for (uint32_t slot = 0; slot < slots; slot++)
        firsts[slot + 1] = firsts[slot] + (slot < dictionary->slots ? habits[slot].codes : 0);

    uint32_t *offsets = firsts + slots + 1;
    char *start = (char *)(offsets + values->count);
    char *at = start;
    for (const struct interned *entry = NULL; (entry = interner_next(values, entry));) {
        struct value value = value_of(entry);
        offsets[firsts[value.slot] + entry->number] = (uint32_t)(at - start);
        at = cell_put_text(at, &value);
    }
    *end = (size_t)(at - region->data);
    return true;
}

void dictionary_free(struct dictionary *dictionary)
{
    interner_free(&dictionary->values);
    region_free(&dictionary->habits);
    dictionary->slots = 0;
}
