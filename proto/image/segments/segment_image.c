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

/* The most that is copied of the segment list and the names. Beyond it, each name in an answer
 * costs the check of two blocks. */
enum { MOST_COPIED_NAMES = 16 << 20 };

static const struct segment_image *self_of(const struct image *image)
{
    return (const struct segment_image *)image;
}

/* Bytes of the segment list or the names. NULL if they are damaged. */
ALWAYS_INLINE const char *read_names(const struct segment_image *image,
                                     struct segment_reader *reader, uint64_t at, uint64_t size)
{
    const struct segment_header *header = image->header;
    if (at < header->segments_at || at > header->report_at || size > header->report_at - at) {
        reader->layer->damaged = true;
        return NULL;
    }
    return image->names ? image->names + (at - header->segments_at)
                        : segment_read(reader, at, size);
}

ALWAYS_INLINE struct image_segment read_segment(const struct segment_image *image,
                                                struct segment_reader *reader, uint64_t rank)
{
    struct image_segment segment = {0};
    const char *bytes = read_names(
        image, reader, image->header->segments_at + rank * sizeof segment, sizeof segment);
    if (bytes)
        memcpy(&segment, bytes, sizeof segment);
    return segment;
}

static struct text read_name(const struct segment_image *image, struct segment_reader reader,
                             uint64_t rank)
{
    struct image_segment segment = read_segment(image, &reader, rank);
    const char *name = read_names(image, &reader, segment.name_at, segment.name_size);
    return name ? (struct text){name, segment.name_size} : TEXT("");
}

struct text segment_image_name(const struct segment_image *image, uint64_t rank)
{
    return read_name(image, segment_image_reader(image), rank);
}

static bool search_names(const struct segment_image *image, struct segment_reader reader,
                         struct text name, uint32_t *rank)
{
    for (uint32_t low = 0, high = (uint32_t)image->header->segment_count; low < high;) {
        *rank = low + (high - low) / 2;
        int order = text_compare(read_name(image, reader, *rank), name);
        if (order == 0)
            return true;
        if (order > 0)
            high = *rank;
        else
            low = *rank + 1;
    }
    return false;
}

/* A name that is found needs a check only of its own bytes. A miss rests on every step. */
bool segment_image_rank(const struct segment_image *image, struct text name, uint32_t *rank)
{
    if (search_names(image, segment_reader_unchecked(image->base.layers[0]), name, rank))
        return text_equal(segment_image_name(image, *rank), name);
    return search_names(image, segment_image_reader(image), name, rank);
}

uint64_t segment_image_size(const struct segment_image *image, uint64_t rank)
{
    struct segment_reader reader = segment_image_reader(image);
    return read_segment(image, &reader, rank).ids;
}

struct text segment_image_report(const struct segment_image *image)
{
    struct segment_reader reader = segment_image_reader(image);
    uint64_t size = image->header->size - image->header->report_at;
    const char *report = segment_read(&reader, image->header->report_at, size);
    return report ? (struct text){report, size} : TEXT("");
}

/* A row on its way into an answer. */
struct answered_row {
    const struct segment_image *image;
    struct segment_reader reader;
    struct segment_row fields;
};

static struct answered_row read_row(const struct image *image, row_id position)
{
    struct answered_row row = {self_of(image),
                               .reader = segment_reader_unchecked(image->layers[0])};
    row.fields = segment_read_row(&row.reader, position);
    return row;
}

static void write_segments(struct answered_row *row, struct buffer *out)
{
    unsigned size = row->image->rank_size;
    const char *ranks = segment_read_ranks(&row->reader, &row->fields, size);
    buffer_append_byte(out, '[');
    for (uint64_t i = 0; ranks && i < row->fields.unique_segments; i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        json_write_string(out, segment_image_name(row->image, segment_rank(ranks, i, size)));
    }
    buffer_append_byte(out, ']');
}

static bool has_column(const struct segment_image *image, uint32_t column)
{
    return column != COLUMN_SEGMENTS || !image->header->ids_only;
}

static void write_value(struct answered_row *row, uint32_t column, struct buffer *out)
{
    const struct segment_row *fields = &row->fields;
    const uint64_t numbers[] = {[COLUMN_KEY] = fields->key,
                                [COLUMN_ENTRIES] = fields->entries,
                                [COLUMN_TOTAL] = fields->total_segments,
                                [COLUMN_UNIQUE] = fields->unique_segments};
    if (!has_column(row->image, column))
        buffer_append_string(out, "null");
    else if (column == COLUMN_ID)
        id_append_json(out, fields->id);
    else if (column == COLUMN_SEGMENTS)
        write_segments(row, out);
    else
        buffer_append_number(out, numbers[column]);
}

static bool write_cell(const struct image *image, row_id position, uint32_t column,
                       struct cell_cursor *cursor, struct buffer *out)
{
    (void)cursor;
    if (!has_column(self_of(image), column))
        return false;
    struct answered_row row = read_row(image, position);
    write_value(&row, column, out);
    return true;
}

static void write_object(struct answered_row *row, const struct projection *projection,
                         struct buffer *out)
{
    bool whole = projection->shape == PROJECT_ROW;
    size_t count = whole ? COUNT_OF(column_names) - COLUMN_KEY : projection->count;
    buffer_append_byte(out, '{');
    for (uint32_t i = 0; i < count; i++) {
        uint32_t column = whole ? COLUMN_KEY + i : projection->columns[i];
        if (whole && !has_column(row->image, column))
            continue;
        buffer_append_text(out, i == 0 ? TEXT("\"") : TEXT(",\""));
        buffer_append_text(out, column_names[column]);
        buffer_append_text(out, TEXT("\":"));
        write_value(row, column, out);
    }
    buffer_append_byte(out, '}');
}

