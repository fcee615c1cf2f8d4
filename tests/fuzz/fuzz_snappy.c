/* The input is a page in Snappy. It must inflate as it does a byte at a time, or fail as there. */
#include <stdlib.h>

#include "daemon/reader/parquet/snappy.h"
#include "tests/fuzz/fuzz.h"

enum { LARGEST_PAGE = 1 << 16 };

static bool take_number(struct text *rest, size_t size, uint64_t *number)
{
    struct text bytes;
    *number = 0;
    if (!wire_take(rest, size, &bytes))
        return false;
    while (size--)
        *number = *number << 8 | (uint8_t)bytes.data[size];
    return true;
}

static bool inflate_plainly(struct text rest, char *out, size_t size)
{
    size_t done = 0;
    for (uint64_t tag; take_number(&rest, 1, &tag);) {
        uint64_t last = tag >> 2;
        struct text from;
        if (tag % 4 == 0) {
            if ((last >= 60 && !take_number(&rest, last - 59, &last)) ||
                !wire_take(&rest, last + 1, &from))
                return false;
        } else {
            uint64_t distance;
            if (!take_number(&rest, 1U << (tag % 4 - 1), &distance))
                return false;
            distance += tag % 4 == 1 ? tag >> 5 << 8 : 0;
            if (!distance || distance > done)
                return false;
            from = (struct text){out + done - distance, tag % 4 == 1 ? last % 8 + 4 : last + 1};
        }
        if (from.size > size - done)
            return false;
        for (size_t i = 0; i < from.size; i++)
            out[done++] = from.data[i];
    }
    return done == size;
}

void fuzz(struct text input)
{
    struct text elements = input;
    uint64_t size;
    if (!wire_take_varint(&elements, &size) || size > LARGEST_PAGE)
        return;
    char *stored = calloc(1, input.size + PAGE_PADDING);
    char *expected = calloc(1, size + 1);
    char *out = calloc(1, size + PAGE_PADDING);
    REQUIRE(stored && expected && out);
    memcpy(stored, input.data, input.size);
    bool sound = inflate_plainly(elements, expected, size);
    REQUIRE(snappy_inflate((struct text){stored, input.size}, out, size) == sound);
    REQUIRE(!sound || memcmp(out, expected, size) == 0);
    free(stored);
    free(expected);
    free(out);
}
