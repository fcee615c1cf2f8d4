#include "proto/image/segments/read.h"

bool segment_reader_check(struct segment_reader *reader, uint64_t at, uint64_t size)
{
    struct image_bytes *layer = reader->layer;
    if (at > layer->text.size || size > layer->text.size - at) {
        layer->damaged = true;
        return false;
    }
    bool continues = at >= reader->from && at < reader->to;
    if (!image_bytes_check_blocks(layer, continues ? reader->to : at, at + size))
        return false;
    uint64_t end = image_block_count(at + size) * CHECKED_BLOCK;
    reader->from = continues ? reader->from : at - at % CHECKED_BLOCK;
    reader->to = end < layer->text.size ? end : layer->text.size;
    return true;
}

struct text segment_read_id(struct segment_reader *reader, uint64_t *at)
{
    uint64_t size = segment_read_varint(reader, at);
    const char *id = size > 1 ? segment_read(reader, *at, size) : NULL;
    if (UNLIKELY(!id)) {
        reader->layer->damaged = true;
        return TEXT("\0?");
    }
    *at += size;
    return (struct text){id, size};
}

struct segment_row segment_read_row(struct segment_reader *reader, row_id position)
{
    struct segment_row row = {.id = segment_read_id(reader, &position)};
    segment_read_into(reader, position, &row.key, INTEGER_KEY_SIZE);
    position += INTEGER_KEY_SIZE;
    row.entries = segment_read_varint(reader, &position);
    row.total_segments = segment_read_varint(reader, &position);
    row.unique_segments = segment_read_varint(reader, &position);
    row.ranks_at = position;
    return row;
}

/* The stripe's index follows its last row, so a whole word can be read at any rank. */
const char *segment_read_ranks(struct segment_reader *reader, const struct segment_row *row,
                               unsigned size)
{
    bool may_fit = row->unique_segments <= reader->layer->text.size;
    return segment_read(reader, row->ranks_at,
                        may_fit ? row->unique_segments * size + sizeof(uint32_t) : UINT64_MAX);
}

uint64_t segment_check_row(struct segment_reader *reader, row_id position, unsigned rank_size)
{
    struct segment_row row = segment_read_row(reader, position);
    if (rank_size)
        segment_read_ranks(reader, &row, rank_size);
    return row.ranks_at + row.unique_segments * rank_size;
}
