/* Rows as JSON: an object on each line (jsonl), or one object from keys to answers (map). The text
 * formats start from the JSON of a cell too. */
#include "daemon/query/row_format.h"
#include "proto/json_write.h"

static void write_asked_part(const struct asked_key *key, uint32_t column, struct buffer *out)
{
    if (asked_key_part(key, column)->bare)
        json_write_number(out, asked_key_text(key, column));
    else
        json_write_string(out, asked_key_text(key, column));
}

static bool write_asked_point(const struct row_writer *writer, struct buffer *out)
{
    const struct asked_key *key = writer->asked;
    const struct query_options *options = &writer->query->options;
    if (!writer->key_count)
        write_asked_part(key, 0, out);
    else if (key->has_at)
        (key->at_is_bare ? json_write_number : json_write_string)(out, buffer_text(&key->at));
    else if (option_given(options, OPTION_AT))
        json_write_string(out, options->values[OPTION_AT]);
    else
        return false;
    return true;
}

bool row_writer_cell(struct row_writer *writer, uint32_t column, struct buffer *out)
{
    const struct image *image = writer->query->image;
    if (column == POINT_COLUMN)
        return write_asked_point(writer, out);
    bool is_key = column < writer->key_count;
    if (is_key && writer->asked && asked_key_count(writer->asked) == writer->key_count) {
        write_asked_part(writer->asked, column, out);
        return true;
    }
    if (writer->row != NO_ROW)
        return column != NO_COLUMN &&
               image->ops->write_cell(image, writer->row, column, &writer->cursor, out);

    /* A composite key that was asked as one text, and missed, has no parts to tell apart. */
    if (!writer->asked || (is_key && column > 0))
        return false;
    if (is_key)
        json_write_string(out, buffer_text(&writer->asked->joined));
    else
        keys_write_default(writer->query, buffer_text(&writer->asked->joined), out);
    return true;
}

static void write_line(struct row_writer *writer)
{
    const struct query *query = writer->query;
    struct buffer *out = query->out;
    bool named = query->options.given & TAKES_COLUMNS;
    buffer_append_byte(out, '{');
    size_t start = out->size;
    for (size_t i = 0; i < row_writer_width(writer); i++) {
        uint32_t column = row_writer_column(writer, i);
        size_t before = out->size;
        if (before > start)
            buffer_append_byte(out, ',');
        json_write_string(out, row_writer_name(writer, column));
        buffer_append_byte(out, ':');
        if (row_writer_cell(writer, column, out))
            continue;
        if (named) {
            buffer_append_text(out, TEXT("null"));
        } else {
            out->size = before;
            i += writer->cursor.absent;
        }
    }
    buffer_append_text(out, TEXT("}\n"));
}

static void open_map(struct row_writer *writer)
{
    buffer_append_byte(writer->query->out, '{');
}

static void write_member(struct row_writer *writer)
{
    struct query *query = writer->query;
    const struct image *image = query->image;
    query->text.size = 0;
    if (!writer->asked)
        image->ops->write_key(image, writer->row, &query->text);
    struct text key = buffer_text(writer->asked ? &writer->asked->joined : &query->text);

    buffer_append_text(query->out, writer->written ? TEXT(",\n") : TEXT("\n"));
    json_write_string(query->out, key);
    buffer_append_byte(query->out, ':');
    if (writer->row == NO_ROW)
        keys_write_default(query, key, query->out);
    else
        image->ops->write_answer(image, writer->row, &query->projection, query->out);
}

static void close_map(struct row_writer *writer)
{
    buffer_append_text(writer->query->out, writer->written ? TEXT("\n}\n") : TEXT("}\n"));
}

static bool read_key(struct query *query, struct text *rest, struct asked_key *key)
{
    struct scanner scanner = keys_scanner(query, *rest);
    struct scanned value = {.kind = SCAN_NULL, .text = TEXT("null")};
    if (scan_peek(&scanner) >= 0 && scan_value(&scanner, &value) != SCAN_OK)
        return error_set(query->err, ERROR_BAD_REQUEST,
                         "not a JSON key: %s; put text in quotes, or ask with format=tsv",
                         scanner.problem);
    if (value.kind == SCAN_ARRAY)
        return error_set(query->err, ERROR_BAD_REQUEST,
                         "this route takes one key a line; POST an array to /v1/lookup/TABLE");
    scan_take(&scanner, ',');
    *rest = text_between(scanner.at, scanner.end);
    return asked_key_from_json(key, query, &value);
}

const struct row_format rows_as_jsonl = {
    .name = "jsonl",
    .media_type = JSON_LINES_TYPE,
    .row = write_line,
    .read_key = read_key,
};

const struct row_format rows_as_map = {
    .name = "map",
    .media_type = JSON_TYPE,
    .begin = open_map,
    .row = write_member,
    .end = close_map,
    .read_key = read_key,
};
