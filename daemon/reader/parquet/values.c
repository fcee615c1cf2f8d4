#include "daemon/reader/parquet/values.h"

enum { READ_AHEAD = 2048 };

static bool refuse_values(struct error *err)
{
    return parquet_damaged(err, "a page's values are malformed or too few");
}

static void point_at(struct cell *cells, size_t count, const char *first, size_t stride,
                     size_t width)
{
    for (size_t i = 0; i < count; i++)
        cells[i].text = (struct text){first + i * stride, width};
}

static bool take_plain(struct value_decoder *decoder, struct cell *cells, size_t count,
                       struct error *err)
{
    struct text bytes;
    if (!wire_take(&decoder->rest, count * decoder->width, &bytes))
        return refuse_values(err);
    point_at(cells, count, bytes.data, decoder->width, decoder->width);
    return true;
}

static bool take_plain_bytes(struct value_decoder *decoder, struct cell *cells, size_t count,
                             struct error *err)
{
    struct text rest = decoder->rest;
    for (size_t i = 0; i < count; i++) {
        /* Each size says where the next one lies, and a page may be larger than the cache. */
        __builtin_prefetch(rest.data + READ_AHEAD);
        if (UNLIKELY(!wire_take_sized(&rest, &cells[i].text)))
            return refuse_values(err);
    }
    decoder->rest = rest;
    return true;
}

static bool take_booleans(struct value_decoder *decoder, struct cell *cells, size_t count,
                          struct error *err)
{
    uint32_t bits[BATCH_ROWS];
    if (!hybrid_take(&decoder->booleans, bits, count))
        return refuse_values(err);
    for (size_t i = 0; i < count; i++)
        cells[i].text = (struct text){&"\0\1"[bits[i]], 1};
    return true;
}

static bool take_differences(struct value_decoder *decoder, struct cell *cells, size_t count,
                             struct error *err)
{
    if (!region_reserve(&decoder->decoded, BATCH_ROWS * sizeof(uint64_t), err))
        return false;
    point_at(cells, count, decoder->decoded.data, sizeof(uint64_t), decoder->width);
    return differences_take(&decoder->numbers, (uint64_t *)decoder->decoded.data, count) ||
           refuse_values(err);
}

static bool take_by_lengths(struct value_decoder *decoder, struct cell *cells, size_t count,
                            struct error *err)
{
    uint64_t lengths[BATCH_ROWS];
    if (!differences_take(&decoder->numbers, lengths, count))
        return refuse_values(err);
    for (size_t i = 0; i < count; i++)
        if (!wire_take(&decoder->rest, (uint32_t)lengths[i], &cells[i].text))
            return refuse_values(err);
    return true;
}

static bool take_by_prefixes(struct value_decoder *decoder, struct cell *cells, size_t count,
                             struct error *err)
{
    uint64_t prefixes[BATCH_ROWS];
    if (!differences_take(&decoder->prefixes, prefixes, count) ||
        !take_by_lengths(decoder, cells, count, err))
        return refuse_values(err);
    size_t total = 0;
    for (size_t i = 0, size = decoder->previous.size; i < count; i++) {
        if ((uint32_t)prefixes[i] > size)
            return refuse_values(err);
        size = (uint32_t)prefixes[i] + cells[i].text.size;
        if (decoder->width && size != decoder->width)
            return refuse_values(err);
        total += size;
    }
    if (decoder->previous.size)
        memmove(decoder->decoded.data, decoder->previous.data, decoder->previous.size);
    if (!region_reserve(&decoder->decoded, total + PAGE_PADDING, err))
        return false;
    char *at = decoder->decoded.data;
    decoder->previous.data = at;
    for (size_t i = 0; i < count; i++) {
        char *start = memmove(at, decoder->previous.data, (uint32_t)prefixes[i]);
        at = bytes_put(start + (uint32_t)prefixes[i], cells[i].text);
        decoder->previous = cells[i].text = text_between(start, at);
    }
    return true;
}

static bool take_split(struct value_decoder *decoder, struct cell *cells, size_t count,
                       struct error *err)
{
    size_t width = decoder->width;
    size_t stream_size = decoder->rest.size / width;
    if (count > stream_size - decoder->taken)
        return refuse_values(err);
    if (!region_reserve(&decoder->decoded, count * width + PAGE_PADDING, err))
        return false;
    char *out = decoder->decoded.data;
    for (size_t byte = 0; byte < width; byte++) {
        const char *stream = decoder->rest.data + byte * stream_size + decoder->taken;
        for (size_t i = 0; i < count; i++)
            out[i * width + byte] = stream[i];
    }
    decoder->taken += count;
    point_at(cells, count, out, width, width);
    return true;
}

static bool start_booleans(struct value_decoder *decoder, int64_t encoding)
{
    decoder->take = take_booleans;
    if (encoding == ENCODING_PLAIN) {
        decoder->booleans = hybrid_of_packed(decoder->rest, 1, false);
        return true;
    }
    decoder->booleans.width = 1;
    return encoding == ENCODING_RLE &&
           (!decoder->rest.size || wire_take_sized(&decoder->rest, &decoder->booleans.rest));
}

bool values_start(struct value_decoder *decoder, const struct schema_node *leaf, int64_t encoding,
                  struct text bytes, struct error *err)
{
    *decoder =
        (struct value_decoder){.width = leaf->width, .rest = bytes, .decoded = decoder->decoded};
    struct text *rest = &decoder->rest;
    bool sound = true;
    if (leaf->physical == PHYSICAL_BOOLEAN) {
        sound = start_booleans(decoder, encoding);
    } else if (encoding == ENCODING_PLAIN) {
        decoder->take = leaf->width ? take_plain : take_plain_bytes;
    } else if (encoding == ENCODING_DELTA_BINARY_PACKED) {
        decoder->take = take_differences;
        sound = leaf->physical <= PHYSICAL_INT64 && differences_start(&decoder->numbers, rest);
    } else if (encoding == ENCODING_DELTA_LENGTH_BYTE_ARRAY) {
        decoder->take = take_by_lengths;
        sound = !leaf->width && differences_start(&decoder->numbers, rest);
    } else if (encoding == ENCODING_DELTA_BYTE_ARRAY) {
        decoder->take = take_by_prefixes;
        sound = differences_start(&decoder->prefixes, rest) &&
                differences_start(&decoder->numbers, rest);
    } else if (encoding == ENCODING_BYTE_STREAM_SPLIT) {
        decoder->take = take_split;
        sound = leaf->width && bytes.size % leaf->width == 0;
    } else {
        return error_set(err, ERROR_BAD_DATA,
                         "it has the encoding %" PRId64 ", which cannot be read; write the file "
                         "with the plain or the dictionary encoding",
                         encoding);
    }
    return sound || refuse_values(err);
}
