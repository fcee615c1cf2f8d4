/*
 * After its size as a varint, the data is a row of elements, each with a tag byte: a literal, or a
 * copy of earlier output. In a column most elements are a few bytes long and of either kind by
 * turns. So both kinds take the same steps here, with moves of a fixed size that run into the
 * padding. That is twice as fast as libsnappy, which calls memmove for each.
 */
#include "daemon/reader/parquet/snappy.h"

enum { LITERAL = 0, LONGEST_SHORT_LITERAL = 60, LONGEST_COPY = 64, MOVE = 16 };

_Static_assert((int)PAGE_PADDING >= LONGEST_COPY, "the moves must stay within the padding");

/* A copy starts `distance` bytes back, plus the bytes after its tag under `mask`. */
struct snappy_element {
    uint8_t size;
    uint8_t stored_size;
    uint16_t distance;
    uint32_t mask;
};

/* The four tags with these six high bits: a literal, and copies with 1, 2 and 4 bytes more. */
#define ELEMENTS_4(high)                                                                           \
    {(high) + 1, (high) + 2, 0, 0}, {(high) % 8 + 4, 2, (high) / 8 * 256, UINT8_MAX},              \
        {(high) + 1, 3, 0, UINT16_MAX}, {(high) + 1, 5, 0, UINT32_MAX},
#define ELEMENTS_16(n) ELEMENTS_4(n) ELEMENTS_4((n) + 1) ELEMENTS_4((n) + 2) ELEMENTS_4((n) + 3)
#define ELEMENTS_64(n)                                                                             \
    ELEMENTS_16(n) ELEMENTS_16((n) + 4) ELEMENTS_16((n) + 8) ELEMENTS_16((n) + 12)

static const struct snappy_element elements[256] = {ELEMENTS_64(0) ELEMENTS_64(16) ELEMENTS_64(32)
                                                        ELEMENTS_64(48)};

/* The two may overlap, but not within `size`. */
ALWAYS_INLINE void move_short(char *to, const char *from, size_t size)
{
    memmove(to, from, MOVE);
    memmove(to + MOVE, from + MOVE, MOVE);
    if (UNLIKELY(size > 2 * MOVE)) {
        memmove(to + 2 * MOVE, from + 2 * MOVE, MOVE);
        memmove(to + 3 * MOVE, from + 3 * MOVE, MOVE);
    }
}

/* A copy that overlaps itself repeats its first bytes. Each move doubles how many there are. */
ALWAYS_INLINE void repeat(char *to, size_t distance, size_t size)
{
    const char *from = to - distance;
    for (const char *end = to + size; to < end; to += to - from)
        move_short(to, from, (size_t)(end - to));
}

bool snappy_inflate(struct text stored, char *out, size_t size)
{
    uint64_t declared;
    if (!wire_take_varint(&stored, &declared) || declared != size)
        return false;
    const char *in = stored.data;
    const char *const end = in + stored.size;
    size_t done = 0;
    while (in < end) {
        const uint8_t tag = (uint8_t)*in;
        const struct snappy_element element = elements[tag];
        const uint32_t next = wire_load32(in + 1);
        if (UNLIKELY((tag & 0xf3) == (LONGEST_SHORT_LITERAL << 2 | LITERAL))) {
            unsigned size_bytes = element.size - LONGEST_SHORT_LITERAL;
            uint64_t literal = (next & UINT64_MAX >> (64 - 8 * size_bytes)) + 1;
            if (1 + size_bytes + literal > (size_t)(end - in) || literal > size - done)
                return false;
            in += 1 + size_bytes;
            memcpy(out + done, bytes_take(&in, literal).data, literal);
            done += literal;
            continue;
        }
        const size_t distance = (size_t)(next & element.mask) + element.distance;
        if (UNLIKELY(distance > done || element.size > size - done))
            return false;
        /* A mask chooses, because the compiler would make a condition a branch. */
        const uintptr_t if_literal = -(uintptr_t)(tag % 4 == LITERAL);
        const uintptr_t from =
            ((uintptr_t)(in + 1) & if_literal) | ((uintptr_t)(out + done - distance) & ~if_literal);
        if (LIKELY((distance | if_literal) >= element.size))
            move_short(out + done, (const char *)from, element.size);
        else if (distance)
            repeat(out + done, distance, element.size);
        else
            return false;
        done += element.size;
        in += element.stored_size;
    }
    return in == end && done == size;
}
