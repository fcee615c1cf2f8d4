#include <inttypes.h>
#include <stdlib.h>

#include "daemon/reader/csv/header.h"
#include "daemon/reader/csv/plain.h"
#include "daemon/reader/format.h"
#include "proto/utf8.h"

#define QUOTING_ADVICE "or set `quoting` to false if quotes are plain text in this file"

struct csv_parser {
    struct input *input;
    struct csv_header header;
    struct csv_dialect dialect;
    struct csv_plain plain;
    struct csv_record record;
    struct cell *cells;
};

static bool start_rows(struct csv_parser *parser, struct input *input, struct error *err)
{
    parser->input = input;
    parser->dialect = csv_dialect_of(text_of(input->delimiter), input->options->quoting);
    parser->record.capacity = parser->header.columns.width;
    parser->record.fields = calloc(parser->header.columns.width + 1, sizeof *parser->record.fields);
    parser->cells = calloc(parser->header.columns.pick_count + 1, sizeof *parser->cells);
    return (parser->record.fields && parser->cells &&
            csv_plain_init(&parser->plain, &parser->header.columns, &parser->dialect)) ||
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

/* Only the line of the stray quote is skipped: the lines that it ran over may be good rows. */
static enum step skip_bad_quote(struct csv_parser *parser, struct window *window,
                                const struct window *row, enum csv_result result, struct error *err)
{
    struct input *input = parser->input;
    const char *end = find_line_break(parser->record.quote, row->end);
    if (end == row->end && !row->last)
        return input_await_row(input, window, row, err);
    uint64_t line = input->line + parser->record.line_breaks;
    struct text cell = text_between(parser->record.quote, end);
    bool going = count_bad_quote(input, line, cell, result, err);
    input_advance(input, window, end);
    return step_if(going);
}

/* Two stray quotes can enclose good rows in a bad one. Each of them counts against the limit. */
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
    const struct csv_record *record = &parser->record;
    /* A line of tabs is blank, and DOS ends a file with Ctrl-Z. */
    if (!text_trim(written).size || text_is(written, "\x1A"))
        return true;
    input->bad_rows += rows_inside(parser, written);
    if (record->text_beyond_capacity)
        return input_bad_row(input, input->line, err,
                             "the row has %zu cells, but the header only %zu; put quotes around "
                             "a cell that holds %s",
                             record->count, parser->header.columns.width,
                             QUOTED(parser->dialect.delimiter));
    return input_bad_row(input, input->line, err,
                         "the row has %zu of the header's %zu cells when split at %s; complete or "
                         "remove it",
                         record->count, parser->header.columns.needed,
                         QUOTED(parser->dialect.delimiter));
}

static inline bool emit_record(struct csv_parser *parser, struct error *err)
{
    const struct csv_columns *columns = &parser->header.columns;
    size_t count = 0;
    for (size_t i = 0; i < columns->pick_count; i++) {
        struct csv_pick pick = columns->picks[i];
        const struct csv_field *field = &parser->record.fields[pick.field];
        if (pick.field >= parser->record.count)
            continue;
        /* Some writers quote every cell, so an empty key is none even in quotes. */
        enum cell_kind kind = !field->text.size && pick.is_key ? CELL_BLANK : field->kind;
        parser->cells[count++] = (struct cell){field->text, pick.column, kind};
    }
    uint32_t conflict = COLUMN_IGNORED;
    if (columns->repeats &&
        !input_drop_repeats(parser->input, parser->cells, &count, &conflict, err))
        return false;
    if (conflict == COLUMN_IGNORED)
        return input_emit(parser->input, parser->cells, count, err);
    return input_bad_row(parser->input, parser->input->line, err,
                         "two columns are named %s, and their cells differ; rename one, or leave "
                         "them out of `columns`",
                         QUOTED(csv_columns_name(columns, conflict)));
}

