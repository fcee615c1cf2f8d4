/* Reads the view of the call in progress, without the JSON of a request in between. */
#pragma once

#include "client/lib/client.h"

/* `out` is empty, and gets the JSON. */
enum lookup_status direct_get(struct lookup_client *client, const char *column,
                              struct lookup_text key, struct buffer *out,
                              struct lookup_value *value);

/* Appends each answer to `out`, and sets the value's `found` and the size of its JSON. */
enum lookup_status direct_batch(struct lookup_client *client, const char *column,
                                const struct lookup_keys *keys, struct buffer *out,
                                struct lookup_value *values);

/* Whether direct_vector takes keys with `at`. If not, a batch in JSON says what is wrong. */
bool direct_takes_points(const struct lookup_client *client);

enum lookup_status direct_vector(struct lookup_client *client, const struct lookup_keys *keys,
                                 const char *const *columns, struct cell_columns *set);

enum lookup_status direct_rows(struct lookup_client *client, const char *column,
                               lookup_visitor *visit, void *context);

/* Reads the view of the scan in progress instead. */
enum lookup_status direct_scan(struct lookup_client *client, struct row_cursor *cursor,
                               const uint32_t *columns, size_t most, struct cell_columns *set,
                               size_t *count);

/* As client_ask. This runs the daemon's own code, JSON and all. */
enum lookup_status direct_ask(struct lookup_client *client, const struct query_operation *operation,
                              struct text body);
