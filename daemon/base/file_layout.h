/* What the log of a Delta table says about one of its files, and the file itself does not. */
#pragma once

#include "proto/digest.h"

/* The types that change how a stored value is read. */
enum declared_type {
    DECLARED_OTHER,
    DECLARED_DOUBLE,
    DECLARED_UTC_TIMESTAMP,
    DECLARED_LOCAL_TIMESTAMP,
    DECLARED_VARIANT,
    DECLARED_STRUCT,
};

/* A column of the table, or a part of one. A file that lacks it has null there. */
struct declared_field {
    const char *name;
    const char *stored_name; /* in the file */
    int64_t id;              /* unless it is negative, it finds the field in a file that has ids */
    enum declared_type type;
    /* A struct's members, a list's element, or a map's key and value. */
    const struct declared_field *fields;
    size_t count;
};

struct roaring_bitmap_s;

struct file_layout {
    const struct declared_field *schema;    /* a struct of the columns that files hold */
    const struct roaring_bitmap_s *deleted; /* the numbers of rows, from 0; or NULL */
    struct digest digest;                   /* of these two and the file's partition values */
};
