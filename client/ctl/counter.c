#include "client/ctl/counter.h"

#include <endian.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

enum { FIRST_CAPACITY = 256 };

struct counter_entry {
    uint64_t count;
    size_t size;
    char text[];
};

struct counter_slot {
    uint64_t hash; /* 0 if it is free */
    size_t offset; /* in `entries` */
};

_Static_assert(sizeof(struct counted) <= 2 * sizeof(struct counter_slot),
               "the sorted texts take the place of the slots");

static struct counter_entry *entry_at(const struct counter *counter, size_t offset)
{
    return (struct counter_entry *)(counter->entries.data + offset);
}

static size_t entry_size(size_t text_size)
{
    size_t unit = _Alignof(struct counter_entry);
    return sizeof(struct counter_entry) + (text_size + unit - 1) / unit * unit;
}

static struct text entry_text(const struct counter_entry *entry)
{
    return (struct text){entry->text, entry->size};
}

/* Without a text, it finds a free slot. */
static struct counter_slot *find_slot(const struct counter *counter, uint64_t hash,
                                      const struct text *text)
{
    for (size_t at = hash;; at++) {
        struct counter_slot *slot = &counter->slots[at & (counter->capacity - 1)];
        if (!slot->hash || (text && slot->hash == hash &&
                            text_equal(entry_text(entry_at(counter, slot->offset)), *text)))
            return slot;
    }
}

static bool grow(struct counter *counter)
{
    /* A random seed, so that nobody can write a log whose values all collide. */
    if (!counter->capacity && getentropy(&counter->seed, sizeof counter->seed))
        return false;
    struct counter grown = *counter;
    grown.capacity = counter->capacity ? 2 * counter->capacity : FIRST_CAPACITY;
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < counter->capacity; i++)
        if (counter->slots[i].hash)
            *find_slot(&grown, counter->slots[i].hash, NULL) = counter->slots[i];
    free(counter->slots);
    *counter = grown;
    return true;
}

bool counter_add(struct counter *counter, struct text text)
{
    if (2 * counter->used >= counter->capacity && !grow(counter))
        return false;
    uint64_t hash = XXH3_64bits_withSeed(text.data, text.size, counter->seed) ?: 1;
    struct counter_slot *slot = find_slot(counter, hash, &text);
    if (!slot->hash) {
        if (!buffer_reserve(&counter->entries, entry_size(text.size)))
            return false;
        *slot = (struct counter_slot){hash, counter->entries.size};
        struct counter_entry *entry = entry_at(counter, slot->offset);
        *entry = (struct counter_entry){.size = text.size};
        memcpy(entry->text, text.data, text.size);
        counter->entries.size += entry_size(text.size);
        counter->used++;
    }
    entry_at(counter, slot->offset)->count++;
    return true;
}

static int compare(const void *left, const void *right)
{
    const struct counted *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return text_compare(a->text, b->text);
}

const struct counted *counter_sort(struct counter *counter)
{
    struct counted *sorted = (struct counted *)counter->slots;
    for (size_t i = 0, offset = 0; i < counter->used; i++) {
        const struct counter_entry *entry = entry_at(counter, offset);
        uint64_t start = 0;
        memcpy(&start, entry->text, entry->size < sizeof start ? entry->size : sizeof start);
        sorted[i] = (struct counted){entry->count, be64toh(start), entry_text(entry)};
        offset += entry_size(entry->size);
    }
    if (counter->used)
        qsort(sorted, counter->used, sizeof *sorted, compare);
    return sorted;
}

void counter_free(struct counter *counter)
{
    free(counter->slots);
    buffer_free(&counter->entries);
}