static void write_answer(const struct image *image, row_id position,
                         const struct projection *projection, struct buffer *out)
{
    struct answered_row row = read_row(image, position);
    if (projection->shape == PROJECT_COLUMN)
        write_value(&row, projection->columns[0], out);
    else
        write_object(&row, projection, out);
}

static void write_key(const struct image *image, row_id row, struct buffer *out)
{
    struct segment_reader reader = segment_reader_unchecked(image->layers[0]);
    id_append_text(out, segment_read_id(&reader, &row));
}

static row_id find_parts(const struct image *image, const struct text *parts,
                         struct buffer *scratch)
{
    row_id row;
    segment_image_find(image, parts, 1, &row, scratch);
    return row;
}

/* The cursor's `part` counts BITMAP_ROWS for each stripe that is done, and one for each row. */
static row_id next_row(const struct image *image, struct row_cursor *cursor, struct buffer *scratch)
{
    (void)scratch;
    const struct segment_image *self = self_of(image);
    uint64_t stripe = cursor->part / BITMAP_ROWS;
    uint64_t number = cursor->part % BITMAP_ROWS;
    if (stripe == self->header->stripe_count)
        return NO_ROW;
    row_id row = number ? cursor->position : self->stripes[stripe].rows_at;
    struct segment_reader reader = segment_image_reader(self);
    if (number && cursor->checked > reader.to)
        reader.to = cursor->checked;
    cursor->position = segment_check_row(&reader, row, self->rank_size);
    cursor->checked = reader.to;
    cursor->part += number + 1 < self->stripes[stripe].row_count ? 1 : BITMAP_ROWS - number;
    return reader.layer->damaged ? NO_ROW : row;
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
    .read_cell = image_read_written_cell,
    .write_answer = write_answer,
    .close = close_image,
};

const struct segment_image *segment_image_of(const struct image *image)
{
    return image->ops == &segment_ops ? self_of(image) : NULL;
}

static bool refuse_layout(struct error *err)
{
    return error_set(err, ERROR_BAD_DATA, "the segment table's image is damaged");
}

static bool read_header(struct segment_reader *reader, struct segment_header *header,
                        struct error *err)
{
    segment_read_into(reader, 0, header, sizeof *header);
    if (memcmp(header->magic, SEGMENT_IMAGE_MAGIC, sizeof header->magic) != 0)
        return error_set(err, ERROR_BAD_DATA, "this is not the image of a segment table");
    if (header->format != SEGMENT_IMAGE_FORMAT && header->format != SEGMENT_IMAGE_FORMAT_ALIASES)
        return error_set(err, ERROR_BAD_DATA,
                         "the segment table's image has format %u, and this release reads up to %d",
                         header->format, SEGMENT_IMAGE_FORMAT_ALIASES);
    if (header->size != reader->layer->text.size)
        return error_set(err, ERROR_BAD_DATA, "the segment table's image has the wrong size");
    return (header->stripes_at <= header->segments_at && header->segments_at <= header->report_at &&
            header->report_at <= header->size &&
            header->stripe_count <=
                (header->segments_at - header->stripes_at) / sizeof(struct stripe) &&
            header->segment_count <= UINT32_MAX &&
            header->segment_count <=
                (header->report_at - header->segments_at) / sizeof(struct image_segment)) ||
           refuse_layout(err);
}

static bool stripes_are_sound(const struct segment_image *image)
{
    for (uint64_t i = 0; i < image->header->stripe_count; i++) {
        const struct stripe *stripe = &image->stripes[i];
        if (stripe->row_count == 0 || stripe->row_count > BITMAP_ROWS || stripe->bucket_shift > 32)
            return false;
    }
    return true;
}

/* Moves `*room` past the copy. */
static const void *copy_part(struct segment_reader *reader, uint64_t at, size_t size, char **room)
{
    segment_read_into(reader, at, *room, size);
    *room += size;
    return *room - size;
}

struct image *segment_image_open(struct image_bytes *layer, struct error *err)
{
    struct segment_reader reader = segment_reader_of(layer);
    struct segment_header header;
    if (!read_header(&reader, &header, err))
        return NULL;
    size_t stripes_size = header.stripe_count * sizeof(struct stripe);
    size_t names_size = header.report_at - header.segments_at;
    names_size = names_size <= MOST_COPIED_NAMES ? names_size : 0;
    struct segment_image *self =
        allocate(sizeof *self + sizeof header + stripes_size + names_size, err);
    if (!self)
        return NULL;
    uint64_t aliases_at = header.stripes_at + stripes_size;
    *self = (struct segment_image){
        .base = {.ops = &segment_ops,
                 .rows = header.rows,
                 .column_names = column_names,
                 .column_count = COUNT_OF(column_names),
                 .key_count = 1,
                 .value_column = NO_COLUMN,
                 .key_separator = TEXT("-"),
                 .layer_count = 1,
                 .layers = {layer}},
        .header = memcpy(self + 1, &header, sizeof header),
        .aliases_at = aliases_at,
        .alias_count = (header.segments_at - aliases_at) / sizeof(struct id_alias),
        .rank_size = header.ids_only ? 0 : segment_rank_size(header.segment_count),
    };
    char *room = (char *)(self + 1) + sizeof header;
    self->stripes = copy_part(&reader, header.stripes_at, stripes_size, &room);
    self->names = names_size ? copy_part(&reader, header.segments_at, names_size, &room) : NULL;
    if ((!layer->damaged && stripes_are_sound(self)) || refuse_layout(err))
        return &self->base;
    free(self);
    return NULL;
}