static enum csv_echo header_echo(const struct csv_parser *parser)
{
    /* Without a header of its own, the file may start with one in another spelling. */
    bool first = parser->input->line == 1;
    if (!first && parser->record.text_size != parser->header.columns.names_size)
        return ECHO_NONE;
    return csv_columns_echo(&parser->header.columns, &parser->record, first);
}

static inline bool take_record(struct csv_parser *parser, struct text written, struct error *err)
{
    struct input *input = parser->input;
    struct csv_record *record = &parser->record;
    if (record->text_size == 0)
        return true;
    if (record->maybe_beyond_ascii) {
        size_t valid = utf8_valid_prefix(written);
        if (valid < written.size)
            return input_bad_row(
                input, input->line + count_line_breaks((struct text){written.data, valid}), err,
                NOT_UTF8_ADVICE);
    }
    if ((record->count < parser->header.columns.needed || record->text_beyond_capacity) &&
        !input->options->ragged_rows)
        return skip_wrong_width(parser, written, err);
    if (record->doubled_quotes && !csv_undouble_quotes(record, input, err))
        return false;

    enum csv_echo echo = header_echo(parser);
    if (echo == ECHO_REORDERED && !input->options->header.count)
        return input_refuse(
            input, input->line, err, ERROR_BAD_DATA,
            "the header comes again with its columns in another order; keep the "
            "parts as separate files in a folder, or set `header` if this is a row");
    return echo == ECHO_HEADER || emit_record(parser, err);
}

/* Concatenated files bring their byte order marks along, before the header if they have one. */
static bool starts_another_file(struct csv_parser *parser, struct window *row)
{
    struct window rest = *row;
    if (!window_take_byte_order_mark(&rest))
        return false;
    return parser->input->options->header.count ||
           (csv_split(&parser->dialect, &rest, &parser->record) == CSV_RECORD &&
            header_echo(parser) != ECHO_NONE);
}

static inline enum step take_row(struct csv_parser *parser, struct window *window,
                                 struct error *err)
{
    struct input *input = parser->input;
    /* One byte more, for the line break that shows the row to be whole. */
    struct window row = window_clamp(window, input->limits->row + (input->limits->row < SIZE_MAX));
    if (*row.at == '\xEF' && starts_another_file(parser, &row))
        row.at += BYTE_ORDER_MARK_SIZE;
    enum csv_result result = csv_split(&parser->dialect, &row, &parser->record);
    if (result == CSV_INCOMPLETE)
        return input_await_row(input, window, &row, err);
    if (result != CSV_RECORD)
        return skip_bad_quote(parser, window, &row, result, err);
    if (!take_record(parser, text_between(row.at, parser->record.end), err))
        return STEP_FAILED;
    input->line += parser->record.line_breaks;
    window->at = parser->record.end;
    return STEP_ON;
}

static bool at_line_break(const struct window *window)
{
    return *window->at == '\n' || *window->at == '\r';
}

static enum step take_rows(struct csv_parser *parser, struct window *window, struct error *err)
{
    enum step step = STEP_ON;
    while (step == STEP_ON && window->at < window->end) {
        if (at_line_break(window))
            step = input_take_line_break(parser->input, window) ? STEP_ON : STEP_WAIT;
        else if (!csv_plain_take(&parser->plain, parser->input, window, err))
            step = STEP_FAILED;
        else if (window->at < window->end && !at_line_break(window))
            step = take_row(parser, window, err);
    }
    return step == STEP_ON ? STEP_WAIT : step;
}

static enum step csv_step(void *context, struct input *input, struct window *window,
                          struct error *err)
{
    struct csv_parser *parser = context;
    if (parser->header.found)
        return take_rows(parser, window, err);
    enum step step = csv_header_step(&parser->header, input, window, err);
    return parser->header.found ? step_if(start_rows(parser, input, err)) : step;
}

static void csv_clear(void *context)
{
    struct csv_parser *parser = context;
    csv_plain_free(&parser->plain);
    csv_columns_free(&parser->header.columns);
    free(parser->record.fields);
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
