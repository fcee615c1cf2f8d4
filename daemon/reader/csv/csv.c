/*
 * The CSV and TSV formats, which differ only in the delimiter that is tried first. After header.c
 * has found the header, most rows take fast_path.c; this file checks and decodes all the others.
 */
#include <stdlib.h>

#include "daemon/reader/csv/fast_path.h"
#include "daemon/reader/csv/header.h"
#include "daemon/reader/format.h"
#include "proto/utf8.h"

#define QUOTING_ADVICE "or set `quoting` to false if quotes are plain text in this file"

struct csv_parser {
    struct input *input;
    struct csv_header header;
    struct csv_dialect dialect;
    struct csv_fast_path fast;
    struct csv_row row;
    struct cell *cells;
};

static bool start_rows(struct csv_parser *parser, struct input *input, struct error *err)
{
    const struct csv_columns *columns = &parser->header.columns;
    parser->input = input;
    parser->dialect = (struct csv_dialect){text_of(input->delimiter), input->options->quoting};
    parser->row.capacity = columns->width;
    parser->row.fields = calloc(columns->width + 1, sizeof *parser->row.fields);
    parser->cells = calloc(columns->mapping_count + 1, sizeof *parser->cells);
    return (parser->row.fields && parser->cells &&
            csv_fast_path_init(&parser->fast, columns, &parser->dialect)) ||
           error_no_memory(err);
}

static bool count_bad_quote(struct input *input, uint64_t line, struct text cell,
                            enum csv_result result, struct error *err)
{
    if (memmem(cell.data, cell.size, "\\\"", 2))
        return input_bad_row(input, line, err,
                             "a backslash does not escape the quote in %s; write the file with "
                             "quotes doubled, in Spark by setting the option `escape` to a quote",
                             QUOTED(cell));
    if (result == CSV_UNCLOSED_QUOTE)
        return input_bad_row(input, line, err,
                             "the quote that opens %s is not closed at the end of a cell; "
                             "close it, " QUOTING_ADVICE,
                             QUOTED(cell));
    return input_bad_row(input, line, err,
                         "text follows the closing quote in %s; double the quotes "
                         "inside a cell, " QUOTING_ADVICE,
                         QUOTED(cell));
}

/* Only the line with the stray quote is skipped, since the lines after it may be good rows. */
static enum parse_step skip_bad_quote(struct csv_parser *parser, struct input_window *window,
                                      const struct input_window *clamped, enum csv_result result,
                                      struct error *err)
{
    struct input *input = parser->input;
    const char *end = find_line_break(parser->row.quote, clamped->end);
    if (end == clamped->end && !clamped->last)
        return input_await_row(input, window, clamped, err);
    uint64_t line = input->line + parser->row.line_breaks;
    struct text cell = text_between(parser->row.quote, end);
    bool ok = count_bad_quote(input, line, cell, result, err);
    input_advance(input, window, end);
    return step_if(ok);
}

/* Two stray quotes can turn several good rows into one bad one. Each counts as a bad row. */
static uint64_t rows_inside(const struct csv_parser *parser, struct text written)
{
    const char *end = written.data + written.size;
    uint64_t count = 0;
    for (const char *at = written.data; (at = find_line_break(at, end)) < end;) {
        size_t cells = 1;
        for (at++; at < end && *at != '\n' && *at != '\r'; at++)
            cells += *at == *parser->dialect.delimiter.data;
        count += at < end && cells > 1 && cells >= parser->header.columns.needed;
    }
    return count;
}

static bool skip_wrong_width(struct csv_parser *parser, struct text written, struct error *err)
{
    struct input *input = parser->input;
    const struct csv_row *row = &parser->row;
    /* A line of tabs is blank, and DOS ends a file with Ctrl-Z. */
    if (!text_trim(written).size || text_is(written, "\x1A"))
        return true;
    input->bad_rows += rows_inside(parser, written);
    if (row->text_beyond_capacity)
        return input_bad_row(input, input->line, err,
                             "the row has %zu cells, but the header only %zu; put quotes around "
                             "a cell that holds %s",
                             row->count, parser->header.columns.width,
                             QUOTED(parser->dialect.delimiter));
    return input_bad_row(input, input->line, err,
                         "the row has %zu of the header's %zu cells when split at %s; complete or "
                         "remove it",
                         row->count, parser->header.columns.needed,
                         QUOTED(parser->dialect.delimiter));
}

static inline bool emit_row(struct csv_parser *parser, struct error *err)
{
    const struct csv_columns *columns = &parser->header.columns;
    size_t count = 0;
    for (size_t i = 0; i < columns->mapping_count; i++) {
        struct csv_mapping mapping = columns->mappings[i];
        const struct csv_field *field = &parser->row.fields[mapping.field];
        if (mapping.field >= parser->row.count)
            continue;
        /* Some writers quote every cell, so an empty key counts as missing even in quotes. */
        enum cell_kind kind = !field->text.size && mapping.is_key ? CELL_BLANK : field->kind;
        parser->cells[count++] = (struct cell){field->text, mapping.column, kind};
    }
    uint32_t conflict = COLUMN_IGNORED;
    if (columns->has_duplicates &&
        !input_drop_repeats(parser->input, parser->cells, &count, &conflict, err))
        return false;
    if (conflict == COLUMN_IGNORED)
        return input_emit(parser->input, parser->cells, count, err);
    return input_bad_row(parser->input, parser->input->line, err,
                         "two columns are named %s, and their cells differ; rename one, or leave "
                         "them out of `columns`",
                         QUOTED(csv_columns_name(columns, conflict)));
}

