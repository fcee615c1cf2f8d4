/*
 * The one list of errors. A function that can fail returns false or NULL and fills its last
 * parameter; each layer above adds its context, so the message reads as a chain of causes.
 */
#pragma once

#include <stdbool.h>

#include "proto/text.h"

/* constant, name in answers and statuses, HTTP status */
#define ERROR_LIST(X)                                                                              \
    X(ERROR_NONE, "none", 200)                                                                     \
    X(ERROR_BAD_REQUEST, "bad_request", 400)                                                       \
    X(ERROR_UNAUTHORIZED, "unauthorized", 401)                                                     \
    X(ERROR_FORBIDDEN, "forbidden", 403)                                                           \
    X(ERROR_KEY_NOT_FOUND, "key_not_found", 404)                                                   \
    X(ERROR_TABLE_NOT_FOUND, "table_not_found", 404)                                               \
    X(ERROR_ROUTE_NOT_FOUND, "not_found", 404)                                                     \
    X(ERROR_METHOD_NOT_ALLOWED, "method_not_allowed", 405)                                         \
    X(ERROR_REQUEST_TIMEOUT, "request_timeout", 408)                                               \
    X(ERROR_CONFLICT, "conflict", 409)                                                             \
    X(ERROR_VERSION_GONE, "version_gone", 410)                                                     \
    X(ERROR_PRECONDITION_FAILED, "precondition_failed", 412)                                       \
    X(ERROR_TOO_LARGE, "too_large", 413)                                                           \
    X(ERROR_UNSUPPORTED_ENCODING, "unsupported_encoding", 415)                                     \
    X(ERROR_LOAD_FAILED, "load_failed", 422)                                                       \
    X(ERROR_HEAD_TOO_LARGE, "head_too_large", 431)                                                 \
    X(ERROR_TABLE_NOT_READY, "table_not_ready", 503)                                               \
    X(ERROR_OVERLOADED, "overloaded", 503)                                                         \
    X(ERROR_INTERNAL, "internal", 500)                                                             \
    X(ERROR_BAD_CONFIG, "bad_config", 400)                                                         \
    X(ERROR_SOURCE_UNAVAILABLE, "source_unavailable", 503)                                         \
    X(ERROR_SOURCE_MISSING, "source_missing", 503)                                                 \
    X(ERROR_SOURCE_FORBIDDEN, "source_forbidden", 503)                                             \
    X(ERROR_SOURCE_CHANGED, "source_changed", 503)                                                 \
    X(ERROR_BAD_ROW, "bad_row", 503)                                                               \
    X(ERROR_BAD_DATA, "bad_data", 503)                                                             \
    X(ERROR_DUPLICATE_KEY, "duplicate_key", 503)                                                   \
    X(ERROR_HELD_BACK, "held_back", 503)                                                           \
    X(ERROR_UNCONFIRMED, "unconfirmed", 503)                                                       \
    X(ERROR_OUT_OF_MEMORY, "out_of_memory", 503)                                                   \
    X(ERROR_DISK, "disk", 500)                                                                     \
    X(ERROR_CANCELLED, "cancelled", 503)

enum error_code {
#define X(constant, name, status) constant,
    ERROR_LIST(X)
#undef X
};

enum { ERROR_MESSAGE_SIZE = 1024, QUOTED_SIZE = 160 };

struct error {
    enum error_code code;
    char message[ERROR_MESSAGE_SIZE]; /* always valid UTF-8 */
};

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

void error_format(struct error *err, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);
void error_prepend(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool error_failure(void)
{
    return false;
}

/* These three evaluate to false, for `return error_set(...)`. As macros, analysers see that. */
#define error_set(err, code, ...) (error_format(err, code, __VA_ARGS__), error_failure())
/* Turns "cause" into "context: cause". */
#define error_wrap(err, ...) (error_prepend(err, __VA_ARGS__), error_failure())
#define error_no_memory(err) error_set(err, ERROR_OUT_OF_MEMORY, "out of memory")

/* Zeroed memory to be freed, or NULL and ERROR_OUT_OF_MEMORY. */
void *allocate(size_t size, struct error *err);

const char *error_name(enum error_code code);
int error_http_status(enum error_code code);

/* Users' text for a message: in double quotes, escaped, on one line, cut short if long. */
const char *error_quote(char out[QUOTED_SIZE], struct text text);
#define QUOTED(text) error_quote((char[QUOTED_SIZE]){0}, text)
