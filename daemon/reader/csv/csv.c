/*
 * The CSV and TSV formats, which differ only in the delimiter that is tried first. After header.c
 * has found the header, most rows take fast_path.c; this file checks and decodes all the others.
 */
#include <stdlib.h>

#include "daemon/reader/csv/detect.h"
#include "daemon/reader/csv/fast_path.h"
#include "daemon/reader/csv/header.h"
#include "daemon/reader/csv/options.h"
#include "daemon/reader/format.h"
#include "proto/utf8.h"

#define QUOTING_ADVICE "or set `quoting` to false if quotes are plain text in this file"
#define ESCAPE_ADVICE "set `escape` to \"backslash\", or to \"none\" if a backslash is plain text"

struct csv_parser {
    struct input *input;
    struct csv_header header;
    struct csv_dialect dialect;
    struct csv_fast_path fast;
    struct csv_row row;
    struct csv_rows rows;

    bool doubles_quotes; /* its writer does, so it leaves no stray ones */
    bool may_quote;      /* `dialect.quoting` is off only until a cell shows otherwise */
    struct backslash_evidence backslashes;
    uint64_t continued_line; /* the latest after a row with a cell that ends in a backslash */
};

static bool start_rows(struct csv_parser *parser, struct input *input, struct error *err)
{
    const struct read_options *options = input->options;
    const struct csv_columns *columns = &parser->header.columns;
    parser->input = input;
    parser->dialect = csv_dialect_of(options, input->delimiter);
    /* What databases write with tabs and backslashes has no quoting. */
    parser->may_quote = parser->dialect.backslash && csv_is_tabular(parser->dialect.delimiter) &&
                        options->quoting && !options->quoting_given && !parser->header.quoted;
    parser->dialect.quoting &= !parser->may_quote;
    parser->row.capacity = columns->width;
    parser->row.fields = calloc(columns->width + 1, sizeof *parser->row.fields);
    return csv_rows_init(&parser->rows, input, columns, !options->header.count, err) &&
           ((parser->row.fields &&
             csv_fast_path_init(&parser->fast, &parser->rows, &parser->dialect)) ||
            error_no_memory(err));
}

