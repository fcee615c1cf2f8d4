/*
 * The JSON format: rows are objects, one after another, in an array, or in an array inside a
 * document. The file's first object tells which, unless `rows_at` does. All are read as a stream.
 */
#include "daemon/reader/format.h"
#include "daemon/reader/json/batch.h"
#include "daemon/reader/json/document.h"
#include "daemon/reader/json/row.h"

/* Rows that start an object and take more than this are not waited for to see what follows them. */
enum { FIRST_LOOK_SIZE = 1 << 20 };

enum json_layout { LAYOUT_UNKNOWN, LAYOUT_ROWS, LAYOUT_DOCUMENTS };

struct json_parser {
    struct json_row row;
    struct json_batch batch;
    struct json_place place;
    bool begun;
    enum json_layout layout;
    struct json_document document;
    bool looks_further;
    bool is_lone; /* `document` has looked at the first row, and nothing has followed it */
};

static enum parse_step take_object(struct json_parser *parser, struct input_window *window,
                                   struct error *err)
{
    enum parse_step step =
        json_batch_take(&parser->batch, &parser->row, window, &parser->place, err);
    if (step != STEP_WAIT)
        return step;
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
        parser->place.closer = parser->document.rows_closer = '\0';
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

/* STEP_ON after the file's first, and at the end of an array. */
static enum parse_step take_rows(struct json_parser *parser, struct input_window *window,
                                 struct error *err)
{
    while (json_skip_gap(parser->row.input, window, &parser->place) == STEP_ON) {
        bool is_object = *window->at == '{';
        enum parse_step step =
            is_object ? take_object(parser, window, err) : take_other(parser, window, err);
        if (step != STEP_ON)
            return step;
        parser->place.shares_line = true;
        if (!parser->begun || (!is_object && !parser->place.closer))
            return STEP_ON;
    }
    return STEP_WAIT;
}

/* Walks through the first object without consuming it, as far as a row could reach. */
static enum parse_step look_ahead(struct json_parser *parser, const struct input_window *window,
                                  struct error *err)
{
    struct input *input = parser->row.input;
    struct json_document *document = &parser->document;
    bool is_first_look = !parser->looks_further && input->limits->row > FIRST_LOOK_SIZE;
    struct input_window ahead =
        window_clamp(window, is_first_look ? FIRST_LOOK_SIZE : input->limits->row);
    struct json_place place = parser->place;
    uint64_t line = input->line;
    json_document_free(document);
    buffer_clear(&input->columns_seen);
    document->only_looks = true;
    enum parse_step step;
    do {
        step = json_document_step(document, input, &ahead, err);
    } while (step == STEP_ON && document->depth &&
             (step = json_skip_gap(input, &ahead, &place)) == STEP_ON);
    input->line = line;
    if (step == STEP_FAILED && err->code == ERROR_OUT_OF_MEMORY)
        return step;
    if (step == STEP_WAIT && ahead.end == window->end && !window->last)
        return step;
    bool too_long = step == STEP_WAIT && ahead.end < window->end;
    bool holds_rows = document->chosen.size;
    if (is_first_look && too_long && (document->has_key || !holds_rows)) {
        parser->looks_further = true;
        return STEP_ON;
    }
    bool is_document = !document->has_key && (too_long || holds_rows);
    if (too_long && document->has_key && !json_document_check_lone_row(document, input, err))
        return STEP_FAILED;
    parser->layout = is_document ? LAYOUT_DOCUMENTS : LAYOUT_ROWS;
    parser->is_lone = !is_document && step == STEP_ON;
    if (is_document) {
        json_document_free(document);
        buffer_clear(&input->columns_seen);
    }
    return STEP_ON;
}

static enum parse_step take_next(struct json_parser *parser, struct input_window *window,
                                 struct error *err)
{
    struct input *input = parser->row.input;
    if (parser->layout == LAYOUT_UNKNOWN) {
        if (!input->options->rows_at && *window->at == '{')
            return look_ahead(parser, window, err);
        parser->layout = json_has_rows_inside(input->options) ? LAYOUT_DOCUMENTS : LAYOUT_ROWS;
    }
    enum parse_step step;
    if (parser->layout == LAYOUT_DOCUMENTS && !parser->place.closer) {
        step = json_document_step(&parser->document, input, window, err);
        parser->place.closer = parser->document.rows_closer;
        parser->place.shares_line |= step == STEP_ON && !parser->place.closer;
        parser->begun |= parser->place.closer;
    } else {
        parser->is_lone &= !parser->begun;
        step = take_rows(parser, window, err);
        parser->begun |= step == STEP_ON;
    }
    if (step == STEP_FAILED && err->code == ERROR_TOO_LARGE && !parser->begun &&
        !input->options->rows_at)
        error_format(err, err->code,
                     "%s. If the file is one object of key to value, leave `key` out",
                     err->message);
    return step;
}

static bool finish(struct json_parser *parser, struct input *input, struct error *err)
{
    if (parser->place.closer)
        return json_refuse_unclosed(input, parser->place.closer, err);
    if (parser->layout == LAYOUT_DOCUMENTS)
        return json_document_finish(&parser->document, input, err);
    return !parser->is_lone || json_document_check_lone_row(&parser->document, input, err);
}

static enum parse_step json_step(void *context, struct input *input, struct input_window *window,
                                 struct error *err)
{
    struct json_parser *parser = context;
    parser->row.input = input;
    enum parse_step step = json_skip_gap(input, window, &parser->place);
    if (step == STEP_ON)
        step = take_next(parser, window, err);
    return step == STEP_WAIT && window->last && !finish(parser, input, err) ? STEP_FAILED : step;
}

static void json_clear(void *context)
{
    struct json_parser *parser = context;
    json_row_free(&parser->row);
    json_batch_free(&parser->batch);
    json_document_free(&parser->document);
}

const struct format format_json = {
    .name = "json",
    .extensions = {".json", ".jsonl", ".ndjson"},
    .parser_size = sizeof(struct json_parser),
    .step = json_step,
    .clear = json_clear,
};
