/*
 * One vector comparison finds the byte that ends a field, and the bytes that would need an escape
 * in JSON, so a field is read once and the builder can copy most of them as they stand.
 */
#include "daemon/reader/csv/split.h"

#include "proto/tsv.h"

struct csv_splitter {
    const char *end;
    bool last;
    bool quoting;
    bool backslash;
    struct text delimiter;
    unsigned non_ascii;
    struct csv_row *row;
};

/* The next `wanted` byte, quote, backslash or control character. */
static inline const char *find_special(struct csv_splitter *splitter, const char *at, char wanted)
{
    for (; splitter->end - at >= VECTOR_SIZE; at += VECTOR_SIZE) {
        byte_vector bytes = vector_load(at);
        unsigned stops = vector_mask((bytes == (signed char)wanted) | csv_special_bytes(bytes));
        splitter->non_ascii |= vector_mask(bytes);
        if (stops)
            return at + __builtin_ctz(stops);
    }
    splitter->non_ascii = 1;
    while (at < splitter->end && *at != wanted && *at != '"' && *at != '\\' && (*at & ~0x1F))
        at++;
    return at;
}

static inline bool is_delimiter(const struct csv_splitter *splitter, const char *at)
{
    struct text delimiter = splitter->delimiter;
    return *at == *delimiter.data &&
           (delimiter.size == 1 || ((size_t)(splitter->end - at) >= delimiter.size &&
                                    memcmp(at, delimiter.data, delimiter.size) == 0));
}

static inline bool ends_field(const struct csv_splitter *splitter, const char *at)
{
    return at == splitter->end || is_delimiter(splitter, at) || *at == '\n' || *at == '\r';
}

static inline const char *skip_spaces(const struct csv_splitter *splitter, const char *at)
{
    while (at < splitter->end && *at == ' ' && !is_delimiter(splitter, at) && !splitter->backslash)
        at++;
    return at;
}

/* Moves past the byte that the backslash at `at` escapes. */
static const char *skip_escaped(struct csv_splitter *splitter, const char *at,
                                struct csv_field *field, uint64_t *line_breaks)
{
    field->encoded = splitter->row->encoded = true;
    if (at + 1 == splitter->end)
        return at;
    splitter->non_ascii = 1;
    *line_breaks += at[1] == '\n';
    return at + 1;
}

/* A spreadsheet keeps the zeros of ="01067", so exports spell ids that way. It is no valid CSV. */
static void unwrap_formula(struct csv_field *field)
{
    struct text text = field->text;
    if (text.size < 3 || field->encoded || text.data[1] != '"' ||
        memchr(text.data + 2, '"', text.size - 2) != text.data + text.size - 1)
        return;
    field->text = (struct text){text.data + 2, text.size - 3};
    field->quoted = true;
}

static inline __attribute__((always_inline)) const char *
take_unquoted(struct csv_splitter *splitter, const char *start, struct csv_field *field)
{
    struct csv_row *row = splitter->row;
    char delimiter = *splitter->delimiter.data;
    const char *at = find_special(splitter, start, delimiter);
    *field = (struct csv_field){.kind = CELL_PLAIN};
    while (!ends_field(splitter, at)) {
        field->kind = CELL_TEXT;
        if (*at == '\\') {
            row->has_backslash = true;
            if (splitter->backslash)
                at = skip_escaped(splitter, at, field, &row->line_breaks);
        } else if (!*at) {
            row->has_nul = true;
        }
        at = find_special(splitter, at + 1, delimiter);
    }
    const char *stop = at;
    while (stop > start && stop[-1] == ' ' && !splitter->backslash)
        stop--;
    field->text = text_between(start, stop);
    if (stop == start)
        field->kind = CELL_BLANK;
    else if (field->kind == CELL_TEXT && *start == '=' && splitter->quoting)
        unwrap_formula(field);
    return at;
}

/* The closing quote, or the end of the window. */
static inline const char *find_closing_quote(struct csv_splitter *splitter, const char *at,
                                             struct csv_field *field, uint64_t *line_breaks)
{
    for (; (at = find_special(splitter, at, '"')) < splitter->end; at++) {
        if (*at == '"' && (at + 1 == splitter->end || at[1] != '"'))
            break;
        field->kind = CELL_TEXT;
        if (*at == '"') {
            field->encoded = true;
            at++;
        } else if (*at == '\\' && splitter->backslash) {
            at = skip_escaped(splitter, at, field, line_breaks);
        } else {
            *line_breaks += *at == '\r' || (*at == '\n' && at[-1] != '\r');
        }
    }
    return at;
}