static bool count_bad_quote(struct input *input, uint64_t line, struct text cell,
                            enum csv_result result, struct error *err)
{
    if (input->options->escape != ESCAPE_BACKSLASH && memmem(cell.data, cell.size, "\\\"", 2))
        return input_bad_row(input, line, err,
                             "a backslash stands before a quote in %s; if it escapes the quote, as "
                             "Spark and MySQL write it, set `escape` to \"backslash\"",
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

static bool doubts_escapes(const struct csv_parser *parser)
{
    return parser->input->options->escape == ESCAPE_UNSET;
}

/* What else than a slip of the hand may have given the row the wrong width. */
static const char *width_advice(const struct csv_parser *parser)
{
    const struct csv_row *row = &parser->row;
    if (doubts_escapes(parser) &&
        (cells_ending_in_backslash(row) || parser->continued_line == parser->input->line))
        return ". If a backslash escapes what follows it, set `escape` to \"backslash\"";
    if (row->line_breaks && parser->dialect.quoting)
        return ", " QUOTING_ADVICE;
    if (!parser->rows.count && row->count == row->capacity + 1)
        return ". If the rows start with row names, as R writes them, set `skip_lines` to 1 and "
               "`header` to the names with one more in front";
    if (row->count == 1)
        return ", or set `comment` or `skip_footer` if it is no row";
    return "";
}

static bool skip_wrong_width(struct csv_parser *parser, struct text written, struct error *err)
{
    struct input *input = parser->input;
    const struct csv_row *row = &parser->row;
    /* A line of tabs is blank, DOS ends a file with Ctrl-Z, and pg_dump a table with \. */
    if (!text_trim(written).size || text_is(written, "\x1A") || text_is(written, "\\."))
        return true;
    input->bad_rows += rows_inside(parser, written);
    if (row->text_beyond_capacity)
        return input_bad_row(input, input->line, err,
                             "the row has %zu cells, but the header only %zu; put quotes around "
                             "a cell that holds %s%s",
                             row->count, parser->header.columns.width,
                             QUOTED(parser->dialect.delimiter), width_advice(parser));
    return input_bad_row(input, input->line, err,
                         "the row has %zu of the header's %zu cells when split at %s; complete or "
                         "remove it%s",
                         row->count, parser->header.columns.needed,
                         QUOTED(parser->dialect.delimiter), width_advice(parser));
}

static bool has_width(const struct csv_parser *parser)
{
    return parser->row.count >= parser->header.columns.needed && !parser->row.text_beyond_capacity;
}

/* One NUL within a cell may be data. */
static bool check_nul(struct csv_parser *parser, struct text written, struct error *err)
{
    bool ends_file = !parser->row.ending && !written.data[written.size - 1];
    return (!ends_file && !memmem(written.data, written.size, "\0\0", 2)) ||
           input_refuse_nul(parser->input, err);
}

static bool check_backslashes(struct csv_parser *parser, struct error *err)
{
    struct input *input = parser->input;
    const struct csv_row *row = &parser->row;
    if (!parser->backslashes.plain && csv_is_tabular(parser->dialect.delimiter))
        backslashes_note(&parser->backslashes, row, input->line);
    size_t escaped = cells_ending_in_backslash(row);
    if (escaped)
        parser->continued_line = input->line + row->line_breaks + 1;
    /* Empty cells beyond the header are allowed, which would hide an escaped delimiter. */
    return !escaped || row->count != row->capacity + escaped || row->text_beyond_capacity ||
           input_refuse(input, input->line, err, ERROR_BAD_DATA,
                        "a backslash stands before %s, and the row has that many cells too "
                        "many; " ESCAPE_ADVICE,
                        QUOTED(parser->dialect.delimiter));
}

static bool check_quotes(struct csv_parser *parser, struct text written, struct error *err)
{
    struct input *input = parser->input;
    if (!parser->dialect.quoting || input->options->quoting_given || parser->doubles_quotes ||
        !looks_like_swallowed_rows(&parser->row, written, &parser->header.columns,
                                   parser->dialect.delimiter))
        return true;
    return input_refuse(input, input->line, err, ERROR_BAD_DATA,
                        "a quoted cell runs on to line %" PRIu64
                        ", over lines that look like rows; set `quoting` to false if quotes are "
                        "plain text in this file, or to true if that is one cell",
                        input->line + parser->row.line_breaks);
}

/* An escape such as \xE9 may stand for any byte. */
static bool is_utf8_once_decoded(const struct csv_row *row)
{
    for (size_t i = 0; i < csv_stored_fields(row); i++)
        if (utf8_valid_prefix(row->fields[i].text) < row->fields[i].text.size)
            return false;
    return true;
}

static inline bool check_and_take_row(struct csv_parser *parser, struct text written,
                                      struct error *err)
{
    struct input *input = parser->input;
    struct csv_row *row = &parser->row;
    if (row->text_size == 0)
        return true;
    if (row->has_nul && !check_nul(parser, written, err))
        return false;
    if (row->maybe_non_ascii) {
        size_t valid = utf8_valid_prefix(written);
        if (valid < written.size)
            return input_bad_row(
                input, input->line + count_line_breaks((struct text){written.data, valid}), err,
                NOT_UTF8_ADVICE);
    }
    if (row->has_backslash && doubts_escapes(parser) && !check_backslashes(parser, err))
        return false;
    if (!has_width(parser) && !input->options->ragged_rows)
        return skip_wrong_width(parser, written, err);
    if (row->line_breaks && !check_quotes(parser, written, err))
        return false;
    if (row->encoded) {
        parser->doubles_quotes |= !parser->dialect.backslash;
        if (!csv_decode(&parser->dialect, row, input, err))
            return false;
        if (parser->dialect.backslash && !is_utf8_once_decoded(row))
            return input_bad_row(input, input->line, err,
                                 "an escape stands for bytes that are not UTF-8");
    }
    return csv_rows_take(&parser->rows, row, err);
}

/* In concatenated files, each part may start with a byte order mark and then its header. */
static bool starts_another_file(struct csv_parser *parser, struct input_window *clamped)
{
    struct input_window rest = *clamped;
    if (!window_take_byte_order_mark(&rest))
        return false;
    return (parser->input->options->header.count && !parser->dialect.backslash) ||
           (csv_split(&parser->dialect, &rest, &parser->row) == CSV_ROW &&
            csv_columns_repeated(&parser->header.columns, &parser->row, parser->input->line));
}

static enum csv_result split_row(struct csv_parser *parser, const struct input_window *window)
{
    enum csv_result result = csv_split(&parser->dialect, window, &parser->row);
    if (!parser->may_quote || result != CSV_ROW || !shows_quoting(&parser->row))
        return result;
    parser->may_quote = false;
    parser->dialect.quoting = true;
    return csv_split(&parser->dialect, window, &parser->row);
}

/* For a row that is malformed or lacks the header's width: whether its first line is no data. */
static bool passes_over(struct csv_parser *parser, struct text line, enum csv_result result)
{
    if (result != CSV_ROW)
        return looks_like_remark(line) && csv_rows_pass_over(&parser->rows, line);
    /* With ragged rows, a short line is a row unless it could hardly be one. */
    if (parser->input->options->ragged_rows && !looks_like_border(line))
        return false;
    return !parser->row.has_nul &&
           (parser->row.count == 1 || text_starts_with(text_trim(line), "#")) &&
           csv_rows_pass_over(&parser->rows, line);
}

static enum parse_step skip_comment(struct input *input, struct input_window *window,
                                    const struct input_window *clamped, struct error *err)
{
    const char *end = find_line_break(clamped->at, clamped->end);
    if (end == clamped->end && !clamped->last)
        return input_await_row(input, window, clamped, err);
    input->not_data++;
    window->at = end;
    return STEP_ON;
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
    if (is_declared_comment(input->options, text_between(clamped.at, clamped.end)))
        return skip_comment(input, window, &clamped, err);
    enum csv_result result = split_row(parser, &clamped);
    if (result == CSV_INCOMPLETE && clamped.end == window->end)
        return STEP_WAIT;
    if (result != CSV_ROW || !has_width(parser)) {
        const char *end = find_line_break(clamped.at, clamped.end);
        if (end == clamped.end && !clamped.last)
            return input_await_row(input, window, &clamped, err);
        if (passes_over(parser, text_between(clamped.at, end), result)) {
            window->at = end;
            return STEP_ON;
        }
    }
    if (result == CSV_INCOMPLETE)
        return input_await_row(input, window, &clamped, err);
    if (result != CSV_ROW)
        return skip_bad_quote(parser, window, &clamped, result, err);
    if (!check_and_take_row(parser, text_between(clamped.at, parser->row.end), err))
        return STEP_FAILED;
    input->line += parser->row.line_breaks;
    window->at = parser->row.end;
    return STEP_ON;
}

static enum parse_step take_rows(struct csv_parser *parser, struct input_window *window,
                                 struct error *err)
{
    enum parse_step step = STEP_ON;
    while (step == STEP_ON && window->at < window->end) {
        if (is_line_break(*window->at))
            step = input_take_line_break(parser->input, window) ? STEP_ON : STEP_WAIT;
        else if (!csv_fast_path_take(&parser->fast, parser->doubles_quotes, parser->input, window,
                                     err))
            step = STEP_FAILED;
        else if (window->at < window->end && !is_line_break(*window->at))
            step = take_row(parser, window, err);
    }
    return step == STEP_ON ? STEP_WAIT : step;
}

static bool finish_rows(struct csv_parser *parser, struct error *err)
{
    uint64_t line = backslashes_in_doubt(&parser->backslashes, parser->input->options);
    if (line)
        return input_refuse(parser->input, line, err, ERROR_BAD_DATA,
                            "the backslashes could be escapes, as databases write \\N for null and "
                            "\\\\ for a backslash; " ESCAPE_ADVICE);
    return csv_rows_finish(&parser->rows, err);
}

/* Ends the window before its last `skip_footer` lines. Empty lines after those do not count. */
static bool hold_footer_back(struct input *input, struct input_window *window, struct error *err)
{
    const char *at = window->end;
    while (at > window->at && is_line_break(at[-1]))
        at--;
    for (uint64_t left = input->options->skip_footer; left; left--) {
        const char *end = at;
        while (at > window->at && !is_line_break(at[-1]))
            at--;
        if ((uint64_t)(end - at) > input->limits->row)
            return input_refuse_length(
                input, input->line + count_line_breaks(text_between(window->at, at)), err);
        if (left == 1 || at == window->at)
            break;
        at -= at - 1 > window->at && at[-1] == '\n' && at[-2] == '\r' ? 2 : 1;
    }
    window->end = at;
    return true;
}

static enum parse_step take_body(struct csv_parser *parser, struct input *input,
                                 struct input_window *body, struct error *err)
{
    while (!parser->header.found) {
        enum parse_step step = csv_header_step(&parser->header, input, body, err);
        if (step != STEP_ON)
            return step;
        if (parser->header.found && !start_rows(parser, input, err))
            return STEP_FAILED;
    }
    enum parse_step step = take_rows(parser, body, err);
    return step == STEP_WAIT && body->last && !finish_rows(parser, err) ? STEP_FAILED : step;
}

static enum parse_step csv_step(void *context, struct input *input, struct input_window *window,
                                struct error *err)
{
    struct input_window body = *window;
    if (input->options->skip_footer && !hold_footer_back(input, &body, err))
        return STEP_FAILED;
    enum parse_step step = take_body(context, input, &body, err);
    window->at = body.at;
    if (step == STEP_WAIT && window->last)
        input_advance(input, window, window->end);
    return step;
}

static void csv_clear(void *context)
{
    struct csv_parser *parser = context;
    csv_fast_path_free(&parser->fast);
    csv_columns_free(&parser->header.columns);
    free(parser->row.fields);
    csv_rows_free(&parser->rows);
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
