#include "daemon/reader/parquet/page.h"

#include <arpa/inet.h>

#include <brotli/decode.h>
#include <isa-l/crc.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>

#include "daemon/reader/parquet/thrift.h"
#include "proto/decompress.h"

/* The ids of fields, and the codecs, from parquet.thrift. */
enum {
    HEADER_KIND = 1,
    HEADER_SIZE,
    HEADER_STORED_SIZE,
    HEADER_CHECKSUM,
    HEADER_DETAILS, /* and one more for each kind of page */
};
enum { DATA_ENTRIES = 1, DATA_ENCODING, DATA_DEFINITIONS, DATA_REPETITIONS };
enum { DATA_2_ENCODING = 4, DATA_2_DEFINITIONS, DATA_2_REPETITIONS, DATA_2_IS_COMPRESSED };
enum {
    CODEC_NONE,
    CODEC_SNAPPY,
    CODEC_GZIP,
    CODEC_LZO,
    CODEC_BROTLI,
    CODEC_LZ4,
    CODEC_ZSTD,
    CODEC_LZ4_RAW,
};

/* A header does not say how long it is, and its statistics may hold two whole values. */
enum { USUAL_HEADER = 1 << 10, LONGEST_HEADER = 64 << 20 };

static bool to_size(struct thrift_value value, uint32_t *size)
{
    *size = (uint32_t)value.number;
    return value.present && value.number >= 0 && value.number <= INT32_MAX;
}

static bool describe_page(const struct thrift_value *field, struct page_header *header)
{
    *header = (struct page_header){
        .kind = field[HEADER_KIND].number,
        .is_compressed = true,
        .has_checksum = field[HEADER_CHECKSUM].present,
        .checksum = (uint32_t)field[HEADER_CHECKSUM].number,
    };
    if (!to_size(field[HEADER_SIZE], &header->size) ||
        !to_size(field[HEADER_STORED_SIZE], &header->stored_size))
        return false;
    if (header->kind == PAGE_INDEX || (uint64_t)header->kind > PAGE_DATA_2) {
        header->kind = PAGE_INDEX;
        return true;
    }
    struct thrift_struct details = thrift_open(field[HEADER_DETAILS + header->kind]);
    field = details.field;
    if (header->kind != PAGE_DATA_2) {
        header->encoding = field[DATA_ENCODING].number;
        header->level_encodings[0] = field[DATA_REPETITIONS].number;
        header->level_encodings[1] = field[DATA_DEFINITIONS].number;
        return to_size(field[DATA_ENTRIES], &header->entries);
    }
    header->encoding = field[DATA_2_ENCODING].number;
    header->is_compressed =
        !field[DATA_2_IS_COMPRESSED].present || field[DATA_2_IS_COMPRESSED].number;
    uint32_t *levels = header->level_sizes;
    return to_size(field[DATA_ENTRIES], &header->entries) &&
           to_size(field[DATA_2_REPETITIONS], &levels[0]) &&
           to_size(field[DATA_2_DEFINITIONS], &levels[1]) &&
           levels[0] + levels[1] <= header->size && levels[0] + levels[1] <= header->stored_size;
}

bool page_read_header(struct page_source *source, struct chunk_place *place,
                      struct page_header *header, struct error *err)
{
    uint64_t left = place->offset < source->file->size ? source->file->size - place->offset : 0;
    for (size_t wanted = USUAL_HEADER; wanted <= LONGEST_HEADER; wanted *= 4) {
        size_t size = wanted < left ? wanted : left;
        if (!region_reserve(&source->stored, size, err) ||
            !whole_file_read(source->file, place->offset, size, source->stored.data, err))
            return false;
        struct text rest = {source->stored.data, size};
        struct thrift_struct fields;
        if (thrift_take(&rest, &fields)) {
            place->offset += size - rest.size;
            if (describe_page(fields.field, header) &&
                header->stored_size <= source->file->size - place->offset)
                return true;
            break;
        }
        /* A header that goes wrong before its sizes is not merely cut off. */
        if (size == left || !fields.field[HEADER_STORED_SIZE].present)
            break;
    }
    return parquet_damaged(err, "a page's header is malformed");
}

static bool take_inflated(void *context, struct text bytes, struct error *err)
{
    struct text room;
    if (!wire_take(context, bytes.size, &room))
        return parquet_damaged(err, "a page is longer than its header says");
    memcpy((char *)room.data, bytes.data, bytes.size);
    return true;
}

