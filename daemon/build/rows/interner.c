#include "daemon/build/rows/interner.h"

#include "proto/image/rows/hash.h"

enum { FIRST_SLOTS = 512 };

struct slot {
    uint32_t hash; /* 0 in a free slot */
    uint32_t offset;
};

static size_t entry_size(size_t text_size)
{
    return sizeof(struct interned) + (text_size + 3) / 4 * 4;
}

ALWAYS_INLINE uint32_t hash_in_scope(const struct interner *interner, uint32_t scope,
                                     struct text text)
{
    return ((uint32_t)hash_text(text, interner->seed) + scope * 0x9e3779b1U) | 1U << 31;
}

const struct interned *interner_find(const struct interner *interner, uint32_t scope,
                                     struct text text)
{
    if (!interner->count)
        return NULL;
    const struct slot *slots = (const struct slot *)interner->slots.data;
    uint32_t hash = hash_in_scope(interner, scope, text);
    for (uint32_t at = hash & interner->mask; slots[at].hash; at = (at + 1) & interner->mask) {
        if (slots[at].hash != hash)
            continue;
        const struct interned *entry = (const void *)(interner->entries.data + slots[at].offset);
        if (entry->scope == scope && bytes_equal((struct text){entry->text, entry->size}, text))
            return entry;
    }
    return NULL;
}

static void place(struct slot *slots, uint32_t mask, struct slot slot)
{
    uint32_t at = slot.hash & mask;
    while (slots[at].hash)
        at = (at + 1) & mask;
    slots[at] = slot;
}

static bool grow_slots(struct interner *interner, struct error *err)
{
    size_t old_count = interner->mask ? (size_t)interner->mask + 1 : 0;
    size_t count = old_count ? 2 * old_count : FIRST_SLOTS;
    struct region grown = {0};
    if (!region_reserve(&grown, count * sizeof(struct slot), err))
        return false;
    const struct slot *old = (const struct slot *)interner->slots.data;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].hash)
            place((struct slot *)grown.data, (uint32_t)(count - 1), old[i]);
    region_free(&interner->slots);
    interner->slots = grown;
    interner->mask = (uint32_t)(count - 1);
    return true;
}

bool interner_add(struct interner *interner, uint32_t scope, struct text text, uint32_t number,
                  struct error *err)
{
    if (interner->count >= interner->mask / 2 && !grow_slots(interner, err))
        return false;
    if (!region_reserve(&interner->entries, interner->size + entry_size(text.size), err))
        return false;
    struct interned *entry = (struct interned *)(interner->entries.data + interner->size);
    *entry = (struct interned){scope, number, (uint32_t)text.size};
    bytes_put(entry->text, text);
    place((struct slot *)interner->slots.data, interner->mask,
          (struct slot){hash_in_scope(interner, scope, text), (uint32_t)interner->size});
    interner->size += entry_size(text.size);
    interner->count++;
    return true;
}

const struct interned *interner_next(const struct interner *interner, const struct interned *entry)
{
    const char *entries = interner->entries.data;
    size_t offset = entry ? (size_t)((const char *)entry - entries) + entry_size(entry->size) : 0;
    return offset < interner->size ? (const struct interned *)(entries + offset) : NULL;
}

void interner_free(struct interner *interner)
{
    region_free(&interner->entries);
    region_free(&interner->slots);
    *interner = (struct interner){.seed = interner->seed};
}
