/*
 * JSON in which each member is a row of key and value, read member by member. As format "json"
 * without `key` the file must be one object; as "json_pairs" it may hold any number.
 */
#include "daemon/reader/format.h"
#include "daemon/reader/json/document.h"
#include "daemon/reader/json/row.h"

struct pairs_parser {
    struct input *input;
    struct json_place place;
    bool many_objects;
    bool in_array;
    uint64_t objects;
    uint64_t pairs;
    uint32_t key_column;
    uint32_t value_column;
    struct json_document document; /* for `rows_at` */
};

static bool ask_columns(struct pairs_parser *parser, struct error *err)
{
    const struct read_options *options = parser->input->options;
    struct row_sink *sink = parser->input->sink;
    bool named = options->key.count > 0;
    const char *key = named ? options->key.names[0] : PAIR_KEY_COLUMN;
    const char *value = named && options->value ? options->value : PAIR_VALUE_COLUMN;
    return sink->column(sink, text_of(key), &parser->key_column, err) &&
           sink->column(sink, text_of(value), &parser->value_column, err);
}

static bool emit_pair(struct pairs_parser *parser, const struct scanned *name,
                      const struct scanned *value, struct error *err)
{
    struct input *input = parser->input;
    struct buffer scratch;
    if ((parser->pairs++ == 0 && !ask_columns(parser, err)) ||
        !input_scratch(input, name->text.size + 2 * value->text.size, &scratch, err))
        return false;
    struct cell cells[] = {json_cell(name, parser->key_column, &scratch),
                           json_cell(value, parser->value_column, &scratch)};
    /* If the file turns out to hold rows, the error lists these names as its columns. */
    if (parser->pairs <= input->limits->columns)
        input_note_column(input, cells[0].text);
    if (parser->in_array && !parser->many_objects)
        return true;
    bool has_value = cells[1].column != COLUMN_IGNORED && cells[1].column != cells[0].column;
    return input_emit(input, cells, has_value ? 2 : 1, err);
}

static enum parse_step take_pair(struct pairs_parser *parser, struct input_window *window,
                                 struct error *err)
{
    struct input *input = parser->input;
    struct input_window row = window_clamp(window, input->limits->row);
    struct scanner scanner = json_row_scanner(input, &row);
    struct scanned name;
    struct scanned value;
    enum scan_result result = scan_member(&scanner, true, &name);
    if (result == SCAN_OK)
        result = scan_value(&scanner, &value);
    if (result == SCAN_OK) {
        /* A comma or brace must follow, or "say "no"" would be read as the value "say ". */
        int next = scan_peek(&scanner);
        scanner.problem = "expected a comma or }";
        if (next < 0 && row.last)
            return step_if(json_refuse_unclosed(input, '}', err));
        if (next != ',' && next != '}')
            result = next < 0 ? SCAN_INCOMPLETE : SCAN_INVALID;
    }
    if (result == SCAN_INCOMPLETE)
        return input_await_row(input, window, &row, err);
    if (result != SCAN_OK)
        return json_skip_malformed(input, window, &parser->place, &scanner, err);
    if (!emit_pair(parser, &name, &value, err))
        return STEP_FAILED;
    input_advance(input, window, scanner.at);
    return STEP_ON;
}

/* A skipped bad row may have taken a closing brace with it; then `{` starts the next object. */
static bool opens_object(const struct pairs_parser *parser, char next)
{
    return next == '{' && (!parser->place.closer || parser->input->bad_rows > 0) &&
           (parser->many_objects || !parser->place.closer);
}

/* An array is refused only after its first object, whose names the message lists. */
static bool shows_rows(const struct pairs_parser *parser, char next)
{
    if (parser->objects)
        return parser->in_array || next == '{' || next == '[';
    return parser->in_array && next != '{' && next != ']';
}

static enum parse_step take_next(struct pairs_parser *parser, struct input_window *window,
                                 struct error *err)
{
    struct input *input = parser->input;
    char next = *window->at;
    bool inside = parser->place.closer != '\0';
    bool opens = opens_object(parser, next);
    if (!inside && !parser->many_objects && shows_rows(parser, next))
        return step_if(input_refuse_keyless(input, input->line, err));

    if (opens) {
        parser->objects++;
        parser->place.closer = '}';
    } else if (inside && next == '}') {
        parser->place.closer = '\0';
    } else if (inside) {
        return take_pair(parser, window, err);
    } else if (next == (parser->in_array ? ']' : '[')) {
        parser->in_array = !parser->in_array;
    } else {
        struct scanner scanner = json_row_scanner(input, window);
        scanner.problem = "expected an object of key to value";
        return json_skip_malformed(input, window, &parser->place, &scanner, err);
    }
    window->at++;
    return STEP_ON;
}

static enum parse_step take_in_document(struct pairs_parser *parser, struct input_window *window,
                                        struct error *err)
{
    struct json_document *document = &parser->document;
    if (parser->place.closer || parser->in_array)
        return take_next(parser, window, err);
    document->takes_object = true;
    document->rows_closer = '\0';
    enum parse_step step = json_document_step(document, parser->input, window, err);
    if (document->rows_closer) {
        buffer_clear(&parser->input->columns_seen);
        parser->in_array = document->rows_closer == ']';
        parser->place.closer = parser->in_array ? '\0' : '}';
        parser->objects = !parser->in_array;
    }
    return step;
}

static enum parse_step pairs_step(void *context, struct input *input, struct input_window *window,
                                  struct error *err)
{
    struct pairs_parser *parser = context;
    parser->input = input;
    parser->many_objects = input->format == &format_json_pairs;
    bool inside = json_has_rows_inside(input->options);
    while (json_skip_gap(input, window, &parser->place) == STEP_ON) {
        enum parse_step step =
            inside ? take_in_document(parser, window, err) : take_next(parser, window, err);
        if (step != STEP_ON)
            return step;
        parser->place.shares_line = true;
    }
    if (window->last && (parser->place.closer || parser->in_array))
        return step_if(json_refuse_unclosed(input, parser->place.closer ? '}' : ']', err));
    return window->last && !json_document_finish(&parser->document, input, err) ? STEP_FAILED
                                                                                : STEP_WAIT;
}

static void pairs_clear(void *context)
{
    struct pairs_parser *parser = context;
    json_document_free(&parser->document);
}

const struct format format_json_pairs = {
    .name = "json_pairs",
    .parser_size = sizeof(struct pairs_parser),
    .step = pairs_step,
    .clear = pairs_clear,
};
