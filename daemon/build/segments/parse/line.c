#include "daemon/build/segments/parse/line.h"

#include <inttypes.h>

#include "daemon/build/segments/parse/hints.h"
#include "proto/image/segments/id.h"
#include "proto/utf8.h"
#include "proto/vector.h"

enum { LAST_HEADER_LINE = 10, SHORTEST_ID_HASH = 8 };

struct text line_take_piece(struct text *rest, struct text separator)
{
    struct text piece = *rest;
    const char *found = separator.size == 1
                            ? memchr(piece.data, separator.data[0], piece.size)
                            : memmem(piece.data, piece.size, separator.data, separator.size);
    if (!found) {
        *rest = (struct text){0};
        return piece;
    }
    *rest = text_between(found + separator.size, piece.data + piece.size);
    return text_between(piece.data, found);
}

/* Without the spaces and the quotes that a spreadsheet or a CSV writer puts around it. */
static struct text unquote(struct text field)
{
    if (field.size == 0 || (field.data[0] > '"' && field.data[field.size - 1] > '"'))
        return field;
    field = text_trim(field);
    if (field.size >= 2 && field.data[0] == '"' &&
        memchr(field.data + 1, '"', field.size - 1) == field.data + field.size - 1)
        return text_trim((struct text){field.data + 1, field.size - 2});
    return field;
}

/* The quote or bracket that would close what `name` leaves open at its start, or 0. */
static char missing_closer(struct text name)
{
    if (text_starts_with(name, "[") || text_starts_with(name, "{")) {
        char closer = name.data[0] == '[' ? ']' : '}';
        return memchr(name.data, closer, name.size) ? 0 : closer;
    }
    if (!text_starts_with(name, "\""))
        return 0;
    size_t quotes = 0;
    for (size_t i = 0; i < name.size; i++)
        quotes += name.data[i] == '"';
    return quotes % 2 ? '"' : 0;
}

bool line_check_list(struct text list, struct text separator, struct error *err)
{
    const char *opened = NULL;
    char closer = 0;
    for (struct text rest = list; rest.data;) {
        struct text name = text_trim(line_take_piece(&rest, separator));
        if (!closer) {
            opened = name.data;
            closer = missing_closer(name);
        } else if (name.size > 0 && name.data[name.size - 1] == closer) {
            return error_set(err, ERROR_BAD_ROW,
                             "segment_separator would cut through %s; write the list without "
                             "brackets or inner quotes, or as an array in JSON lines",
                             QUOTED(text_between(opened, name.data + name.size)));
        }
    }
    return true;
}

bool line_list_segment(struct collector *collector, struct text name, struct error *err)
{
    uint32_t number;
    if (name.size == 0)
        return true;
    if (!segment_names_intern(&collector->names, name, &number, err))
        return false;
    collector_list(collector, number);
    return true;
}

static bool check_name(const struct line_parser *parser, struct text name, const char *what,
                       struct error *err)
{
    if (utf8_valid_prefix(name) < name.size)
        return error_set(err, ERROR_BAD_DATA, NOT_UTF8_ADVICE);
    return collector_check_name(parser->collector, name, what, err);
}

static bool refuse_separator(const struct line_parser *parser, struct text line, char likely,
                             struct error *err)
{
    if (line.data[0] == '{' || line.data[0] == '[')
        return error_set(err, ERROR_BAD_ROW,
                         "this looks like JSON; set `key` and `value` to the names of the id and "
                         "of the array of segments");
    if (likely)
        return error_set(
            err, ERROR_BAD_ROW, "no %s follows the id in %s; if %s does, set id_separator to that",
            QUOTED(parser->id_separator), QUOTED(line), QUOTED(((struct text){&likely, 1})));
    return error_set(err, ERROR_BAD_ROW, "no %s (id_separator) follows the id in %s",
                     QUOTED(parser->id_separator), QUOTED(line));
}

static bool check_text_id(const struct line_parser *parser, struct text line, struct text id,
                          struct error *err)
{
    /* If id_separator is wrong and occurs among the segments, the real one is inside the id. */
    char likely = 0;
    if (!text_is(parser->id_separator, "\t"))
        likely = hint_separator_in_id(id);
    if (likely || text_starts_with(id, "{\""))
        return refuse_separator(parser, line, likely, err);
    return check_name(parser, id, "id", err);
}

