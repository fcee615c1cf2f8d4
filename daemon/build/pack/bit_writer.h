/* Writes the stream of bits that proto/image/rows/codec.h reads. */
#pragma once

#include <endian.h>

#include "proto/bytes.h"

/* How far past its end a stream may be written to. */
enum { BIT_WRITER_SLACK = sizeof(uint64_t) };

struct bit_writer {
    char *at;
    uint64_t pending;
    unsigned count;
};

/* At most 56 bits. */
ALWAYS_INLINE void bits_put(struct bit_writer *writer, uint64_t bits, unsigned count)
{
    writer->pending |= bits << writer->count;
    writer->count += count;
    uint64_t word = htole64(writer->pending);
    memcpy(writer->at, &word, sizeof word);
    writer->at += writer->count / 8;
    writer->pending >>= writer->count / 8 * 8;
    writer->count %= 8;
}

ALWAYS_INLINE char *bits_end(const struct bit_writer *writer)
{
    return writer->at + (writer->count > 0);
}
