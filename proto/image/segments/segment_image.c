#include "proto/image/segments/segment_image.h"

#include <stdlib.h>

#include "proto/image/segments/id.h"
#include "proto/json_write.h"

enum { COLUMN_ID, COLUMN_KEY, COLUMN_SEGMENTS, COLUMN_ENTRIES, COLUMN_TOTAL, COLUMN_UNIQUE };

#define NAME(literal) literal, sizeof(literal) - 1
static const struct text column_names[] = {
    {NAME("id")},
    {NAME("key")},
    {NAME("segments")},
    {NAME("entries")},
    {NAME("total_segments")},
    {NAME("unique_segments")},
};

struct segment_row {
    struct text id;
    uint64_t numbers[COUNT_OF(column_names)]; /* by column */
    const char *ranks;
};

static const struct segment_image *self_of(const struct image *image)
{
    return (const struct segment_image *)image;
}

static struct segment_row read_row(const struct segment_image *image, row_id position)
{
    struct segment_row row = {.id = segment_image_id(image, position)};
    const char *at = row.id.data + row.id.size;
    memcpy(&row.numbers[COLUMN_KEY], at, INTEGER_KEY_SIZE);
    at += INTEGER_KEY_SIZE;
    for (unsigned column = COLUMN_ENTRIES; column <= COLUMN_UNIQUE; column++)
        row.numbers[column] = varint_take(&at);
    row.ranks = at;
    return row;
}

static void write_segments(const struct segment_image *image, const struct segment_row *row,
                           struct buffer *out)
{
    unsigned size = segment_rank_size(image->header->segment_count);
    buffer_append_byte(out, '[');
    for (uint64_t i = 0; i < row->numbers[COLUMN_UNIQUE]; i++) {
        /* The stripe's index follows its last row, so four bytes can always be read. */
        uint32_t word;
        memcpy(&word, row->ranks + i * size, sizeof word);
        if (i > 0)
            buffer_append_byte(out, ',');
        json_write_string(out, segment_image_name(image, word & ~(UINT32_MAX << 8 * size)));
    }
    buffer_append_byte(out, ']');
}

static bool has_column(const struct segment_image *image, uint32_t column)
{
    return column != COLUMN_SEGMENTS || !image->header->ids_only;
}

static void write_value(const struct segment_image *image, const struct segment_row *row,
                        uint32_t column, struct buffer *out)
{
    if (!has_column(image, column))
        buffer_append_string(out, "null");
    else if (column == COLUMN_ID)
        id_append_json(out, row->id);
    else if (column == COLUMN_SEGMENTS)
        write_segments(image, row, out);
    else
        buffer_append_number(out, row->numbers[column]);
}

static bool write_cell(const struct image *image, row_id position, uint32_t column,
                       struct cell_cursor *cursor, struct buffer *out)
{
    (void)cursor;
    if (!has_column(self_of(image), column))
        return false;
    struct segment_row row = read_row(self_of(image), position);
    write_value(self_of(image), &row, column, out);
    return true;
}

static void write_object(const struct segment_image *image, const struct segment_row *row,
                         const struct projection *projection, struct buffer *out)
{
    bool whole = projection->shape == PROJECT_ROW;
    size_t count = whole ? COUNT_OF(column_names) - COLUMN_KEY : projection->count;
    buffer_append_byte(out, '{');
    for (uint32_t i = 0; i < count; i++) {
        uint32_t column = whole ? COLUMN_KEY + i : projection->columns[i];
        if (whole && !has_column(image, column))
            continue;
        buffer_append_text(out, i == 0 ? TEXT("\"") : TEXT(",\""));
        buffer_append_text(out, column_names[column]);
        buffer_append_text(out, TEXT("\":"));
        write_value(image, row, column, out);
    }
    buffer_append_byte(out, '}');
}

static void write_answer(const struct image *image, row_id position,
                         const struct projection *projection, struct buffer *out)
{
    struct segment_row row = read_row(self_of(image), position);
    if (projection->shape == PROJECT_COLUMN)
        write_value(self_of(image), &row, projection->columns[0], out);
    else
        write_object(self_of(image), &row, projection, out);
}

static void write_key(const struct image *image, row_id row, struct buffer *out)
{
    id_append_text(out, segment_image_id(self_of(image), row));
}

static row_id find_parts(const struct image *image, const struct text *parts,
                         struct buffer *scratch)
{
    row_id row;
    segment_image_find(image, parts, 1, &row, scratch);
    return row;
}

static row_id next_row(const struct image *image, struct row_cursor *cursor, struct buffer *scratch)
{
    (void)scratch;
    const struct segment_image *self = self_of(image);
    uint64_t *stripe = &cursor->part;
    uint64_t *number = &cursor->position;
    if (*stripe == self->header->stripe_count)
        return NO_ROW;
    row_id row = segment_image_row(self, &self->stripes[*stripe], (uint32_t)*number);
    if (++*number == self->stripes[*stripe].row_count) {
        ++*stripe;
        *number = 0;
    }
    return row;
}

static void close_image(struct image *image)
{
    free(image);
}

static const struct image_ops segment_ops = {
    .find = segment_image_find,
    .find_parts = find_parts,
    .next = next_row,
    .write_key = write_key,
    .write_cell = write_cell,
    .write_answer = write_answer,
    .close = close_image,
};

const struct segment_image *segment_image_of(const struct image *image)
{
    return image->ops == &segment_ops ? self_of(image) : NULL;
}

/* Only the header is checked: the caller has verified the checksum of the file around it. */
static bool check_header(struct text bytes, struct error *err)
{
    const struct segment_header *header = (const struct segment_header *)bytes.data;
    if (bytes.size < sizeof *header ||
        memcmp(header->magic, SEGMENT_IMAGE_MAGIC, sizeof header->magic) != 0)
        return error_set(err, ERROR_BAD_DATA, "this is not the image of a segment table");
    if (header->format != SEGMENT_IMAGE_FORMAT && header->format != SEGMENT_IMAGE_FORMAT_ALIASES)
        return error_set(err, ERROR_BAD_DATA,
                         "the segment table's image has format %u, and this release reads up to %d",
                         header->format, SEGMENT_IMAGE_FORMAT_ALIASES);
    if (header->size != bytes.size)
        return error_set(err, ERROR_BAD_DATA, "the segment table's image has the wrong size");
    return true;
}

struct image *segment_image_open(struct image_bytes *layer, struct error *err)
{
    struct text bytes = layer->text;
    if (!check_header(bytes, err))
        return NULL;
    struct segment_image *self = allocate(sizeof *self, err);
    if (!self)
        return NULL;
    const struct segment_header *header = (const struct segment_header *)bytes.data;
    uint64_t aliases_at = header->stripes_at + header->stripe_count * sizeof(struct stripe);
    *self = (struct segment_image){
        .base = {.ops = &segment_ops,
                 .rows = header->rows,
                 .column_names = column_names,
                 .column_count = COUNT_OF(column_names),
                 .key_count = 1,
                 .value_column = NO_COLUMN,
                 .key_separator = TEXT("-"),
                 .layer_count = 1,
                 .layers = {layer}},
        .bytes = bytes.data,
        .header = header,
        .stripes = (const struct stripe *)(bytes.data + header->stripes_at),
        .aliases = (const struct id_alias *)(bytes.data + aliases_at),
        .alias_count = (header->segments_at - aliases_at) / sizeof(struct id_alias),
        .segments = (const struct image_segment *)(bytes.data + header->segments_at),
    };
    return &self->base;
}
