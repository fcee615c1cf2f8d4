/* Gives the rows of an image as JSON, and their cells with types. */
#include "proto/image/rows/stored_key.h"
#include "proto/json_scan.h"
#include "proto/json_write.h"
#include "proto/number.h"

/* The row that is being read. */
struct stored_row {
    const struct image *image;
    row_id id;
    const struct dictionary *dictionary;
    struct payload payload;
    bool collected;
};

ALWAYS_INLINE struct stored_row stored_row_of(const struct image *image, row_id id)
{
    const struct row_layout *layer = row_layer(image, id);
    return (struct stored_row){image, id, layer_dictionary(layer),
                               record_payload(layer->base + row_offset(id)),
                               layer->header->flags & IMAGE_COLLECTED};
}

static __attribute__((noinline)) void write_pieces(struct buffer *out, const struct codec *codec,
                                                   struct text packed, bool string)
{
    buffer_append(out, "\"", string);
    codec_append(out, codec, packed);
    buffer_append(out, "\"", string);
}

ALWAYS_INLINE void write_value(struct buffer *out, const struct dictionary *dictionary,
                               const struct codec *codec, struct text text, bool string)
{
    if (codec && UNLIKELY(text.size > PIECE_CODES)) {
        write_pieces(out, codec, text, string);
        return;
    }
    char *room = buffer_reserve(out, (codec ? PIECE_ROOM : text.size + VECTOR_SIZE) + 2);
    if (UNLIKELY(!room))
        return;
    room[0] = '"';
    char *end = codec ? codec_take_piece(codec, &text, room + string)
                      : cell_copy(room + string, text, dictionary);
    *end = '"';
    out->size += (size_t)(end - room) + string;
}

ALWAYS_INLINE void write_cell(const struct stored_row *row, const struct cell_reader *cells,
                              const struct cell_value *value, struct buffer *out)
{
    write_value(out, row->dictionary, cells_codec(cells, row->dictionary, value), value->text,
                value->string);
}

static bool is_strict_scalar(struct text text)
{
    struct scanner scanner = scanner_over(text);
    struct scanned value;
    return scan_value(&scanner, &value) == SCAN_OK && value.text.size == text.size &&
           (value.kind == SCAN_BOOLEAN ||
            (value.kind == SCAN_NUMBER && !number_has_leading_zero(text)));
}

/* Whether a part of a key goes without quotes. The checker leaves packed keys alone, so this does
 * not rely on `bare` alone. */
static bool is_literal(struct key_part part)
{
    return part.bare && (number_is_plain(part.text) || is_strict_scalar(part.text));
}

static struct key_part key_part_of(const struct stored_row *row, uint32_t column,
                                   char room[PIECE_ROOM])
{
    struct row_key key = rows_spelled_key(row->image, row->id, room);
    return key_part_at(&row_layer(row->image, row->id)->style, &key, column);
}

static void write_key_part(const struct stored_row *row, uint32_t column, struct buffer *out)
{
    char room[PIECE_ROOM];
    struct key_part part = key_part_of(row, column, room);
    if (is_literal(part))
        buffer_append_text(out, part.text);
    else
        json_write_string(out, part.text);
}

/* Opens the object with the `first` name. */
ALWAYS_INLINE void write_name(const struct image *image, uint32_t column, bool first,
                              struct buffer *out)
{
    struct text label = row_image_of(image)->labels[column];
    char *room = buffer_reserve(out, label.size + VECTOR_SIZE);
    if (UNLIKELY(!room))
        return;
    memcpy(room, label.data, VECTOR_SIZE);
    if (label.size > VECTOR_SIZE)
        bytes_put(room, label);
    *room = first ? '{' : ',';
    out->size += label.size;
}

static void close_object(bool is_empty, struct buffer *out)
{
    if (is_empty)
        buffer_append_byte(out, '{');
    buffer_append_byte(out, '}');
}

