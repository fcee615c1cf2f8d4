#include "daemon/reader/messages/message.h"

#include <stdlib.h>

#include "daemon/reader/format.h"
#include "daemon/reader/json/row.h"
#include "daemon/reader/messages/envelope.h"
#include "daemon/reader/messages/key.h"

/* What Debezium sends for a large PostgreSQL value that an update has left as it was. */
#define UNSENT_VALUE "__debezium_unavailable_value"

struct message_parser {
    struct json_row row;
    struct message_key key;
    struct region cells;
    bool always_text;
};

static bool find_key_columns(struct message_parser *parser, struct error *err)
{
    struct input *input = parser->row.input;
    struct name_list names = input->options->key;
    for (size_t i = 0; i < parser->key.count; i++)
        if (!input->sink->column(input->sink,
                                 text_of(names.count ? names.names[i] : PAIR_KEY_COLUMN),
                                 &parser->key.cells[i].column, err))
            return false;
    return true;
}

struct message_parser *message_parser_create(struct input *input, struct error *err)
{
    struct message_parser *parser = allocate(sizeof *parser, err);
    if (!parser)
        return NULL;
    parser->row.input = input;
    parser->always_text = input->format == &format_text;
    if (message_key_init(&parser->key, input->options, err) && find_key_columns(parser, err))
        return parser;
    message_parser_free(parser);
    return NULL;
}

static bool is_key_column(const struct message_key *key, uint32_t column)
{
    for (size_t i = 0; i < key->count; i++)
        if (key->cells[i].column == column)
            return true;
    return false;
}

/* The message's key wins over key columns in the payload, since a tombstone has only the key. */
static bool emit(struct message_parser *parser, const struct cell *values, size_t value_count,
                 struct error *err)
{
    struct input *input = parser->row.input;
    size_t count = parser->key.count;
    if (!region_reserve(&parser->cells, (count + value_count) * sizeof *values, err))
        return false;
    struct cell *cells = memcpy(parser->cells.data, parser->key.cells, count * sizeof *cells);
    for (size_t i = 0; i < value_count; i++) {
        bool is_unsent = !parser->always_text && text_is(values[i].text, UNSENT_VALUE);
        if (is_unsent && !input->options->merges)
            return error_set(err, ERROR_BAD_ROW,
                             "Debezium did not send a large value that is unchanged; set "
                             "`on_duplicate` to \"merge\", or leave its column out of `columns`");
        if (!is_unsent && values[i].column != COLUMN_IGNORED &&
            !is_key_column(&parser->key, values[i].column))
            cells[count++] = values[i];
    }
    return input->sink->row(input->sink, cells, count, input->line, err);
}

static bool refuse_depth(const struct input *input, struct error *err)
{
    return error_set(err, ERROR_BAD_ROW,
                     "the payload is nested deeper than limits.nesting (%" PRIu64 ")",
                     input->limits->nesting);
}

static bool emit_value(struct message_parser *parser, struct scanned value, struct error *err)
{
    struct input *input = parser->row.input;
    struct input_window window = {value.text.data, value.text.data + value.text.size, true};
    struct scanner scanner = json_row_scanner(input, &window);
    if (value.kind == SCAN_ARRAY && scan_value(&scanner, &value) != SCAN_OK)
        return refuse_depth(input, err);
    const char *name = input->options->value ? input->options->value : PAIR_VALUE_COLUMN;
    uint32_t column;
    struct buffer scratch;
    if (!column_cache_find(&parser->row.columns, input->sink, text_of(name), &column, err) ||
        !input_scratch(input, 2 * value.text.size, &scratch, err))
        return false;
    struct cell cell = json_cell(&value, column, &scratch);
    /* Plain text has not been through the scanner, so it may hold what JSON must escape. */
    cell.kind = cell.kind == CELL_PLAIN ? CELL_TEXT : cell.kind;
    return emit(parser, &cell, 1, err);
}

static bool emit_object(struct message_parser *parser, struct text object, struct error *err)
{
    struct json_row *row = &parser->row;
    struct input_window window = {object.data, object.data + object.size, true};
    struct scanner scanner = json_row_scanner(row->input, &window);
    enum json_row_result result = json_row_read(row, &scanner, err);
    if (result == JSON_ROW_READ)
        return emit(parser, row->cells, row->count, err);
    /* Opening the envelope has checked the syntax, so only the depth can be wrong. */
    if (result != JSON_ROW_FAILED)
        return refuse_depth(row->input, err);
    err->code = err->code == ERROR_TOO_LARGE ? ERROR_BAD_ROW : err->code;
    return false;
}

