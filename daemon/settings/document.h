/*
 * Gives the JSON document that settings are read from. jansson would refuse `001` and respell
 * `1.10`, so the value of each table's `map` comes back as a string that holds its JSON as written.
 */
#pragma once

#include <jansson.h>

#include "daemon/settings/settings.h"

/* Overwrites comments, and each comma before a closing bracket, with spaces. Lines and columns stay
 * where they are, for the parser's messages. */
bool document_blank_comments(struct buffer *json, struct error *err);

json_t *document_parse_config(struct text json, struct error *err);
json_t *document_parse_table(struct text json, struct error *err);

/* The command line as a config: the top-level settings, and `tables` if it names a source. */
json_t *invocation_as_config(const struct invocation *invocation, struct error *err);
