#include "daemon/build/segments/parse/row.h"

#include <inttypes.h>

#include "daemon/build/segments/parse/line.h"
#include "proto/json_scan.h"
#include "proto/number.h"

enum { COLUMN_LIST_SIZE = 400 };

static bool sink_open_file(struct row_sink *sink, const char *name, struct error *err)
{
    struct row_parser *parser = CONTAINER_OF(sink, struct row_parser, sink);
    (void)err;
    parser->name = name;
    parser->has_rows = false;
    buffer_clear(&parser->column_list);
    parser->met_id = false;
    memset(parser->met_exactly, 0, sizeof parser->met_exactly);
    return true;
}

static uint32_t match_column(struct row_parser *parser, struct text name)
{
    for (uint32_t column = 0; column < ROW_COLUMNS; column++) {
        if (parser->wanted[column] && text_is(name, parser->wanted[column])) {
            parser->met_exactly[column] = true;
            return column;
        }
    }
    for (uint32_t column = 0; column < ROW_COLUMNS; column++)
        if (parser->wanted[column] && !parser->met_exactly[column] &&
            name_matches_loosely(name, text_of(parser->wanted[column])))
            return column;
    return COLUMN_IGNORED;
}

static bool sink_column(struct row_sink *sink, struct text name, uint32_t *column,
                        struct error *err)
{
    struct row_parser *parser = CONTAINER_OF(sink, struct row_parser, sink);
    *column = match_column(parser, name);
    if (parser->column_list.size < COLUMN_LIST_SIZE)
        buffer_printf(&parser->column_list, "%s%s", parser->column_list.size ? ", " : "",
                      QUOTED(name));
    parser->met_id |= *column == COLUMN_ID;
    parser->met_segments |= *column == COLUMN_SEGMENTS;
    return !parser->column_list.failed || error_no_memory(err);
}

/* A row is walked twice: to check all names, and only then, with `listing`, to add them. */
static bool take_name(struct collector *collector, struct text name, bool listing,
                      struct error *err)
{
    return listing ? line_list_segment(collector, name, err)
                   : collector_check_name(collector, name, "segment", err);
}

static bool take_array(struct row_parser *parser, struct text array, bool listing,
                       struct error *err)
{
    struct scanner scanner = scanner_over(array);
    scan_take(&scanner, '[');
    for (bool first = true; scan_element(&scanner, first) == SCAN_OK; first = false) {
        struct scanned value;
        if (scan_value(&scanner, &value) != SCAN_OK ||
            (value.kind != SCAN_STRING && value.kind != SCAN_NUMBER && value.kind != SCAN_NULL))
            return error_set(err, ERROR_BAD_ROW, "%s holds more than strings and numbers",
                             QUOTED(text_of(parser->wanted[COLUMN_SEGMENTS])));
        struct text name = scanned_text(&value, &parser->scratch);
        if (parser->scratch.failed)
            return error_no_memory(err);
        if (value.kind != SCAN_NULL && !take_name(parser->collector, name, listing, err))
            return false;
    }
    return true;
}

/* In place of an array, text is a list between separators. */
static bool take_segments(struct row_parser *parser, const struct cell *cell, bool listing,
                          struct error *err)
{
    if (cell->kind == CELL_NULL)
        return true;
    if (cell->kind == CELL_JSON && cell->text.data[0] == '[')
        return take_array(parser, cell->text, listing, err);
    if (cell->kind == CELL_JSON)
        return error_set(err, ERROR_BAD_ROW, "%s is not an array of segments",
                         QUOTED(text_of(parser->wanted[COLUMN_SEGMENTS])));
    struct text separator = text_of(parser->collector->rules.options->segment_separator);
    if (!listing && !line_check_list(cell->text, separator, err))
        return false;
    for (struct text rest = cell->text; rest.size > 0;)
        if (!take_name(parser->collector, text_trim(line_take_piece(&rest, separator)), listing,
                       err))
            return false;
    return true;
}

