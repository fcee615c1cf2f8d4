/* Turns the decompressed bytes of a version's files into the collector's lines. */
#pragma once

#include "daemon/build/segments/collector.h"

/* Errors name file, line, cause and way out. Once the collector is full, the rest is passed over.
 */
struct parser {
    /* `name` lasts until the file is closed. */
    bool (*open_file)(struct parser *parser, const char *name, struct error *err);
    /* The bytes may be cut anywhere. */
    bool (*feed)(struct parser *parser, struct text bytes, struct error *err);
    bool (*close_file)(struct parser *parser, struct error *err);
    /* Optional: whether the files so far would do for a version. */
    bool (*check_all)(struct parser *parser, struct error *err);
    void (*free)(struct parser *parser);
};

/* Lines of an id and its segments, between separators. */
struct parser *text_parser_create(struct collector *collector, struct error *err);

/* JSON objects, in which `key` and `value` name the id and the array of segments. */
struct parser *json_parser_create(struct collector *collector, struct error *err);
