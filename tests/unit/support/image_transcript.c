#include "tests/unit/support/image_transcript.h"

#include "proto/image/rows/stack.h"
#include "proto/json_write.h"
#include "proto/utf8.h"

enum { MOST_PARTS = 4, MOST_SHARING = 5 };

struct scribe {
    const struct image *image;
    struct buffer *out;
    struct buffer key;
    struct buffer text;
    struct buffer scratch;
};

static void put_text(struct buffer *out, struct text text)
{
    buffer_append_string(out, utf8_valid_prefix(text) == text.size ? "," : ",not UTF-8");
    json_write_string(out, text);
}

static void put_answer(struct scribe *scribe, row_id row, struct projection projection)
{
    buffer_append_string(scribe->out, row ? "," : ",\"miss\"");
    if (row)
        scribe->image->ops->write_answer(scribe->image, row, &projection, scribe->out);
}

static void put_cells(struct scribe *scribe, row_id row)
{
    const struct image *image = scribe->image;
    struct cell_cursor written = {0};
    struct cell_cursor read = {0};
    for (uint32_t column = 0; column < image->column_count; column++) {
        buffer_append_byte(scribe->out, ',');
        if (!image->ops->write_cell(image, row, column, &written, scribe->out))
            buffer_append_number(scribe->out, written.absent);
        struct typed_cell cell = image->ops->read_cell(image, row, column, &read, &scribe->scratch);
        buffer_append_byte(scribe->out, ',');
        buffer_append_number(scribe->out, cell.type);
        put_text(scribe->out, cell.text);
    }
}

static void put_lookups(struct scribe *scribe, row_id row)
{
    const struct image *image = scribe->image;
    uint32_t columns[] = {image->column_count - 1, 0, image->key_count % image->column_count};
    scribe->text.size = 0;
    image->ops->write_key(image, row, &scribe->text);
    buffer_append_byte(&scribe->text, '0');
    struct text longer = buffer_text(&scribe->text);
    struct text keys[] = {buffer_text(&scribe->key), longer, {longer.data, longer.size / 2}};
    row_id rows[COUNT_OF(keys)];
    image->ops->find(image, keys, COUNT_OF(keys), rows, &scribe->scratch);
    put_answer(scribe, rows[0], (struct projection){PROJECT_COLUMNS, columns, COUNT_OF(columns)});
    put_answer(scribe, rows[0], (struct projection){PROJECT_COLUMN, columns + 2, 1});
    put_answer(scribe, rows[1], (struct projection){PROJECT_COLUMN, columns + 1, 1});
    put_answer(scribe, rows[2], (struct projection){PROJECT_COLUMN, columns + 1, 1});
}

static void put_lookup_by_parts(struct scribe *scribe, row_id row)
{
    const struct image *image = scribe->image;
    struct buffer rooms[MOST_PARTS] = {0};
    struct text parts[MOST_PARTS];
    if (image->key_count > MOST_PARTS)
        return;
    for (uint32_t i = 0; i < image->key_count; i++)
        parts[i] = image->ops->read_cell(image, row, i, &(struct cell_cursor){0}, &rooms[i]).text;
    put_answer(scribe, image->ops->find_parts(image, parts, &scribe->scratch),
               (struct projection){PROJECT_COLUMN, &(uint32_t){0}, 1});
    for (uint32_t i = 0; i < image->key_count; i++) {
        scribe->out->failed |= rooms[i].failed;
        buffer_free(&rooms[i]);
    }
}

/* Asks for the ends of the row's range or for its network, and for a little more and less. */
static void put_matches(struct scribe *scribe, row_id row)
{
    const struct image *image = scribe->image;
    struct text ends[2];
    struct text key =
        key_split_range(&row_layer(image, row)->style, buffer_text(&scribe->key), ends);
    if (!image_asked_columns(image))
        key = ends[0];
    const char *length = memchr(key.data, '/', key.size);
    struct text keys[] = {key,
                          length ? text_between(key.data, length) : key,
                          image_asked_columns(image) ? key : ends[1],
                          {key.data, key.size / 2}};
    struct point points[COUNT_OF(keys)];
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        points[i] = point_read(image->matching.type, ends[i % 2]);
    row_id rows[COUNT_OF(keys)];
    image_match(image, keys, points, COUNT_OF(keys), rows, &scribe->scratch);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        put_answer(scribe, rows[i], (struct projection){.shape = PROJECT_ROW});
}

static void put_rows_sharing_value(struct scribe *scribe, row_id row)
{
    const struct image *image = scribe->image;
    struct typed_cell value = image->ops->read_cell(image, row, image->value_column,
                                                    &(struct cell_cursor){0}, &scribe->text);
    /* Of a collected value that has one string, that string. */
    if (value.type == VALUE_NESTED && value.text.size > 4 && value.text.data[1] == '"')
        value.text = (struct text){value.text.data + 2, value.text.size - 4};
    struct reverse_cursor cursor;
    image->ops->reverse_find(image, &value.text, 1, &cursor, &scribe->scratch);
    for (int i = 0;
         i < MOST_SHARING && (row = image->ops->reverse_next(image, &cursor, &scribe->scratch));
         i++)
        put_answer(scribe, row, (struct projection){PROJECT_COLUMN, &(uint32_t){0}, 1});
}

static void put_plain_record(struct scribe *scribe, row_id row)
{
    const struct image *image = scribe->image;
    struct record record = rows_unpack(image, row, &scribe->scratch);
    struct digest digest = digest_of(record.key.text);
    digest_extend(&digest, record.key.notes);
    digest_extend(&digest, record.payload.bytes);
    uint64_t bits;
    memcpy(&bits, &digest, sizeof bits);
    buffer_append_byte(scribe->out, ',');
    buffer_append_number(scribe->out,
                         bits >> 4 << 2 | record.key.bare << 1 | record.payload.lone_string);
    put_text(scribe->out, rows_unpack_key(image, row, &scribe->scratch));
}

void image_transcribe(const struct image *image, struct buffer *out)
{
    struct scribe scribe = {.image = image, .out = out};
    buffer_append_string(out, "[0");
    put_text(out, image->key_separator);
    for (uint32_t column = 0; column < image->column_count; column++)
        put_text(out, image->column_names[column]);
    struct row_cursor cursor = {0};
    for (row_id row; (row = image->ops->next(image, &cursor, &scribe.scratch));) {
        scribe.key.size = 0;
        image->ops->write_key(image, row, &scribe.key);
        buffer_append_string(out, "]\n[1");
        put_text(out, buffer_text(&scribe.key));
        put_answer(&scribe, row, (struct projection){.shape = PROJECT_ROW});
        put_cells(&scribe, row);
        put_lookups(&scribe, row);
        put_lookup_by_parts(&scribe, row);
        put_plain_record(&scribe, row);
        if (!match_is_exact(&image->matching))
            put_matches(&scribe, row);
        if (image->reversible && image->value_column != NO_COLUMN)
            put_rows_sharing_value(&scribe, row);
    }
    buffer_append_string(out, "]\n");
    out->failed |= scribe.key.failed || scribe.text.failed || scribe.scratch.failed;
    buffer_free(&scribe.key);
    buffer_free(&scribe.text);
    buffer_free(&scribe.scratch);
}