static bool take_row(struct row_parser *parser, const struct cell *id, const struct cell *segments,
                     struct error *err)
{
    struct collector *collector = parser->collector;
    if (id->kind == CELL_NULL || id->text.size == 0) {
        collector->left_out.without_id++;
        return true;
    }
    if (id->kind == CELL_JSON)
        return error_set(err, ERROR_BAD_ROW, "%s is neither a string nor a number",
                         QUOTED(text_of(parser->wanted[COLUMN_ID])));
    if (!collector_check_name(collector, id->text, "id", err) ||
        !take_segments(parser, segments, false, err))
        return false;
    collector_set_id(collector, id->text);
    /* Only a number such as 001 or 1.0 needs the flag that lets it be found by its value too. */
    collector->bare_id = id->kind == CELL_NUMBER && !number_is_plain(id->text);
    return collector_start_line(collector, segments->text.size / 2 + 1, err) &&
           take_segments(parser, segments, true, err) && collector_end_line(collector, err);
}

/* The reader counts the rows that it leaves out, but knows nothing of those in cached files. */
static bool count_bad_rows(struct row_parser *parser, struct error *err)
{
    uint64_t more = reader_bad_rows(parser->reader) - parser->bad_rows_counted;
    parser->bad_rows_counted += more;
    return collector_count_bad(parser->collector, more, parser->name, err);
}

static bool sink_row(struct row_sink *sink, const struct cell *cells, size_t count, uint64_t line,
                     struct error *err)
{
    struct row_parser *parser = CONTAINER_OF(sink, struct row_parser, sink);
    struct cell found[ROW_COLUMNS] = {{.kind = CELL_NULL}, {.kind = CELL_NULL}};
    for (size_t i = 0; i < count; i++)
        found[cells[i].column] = cells[i];
    parser->has_rows = true;
    if (!count_bad_rows(parser, err))
        return false;
    if (!take_row(parser, &found[COLUMN_ID], &found[COLUMN_SEGMENTS], err))
        return error_wrap(err, "%s line %" PRIu64, parser->name, line);
    return line_stop_if_full(parser->collector, err);
}

static bool refuse_absent(const struct row_parser *parser, size_t column, struct error *err)
{
    struct text list = buffer_text(&parser->column_list);
    return error_set(err, ERROR_BAD_DATA, "%s: no row has %s; set `%s` to one of %.*s",
                     parser->name, QUOTED(text_of(parser->wanted[column])),
                     column == COLUMN_ID ? "key" : "value", (int)list.size, list.data);
}

static bool sink_close_file(struct row_sink *sink, struct error *err)
{
    struct row_parser *parser = CONTAINER_OF(sink, struct row_parser, sink);
    if (parser->has_rows && !parser->met_id)
        return refuse_absent(parser, COLUMN_ID, err);
    if (parser->has_rows && !parser->met_segments && parser->wanted[COLUMN_SEGMENTS])
        refuse_absent(parser, COLUMN_SEGMENTS, &parser->without_segments);
    return count_bad_rows(parser, err);
}

bool row_parser_check(const struct row_parser *parser, struct error *err)
{
    /* Cached files never pass through here, but the collector has their segments' names. */
    if (parser->without_segments.code == ERROR_NONE || parser->met_segments ||
        parser->collector->names.count > 0)
        return true;
    *err = parser->without_segments;
    return false;
}

void row_parser_init(struct row_parser *parser, struct collector *collector)
{
    const struct read_options *read = collector->rules.read;
    *parser = (struct row_parser){
        .sink = {.open_file = sink_open_file,
                 .column = sink_column,
                 .row = sink_row,
                 .close_file = sink_close_file},
        .collector = collector,
        .wanted = {read->key.names[0], read->value},
    };
}

void row_parser_free(struct row_parser *parser)
{
    buffer_free(&parser->scratch);
    buffer_free(&parser->column_list);
}
