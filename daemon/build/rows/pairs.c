/* A radix sort from the highest byte. qsort would allocate a copy, outside the memory budget. */
#include "daemon/build/rows/pairs.h"

enum { DIGITS = 256, FEW = 48 };

typedef unsigned __int128 wide_number;

static wide_number number_of(struct sort_pair pair)
{
    return (wide_number)pair.major << 64 | pair.minor;
}

static void sort_few(struct sort_pair *pairs, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct sort_pair moving = pairs[i];
        size_t at = i;
        for (; at > 0 && number_of(pairs[at - 1]) > number_of(moving); at--)
            pairs[at] = pairs[at - 1];
        pairs[at] = moving;
    }
}

static wide_number differing_bits(const struct sort_pair *pairs, size_t count)
{
    wide_number bits = 0;
    for (size_t i = 1; i < count; i++)
        bits |= number_of(pairs[i]) ^ number_of(pairs[0]);
    return bits;
}

static uint8_t digit_of(struct sort_pair pair, unsigned shift)
{
    return (uint8_t)(number_of(pair) >> shift);
}

/* Gathers the pairs by one digit, and says where each digit's pairs end. */
static void distribute(struct sort_pair *pairs, size_t count, unsigned shift, size_t ends[DIGITS])
{
    size_t next[DIGITS];
    for (size_t i = 0; i < count; i++)
        ends[digit_of(pairs[i], shift)]++;
    for (size_t digit = 0, total = 0; digit < DIGITS; digit++) {
        next[digit] = total;
        total += ends[digit];
        ends[digit] = total;
    }
    for (size_t digit = 0; digit < DIGITS; digit++) {
        while (next[digit] < ends[digit]) {
            struct sort_pair moving = pairs[next[digit]];
            size_t home = next[digit_of(moving, shift)]++;
            if (digit_of(moving, shift) != digit) {
                pairs[next[digit]] = pairs[home];
                pairs[home] = moving;
            }
        }
    }
}

void pairs_sort(struct sort_pair *pairs, size_t count)
{
    if (count <= FEW) {
        sort_few(pairs, count);
        return;
    }
    wide_number differing = differing_bits(pairs, count);
    if (!differing)
        return;
    unsigned shift = 0;
    while (differing >> shift >= DIGITS)
        shift++;
    size_t ends[DIGITS] = {0};
    distribute(pairs, count, shift, ends);
    for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++])
        pairs_sort(pairs + start, ends[digit] - start);
}
