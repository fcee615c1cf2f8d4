/* The settings that turn the rows of a file into the rows of a table. */
#pragma once

#include "proto/names.h"

enum on_duplicate {
    DUPLICATE_REJECT,
    DUPLICATE_FIRST,
    DUPLICATE_LAST,
    DUPLICATE_MERGE,
    DUPLICATE_COLLECT,
};

enum key_type { KEY_TEXT, KEY_INTEGER };

/* A row that has one of the values in this column deletes its key. */
struct delete_rule {
    const char *column; /* or NULL */
    struct name_list values;
};

struct row_rules {
    struct name_list key;     /* never empty */
    const char *value;        /* or NULL */
    bool value_optional;      /* `value` is a guess: without such a column a lookup gives the row */
    struct name_list columns; /* empty keeps all; the key and value columns are always kept */
    const char *key_separator;
    enum key_type key_type;
    bool ignore_case;
    enum on_duplicate on_duplicate;
    struct name_list null_values;
    bool reverse;
    bool unique_values;  /* implies reverse */
    bool require_value;  /* skip a row whose value is absent, null or blank, as if it had no key */
    bool values_as_text; /* a number, boolean, array or object becomes the string of its JSON */
    struct delete_rule delete_when;

    struct pair_list types; /* only so that a name which no file has is refused */
    bool from_stream;       /* later messages may bring columns that none has had yet */
};
