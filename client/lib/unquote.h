/* From a value's strict JSON to its text, at the speed of a copy. */
#pragma once

#include "client/lookup.h"
#include "proto/bytes.h"
#include "proto/json_scan.h"
#include "proto/vector.h"

/* Makes room in `texts` for all that `json` holds and `extra` bytes, and lets both be accessed a
 * vector at a time. False also if either had failed before. */
static inline bool unquote_reserve(struct buffer *json, struct buffer *texts, size_t extra)
{
    return buffer_reserve(json, VECTOR_SIZE) &&
           buffer_reserve(texts, json->size + extra + VECTOR_SIZE) && !json->failed &&
           !texts->failed;
}

/* Both return the end of what they wrote, which is no longer than the JSON. */
char *unquote_escaped(char *to, struct text json);

/* Writes a string's text, or another value's JSON. It needs unquote_reserve. */
ALWAYS_INLINE char *unquote(char *to, struct text json)
{
    size_t quotes = json.size > 1 && json.data[0] == '"';
    size_t size = json.size - 2 * quotes;
    unsigned escapes = 0;
    for (size_t i = 0; i < size; i += VECTOR_SIZE) {
        byte_vector bytes = vector_load(json.data + quotes + i);
        memcpy(to + i, &bytes, VECTOR_SIZE);
        escapes |= vector_mask(bytes == '\\');
    }
    return UNLIKELY(escapes && quotes) ? unquote_escaped(to, json) : to + size;
}

#define MISSED_VALUE ((struct lookup_value){.json = {"null", 4}})

ALWAYS_INLINE struct lookup_value value_of_json(struct text json, struct buffer *texts)
{
    struct lookup_value value = {.found = true, .json = {json.data, json.size}};
    if (json.size && json.data[0] != 'n') {
        char *start = texts->data + texts->size, *end = unquote(start, json);
        *end = '\0';
        value.text = (struct lookup_text){start, (size_t)(end - start)};
        texts->size += value.text.size + 1;
    }
    return value;
}