static void write_row(const struct stored_row *row, struct buffer *out)
{
    struct cell_reader cells = cells_of(row->payload);
    struct cell_value value;
    const uint32_t slots = row->image->column_count - row->image->key_count;
    bool first = true;
    for (; cells_next(&cells, row->dictionary, &value) && value.slot < slots; first = false) {
        write_name(row->image, row->image->key_count + value.slot, first, out);
        write_cell(row, &cells, &value, out);
    }
    close_object(first, out);
}

/* `cells` must not have passed the column, and stays where it got to. */
static void write_column(const struct stored_row *row, struct cell_reader *cells, uint32_t column,
                         struct buffer *out)
{
    struct cell_value value;
    if (column < row->image->key_count)
        write_key_part(row, column, out);
    else if (cells_seek(cells, row->dictionary, column - row->image->key_count, &value))
        write_cell(row, cells, &value, out);
    else
        buffer_append_text(out, TEXT("null"));
}

enum { MOST_MILESTONES = 128 };

/* Where a row's cells are read from to reach every `stride`th slot. Without these, columns that are
 * asked for out of order would each take a pass over the row. */
struct milestones {
    uint32_t stride; /* 0 until they are noted */
    struct {
        const char *at;
        uint32_t slot;
    } before[MOST_MILESTONES];
};

static void note_milestones(const struct stored_row *row, struct milestones *milestones)
{
    uint32_t slots = row->image->column_count - row->image->key_count;
    milestones->stride = slots / MOST_MILESTONES + 1;
    struct cell_reader cells = cells_of(row->payload);
    struct cell_value value;
    for (uint32_t slot = 0, i = 0; slot < slots; slot += milestones->stride, i++) {
        if (slot)
            cells_seek(&cells, row->dictionary, slot - 1, &value);
        milestones->before[i].at = cells.at;
        milestones->before[i].slot = cells.slot;
    }
}

static void move_near(const struct stored_row *row, struct milestones *milestones, uint32_t slot,
                      struct cell_reader *cells)
{
    if (!milestones->stride)
        note_milestones(row, milestones);
    cells->at = milestones->before[slot / milestones->stride].at;
    cells->slot = milestones->before[slot / milestones->stride].slot;
    cells->lone_string = row->payload.lone_string && !cells->slot;
}

static void write_columns(const struct stored_row *row, const struct projection *projection,
                          struct buffer *out)
{
    struct cell_reader cells = cells_of(row->payload);
    struct milestones milestones;
    milestones.stride = 0;
    for (size_t i = 0; i < projection->count; i++) {
        uint32_t column = projection->columns[i];
        uint32_t slot = column - row->image->key_count;
        if (column >= row->image->key_count && (slot < cells.slot || milestones.stride))
            move_near(row, &milestones, slot, &cells);
        write_name(row->image, column, i == 0, out);
        write_column(row, &cells, column, out);
    }
    close_object(!projection->count, out);
}

static void write_projection(const struct stored_row *row, const struct projection *projection,
                             struct buffer *out)
{
    if (projection->shape == PROJECT_ROW) {
        write_row(row, out);
    } else if (projection->shape == PROJECT_COLUMN) {
        struct cell_reader cells = cells_of(row->payload);
        write_column(row, &cells, projection->columns[0], out);
    } else {
        write_columns(row, projection, out);
    }
}

/* Out of line, so that the lone string's path in rows_write_answer saves few registers. */
static __attribute__((noinline)) void write_any_answer(const struct image *image, row_id id,
                                                       const struct projection *projection,
                                                       struct buffer *out)
{
    struct stored_row row = stored_row_of(image, id);
    if (!row.collected) {
        write_projection(&row, projection, out);
        return;
    }
    struct payload collected = row.payload;
    buffer_append_byte(out, '[');
    for (bool first = true; payload_next(&collected, &row.payload); first = false) {
        buffer_append(out, ",", !first);
        write_projection(&row, projection, out);
    }
    buffer_append_byte(out, ']');
}

