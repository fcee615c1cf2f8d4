/*
 * Parses the decompressed bytes of a segment table's files, and hands each id with its segments to
 * the collector. For the build's thread. Errors name the file, line, cause and remedy.
 */
#pragma once

#include "daemon/build/segments/collector.h"

struct segment_parser;

/* The collector outlives the parser. Once it is full, the parser must get no more bytes. */
struct segment_parser *segment_parser_create(struct collector *collector, struct reader_host *host,
                                             struct error *err);

bool segment_parser_open_file(struct segment_parser *parser, const char *name, struct error *err);
/* The bytes may be cut anywhere. */
bool segment_parser_feed(struct segment_parser *parser, struct text bytes, struct error *err);
bool segment_parser_close_file(struct segment_parser *parser, struct error *err);

/* Whether the files so far would make a valid version. */
bool segment_parser_check(const struct segment_parser *parser, struct error *err);

void segment_parser_free(struct segment_parser *parser);
