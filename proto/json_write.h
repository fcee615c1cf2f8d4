/* Writing JSON. */
#pragma once

#include "proto/buffer.h"

/* Appends `text` in quotes. Bytes that are not UTF-8 become U+FFFD. */
void json_write_string(struct buffer *out, struct text text);
/* Appends the escape for a quote, a backslash or a control character. */
void json_write_escape(struct buffer *out, unsigned char byte);

/* Appends a scanned number's spelling, in quotes if leading zeros make it no JSON number. */
void json_write_number(struct buffer *out, struct text spelling);

/* Appends {"error":{"code":...,"message":...}}. */
void json_write_error(struct buffer *out, const struct error *err);
