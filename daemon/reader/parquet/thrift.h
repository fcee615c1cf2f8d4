/* Thrift's compact protocol, in which Parquet writes its footer and the headers of its pages. */
#pragma once

#include "daemon/reader/parquet/wire.h"

/* All zeros for a field that is absent. A field of the wrong type does no harm. */
struct thrift_value {
    bool present;
    int64_t number;    /* an integer, a boolean, or the length of a list */
    struct text bytes; /* a string, a struct, or the elements of a list */
};

enum { THRIFT_FIELDS = 20 };

/* A struct's fields by their ids. Parquet has no use for higher ones. */
struct thrift_struct {
    struct thrift_value field[THRIFT_FIELDS];
};

/* Takes a struct off `rest`. False if it is malformed or does not end there. */
bool thrift_take(struct text *rest, struct thrift_struct *out);

/* The fields of a struct within a struct; none if it is absent or no struct. */
struct thrift_struct thrift_open(struct thrift_value value);

/* The id of a union's one field, or 0. */
unsigned thrift_choice(const struct thrift_struct *choices);
