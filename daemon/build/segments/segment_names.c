#include "daemon/build/segments/segment_names.h"

#include <stdlib.h>
#include <sys/random.h>
#include <xxhash.h>

enum {
    FIRST_BITS = 8,
    /* Up to this size the slots are kept nearly empty: a second probe is a mispredicted branch. */
    SPARSE_BITS = 15,
};

#define LONG_NAME ((uint64_t)1 << 63)

bool segment_names_init(struct segment_names *names, struct error *err)
{
    if (getrandom(&names->seed, sizeof names->seed, 0) < 0)
        return error_set(err, ERROR_INTERNAL, "cannot get random bytes: %m");
    names->seed |= 1;
    names->bits = FIRST_BITS;
    return region_reserve(&names->slots, sizeof(struct segment_name_slot) << FIRST_BITS, err);
}

void segment_names_free(struct segment_names *names)
{
    region_free(&names->slots);
    region_free(&names->bytes);
    region_free(&names->ends);
    region_free(&names->order);
}

static uint64_t start_of(const struct segment_names *names, uint32_t number)
{
    return number ? ((const uint64_t *)names->ends.data)[number - 1] : 0;
}

struct text segment_names_get(const struct segment_names *names, uint32_t number)
{
    const char *bytes = names->bytes.data;
    return text_between(bytes + start_of(names, number), bytes + start_of(names, number + 1));
}

static uint64_t fingerprint_of(const struct segment_names *names, struct text name)
{
    if (name.size > SHORT_NAME_SIZE)
        return XXH3_64bits_withSeed(name.data, name.size, names->seed) | LONG_NAME;
    uint64_t word = 0;
    memcpy(&word, name.data, name.size);
    return word | (uint64_t)name.size << 56;
}

/* The name's slot, or the empty one where it belongs. */
static struct segment_name_slot *probe(const struct segment_names *names, struct text name,
                                       uint64_t fingerprint)
{
    size_t mask = ((size_t)1 << names->bits) - 1;
    for (size_t at = segment_names_home(names, fingerprint);; at = (at + 1) & mask) {
        struct segment_name_slot *slot = (struct segment_name_slot *)names->slots.data + at;
        if (!slot->fingerprint)
            return slot;
        if (slot->fingerprint == fingerprint &&
            (!(fingerprint & LONG_NAME) ||
             text_equal(name, segment_names_get(names, slot->number))))
            return slot;
    }
}

uint32_t segment_names_find(const struct segment_names *names, struct text name)
{
    const struct segment_name_slot *slot = probe(names, name, fingerprint_of(names, name));
    return slot->fingerprint ? slot->number : NO_SEGMENT;
}

static void insert(const struct segment_names *names, uint32_t number)
{
    struct text name = segment_names_get(names, number);
    uint64_t fingerprint = fingerprint_of(names, name);
    *probe(names, name, fingerprint) = (struct segment_name_slot){fingerprint, number};
}

/* Doubles the table when it is due. Names go back in by number: the early ones tend to be the
 * common ones, and so get their home slots. */
static bool make_room(struct segment_names *names, struct error *err)
{
    size_t capacity = (size_t)1 << names->bits;
    if (names->count < capacity / (names->bits < SPARSE_BITS ? 8 : 2))
        return true;
    if (!region_reserve(&names->slots, 2 * capacity * sizeof(struct segment_name_slot), err))
        return false;
    memset(names->slots.data, 0, capacity * sizeof(struct segment_name_slot));
    names->bits++;
    for (uint32_t number = 0; number < names->count; number++)
        insert(names, number);
    return true;
}

bool segment_names_intern(struct segment_names *names, struct text name, uint32_t *number,
                          struct error *err)
{
    *number = segment_names_find(names, name);
    if (*number != NO_SEGMENT)
        return true;
    if (names->count == MAX_SEGMENTS)
        return error_set(err, ERROR_BAD_DATA,
                         "there are more than %d different segments, which is the limit; check "
                         "segment_separator, or split the table",
                         MAX_SEGMENTS);
    uint64_t start = start_of(names, names->count);
    if (!make_room(names, err) || !region_reserve(&names->bytes, start + name.size, err) ||
        !region_reserve(&names->ends, (names->count + 1) * sizeof(uint64_t), err))
        return false;
    *number = names->count++;
    memcpy(names->bytes.data + start, name.data, name.size);
    ((uint64_t *)names->ends.data)[*number] = start + name.size;
    insert(names, *number);
    return true;
}

static int compare_names(const void *a, const void *b, void *names)
{
    return text_compare(segment_names_get(names, *(const uint32_t *)a),
                        segment_names_get(names, *(const uint32_t *)b));
}

bool segment_names_sort(struct segment_names *names, struct error *err)
{
    region_free(&names->slots);
    if (!region_reserve(&names->order, (names->count + 1) * sizeof(uint32_t), err))
        return false;
    uint32_t *numbers = (uint32_t *)names->order.data;
    for (uint32_t i = 0; i < names->count; i++)
        numbers[i] = i;
    qsort_r(numbers, names->count, sizeof *numbers, compare_names, names);
    return true;
}
