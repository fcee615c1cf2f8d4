/* Rows as JSON: an object on each line (jsonl), or one object from keys to answers (map). The text
 * formats start from the JSON of a cell too. */
#include "daemon/query/row_format.h"
#include "proto/bytes.h"
#include "proto/json_write.h"

static void write_asked_part(const struct asked_key *key, uint32_t column, struct buffer *out)
{
    if (asked_key_part(key, column)->bare)
        json_write_number(out, asked_key_text(key, column));
    else
        json_write_string(out, asked_key_text(key, column));
}

static void write_asked_point(const struct row_writer *writer, struct buffer *out)
{
    const struct asked_key *key = writer->asked;
    const struct query_options *options = &writer->query->options;
    if (!writer->key_count)
        write_asked_part(key, 0, out);
    else if (key->has_at)
        (key->at_is_bare ? json_write_number : json_write_string)(out, buffer_text(&key->at));
    else if (option_given(options, OPTION_AT))
        json_write_string(out, options->values[OPTION_AT]);
}

struct text row_writer_fetched_cell(struct row_writer *writer, uint32_t column)
{
    struct buffer *json = &writer->query->text;
    struct text joined = buffer_text(&writer->asked->joined);
    bool is_key = column < writer->key_count;
    json->size = 0;
    if (column == POINT_COLUMN)
        write_asked_point(writer, json);
    else if (is_key && asked_key_count(writer->asked) == writer->key_count)
        write_asked_part(writer->asked, column, json);
    else if (writer->row != NO_ROW)
        return row_cells_json(&writer->cells, column);
    else if (!is_key)
        keys_write_default(writer->query, joined, json);
    else if (column ==
             0) /* A composite key that was asked as one text has no parts to tell apart. */
        json_write_string(json, joined);
    return buffer_text(json);
}

static void prepare_members(struct row_writer *writer)
{
    size_t width = row_writer_width(writer);
    struct buffer *texts = &writer->member_texts;
    struct text *members = (struct text *)buffer_reserve(&writer->members, width * sizeof *members);
    for (size_t i = 0; members && i < width; i++) {
        size_t start = texts->size;
        buffer_append_byte(texts, ',');
        json_write_string(texts, row_writer_name(writer, row_writer_column(writer, i)));
        buffer_append_byte(texts, ':');
        members[i].size = texts->size - start;
    }
    const char *at = texts->data;
    for (size_t i = 0; members && !texts->failed && i < width; i++)
        members[i] = bytes_take(&at, members[i].size);
}

ALWAYS_INLINE void write_cell(struct row_writer *writer, size_t index, struct text if_absent)
{
    struct buffer *out = writer->query->out;
    struct text member = ((const struct text *)writer->members.data)[index];
    struct text json = row_writer_cell(writer, row_writer_column(writer, index));
    json = json.size ? json : if_absent;
    char *room = json.size ? buffer_reserve(out, member.size + json.size) : NULL;
    if (room)
        out->size = (size_t)(bytes_put(bytes_put(room, member), json) - out->data);
}

static void write_line(struct row_writer *writer)
{
    struct buffer *out = writer->query->out;
    const struct row_cells *cells = &writer->cells;
    bool named = writer->query->options.given & TAKES_COLUMNS;
    size_t start = out->size, width = row_writer_width(writer);
    row_writer_read(writer);
    if (named || writer->row == NO_ROW) {
        for (size_t i = 0; i < width; i++)
            write_cell(writer, i, named ? TEXT("null") : TEXT(""));
    } else {
        /* All columns in their order, perhaps with a point after the key. A row may have few. */
        size_t points = width - cells->image->column_count;
        for (size_t i = 0; i < writer->key_count + points; i++)
            write_cell(writer, i, TEXT(""));
        for (size_t i = 0; i < cells->count; i++)
            if (cells->present[i] >= writer->key_count)
                write_cell(writer, cells->present[i] + points, TEXT(""));
    }
    buffer_append_text(out, TEXT("}\n"));
    if (!out->failed)
        out->data[start] = '{'; /* in place of the comma before the key, which every row has */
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
    .begin = prepare_members,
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
