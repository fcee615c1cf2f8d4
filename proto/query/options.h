/* The options of a request, and their parser for the form name=value&name=value. */
#pragma once

#include "proto/buffer.h"

/* constant, name, whether it is a flag (true or false) */
#define OPTION_LIST(X)                                                                             \
    X(OPTION_KEY, "key", false)                                                                    \
    X(OPTION_COLUMN, "column", false)                                                              \
    X(OPTION_COLUMNS, "columns", false)                                                            \
    X(OPTION_DEFAULT, "default", false)                                                            \
    X(OPTION_KEEP_MISSING, "keep_missing", true)                                                   \
    X(OPTION_VERSION, "version", false)                                                            \
    X(OPTION_AS_OF, "as_of", false)                                                                \
    X(OPTION_AT, "at", false)                                                                      \
    X(OPTION_COUNTED, "counted", true)                                                             \
    X(OPTION_FORMAT, "format", false)                                                              \
    X(OPTION_LIMIT, "limit", false)                                                                \
    X(OPTION_OFFSET, "offset", false)                                                              \
    X(OPTION_FROM, "from", false)                                                                  \
    X(OPTION_TO, "to", false)                                                                      \
    X(OPTION_WHOLE_ROWS, "whole_rows", true)                                                       \
    X(OPTION_KEY_CONTAINS, "key_contains", false)                                                  \
    X(OPTION_CHANGE, "change", false)                                                              \
    X(OPTION_TOTALS, "totals", true)                                                               \
    X(OPTION_LOAD, "load", true)                                                                   \
    X(OPTION_TABLE, "table", false)                                                                \
    X(OPTION_FORCE, "force", true)                                                                 \
    X(OPTION_TYPES, "types", true)                                                                 \
    X(OPTION_CLEAN, "clean", true)                                                                 \
    X(OPTION_MEMBERS, "members", true)

enum option {
#define X(constant, name, is_flag) constant,
    OPTION_LIST(X)
#undef X
        OPTION_COUNT
};

/* A set of options has a bit for each. */
#define TAKES(option) (1U << (option))
#define TAKES_VERSION (TAKES(OPTION_VERSION) | TAKES(OPTION_AS_OF))
#define TAKES_COLUMNS (TAKES(OPTION_COLUMN) | TAKES(OPTION_COLUMNS))
#define TAKES_LOOKUP                                                                               \
    (TAKES_VERSION | TAKES_COLUMNS | TAKES(OPTION_DEFAULT) | TAKES(OPTION_KEEP_MISSING))

struct query_options {
    unsigned given;                   /* a flag that is false counts as not given */
    unsigned turned_off;              /* the flags that are false */
    struct text values[OPTION_COUNT]; /* of those given: decoded, and followed by NUL */
    int64_t as_of;
    uint64_t limit;
    uint64_t offset;
};

static inline bool option_given(const struct query_options *options, enum option option)
{
    return options->given & TAKES(option);
}

static inline uint64_t option_limit(const struct query_options *options)
{
    return option_given(options, OPTION_LIMIT) ? options->limit : UINT64_MAX;
}

static inline uint64_t option_offset(const struct query_options *options)
{
    return option_given(options, OPTION_OFFSET) ? options->offset : 0;
}

/* Refuses options outside the set `allowed`. The values are appended to `storage`, which must have
 * room for one byte more than `encoded`, so that it does not move under them. */
bool options_parse(struct query_options *options, struct text encoded, unsigned allowed,
                   struct buffer *storage, struct error *err);
