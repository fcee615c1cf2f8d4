/* Rows as JSON: an object a line, or one object of key to what a lookup gives. */
#include "daemon/api/row_format.h"
#include "proto/json_write.h"

static void write_line(struct row_writer *writer, struct written_row row)
{
    const struct call *call = writer->call;
    struct buffer *out = call->out;
    bool named = call->options.given & TAKES_COLUMNS;
    buffer_append_byte(out, '{');
    size_t start = out->size;
    for (size_t i = 0; i < row_writer_width(writer); i++) {
        uint32_t column = row_writer_column(writer, i);
        size_t before = out->size;
        if (before > start)
            buffer_append_byte(out, ',');
        json_write_string(out, call->image->column_names[column]);
        buffer_append_byte(out, ':');
        if (row_writer_cell(writer, row, column, out))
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
    buffer_append_byte(writer->call->out, '{');
}

static void write_member(struct row_writer *writer, struct written_row row)
{
    struct call *call = writer->call;
    const struct image *image = call->image;
    call->text.size = 0;
    if (!row.asked)
        image->ops->write_key(image, row.id, &call->text);
    struct text key = buffer_text(row.asked ? &row.asked->joined : &call->text);

    buffer_append_text(call->out, writer->written ? TEXT(",\n") : TEXT("\n"));
    json_write_string(call->out, key);
    buffer_append_byte(call->out, ':');
    if (row.id == NO_ROW)
        keys_write_fallback(call, key, call->out);
    else
        image->ops->write_answer(image, row.id, &call->projection, call->out);
}

static void close_map(struct row_writer *writer)
{
    buffer_append_text(writer->call->out, writer->written ? TEXT("\n}\n") : TEXT("}\n"));
}

static bool read_key(struct call *call, struct text *rest, struct asked_key *key)
{
    struct scanner scanner = scanner_over(*rest);
    scanner.max_nesting = (unsigned)call->limits.nesting;
    struct scanned value = {.kind = SCAN_NULL, .text = TEXT("null")};
    if (scan_peek(&scanner) >= 0 && scan_value(&scanner, &value) != SCAN_OK)
        return error_set(&call->err, ERROR_BAD_REQUEST,
                         "not a JSON key: %s; put text in quotes, or ask with format=tsv",
                         scanner.problem);
    if (value.kind == SCAN_ARRAY)
        return error_set(&call->err, ERROR_BAD_REQUEST,
                         "this route takes one key a line; POST an array to /v1/lookup/TABLE");
    scan_take(&scanner, ',');
    *rest = text_between(scanner.at, scanner.end);
    return asked_key_from_json(key, call, &value);
}

const struct row_format rows_as_jsonl = {
    .name = "jsonl",
    .content_type = JSON_LINES_TYPE,
    .row = write_line,
    .read_key = read_key,
};

const struct row_format rows_as_map = {
    .name = "map",
    .content_type = JSON_TYPE,
    .begin = open_map,
    .row = write_member,
    .end = close_map,
    .read_key = read_key,
};