/* An id without id_separator is valid only under `ids_only`, or if both separators are equal. */
static bool check_lone_id(const struct line_parser *parser, struct text line, struct error *err)
{
    char likely = hint_separator(line);
    if (!likely && (parser->collector->rules.options->ids_only ||
                    text_equal(parser->id_separator, parser->segment_separator)))
        return true;
    if (utf8_valid_prefix(line) < line.size)
        return check_name(parser, line, "line", err);
    return refuse_separator(parser, line, likely, err);
}

/* The fast path, for short names that are known and so were checked. It reads the LINE_PADDING. */
static struct text list_short_segments(struct collector *collector, struct text rest,
                                       char separator)
{
    const char *at = rest.data;
    const char *end = rest.data + rest.size;
    while (at < end) {
        unsigned found = vector_mask(vector_load(at) == (signed char)separator);
        size_t size = (size_t)__builtin_ctz(found | 1U << VECTOR_SIZE);
        if (size > (size_t)(end - at))
            size = (size_t)(end - at);
        if (size == 0 || size > SHORT_NAME_SIZE)
            return text_between(at, end);
        uint32_t number = segment_names_find_short(&collector->names, (struct text){at, size});
        if (number == NO_SEGMENT)
            return text_between(at, end);
        collector_list(collector, number);
        at += size + 1;
    }
    return (struct text){0};
}

/* Lists the known segments up to the first new one, and returns the rest from there. */
static struct text list_known_segments(const struct line_parser *parser, struct text rest)
{
    if (parser->segment_separator.size == 1)
        rest = list_short_segments(parser->collector, rest, parser->segment_separator.data[0]);
    while (rest.data) {
        struct text from = rest;
        struct text name = unquote(line_take_piece(&rest, parser->segment_separator));
        if (name.size == 0)
            continue;
        uint32_t number = segment_names_find(&parser->collector->names, name);
        if (number == NO_SEGMENT)
            return from;
        collector_list(parser->collector, number);
    }
    return rest;
}

/* All are checked before any is added, since a malformed line must leave no name behind. */
static bool list_new_segments(const struct line_parser *parser, struct text segments,
                              struct error *err)
{
    for (struct text rest = segments; rest.data;)
        if (!check_name(parser, unquote(line_take_piece(&rest, parser->segment_separator)),
                        "segment", err))
            return false;
    if (!line_check_list(segments, parser->segment_separator, err))
        return false;
    for (struct text rest = segments; rest.data;)
        if (!line_list_segment(parser->collector,
                               unquote(line_take_piece(&rest, parser->segment_separator)), err))
            return false;
    return true;
}

static void watch_separator(struct line_parser *parser, struct text segments, uint64_t number)
{
    struct text rest = segments;
    line_take_piece(&rest, parser->segment_separator);
    parser->file.has_segment_separator = rest.data != NULL;
    if (!parser->file.suspect_separator) {
        parser->file.suspect_separator = hint_separator_in_segment(segments);
        parser->file.suspect_line = number;
    }
}

static bool read_segments(struct line_parser *parser, struct text segments, uint64_t number,
                          struct error *err)
{
    if (!collector_start_line(parser->collector, segments.size / 2 + 1, err))
        return false;
    if (segments.size == 0)
        return true;
    struct text rest = list_known_segments(parser, segments);
    if (rest.data && !list_new_segments(parser, rest, err))
        return false;
    if (!parser->file.has_segment_separator)
        watch_separator(parser, segments, number);
    return true;
}

/* The first line may be a header, and concatenated files repeat it. */
static bool is_header(struct line_parser *parser, struct text id, struct text segments)
{
    if (parser->file.has_lines &&
        !text_equal(id, (struct text){parser->file.header_id, parser->file.header_id_size}))
        return false;
    if (id.size > sizeof parser->file.header_id || !hint_is_header(id, segments))
        return false;
    memcpy(parser->file.header_id, id.data, id.size);
    parser->file.header_id_size = id.size;
    parser->file.has_lines = true;
    return true;
}

