/* The types of a table's columns, for engines whose columns have one type each. */
#pragma once

#include <stdatomic.h>

/* constant, name in answers. These are the values of liblookup's enum lookup_column_type. */
#define COLUMN_TYPE_LIST(X)                                                                        \
    X(COLUMN_AS_TEXT, "text")                                                                      \
    X(COLUMN_AS_INT64, "int64")                                                                    \
    X(COLUMN_AS_DOUBLE, "double")                                                                  \
    X(COLUMN_AS_BOOLEAN, "boolean")                                                                \
    X(COLUMN_AS_JSON, "json")

enum narrowest_type {
#define X(constant, name) constant,
    COLUMN_TYPE_LIST(X)
#undef X
        COLUMN_TYPE_COUNT
};

extern const char *const column_type_names[COLUMN_TYPE_COUNT];

/* Keeps what a pass over an image has found, for any thread. All zeros to begin with. */
struct column_types {
    _Atomic(unsigned char *) seen; /* to be freed with the image */
};
