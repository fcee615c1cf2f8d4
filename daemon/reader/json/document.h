/*
 * Walks through a JSON document to the rows inside it, as in {"data": [...]}. It keeps only the
 * path to where it stands, so the document may have any size. The caller reads the rows.
 */
#pragma once

#include "daemon/reader/json/malformed.h"

/* Starts as zeros, and serves for all documents of a file. */
struct json_document {
    bool takes_object; /* `rows_at` may name an object of key to value */
    bool only_looks;   /* it notes where the rows are, and walks on */

    /* After a step: the bracket that ends the rows at which the walk has stopped, or NUL. The
     * caller reads them, consumes the bracket and clears this. */
    char rows_closer;

    struct region levels;
    size_t depth;
    struct buffer path;
    bool after_name;

    uint64_t count; /* of the documents begun */
    bool has_rows;  /* the current one */
    bool has_key;   /* it has the key column outside any array, as a row would */
    bool rows_have_value;
    struct buffer chosen; /* the path of the rows, and then of any rivals, each ending in NUL */
    struct buffer arrays; /* those of objects, and empty ones, likewise */
    struct buffer largest;
    uint64_t largest_size;
};

/*
 * Whether `rows_at` names a place inside the documents, rather than nothing or their top. No
 * setting can be empty, but `inspect` makes it so: the file is then refused as if for lack of a
 * key, with its arrays of objects in place of its columns.
 */
bool json_has_rows_inside(const struct read_options *options);

/* Consumes one token. The window starts with it. */
enum parse_step json_document_step(struct json_document *document, struct input *input,
                                   struct input_window *window, struct error *err);

/* At the end of the file. */
bool json_document_finish(const struct json_document *document, struct input *input,
                          struct error *err);

/* For a file of one object, which has been looked at and read as a row: refuses it if it is rather
 * a document, or could be one. */
bool json_document_check_lone_row(const struct json_document *document, struct input *input,
                                  struct error *err);

void json_document_free(struct json_document *document);