static bool read_key(struct message_parser *parser, struct text key, struct error *err)
{
    struct scanned content = {SCAN_NULL, false, TEXT("null")};
    return (!key.data || envelope_open_key(key, parser->always_text, &content, err)) &&
           message_key_read(&parser->key, parser->row.input->options, content, err);
}

static bool open_payload(struct message_parser *parser, const struct text *payload,
                         struct envelope *envelope, struct error *err)
{
    uint64_t limit = parser->row.input->limits->row;
    *envelope = (struct envelope){.action = ENVELOPE_DELETE};
    if (payload && payload->size > limit)
        return error_set(err, ERROR_BAD_ROW,
                         "the payload is longer than limits.row (%" PRIu64 " bytes)", limit);
    return !payload || envelope_open_payload(*payload, parser->always_text, envelope, err);
}

static bool remove_key(struct message_parser *parser, struct error *err)
{
    struct row_sink *sink = parser->row.input->sink;
    return !parser->key.whole.data || sink->remove(sink, parser->key.whole, err);
}

static bool apply_payload(struct message_parser *parser, const struct text *payload,
                          struct message_outcome *outcome, struct error *err)
{
    struct envelope envelope;
    if (!open_payload(parser, payload, &envelope, err))
        return false;
    switch (envelope.action) {
    case ENVELOPE_WRITE:
        outcome->effect = MESSAGE_WRITTEN;
        return envelope.content.kind == SCAN_OBJECT
                   ? emit_object(parser, envelope.content.text, err)
                   : emit_value(parser, envelope.content, err);
    case ENVELOPE_DELETE:
        return remove_key(parser, err);
    case ENVELOPE_TRUNCATE:
        outcome->effect = MESSAGE_TRUNCATES;
        return true;
    default:
        outcome->key = (struct text){0};
        return true;
    }
}

/* Errors about rows start with a file and a line, which mean nothing for a message. */
static void drop_line(const struct input *input, struct error *err)
{
    struct text message = text_of(err->message);
    const char *cause = strstr(err->message, ": ");
    if (cause && text_starts_with(message, input->name) &&
        text_starts_with(text_of(err->message + strlen(input->name)), " line "))
        error_format(err, err->code, "%s", cause + 2);
}

static bool take_message(struct message_parser *parser, struct text key, const struct text *payload,
                         struct message_outcome *outcome, struct error *err)
{
    *outcome = (struct message_outcome){MESSAGE_DELETED, key};
    bool has_read_key = read_key(parser, key, err);
    if (has_read_key) {
        outcome->key = parser->key.whole;
        if (apply_payload(parser, payload, outcome, err))
            return true;
    }
    if (err->code != ERROR_BAD_ROW)
        return false;
    /* No row has a key that cannot be read, so its tombstone has nothing left to do. */
    if (!payload)
        return true;
    outcome->effect = MESSAGE_MALFORMED;
    parser->row.input->bad_rows++;
    drop_line(parser->row.input, err);
    return !has_read_key || remove_key(parser, err);
}

bool message_parse(struct message_parser *parser, struct text key, const struct text *payload,
                   struct message_outcome *outcome, struct error *err)
{
    bool ok = take_message(parser, key, payload, outcome, err);
    parser->row.input->line++;
    return ok;
}

void message_parser_free(struct message_parser *parser)
{
    if (!parser)
        return;
    json_row_free(&parser->row);
    message_key_free(&parser->key);
    region_free(&parser->cells);
    free(parser);
}

/* Format "text" is a setting for messages only, so it refuses every file. */
static enum parse_step text_step(void *parser, struct input *input, struct input_window *window,
                                 struct error *err)
{
    (void)parser;
    (void)window;
    return step_if(input_refuse(input, 1, err, ERROR_BAD_DATA,
                                "format \"text\" is for the records of a stream, which have keys "
                                "of their own; for a file, set `format` to json, csv or tsv"));
}

const struct format format_text = {.name = "text", .step = text_step};
