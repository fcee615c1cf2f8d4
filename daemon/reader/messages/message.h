/* The keyed records of a stream as rows; see reader_record. */
#pragma once

#include "daemon/reader/input.h"

struct record_parser;

struct record_parser *record_parser_create(struct input *input, struct error *err);

/* A record's number stands for its line. */
bool record_parse(struct record_parser *parser, struct text key, const struct text *payload,
                  struct message_outcome *outcome, struct error *err);

void record_parser_free(struct record_parser *parser);
