/* Rows as separated text: TSV for ClickHouse, CSV for spreadsheets and for programs. */
#include "daemon/query/row_format.h"
#include "proto/formula.h"
#include "proto/tsv.h"

/* The text lasts until the next call. A failed allocation stays marked in its buffer, where
 * query_step finds it. */
static struct typed_cell field_of(struct row_writer *writer, size_t index)
{
    struct query *query = writer->query;
    const struct image *image = query->image;
    uint32_t column = row_writer_column(writer, index);
    bool may_be_asked = writer->asked && (column < writer->key_count || column == POINT_COLUMN);
    if (writer->row != NO_ROW && column != NO_COLUMN && !may_be_asked)
        return image->ops->read_cell(image, writer->row, column, &writer->cursor, &query->text);
    /* A key as it was asked, or a default. */
    query->text.size = 0;
    row_writer_cell(writer, column, &query->text);
    return image_cell_of_json(&query->text);
}

static bool is_null(struct typed_cell field)
{
    return field.type == VALUE_NULL || field.type == VALUE_ABSENT;
}

static void write_tsv_row(struct row_writer *writer)
{
    struct buffer *out = writer->query->out;
    for (size_t i = 0, width = row_writer_width(writer); i < width; i++) {
        struct typed_cell field = field_of(writer, i);
        if (is_null(field))
            buffer_append_text(out, TEXT("\\N"));
        else
            tsv_append_escaped(out, field.text);
        buffer_append_byte(out, i + 1 < width ? '\t' : '\n');
    }
}

/* Spreadsheets in some locales split at semicolons or tabs. Quoting those too keeps the rest of a
 * cell from becoming a cell of its own, which could be a formula. */
static bool needs_quotes(struct text text)
{
    if (!text.size || text.data[0] == ' ' || text.data[text.size - 1] == ' ')
        return true;
    /* At the start of a line, a reader could take these for a comment, a row count or a ruler. */
    if (text.data[0] == '#' || text.data[0] == '(' || text_starts_with(text, "--") ||
        text_starts_with(text, "==") || text_starts_with(text, "\xEF\xBB\xBF"))
        return true;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte == '"' || byte == ',' || byte == ';' || (unsigned char)byte < ' ')
            return true;
    }
    return false;
}

static void write_csv_cell(const struct row_writer *writer, struct text text)
{
    struct buffer *out = writer->query->out;
    bool quoted = needs_quotes(text);
    if (quoted)
        buffer_append_byte(out, '"');
    if (writer->format == &rows_as_csv && would_run_as_formula(text))
        buffer_append_byte(out, FORMULA_ESCAPE);
    for (struct text piece; text_split(&text, '"', &piece);) {
        buffer_append_text(out, piece);
        if (text.data)
            buffer_append_text(out, TEXT("\"\""));
    }
    if (quoted)
        buffer_append_byte(out, '"');
}

static void end_csv_cell(const struct row_writer *writer, size_t index)
{
    buffer_append_text(writer->query->out,
                       index + 1 < row_writer_width(writer) ? TEXT(",") : TEXT("\r\n"));
}

static void write_csv_header(struct row_writer *writer)
{
    for (size_t i = 0; i < row_writer_width(writer); i++) {
        write_csv_cell(writer, row_writer_name(writer, row_writer_column(writer, i)));
        end_csv_cell(writer, i);
    }
}

static void write_csv_row(struct row_writer *writer)
{
    for (size_t i = 0; i < row_writer_width(writer); i++) {
        struct typed_cell field = field_of(writer, i);
        if (!is_null(field))
            write_csv_cell(writer, field.text);
        end_csv_cell(writer, i);
    }
}

static void advance(struct text *rest, size_t size)
{
    *rest = (struct text){rest->data + size, rest->size - size};
}

static bool take_byte(struct text *rest, char byte)
{
    bool next = rest->size && rest->data[0] == byte;
    advance(rest, next);
    return next;
}

static struct text take_unquoted(struct text *rest, char separator)
{
    struct text field = {rest->data, 0};
    for (; field.size < rest->size; field.size++) {
        char byte = field.data[field.size];
        if (byte == separator || byte == '\n' || byte == '\r')
            break;
    }
    advance(rest, field.size);
    return field;
}

static bool read_tsv_field(struct query *query, struct text *rest, struct asked_key *key)
{
    (void)query;
    struct text field = take_unquoted(rest, '\t');
    key->null |= text_is(field, "\\N");
    tsv_append_unescaped(&key->joined, field);
    return true;
}

static bool read_csv_field(struct query *query, struct text *rest, struct asked_key *key)
{
    while (take_byte(rest, ' '))
        continue;
    if (!take_byte(rest, '"')) {
        buffer_append_text(&key->joined, text_trim(take_unquoted(rest, ',')));
        return true;
    }
    for (struct text piece; text_split(rest, '"', &piece) && rest->data;) {
        buffer_append_text(&key->joined, piece);
        if (!take_byte(rest, '"'))
            return !text_trim(take_unquoted(rest, ',')).size ||
                   error_set(query->err, ERROR_BAD_REQUEST, "text follows a closing quote");
        buffer_append_byte(&key->joined, '"');
    }
    return error_set(query->err, ERROR_BAD_REQUEST, "a quote is never closed");
}

typedef bool field_reader(struct query *query, struct text *rest, struct asked_key *key);

static bool read_fields(struct query *query, struct text *rest, struct asked_key *key,
                        char separator, field_reader *read_field)
{
    bool takes_points = image_takes_points(query->image);
    uint32_t wanted = image_asked_columns(query->image) ?: 1;
    uint32_t count = 0;
    asked_key_clear(key);
    do {
        size_t offset = asked_key_begin_part(key, query->image);
        if (!read_field(query, rest, key))
            return false;
        asked_key_end_part(key, offset, false);
    } while (++count <= wanted && take_byte(rest, separator));
    if (takes_points && count > wanted && !take_byte(rest, separator)) {
        asked_key_make_last_the_point(key, query->image);
        return true;
    }
    return count == 1 || count == wanted ||
           error_set(query->err, ERROR_BAD_REQUEST,
                     "a line must hold one field for each key column, and the table has %u%s",
                     wanted, takes_points ? "; the point may follow" : "");
}

static bool read_tsv_key(struct query *query, struct text *rest, struct asked_key *key)
{
    return read_fields(query, rest, key, '\t', read_tsv_field);
}

static bool read_csv_key(struct query *query, struct text *rest, struct asked_key *key)
{
    return read_fields(query, rest, key, ',', read_csv_field);
}

const struct row_format rows_as_tsv = {
    .name = "tsv",
    .media_type = "text/tab-separated-values; charset=utf-8",
    .row = write_tsv_row,
    .read_key = read_tsv_key,
};

const struct row_format rows_as_csv = {
    .name = "csv",
    .media_type = "text/csv; charset=utf-8",
    .has_header = true,
    .begin = write_csv_header,
    .row = write_csv_row,
    .read_key = read_csv_key,
};

const struct row_format rows_as_exact_csv = {
    .name = "csv_exact",
    .media_type = "text/csv; charset=utf-8",
    .has_header = true,
    .begin = write_csv_header,
    .row = write_csv_row,
    .read_key = read_csv_key,
};