static inline enum csv_result take_quoted(struct csv_splitter *splitter, const char **at,
                                          struct csv_field *field)
{
    struct csv_row *row = splitter->row;
    const char *opening = *at;
    uint64_t line_breaks = 0;
    *field = (struct csv_field){.kind = CELL_PLAIN, .quoted = true};
    const char *closing = find_closing_quote(splitter, opening + 1, field, &line_breaks);
    row->quote = opening;
    if (closing == splitter->end)
        return splitter->last ? CSV_UNCLOSED_QUOTE : CSV_INCOMPLETE;

    field->text = text_between(opening + 1, closing);
    *at = skip_spaces(splitter, closing + 1);
    if (ends_field(splitter, *at)) {
        row->line_breaks += line_breaks;
        row->encoded |= field->encoded;
        /* A field that spans lines past the last column can only come from a stray quote. */
        return line_breaks && row->count >= row->capacity ? CSV_UNCLOSED_QUOTE : CSV_ROW;
    }
    if (!splitter->last && (size_t)(splitter->end - *at) < splitter->delimiter.size)
        return CSV_INCOMPLETE;
    if (line_breaks)
        return CSV_UNCLOSED_QUOTE;
    /* Most TSV is written without quoting, so there `"Weird Al" Yankovic` is text as it stands. */
    if (!csv_is_tabular(splitter->delimiter) ||
        memchr(field->text.data, *splitter->delimiter.data, field->text.size))
        return CSV_TEXT_AFTER_QUOTE;
    *at = take_unquoted(splitter, opening, field);
    return CSV_ROW;
}

enum csv_result csv_split(const struct csv_dialect *dialect, const struct input_window *window,
                          struct csv_row *row)
{
    struct csv_splitter splitter = {
        window->end, window->last, dialect->quoting, dialect->backslash, dialect->delimiter,
        0,           row};
    *row = (struct csv_row){.fields = row->fields, .capacity = row->capacity};
    const char *at = window->at;
    for (;; at += splitter.delimiter.size) {
        struct csv_field spare;
        struct csv_field *field = row->count < row->capacity ? &row->fields[row->count] : &spare;
        at = skip_spaces(&splitter, at);
        if (at < splitter.end && *at == '"' && dialect->quoting) {
            enum csv_result result = take_quoted(&splitter, &at, field);
            if (result != CSV_ROW)
                return result;
        } else {
            at = take_unquoted(&splitter, at, field);
        }
        row->text_beyond_capacity |= field == &spare && field->text.size;
        row->text_size += field->text.size;
        row->count++;
        if (at == splitter.end || *at == '\n' || *at == '\r')
            break;
    }
    row->end = at;
    row->ending = at < splitter.end ? *at : '\0';
    row->maybe_non_ascii = splitter.non_ascii != 0;
    return at == splitter.end && !splitter.last ? CSV_INCOMPLETE : CSV_ROW;
}

char *csv_undouble_quotes(char *to, struct text text)
{
    const char *at = text.data;
    const char *end = at + text.size;
    for (const char *quote; (quote = memchr(at, '"', (size_t)(end - at))); at = quote + 2)
        to = mempcpy(to, at, (size_t)(quote + 1 - at));
    return mempcpy(to, at, (size_t)(end - at));
}

static void append_unescaped(struct buffer *out, const struct csv_field *field)
{
    const char *start = field->text.data;
    const char *end = start + field->text.size;
    for (const char *at = start; field->quoted && at < end; at++) {
        if (*at == '"') {
            tsv_append_unescaped(out, text_between(start, at));
            start = at + 1;
        }
        at += *at == '"' || *at == '\\';
    }
    tsv_append_unescaped(out, text_between(start, end));
}

static void decode_field(const struct csv_dialect *dialect, struct csv_field *field,
                         struct buffer *out)
{
    char *start = out->data + out->size;
    field->encoded = false;
    if (!dialect->backslash) {
        out->size = (size_t)(csv_undouble_quotes(start, field->text) - out->data);
    } else if (field->quoted || !text_is(field->text, "\\N")) {
        append_unescaped(out, field);
    } else {
        *field = (struct csv_field){.text = TEXT("null"), .kind = CELL_NULL};
        return;
    }
    field->text = text_between(start, out->data + out->size);
}

bool csv_decode(const struct csv_dialect *dialect, struct csv_row *row, struct input *input,
                struct error *err)
{
    struct buffer scratch;
    if (!row->encoded)
        return true;
    if (!input_scratch(input, row->text_size + 1, &scratch, err))
        return false;
    for (size_t i = 0; i < csv_stored_fields(row); i++) {
        struct csv_field *field = &row->fields[i];
        if (!field->encoded)
            continue;
        row->text_size -= field->text.size;
        decode_field(dialect, field, &scratch);
        row->text_size += field->text.size;
    }
    row->encoded = false;
    return true;
}
