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

/* Where a digit lies in a pair. */
struct digit_place {
    bool is_major;
    unsigned shift;
};

static struct digit_place highest_digit(wide_number bits)
{
    uint64_t major = (uint64_t)(bits >> 64);
    unsigned width = 64 - (unsigned)__builtin_clzll(major ?: (uint64_t)bits);
    return (struct digit_place){major, width > 8 ? width - 8 : 0};
}

static uint8_t digit_of(struct sort_pair pair, struct digit_place place)
{
    return (uint8_t)((place.is_major ? pair.major : pair.minor) >> place.shift);
}

/*
 * Gathers the pairs by one digit, and says where each digit's pairs end. Each exchange puts one
 * pair in its place and leaves the other for a later sweep, so no exchange waits for another.
 */
static void distribute(struct sort_pair *pairs, size_t count, struct digit_place place,
                       size_t ends[DIGITS])
{
    size_t next[DIGITS];
    uint8_t unfinished[DIGITS];
    size_t left = 0;
    for (size_t i = 0; i < count; i++)
        ends[digit_of(pairs[i], place)]++;
    for (size_t digit = 0, total = 0; digit < DIGITS; digit++) {
        unfinished[left] = (uint8_t)digit;
        left += ends[digit] > 0;
        next[digit] = total;
        total += ends[digit];
        ends[digit] = total;
    }
    while (left > 1) {
        size_t swept = left;
        left = 0;
        for (size_t turn = 0; turn < swept; turn++) {
            uint8_t digit = unfinished[turn];
            for (size_t i = next[digit], end = ends[digit]; i < end; i++) {
                struct sort_pair moving = pairs[i];
                size_t home = next[digit_of(moving, place)]++;
                pairs[i] = pairs[home];
                pairs[home] = moving;
            }
            unfinished[left] = digit;
            left += next[digit] < ends[digit];
        }
    }
}

static bool is_sorted(const struct sort_pair *pairs, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (number_of(pairs[i - 1]) > number_of(pairs[i]))
            return false;
    return true;
}

void pairs_sort(struct sort_pair *pairs, size_t count)
{
    if (count <= FEW) {
        sort_few(pairs, count);
        return;
    }
    if (is_sorted(pairs, count))
        return;
    size_t ends[DIGITS] = {0};
    distribute(pairs, count, highest_digit(differing_bits(pairs, count)), ends);
    for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++])
        if (ends[digit] - start > 1)
            pairs_sort(pairs + start, ends[digit] - start);
}
