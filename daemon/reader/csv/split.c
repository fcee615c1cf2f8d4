/*
 * One vector comparison finds the byte that ends a field, and the bytes that would need an escape
 * in JSON, so a field is read once and the builder can copy most of them as they stand.
 */
#include "daemon/reader/csv/split.h"

#include "proto/vector.h"

struct csv_splitter {
    const char *end;
    bool last;
    struct text delimiter;
    unsigned non_ascii;
    struct csv_row *row;
};

/* The next `wanted` byte, quote, backslash or control character. */
static inline const char *find_special(struct csv_splitter *splitter, const char *at, char wanted)
{
    for (; splitter->end - at >= VECTOR_SIZE; at += VECTOR_SIZE) {
        byte_vector bytes = vector_load(at);
        unsigned stops = vector_mask((bytes == (signed char)wanted) | (bytes == '"') |
                                     (bytes == '\\') | ((bytes & ~0x1F) == 0));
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
    while (at < splitter->end && *at == ' ' && !is_delimiter(splitter, at))
        at++;
    return at;
}

static inline const char *take_unquoted(struct csv_splitter *splitter, const char *start,
                                        struct csv_field *field)
{
    char delimiter = *splitter->delimiter.data;
    const char *at = find_special(splitter, start, delimiter);
    enum cell_kind kind = CELL_PLAIN;
    while (!ends_field(splitter, at)) {
        kind = CELL_TEXT;
        at = find_special(splitter, at + 1, delimiter);
    }
    const char *stop = at;
    while (stop > start && stop[-1] == ' ')
        stop--;
    *field = (struct csv_field){text_between(start, stop), stop > start ? kind : CELL_BLANK, false};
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
        field->doubled_quotes |= *at == '"';
        *line_breaks += *at == '\r' || (*at == '\n' && at[-1] != '\r');
        at += *at == '"';
    }
    return at;
}

static inline enum csv_result take_quoted(struct csv_splitter *splitter, const char **at,
                                          struct csv_field *field)
{
    struct csv_row *row = splitter->row;
    const char *opening = *at;
    uint64_t line_breaks = 0;
    *field = (struct csv_field){.kind = CELL_PLAIN};
    const char *closing = find_closing_quote(splitter, opening + 1, field, &line_breaks);
    row->quote = opening;
    if (closing == splitter->end)
        return splitter->last ? CSV_UNCLOSED_QUOTE : CSV_INCOMPLETE;

    field->text = text_between(opening + 1, closing);
    *at = skip_spaces(splitter, closing + 1);
    if (ends_field(splitter, *at)) {
        row->line_breaks += line_breaks;
        row->doubled_quotes |= field->doubled_quotes;
        /* A field that spans lines past the last column can only come from a stray quote. */
        return line_breaks && row->count >= row->capacity ? CSV_UNCLOSED_QUOTE : CSV_ROW;
    }
    if (!splitter->last && (size_t)(splitter->end - *at) < splitter->delimiter.size)
        return CSV_INCOMPLETE;
    if (line_breaks)
        return CSV_UNCLOSED_QUOTE;
    /* Most TSV is written without quoting, so there `"Weird Al" Yankovic` is text as it stands. */
    if (!text_is(splitter->delimiter, "\t") || memchr(field->text.data, '\t', field->text.size))
        return CSV_TEXT_AFTER_QUOTE;
    *at = take_unquoted(splitter, opening, field);
    return CSV_ROW;
}

enum csv_result csv_split(const struct csv_dialect *dialect, const struct input_window *window,
                          struct csv_row *row)
{
    struct csv_splitter splitter = {window->end, window->last, dialect->delimiter, 0, row};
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
    row->maybe_non_ascii = splitter.non_ascii != 0;
    return at == splitter.end && !splitter.last ? CSV_INCOMPLETE : CSV_ROW;
}

bool csv_undouble_quotes(struct csv_row *row, struct input *input, struct error *err)
{
    struct buffer scratch;
    if (!row->doubled_quotes)
        return true;
    if (!input_scratch(input, row->text_size, &scratch, err))
        return false;
    char *out = scratch.data;
    for (size_t i = 0; i < csv_stored_fields(row); i++) {
        struct csv_field *field = &row->fields[i];
        if (!field->doubled_quotes)
            continue;
        const char *start = out;
        for (size_t at = 0; at < field->text.size; at += field->text.data[at] == '"' ? 2 : 1)
            *out++ = field->text.data[at];
        row->text_size -= field->text.size - (size_t)(out - start);
        *field = (struct csv_field){text_between(start, out), CELL_TEXT, false};
    }
    row->doubled_quotes = false;
    return true;
}
