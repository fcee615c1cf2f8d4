/* Building Arrow arrays from cells. The thread's locale must be "C". */
#pragma once

#include "client/python/native/call.h"

/* One array without its children. All zeros is empty. */
struct arrow_output {
    int64_t length, null_count;
    struct buffer validity;
    struct buffer values; /* or offsets */
    struct buffer data;
};

/* Adds a list whose elements end at `end` in the array below. */
void arrow_output_add_list(struct arrow_output *output, bool is_valid, int64_t end);

/* False without memory. */
bool arrow_output_add_cells(struct arrow_output *output, const struct wanted_column *wanted,
                            const struct lookup_cells *cells, size_t count);

/* Makes room for `length` elements like those so far. */
void arrow_output_expect(struct arrow_output *output, int64_t length);

/* The capsules of a schema and an array. `cells` is moved into them, inside copies of `depth`
 * levels of lists, the outermost first. */
PyObject *arrow_output_export(struct arrow_output *cells, int type,
                              const struct arrow_output *lists, size_t depth);

/* The same for a list of Python's strings and Nones. */
PyObject *arrow_output_of_texts(PyObject *texts);

void arrow_output_free(struct arrow_output *output);
