/* Parses a request's head with llhttp, and adds the checks that llhttp does not make. */
#pragma once

#include "daemon/http/request.h"

/* Readies the parser for a head. It pauses at the end of that, and of a chunked body. */
void parser_restart(struct request_reader *reader);

/* Why llhttp has refused the head, in words that tell a user what to change. */
void parser_explain_malformed_head(const struct request_reader *reader, struct error *err);

/* What is wrong with a head that llhttp has accepted in one piece, or NULL. */
const char *parser_check_head(const struct request_reader *reader);

/* Fills in the request's path and query, and the terms. */
void parser_interpret_head(struct request_reader *reader);

/* Whether the head names a Content-Encoding. */
bool parser_body_is_encoded(const struct request_reader *reader);
