#include "daemon/build/segments/lexicon.h"

#include <stdlib.h>
#include <sys/random.h>
#include <xxhash.h>

enum {
    FIRST_BITS = 8,
    /* Up to this size the slots are kept nearly empty: a second probe is a mispredicted branch. */
    SPARSE_BITS = 15,
};

#define LONG_NAME ((uint64_t)1 << 63)

static struct lexicon_slot *slots_of(const struct lexicon *lexicon)
{
    return (struct lexicon_slot *)lexicon->slots.data;
}

static bool allocate_slots(struct region *slots, unsigned bits, struct error *err)
{
    return region_reserve(slots, sizeof(struct lexicon_slot) << bits, err);
}

bool lexicon_init(struct lexicon *lexicon, struct error *err)
{
    if (getrandom(&lexicon->seed, sizeof lexicon->seed, 0) < 0)
        return error_set(err, ERROR_INTERNAL, "cannot get random bytes: %m");
    lexicon->seed |= 1;
    lexicon->bits = FIRST_BITS;
    return allocate_slots(&lexicon->slots, FIRST_BITS, err);
}

void lexicon_free(struct lexicon *lexicon)
{
    region_free(&lexicon->slots);
    region_free(&lexicon->names);
    region_free(&lexicon->ends);
}

static uint64_t start_of(const struct lexicon *lexicon, uint32_t number)
{
    return number ? ((const uint64_t *)lexicon->ends.data)[number - 1] : 0;
}

struct text lexicon_name(const struct lexicon *lexicon, uint32_t number)
{
    const char *names = lexicon->names.data;
    return text_between(names + start_of(lexicon, number), names + start_of(lexicon, number + 1));
}

static uint64_t fingerprint_of(const struct lexicon *lexicon, struct text name)
{
    if (name.size > SHORT_NAME_SIZE)
        return XXH3_64bits_withSeed(name.data, name.size, lexicon->seed) | LONG_NAME;
    uint64_t word = 0;
    memcpy(&word, name.data, name.size);
    return word | (uint64_t)name.size << 56;
}

/* The name's slot, or the empty one where it belongs. */
static struct lexicon_slot *probe(const struct lexicon *lexicon, struct text name,
                                  uint64_t fingerprint)
{
    size_t mask = ((size_t)1 << lexicon->bits) - 1;
    for (size_t at = lexicon_home(lexicon, fingerprint);; at = (at + 1) & mask) {
        struct lexicon_slot *slot = &slots_of(lexicon)[at];
        if (!slot->fingerprint)
            return slot;
        if (slot->fingerprint == fingerprint &&
            (!(fingerprint & LONG_NAME) || text_equal(name, lexicon_name(lexicon, slot->number))))
            return slot;
    }
}

uint32_t lexicon_find(const struct lexicon *lexicon, struct text name)
{
    const struct lexicon_slot *slot = probe(lexicon, name, fingerprint_of(lexicon, name));
    return slot->fingerprint ? slot->number : NO_SEGMENT;
}

static void place(const struct lexicon *lexicon, uint32_t number)
{
    struct text name = lexicon_name(lexicon, number);
    uint64_t fingerprint = fingerprint_of(lexicon, name);
    *probe(lexicon, name, fingerprint) = (struct lexicon_slot){fingerprint, number};
}

/* The names that came first tend to be the common ones, and get the first choice of slots. */
static bool make_room(struct lexicon *lexicon, struct error *err)
{
    size_t capacity = (size_t)1 << lexicon->bits;
    if (lexicon->count < capacity / (lexicon->bits < SPARSE_BITS ? 8 : 2))
        return true;
    if (!allocate_slots(&lexicon->slots, lexicon->bits + 1, err))
        return false;
    memset(lexicon->slots.data, 0, capacity * sizeof(struct lexicon_slot));
    lexicon->bits++;
    for (uint32_t number = 0; number < lexicon->count; number++)
        place(lexicon, number);
    return true;
}

bool lexicon_intern(struct lexicon *lexicon, struct text name, uint32_t *number, struct error *err)
{
    *number = lexicon_find(lexicon, name);
    if (*number != NO_SEGMENT)
        return true;
    if (lexicon->count == MAX_SEGMENTS)
        return error_set(err, ERROR_BAD_DATA,
                         "there are more than %d different segments, which is the limit; check "
                         "segment_separator, or split the table",
                         MAX_SEGMENTS);
    uint64_t start = start_of(lexicon, lexicon->count);
    if (!make_room(lexicon, err) || !region_reserve(&lexicon->names, start + name.size, err) ||
        !region_reserve(&lexicon->ends, (lexicon->count + 1) * sizeof(uint64_t), err))
        return false;
    *number = lexicon->count++;
    memcpy(lexicon->names.data + start, name.data, name.size);
    ((uint64_t *)lexicon->ends.data)[*number] = start + name.size;
    place(lexicon, *number);
    return true;
}

static int compare_names(const void *a, const void *b, void *lexicon)
{
    return text_compare(lexicon_name(lexicon, *(const uint32_t *)a),
                        lexicon_name(lexicon, *(const uint32_t *)b));
}

bool lexicon_sort(struct lexicon *lexicon, struct region *order, struct error *err)
{
    region_free(&lexicon->slots);
    if (!region_reserve(order, (lexicon->count + 1) * sizeof(uint32_t), err))
        return false;
    uint32_t *numbers = (uint32_t *)order->data;
    for (uint32_t i = 0; i < lexicon->count; i++)
        numbers[i] = i;
    qsort_r(numbers, lexicon->count, sizeof *numbers, compare_names, lexicon);
    return true;
}
