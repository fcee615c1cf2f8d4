/* The JSON format: rows are objects, one after another or in an array that is read as a stream. */
#include "daemon/reader/format.h"
#include "daemon/reader/json/malformed.h"
#include "daemon/reader/json/row.h"

struct json_parser {
    struct json_row row;
    struct json_place place;
    bool begun;
};

static enum parse_step take_object(struct json_parser *parser, struct input_window *window,
                                   struct error *err)
{
    struct input *input = parser->row.input;
    struct input_window row = window_clamp(window, input->limits->row);
    struct scanner scanner = json_row_scanner(input, &row);
    enum json_row_result result = json_row_read(&parser->row, &scanner, err);
    if (result == JSON_ROW_INCOMPLETE)
        return input_await_row(input, window, &row, err);
    if (result == JSON_ROW_INVALID)
        return json_skip_malformed(input, window, &parser->place, &scanner, err);
    bool ok = result == JSON_ROW_READ ? input_emit(input, parser->row.cells, parser->row.count, err)
                                      : input_skip_bad_row(input, err);
    input->line += parser->row.line_breaks;
    window->at = scanner.at;
    return step_if(ok);
}

static enum parse_step take_other(struct json_parser *parser, struct input_window *window,
                                  struct error *err)
{
    struct input *input = parser->row.input;
    if (parser->place.closer && *window->at == ']') {
        parser->place.closer = '\0';
        window->at++;
        return STEP_ON;
    }
    struct input_window row = window_clamp(window, input->limits->row);
    struct scanner scanner = json_row_scanner(input, &row);
    if (!parser->place.closer && scan_take(&scanner, '[')) {
        /* After the first row, a bracket opens an array of rows only if an object follows. */
        int next = parser->begun ? scan_peek(&scanner) : '{';
        if (next < 0 && !row.last)
            return input_await_row(input, window, &row, err);
        if (next == '{' || next == ']') {
            parser->place.closer = ']';
            window->at++;
            return STEP_ON;
        }
    }
    scanner.at = window->at;
    scanner.problem = parser->begun ? "expected a row, which is an object in braces"
                                    : "expected a JSON object (for CSV or TSV, set `format`)";
    return json_skip_malformed(input, window, &parser->place, &scanner, err);
}

static enum parse_step json_step(void *context, struct input *input, struct input_window *window,
                                 struct error *err)
{
    struct json_parser *parser = context;
    parser->row.input = input;
    while (json_skip_gap(input, window, &parser->place) == STEP_ON) {
        enum parse_step step =
            *window->at == '{' ? take_object(parser, window, err) : take_other(parser, window, err);
        if (step == STEP_FAILED && err->code == ERROR_TOO_LARGE && !parser->begun)
            error_format(err, err->code,
                         "%s. If the file is one object of key to value, leave "
                         "`key` out",
                         err->message);
        if (step != STEP_ON)
            return step;
        parser->begun = true;
        parser->place.shares_line = true;
    }
    if (window->last && parser->place.closer)
        return step_if(json_refuse_unclosed(input, parser->place.closer, err));
    return STEP_WAIT;
}

static void json_clear(void *context)
{
    struct json_parser *parser = context;
    json_row_free(&parser->row);
}

const struct format format_json = {
    .name = "json",
    .extensions = {".json", ".jsonl", ".ndjson"},
    .parser_size = sizeof(struct json_parser),
    .step = json_step,
    .clear = json_clear,
};