/* Refuses a reversed header or one below a title: segments or the title would be served as ids. */
static bool check_stray_header(struct text id, struct text segments, struct error *err)
{
    bool reversed = hint_names_both_columns(segments, id);
    if (!reversed && !hint_names_both_columns(id, segments))
        return true;
    return error_set(err, ERROR_BAD_DATA,
                     "this header %s; to read the file by its header, set `key` to %s and `value` "
                     "to %s",
                     reversed ? "has the id second" : "is not the first line",
                     QUOTED(reversed ? segments : id), QUOTED(reversed ? id : segments));
}

/* Words above a list of hashes would be served as an id. */
static bool check_title(struct line_parser *parser, struct text id, bool is_hex, uint64_t number,
                        struct error *err)
{
    struct line_parser_file *file = &parser->file;
    if (!file->has_lines && memchr(id.data, ' ', id.size))
        file->title_line = number;
    file->has_hashes |= is_hex && id.size >= SHORTEST_ID_HASH;
    return !file->has_hashes || !file->title_line ||
           error_set(err, ERROR_BAD_DATA,
                     "the ids are hashes, but line %" PRIu64
                     " starts with words, like a title; remove it",
                     file->title_line);
}

/* After ERROR_BAD_ROW the collector is unchanged. */
static bool read_line(struct line_parser *parser, struct text line, uint64_t number,
                      struct error *err)
{
    struct collector *collector = parser->collector;
    while (line.size > 0 && line.data[0] == ' ')
        line = (struct text){line.data + 1, line.size - 1};
    struct text rest = line;
    struct text id = unquote(line_take_piece(&rest, parser->id_separator));
    struct text segments = rest.data ? unquote(rest) : TEXT("");
    if (id.size == 0) {
        collector->left_out.without_id += segments.size > 0;
        return true;
    }
    if (is_header(parser, id, segments))
        return true;
    if ((number <= LAST_HEADER_LINE && !check_stray_header(id, segments, err)) ||
        (!rest.data && !check_lone_id(parser, text_trim(line), err)))
        return false;
    bool is_hex =
        id.size <= collector_longest_name(collector) && id_is_hex(collector_set_id(collector, id));
    if (number <= LAST_HEADER_LINE && !check_title(parser, id, is_hex, number, err))
        return false;
    parser->file.has_lines = true;
    if (!is_hex && hint_is_null(id, parser->file.has_hashes)) {
        collector->left_out.without_id++;
        return true;
    }
    return (is_hex || check_text_id(parser, line, id, err)) &&
           read_segments(parser, segments, number, err) && collector_end_line(collector, err);
}

static bool sink_open_file(struct row_sink *sink, const char *name, struct error *err)
{
    (void)err;
    CONTAINER_OF(sink, struct line_parser, sink)->file = (struct line_parser_file){.name = name};
    return true;
}

static bool sink_row(struct row_sink *sink, const struct cell *cells, size_t count, uint64_t line,
                     struct error *err)
{
    struct line_parser *parser = CONTAINER_OF(sink, struct line_parser, sink);
    struct collector *collector = parser->collector;
    (void)count;
    if (read_line(parser, cells->text, line, err))
        return line_stop_if_full(collector, err);
    error_prepend(err, "%s line %" PRIu64, parser->file.name, line);
    /* The collector's count is used since it includes the malformed lines of cached files. */
    return read_options_skip_bad_row(collector->rules.read, &collector->left_out.bad, err);
}

/* With the wrong segment_separator, each list would silently become one segment. */
static bool sink_close_file(struct row_sink *sink, struct error *err)
{
    const struct line_parser *parser = CONTAINER_OF(sink, struct line_parser, sink);
    if (parser->file.has_segment_separator || !parser->file.suspect_separator ||
        !text_is(parser->segment_separator, ",") ||
        parser->collector->rules.options->separator_given)
        return true;
    error_format(err, ERROR_BAD_DATA,
                 "the segments look separated by %s, and no line has a comma between two; set "
                 "segment_separator",
                 QUOTED(((struct text){&parser->file.suspect_separator, 1})));
    return error_wrap(err, "%s line %" PRIu64, parser->file.name, parser->file.suspect_line);
}

void line_parser_init(struct line_parser *parser, struct collector *collector)
{
    *parser = (struct line_parser){
        .sink = {.open_file = sink_open_file, .row = sink_row, .close_file = sink_close_file},
        .collector = collector,
        .id_separator = text_of(collector->rules.options->id_separator),
        .segment_separator = text_of(collector->rules.options->segment_separator),
    };
}