static enum csv_repeat header_repeat(const struct csv_parser *parser)
{
    /* Line 1 is a row only if `header` is set. It may still be a header in another spelling. */
    bool first = parser->input->line == 1;
    if (!first && parser->row.text_size != parser->header.columns.names_size)
        return REPEAT_NONE;
    return csv_columns_repeated(&parser->header.columns, &parser->row, first);
}

static inline bool check_and_emit_row(struct csv_parser *parser, struct text written,
                                      struct error *err)
{
    struct input *input = parser->input;
    struct csv_row *row = &parser->row;
    if (row->text_size == 0)
        return true;
    if (row->maybe_non_ascii) {
        size_t valid = utf8_valid_prefix(written);
        if (valid < written.size)
            return input_bad_row(
                input, input->line + count_line_breaks((struct text){written.data, valid}), err,
                NOT_UTF8_ADVICE);
    }
    if ((row->count < parser->header.columns.needed || row->text_beyond_capacity) &&
        !input->options->ragged_rows)
        return skip_wrong_width(parser, written, err);
    if (row->doubled_quotes && !csv_undouble_quotes(row, input, err))
        return false;

    enum csv_repeat repeat = header_repeat(parser);
    if (repeat == REPEAT_REORDERED && !input->options->header.count)
        return input_refuse(
            input, input->line, err, ERROR_BAD_DATA,
            "the header comes again with its columns in another order; keep the "
            "parts as separate files in a folder, or set `header` if this is a row");
    return repeat == REPEAT_EXACT || emit_row(parser, err);
}

/* In concatenated files, each part may start with a byte order mark and then its header. */
static bool starts_another_file(struct csv_parser *parser, struct input_window *clamped)
{
    struct input_window rest = *clamped;
    if (!window_take_byte_order_mark(&rest))
        return false;
    return parser->input->options->header.count ||
           (csv_split(&parser->dialect, &rest, &parser->row) == CSV_ROW &&
            header_repeat(parser) != REPEAT_NONE);
}

static inline enum parse_step take_row(struct csv_parser *parser, struct input_window *window,
                                       struct error *err)
{
    struct input *input = parser->input;
    /* One byte more, for the line break that shows the row to be whole. */
    struct input_window clamped =
        window_clamp(window, input->limits->row + (input->limits->row < SIZE_MAX));
    if (*clamped.at == '\xEF' && starts_another_file(parser, &clamped))
        clamped.at += BYTE_ORDER_MARK_SIZE;
    enum csv_result result = csv_split(&parser->dialect, &clamped, &parser->row);
    if (result == CSV_INCOMPLETE)
        return input_await_row(input, window, &clamped, err);
    if (result != CSV_ROW)
        return skip_bad_quote(parser, window, &clamped, result, err);
    if (!check_and_emit_row(parser, text_between(clamped.at, parser->row.end), err))
        return STEP_FAILED;
    input->line += parser->row.line_breaks;
    window->at = parser->row.end;
    return STEP_ON;
}

static bool at_line_break(const struct input_window *window)
{
    return *window->at == '\n' || *window->at == '\r';
}

static enum parse_step take_rows(struct csv_parser *parser, struct input_window *window,
                                 struct error *err)
{
    enum parse_step step = STEP_ON;
    while (step == STEP_ON && window->at < window->end) {
        if (at_line_break(window))
            step = input_take_line_break(parser->input, window) ? STEP_ON : STEP_WAIT;
        else if (!csv_fast_path_take(&parser->fast, parser->input, window, err))
            step = STEP_FAILED;
        else if (window->at < window->end && !at_line_break(window))
            step = take_row(parser, window, err);
    }
    return step == STEP_ON ? STEP_WAIT : step;
}

static enum parse_step csv_step(void *context, struct input *input, struct input_window *window,
                                struct error *err)
{
    struct csv_parser *parser = context;
    if (parser->header.found)
        return take_rows(parser, window, err);
    enum parse_step step = csv_header_step(&parser->header, input, window, err);
    return parser->header.found ? step_if(start_rows(parser, input, err)) : step;
}

static void csv_clear(void *context)
{
    struct csv_parser *parser = context;
    csv_fast_path_free(&parser->fast);
    csv_columns_free(&parser->header.columns);
    free(parser->row.fields);
    free(parser->cells);
}

const struct format format_csv = {
    .name = "csv",
    .extensions = {".csv"},
    .parser_size = sizeof(struct csv_parser),
    .step = csv_step,
    .clear = csv_clear,
};

const struct format format_tsv = {
    .name = "tsv",
    .extensions = {".tsv", ".tab"},
    .parser_size = sizeof(struct csv_parser),
    .step = csv_step,
    .clear = csv_clear,
};
