/* Helpers for answers that are built with jansson, which is every JSON answer but table data. */
#pragma once

#include <jansson.h>

#include "daemon/api/call.h"

/* These take ownership of the JSON, which is NULL if memory ran out. */
bool json_write_document(struct buffer *out, json_t *document);
enum call_step call_respond_json(struct call *call, int status, json_t *answer);

/* A string in which bytes that are not UTF-8 are replaced, so that only memory can fail it. */
json_t *json_of_text(struct text text);

/* Null for NULL and for empty text. */
json_t *json_of_optional(const char *string);

/* The same for text that may repeat the config: it shows ${NAME} in place of its value. */
json_t *json_of_setting(const char *string);
json_t *json_of_names(struct name_list names);

/* RFC 3339, or null for 0. */
json_t *json_of_moment(int64_t moment);

/* Takes ownership of both and returns the array. NULL if either is NULL, or if memory runs out. */
json_t *json_appended(json_t *array, json_t *element);