void rows_write_answer(const struct image *image, row_id row, const struct projection *projection,
                       struct buffer *out)
{
    const struct row_layout *layer = row_layer(image, row);
    struct payload payload = record_payload(layer->base + row_offset(row));
    if (payload.lone_string && projection->shape == PROJECT_COLUMN &&
        projection->columns[0] == image->key_count && LIKELY(!image_bytes_need_check(layer->bytes)))
        write_value(out, &layer->dictionary,
                    dictionary_codec(&layer->dictionary, FIRST_SLOT_CODEC, true), payload.bytes,
                    true);
    else
        write_any_answer(image, row, projection, out);
}

ALWAYS_INLINE bool seek_from(const struct stored_row *row, uint32_t column,
                             struct cell_cursor *cursor, struct cell_reader *cells,
                             struct cell_value *value)
{
    uint32_t slot = column - row->image->key_count;
    uint32_t slots = row->image->column_count - row->image->key_count;
    *cells = cells_of(row->payload);
    if (cursor->slot && cursor->slot <= slot)
        *cells = (struct cell_reader){
            .at = cells->at + cursor->offset, .end = cells->end, .slot = cursor->slot};
    *value = (struct cell_value){0};
    bool found = cells_seek(cells, row->dictionary, slot, value);
    *cursor = (struct cell_cursor){(size_t)(cells->at - row->payload.bytes.data), cells->slot, 0};
    uint32_t next = cells->at < cells->end ? value->slot : slots;
    if (!found && next > slot)
        cursor->absent = next - slot - 1;
    return found;
}

bool rows_write_cell(const struct image *image, row_id id, uint32_t column,
                     struct cell_cursor *cursor, struct buffer *out)
{
    struct stored_row row = stored_row_of(image, id);
    struct cell_reader cells;
    struct cell_value value;
    if (column < image->key_count)
        write_key_part(&row, column, out);
    else if (row.collected)
        write_any_answer(image, id, &(struct projection){PROJECT_COLUMN, &column, 1}, out);
    else if (seek_from(&row, column, cursor, &cells, &value))
        write_cell(&row, &cells, &value, out);
    else
        return false;
    return true;
}

static struct typed_cell read_key_part(const struct stored_row *row, uint32_t column,
                                       struct buffer *scratch)
{
    char *room = buffer_reserve(scratch, PIECE_ROOM);
    if (!room)
        return (struct typed_cell){VALUE_ABSENT, TEXT("")};
    struct key_part part = key_part_of(row, column, room);
    return (struct typed_cell){is_literal(part) ? image_json_type(part.text) : VALUE_STRING,
                               part.text};
}

struct typed_cell rows_read_cell(const struct image *image, row_id id, uint32_t column,
                                 struct cell_cursor *cursor, struct buffer *scratch)
{
    struct stored_row row = stored_row_of(image, id);
    scratch->size = 0;
    if (column < image->key_count)
        return read_key_part(&row, column, scratch);
    if (row.collected)
        return image_read_written_cell(image, id, column, cursor, scratch);
    struct cell_reader cells;
    struct cell_value value;
    if (!seek_from(&row, column, cursor, &cells, &value))
        return (struct typed_cell){VALUE_ABSENT, TEXT("")};
    if (!cells_codec(&cells, row.dictionary, &value) &&
        !(value.string && memchr(value.text.data, '\\', value.text.size)))
        return (struct typed_cell){value.string ? VALUE_STRING : image_json_type(value.text),
                                   value.text};
    write_cell(&row, &cells, &value, scratch);
    return image_cell_of_json(scratch);
}

void rows_write_key(const struct image *image, row_id row, struct buffer *out)
{
    char room[PIECE_ROOM];
    struct row_key key = rows_spelled_key(image, row, room);
    buffer_append_text(out, key_spelling(&key));
}
