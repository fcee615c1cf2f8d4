/* Rows as separated text: TSV for ClickHouse, CSV for spreadsheets and for programs. */
#include "daemon/query/row_format.h"
#include "proto/formula.h"
#include "proto/text_search.h"
#include "proto/tsv.h"

static __attribute__((noinline)) struct text unescaped(struct text json, struct buffer *scratch)
{
    scratch->size = 0;
    buffer_append_text(scratch, json);
    return image_cell_of_json(scratch).text;
}

/* Whether some cell of the row may have an escape. Few rows do. */
static bool read_row(struct row_writer *writer)
{
    row_writer_read(writer);
    struct text json = buffer_text(&writer->cells.json);
    return writer->asked || memchr(json.data, '\\', json.size);
}

/* A string's text, or another value's JSON. For null, `data` is NULL. It lasts until the next call.
 * A failed allocation stays marked in its buffer, where query_step finds it. */
ALWAYS_INLINE struct text field_of(struct row_writer *writer, size_t index, bool may_have_escapes)
{
    struct text json = row_writer_cell(writer, row_writer_column(writer, index));
    if (!json.size || json.data[0] == 'n')
        return (struct text){0};
    if (json.data[0] != '"' || json.size < 2)
        return json;
    return may_have_escapes ? unescaped(json, &writer->query->scratch)
                            : (struct text){json.data + 1, json.size - 2};
}

static void write_tsv_row(struct row_writer *writer)
{
    struct buffer *out = writer->query->out;
    bool may_have_escapes = read_row(writer);
    for (size_t i = 0, width = row_writer_width(writer); i < width; i++) {
        struct text field = field_of(writer, i, may_have_escapes);
        if (field.data)
            tsv_append_escaped(out, field);
        else
            buffer_append_text(out, TEXT("\\N"));
        buffer_append_byte(out, i + 1 < width ? '\t' : '\n');
    }
}

/* Spreadsheets in some locales split at semicolons or tabs. Quoting those too keeps the rest of a
 * cell from becoming a cell of its own, which could be a formula. */
static inline byte_vector need_quotes(byte_vector bytes)
{
    return (bytes == '"') | (bytes == ',') | (bytes == ';') | are_control_characters(bytes);
}

static inline byte_vector are_quotes(byte_vector bytes)
{
    return bytes == '"';
}

/* At the start of a line, a reader could take these for a comment, a row count or a ruler. */
static bool start_needs_quotes(struct text text)
{
    return text.data[0] == ' ' || text.data[0] == '#' || text.data[0] == '(' ||
           (text.size > 1 && (!memcmp(text.data, "--", 2) || !memcmp(text.data, "==", 2))) ||
           (text.size > 2 && !memcmp(text.data, "\xEF\xBB\xBF", 3));
}

/* Neither of the checks on a cell's start can hold if this is its first byte. */
static inline bool starts_plainly(unsigned char byte)
{
    return (byte >= '0') & (byte != '=') & (byte != '@') & (byte != 0xEF);
}

static char *put_with_quotes_doubled(char *to, struct text text)
{
    for (size_t i = 0; i < text.size; i++) {
        to[0] = to[1] = text.data[i];
        to += 1 + (text.data[i] == '"');
    }
    return to;
}

/* Writes a cell, or nothing for null, and the comma after it. */
ALWAYS_INLINE void write_csv_cell(const struct row_writer *writer, struct text text,
                                  bool may_have_escapes)
{
    struct buffer *out = writer->query->out;
    bool may_be_nested = text.size && (text.data[0] == '[' || text.data[0] == '{');
    bool has_quotes = (may_have_escapes || may_be_nested) && text_has(text, are_quotes);
    char *to = buffer_reserve(out, (text.size << has_quotes) + sizeof "\"'\",");
    if (!to)
        return;
    bool quoted = text.data, is_formula = false;
    if (text.size) {
        quoted = text_has(text, need_quotes) | (text.data[text.size - 1] == ' ');
        if (!starts_plainly((unsigned char)text.data[0])) {
            quoted |= start_needs_quotes(text);
            is_formula = writer->format == &rows_as_csv && would_run_as_formula(text);
        }
    }
    /* Which cells are quoted is unpredictable, so these bytes are written and then kept or not. */
    *to = '"';
    to += quoted;
    *to = FORMULA_ESCAPE;
    to += is_formula;
    to = has_quotes ? put_with_quotes_doubled(to, text) : bytes_put(to, text);
    *to = '"';
    to += quoted;
    *to++ = ',';
    out->size = (size_t)(to - out->data);
}

static void end_csv_line(struct buffer *out)
{
    if (!out->failed)
        out->size--; /* the last comma */
    buffer_append_text(out, TEXT("\r\n"));
}

static void write_csv_header(struct row_writer *writer)
{
    for (size_t i = 0; i < row_writer_width(writer); i++)
        write_csv_cell(writer, row_writer_name(writer, row_writer_column(writer, i)), true);
    end_csv_line(writer->query->out);
}

static void write_csv_row(struct row_writer *writer)
{
    bool may_have_escapes = read_row(writer);
    for (size_t i = 0, width = row_writer_width(writer); i < width; i++)
        write_csv_cell(writer, field_of(writer, i, may_have_escapes), may_have_escapes);
    end_csv_line(writer->query->out);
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
