#include "daemon/reader/parquet/integers.h"

/* Up to 57 bits. */
ALWAYS_INLINE uint64_t unpack(const char *packed, uint64_t bit, unsigned width)
{
    return wire_load64(packed + bit / 8) >> bit % 8 & ((UINT64_C(1) << width) - 1);
}

struct hybrid_decoder hybrid_of_packed(struct text bytes, unsigned width, bool is_reversed)
{
    return (struct hybrid_decoder){.width = width,
                                   .left = bytes.size * 8 / width,
                                   .packed = bytes.data,
                                   .is_reversed = is_reversed};
}

static bool start_run(struct hybrid_decoder *decoder)
{
    uint64_t header;
    struct text bytes;
    if (!wire_take_varint(&decoder->rest, &header) || header > UINT32_MAX)
        return false;
    decoder->left = header >> 1;
    decoder->packed = NULL;
    if (header % 2 == 0) {
        if (!wire_take(&decoder->rest, (decoder->width + 7) / 8, &bytes))
            return false;
        decoder->repeated = (uint32_t)unpack(bytes.data, 0, decoder->width);
        return true;
    }
    /* Some writers do not pad the last run to its declared length. */
    uint64_t size = decoder->left * decoder->width;
    size = size < decoder->rest.size ? size : decoder->rest.size;
    decoder->left = decoder->width ? size * 8 / decoder->width : decoder->left * 8;
    decoder->packed = decoder->rest.data;
    decoder->bit = 0;
    return wire_take(&decoder->rest, size, &bytes);
}

static void take_from_run(struct hybrid_decoder *decoder, uint32_t *out, size_t count)
{
    const char *packed = decoder->packed;
    const unsigned width = decoder->width;
    uint64_t bit = decoder->bit;
    if (!packed) {
        for (uint32_t *end = out + count, number = decoder->repeated; out < end; out++)
            *out = number;
    } else if (decoder->is_reversed) {
        for (size_t i = 0; i < count; i++, bit += width)
            out[i] = (uint32_t)(__builtin_bswap64(wire_load64(packed + bit / 8)) << bit % 8 >>
                                (64 - width));
    } else {
        for (size_t i = 0; i < count; i++, bit += width)
            out[i] = (uint32_t)unpack(packed, bit, width);
    }
    decoder->bit = bit;
    decoder->left -= count;
}

bool hybrid_take(struct hybrid_decoder *decoder, uint32_t *out, size_t count)
{
    for (size_t taken; count; count -= taken, out += taken) {
        if (!decoder->left && !start_run(decoder))
            return false;
        taken = count < decoder->left ? count : decoder->left;
        take_from_run(decoder, out, taken);
    }
    return true;
}

bool hybrid_skip_repeats(struct hybrid_decoder *decoder, uint32_t number, size_t count)
{
    if (decoder->left < count || decoder->packed || decoder->repeated != number)
        return false;
    decoder->left -= count;
    return true;
}

static bool start_miniblock(struct difference_decoder *decoder)
{
    struct text bytes;
    if (!decoder->unpacked)
        return false;
    if (!decoder->widths.size &&
        !(wire_take_zigzag(&decoder->rest, &decoder->least) &&
          wire_take(&decoder->rest, decoder->miniblocks, &decoder->widths)))
        return false;
    if (!wire_take(&decoder->widths, 1, &bytes) || (uint8_t)*bytes.data > 64)
        return false;
    decoder->width = (uint8_t)*bytes.data;
    decoder->left =
        decoder->unpacked < decoder->miniblock_size ? decoder->unpacked : decoder->miniblock_size;
    decoder->unpacked -= decoder->left;
    decoder->packed = decoder->rest.data;
    decoder->bit = 0;
    uint64_t size = decoder->miniblock_size / 8 * decoder->width;
    size = size < decoder->rest.size ? size : decoder->rest.size;
    return decoder->left * decoder->width <= size * 8 && wire_take(&decoder->rest, size, &bytes);
}

bool differences_start(struct difference_decoder *decoder, struct text *rest)
{
    *decoder = (struct difference_decoder){0};
    uint64_t block_size;
    uint64_t count;
    /* A page of nothing but nulls may have no bytes at all. */
    if (!rest->size)
        return true;
    if (!wire_take_varint(rest, &block_size) || !wire_take_varint(rest, &decoder->miniblocks) ||
        !wire_take_varint(rest, &count) || !wire_take_zigzag(rest, &decoder->last) ||
        !decoder->miniblocks || block_size > UINT32_MAX)
        return false;
    decoder->miniblock_size = block_size / decoder->miniblocks;
    decoder->at_first = count > 0;
    decoder->unpacked = count - decoder->at_first;
    decoder->rest = *rest;
    if (!decoder->miniblock_size || decoder->miniblock_size % 8)
        return false;
    struct difference_decoder ahead = *decoder;
    while (ahead.unpacked)
        if (!start_miniblock(&ahead))
            return false;
    *rest = ahead.rest;
    return true;
}

bool differences_take(struct difference_decoder *decoder, uint64_t *out, size_t count)
{
    uint64_t *end = out + count;
    if (count && decoder->at_first) {
        *out++ = decoder->last;
        decoder->at_first = false;
    }
    for (; out < end; decoder->left--, decoder->bit += decoder->width) {
        if (!decoder->left && !start_miniblock(decoder))
            return false;
        unsigned width = decoder->width;
        uint64_t difference = unpack(decoder->packed, decoder->bit, width < 32 ? width : 32);
        if (width > 32)
            difference |= unpack(decoder->packed, decoder->bit + 32, width - 32) << 32;
        *out++ = decoder->last += decoder->least + difference;
    }
    return true;
}
