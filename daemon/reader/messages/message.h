/* Turns the keyed messages of a stream into rows; see reader_message. */
#pragma once

#include "daemon/reader/input.h"

struct message_parser;

struct message_parser *message_parser_create(struct input *input, struct error *err);

/* The sink gets the message's number in place of a line number. */
bool message_parse(struct message_parser *parser, struct text key, const struct text *payload,
                   struct message_outcome *outcome, struct error *err);

void message_parser_free(struct message_parser *parser);
