#include "daemon/build/segments/parse/parser.h"

#include <stdlib.h>

#include "daemon/build/segments/parse/line.h"
#include "daemon/build/segments/parse/row.h"

struct segment_parser {
    struct collector *collector;
    struct reader *reader;
    struct row_sink *sink; /* that of `rows` if `key` is set, else that of `lines` */
    struct line_parser lines;
    struct row_parser rows;
};

struct segment_parser *segment_parser_create(struct collector *collector, struct reader_host *host,
                                             struct error *err)
{
    const struct segment_rules *rules = &collector->rules;
    struct segment_parser *parser = allocate(sizeof *parser, err);
    if (!parser)
        return NULL;
    parser->collector = collector;
    if (rules->read->key.count > 0) {
        row_parser_init(&parser->rows, collector);
        parser->sink = &parser->rows.sink;
        parser->reader = reader_create(rules->read, rules->limits, parser->sink, err);
        parser->rows.reader = parser->reader;
    } else {
        line_parser_init(&parser->lines, collector);
        parser->sink = &parser->lines.sink;
        parser->reader = reader_create_lines(rules->read, rules->limits, parser->sink, err);
    }
    if (!parser->reader) {
        free(parser);
        return NULL;
    }
    if (host)
        reader_set_host(parser->reader, host);
    return parser;
}

/* A failure from line_stop_if_full only ends the file early. */
static bool stopped_when_full(struct segment_parser *parser, struct error *err)
{
    return err->code == ERROR_CANCELLED && collector_is_full(parser->collector) &&
           parser->sink->close_file(parser->sink, err);
}

bool segment_parser_open_file(struct segment_parser *parser, const char *name, struct error *err)
{
    return reader_open_file(parser->reader, name, err);
}

bool segment_parser_feed(struct segment_parser *parser, struct text bytes, struct error *err)
{
    return reader_feed(parser->reader, bytes, err) || stopped_when_full(parser, err);
}

bool segment_parser_close_file(struct segment_parser *parser, struct error *err)
{
    return reader_close_file(parser->reader, err) || stopped_when_full(parser, err);
}

bool segment_parser_check(const struct segment_parser *parser, struct error *err)
{
    return row_parser_check(&parser->rows, err);
}

void segment_parser_free(struct segment_parser *parser)
{
    if (!parser)
        return;
    reader_free(parser->reader);
    row_parser_free(&parser->rows);
    free(parser);
}
