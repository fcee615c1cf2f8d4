/* Writes the rows of an image as JSON. */
#include "proto/image/rows/layout.h"
#include "proto/json_write.h"

ALWAYS_INLINE void write_value(struct buffer *out, struct text text, bool string)
{
    char *room = buffer_reserve(out, text.size + 2);
    if (UNLIKELY(!room))
        return;
    room[0] = '"';
    *bytes_put(room + string, text) = '"';
    out->size += text.size + 2 * (size_t)string;
}

static void write_key_part(const struct row_layout *layout, const struct row_key *key,
                           uint32_t column, struct buffer *out)
{
    struct key_part part = key_part_at(&layout->style, key, column);
    if (part.bare)
        json_write_number(out, part.text);
    else
        json_write_string(out, part.text);
}

static void write_name(const struct image *image, uint32_t column, bool first, struct buffer *out)
{
    if (!first)
        buffer_append_byte(out, ',');
    json_write_string(out, image->column_names[column]);
    buffer_append_byte(out, ':');
}

static void write_row(const struct image *image, const struct row_layout *layout,
                      struct payload payload, struct buffer *out)
{
    struct cell_reader cells = cells_of(payload);
    struct cell_value value;
    buffer_append_byte(out, '{');
    for (bool first = true; cells_next(&cells, &layout->dictionary, &value); first = false) {
        write_name(image, image->key_count + value.slot, first, out);
        write_value(out, value.text, value.string);
    }
    buffer_append_byte(out, '}');
}

/* `cells` stays where it got to, so columns asked for in order take one pass. */
static void write_column(const struct row_layout *layout, const struct record *record,
                         struct cell_reader *cells, uint32_t column, struct buffer *out)
{
    if (column < layout->style.parts) {
        write_key_part(layout, &record->key, column, out);
        return;
    }
    uint32_t slot = column - layout->style.parts;
    if (slot < cells->slot)
        *cells = cells_of(record->payload);
    struct cell_value value;
    if (cells_seek(cells, &layout->dictionary, slot, &value))
        write_value(out, value.text, value.string);
    else
        buffer_append_text(out, TEXT("null"));
}

static void write_projection(const struct image *image, const struct row_layout *layout,
                             const struct record *record, const struct projection *projection,
                             struct buffer *out)
{
    struct cell_reader cells = cells_of(record->payload);
    if (projection->shape == PROJECT_ROW) {
        write_row(image, layout, record->payload, out);
    } else if (projection->shape == PROJECT_COLUMN) {
        write_column(layout, record, &cells, projection->columns[0], out);
    } else {
        buffer_append_byte(out, '{');
        for (size_t i = 0; i < projection->count; i++) {
            write_name(image, projection->columns[i], i == 0, out);
            write_column(layout, record, &cells, projection->columns[i], out);
        }
        buffer_append_byte(out, '}');
    }
}

/* Out of line, so that the lone string's path in rows_write_answer saves no registers. */
static __attribute__((noinline)) void write_any_answer(const struct image *image, row_id row,
                                                       const struct projection *projection,
                                                       struct buffer *out)
{
    const struct row_layout *layout = row_layer(image, row);
    struct record record = record_at(layout->base + row_offset(row));
    if (!(layout->header->flags & IMAGE_COLLECTED)) {
        write_projection(image, layout, &record, projection, out);
        return;
    }
    struct payload collected = record.payload;
    for (char before = '['; payload_next(&collected, &record.payload); before = ',') {
        buffer_append_byte(out, before);
        write_projection(image, layout, &record, projection, out);
    }
    buffer_append_byte(out, ']');
}

void rows_write_answer(const struct image *image, row_id row, const struct projection *projection,
                       struct buffer *out)
{
    struct payload payload = record_payload(row_layer(image, row)->base + row_offset(row));
    if (payload.lone_string && projection->shape == PROJECT_COLUMN &&
        projection->columns[0] == image->key_count)
        write_value(out, payload.bytes, true);
    else
        write_any_answer(image, row, projection, out);
}

static bool seek_from(const struct image *image, const struct row_layout *layout,
                      struct payload payload, uint32_t slot, struct cell_cursor *cursor,
                      struct cell_value *value)
{
    struct cell_reader cells = cells_of(payload);
    if (cursor->slot && cursor->slot <= slot)
        cells = (struct cell_reader){cells.at + cursor->offset, cells.end, cursor->slot, false};
    bool found = cells_seek(&cells, &layout->dictionary, slot, value);
    *cursor = (struct cell_cursor){(size_t)(cells.at - payload.bytes.data), cells.slot, 0};
    if (!found) {
        uint32_t next = cells.at < cells.end ? value->slot : image->column_count - image->key_count;
        cursor->absent = next - slot - 1;
    }
    return found;
}

bool rows_write_cell(const struct image *image, row_id row, uint32_t column,
                     struct cell_cursor *cursor, struct buffer *out)
{
    const struct row_layout *layout = row_layer(image, row);
    struct record record = record_at(layout->base + row_offset(row));
    if (column < image->key_count) {
        write_key_part(layout, &record.key, column, out);
        return true;
    }
    if (layout->header->flags & IMAGE_COLLECTED) {
        write_any_answer(image, row, &(struct projection){PROJECT_COLUMN, &column, 1}, out);
        return true;
    }
    struct cell_value value = {0};
    if (!seek_from(image, layout, record.payload, column - image->key_count, cursor, &value))
        return false;
    write_value(out, value.text, value.string);
    return true;
}

void rows_write_key(const struct image *image, row_id row, struct buffer *out)
{
    struct record record = record_at(row_layer(image, row)->base + row_offset(row));
    buffer_append_text(out, key_spelling(&record.key));
}
