/* Turning one Druid lookup into one table's settings. */
#pragma once

#include <jansson.h>

#include "proto/buffer.h"

struct druid_lookup {
    const char *name;
    json_t *table;
    bool incomplete; /* something was not carried over, and the user has been told */
};

/* Each is false if the lookup gives no table at all. */
bool druid_convert_uri(struct druid_lookup *lookup, const json_t *namespace);
bool druid_convert_jdbc(struct druid_lookup *lookup, const json_t *namespace);
bool druid_convert_kafka(struct druid_lookup *lookup, const json_t *factory);
bool druid_convert(struct druid_lookup *lookup, const json_t *factory);

/* Tells the user of a setting that lookupd has no match for. Always returns false. */
bool druid_lacks(struct druid_lookup *lookup, const char *format, ...) PRINTF_LIKE(2, 3);

/* A member's text, or NULL if it is absent or empty, which to Druid are the same. */
const char *druid_text(const json_t *object, const char *name);

/* These take over `value` and `text`. */
void druid_set(struct druid_lookup *lookup, const char *setting, json_t *value);
void druid_set_text(struct druid_lookup *lookup, const char *setting, struct buffer *text);