static bool inflate_gzip(struct text stored, char *out, size_t size, struct error *err)
{
    struct text room = {out, size};
    struct decompressor *gzip = decompressor_create(take_inflated, &room);
    bool inflated = (gzip || error_no_memory(err)) && decompressor_feed(gzip, stored, err) &&
                    decompressor_finish(gzip, err) &&
                    (!room.size || parquet_damaged(err, "a page is shorter than its header says"));
    decompressor_free(gzip);
    return inflated;
}

static bool inflate_lz4(struct text stored, char *out, size_t size)
{
    return LZ4_decompress_safe(stored.data, out, (int)stored.size, (int)size) == (int)size;
}

/* Hadoop puts its sizes, before and after compression, in front of each block. */
static bool inflate_hadoop_lz4(struct text stored, char *out, size_t size)
{
    for (struct text sizes, block; stored.size;) {
        if (!wire_take(&stored, 8, &sizes))
            return false;
        size_t part = ntohl(wire_load32(sizes.data));
        if (part > size || !wire_take(&stored, ntohl(wire_load32(sizes.data + 4)), &block) ||
            !inflate_lz4(block, out, part))
            return false;
        out += part;
        size -= part;
    }
    return size == 0;
}

static bool inflate_page(struct page_source *source, int64_t codec, struct text stored, char *out,
                         size_t size, struct error *err)
{
    size_t got = size;
    bool sound;
    switch (codec) {
    case CODEC_SNAPPY:
        sound = snappy_uncompress(stored.data, stored.size, out, &got) == SNAPPY_OK;
        break;
    case CODEC_GZIP:
        return inflate_gzip(stored, out, size, err);
    case CODEC_BROTLI:
        sound = BrotliDecoderDecompress(stored.size, (const uint8_t *)stored.data, &got,
                                        (uint8_t *)out) == BROTLI_DECODER_RESULT_SUCCESS;
        break;
    case CODEC_LZ4:
    case CODEC_LZ4_RAW:
        sound = (codec == CODEC_LZ4 && inflate_hadoop_lz4(stored, out, size)) ||
                inflate_lz4(stored, out, size);
        break;
    case CODEC_ZSTD:
        if (!source->zstd && !(source->zstd = ZSTD_createDCtx()))
            return error_no_memory(err);
        got = ZSTD_decompressDCtx(source->zstd, out, size, stored.data, stored.size);
        sound = !ZSTD_isError(got);
        break;
    default:
        return error_set(err, ERROR_BAD_DATA,
                         "it is compressed with %s, which cannot be read; write the file with "
                         "Snappy or zstd",
                         codec == CODEC_LZO ? "LZO" : "an unknown codec");
    }
    return (sound && got == size) || parquet_damaged(err, "a page does not decompress");
}

bool page_read_body(struct page_source *source, struct chunk_place *place,
                    const struct page_header *header, struct region *out, struct error *err)
{
    bool is_compressed = header->is_compressed && place->codec != CODEC_NONE;
    struct region *stored = is_compressed ? &source->stored : out;
    if (!is_compressed && header->size != header->stored_size)
        return parquet_damaged(err, "a page has two sizes");
    if (!region_reserve(stored, (size_t)header->stored_size + PAGE_PADDING, err) ||
        !whole_file_read(source->file, place->offset, header->stored_size, stored->data, err))
        return false;
    place->offset += header->stored_size;
    if (header->has_checksum &&
        crc32_gzip_refl(0, (const uint8_t *)stored->data, header->stored_size) != header->checksum)
        return parquet_damaged(err, "a page's checksum is wrong");
    if (!is_compressed)
        return true;

    if (!whole_file_advance(source->file, header->size, err) ||
        !region_reserve(out, (size_t)header->size + PAGE_PADDING, err))
        return false;
    /* The levels of a page of the second version are never compressed. */
    size_t levels = (size_t)header->level_sizes[0] + header->level_sizes[1];
    memcpy(out->data, stored->data, levels);
    struct text values = {stored->data + levels, header->stored_size - levels};
    return header->size == levels || inflate_page(source, place->codec, values, out->data + levels,
                                                  header->size - levels, err);
}

void page_source_free(struct page_source *source)
{
    region_free(&source->stored);
    ZSTD_freeDCtx(source->zstd);
}
