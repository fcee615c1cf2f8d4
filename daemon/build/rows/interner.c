#include "daemon/build/rows/interner.h"

enum { FIRST_SLOTS = 512 };

static size_t interned_size(size_t text_size)
{
    return sizeof(struct interned) + (text_size + 3) / 4 * 4;
}

const struct interned *interner_find(const struct interner *interner, uint32_t scope,
                                     struct text text)
{
    return interner_find_hashed(interner, scope, text, interner_hash(interner, scope, text));
}

static void insert_slot(struct interner_slot *slots, uint32_t mask, struct interner_slot slot)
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
    struct region grown = {.folder = interner->texts.folder};
    if (!region_reserve(&grown, count * sizeof(struct interner_slot), err))
        return false;
    const struct interner_slot *old = (const struct interner_slot *)interner->slots.data;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].hash)
            insert_slot((struct interner_slot *)grown.data, (uint32_t)(count - 1), old[i]);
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
    if (!region_reserve(&interner->texts, interner->size + interned_size(text.size), err))
        return false;
    struct interned *interned = (struct interned *)(interner->texts.data + interner->size);
    *interned = (struct interned){scope, number, (uint32_t)text.size, 0};
    bytes_put(interned->text, text);
    insert_slot(
        (struct interner_slot *)interner->slots.data, interner->mask,
        (struct interner_slot){interner_hash(interner, scope, text), (uint32_t)interner->size});
    interner->size += interned_size(text.size);
    interner->count++;
    return true;
}

const struct interned *interner_next(const struct interner *interner,
                                     const struct interned *interned)
{
    const char *texts = interner->texts.data;
    size_t offset =
        interned ? (size_t)((const char *)interned - texts) + interned_size(interned->size) : 0;
    return offset < interner->size ? (const struct interned *)(texts + offset) : NULL;
}

void interner_free(struct interner *interner)
{
    region_free(&interner->texts);
    region_free(&interner->slots);
    *interner = (struct interner){.seed = interner->seed};
}
