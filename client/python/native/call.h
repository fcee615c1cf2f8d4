/* One call from Python into liblookup. Keys pass through it a block at a time. */
#pragma once

/* The stable ABI, so that one build serves every later Python. */
#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdio.h>
#include <stdlib.h>

#include "client/lib/cells.h"

/* A block's keys and cells stay in the processor's cache. */
enum { BLOCK_KEYS = 2048 };

/* Each text lies in the caller's memory, or was spelled into `spelled`. */
struct text_block {
    struct lookup_text texts[BLOCK_KEYS];
    struct buffer spelled;
};

enum python_key_form { KEYS_AS_TEXT, KEYS_AS_INTEGERS, KEYS_AS_JSON };

struct key_block {
    enum python_key_form form;
    bool has_points;
    size_t count;
    struct text_block keys, points;
    int64_t integers[BLOCK_KEYS];
    bool is_null[BLOCK_KEYS];
};

/* What a column's cells are made into. */
struct wanted_column {
    int type;             /* an enum lookup_column_type, or AS_STORED */
    struct text fallback; /* what a miss gives in an Arrow column, spelled as a cell */
};

enum { AS_STORED = -1 };

/* It belongs to a connection, which keeps its memory from call to call. */
struct python_call {
    struct lookup_client *client;
    PyThreadState *thread; /* while the GIL is released */
    int64_t signals_checked_ms;
    char miss_mark[33];

    struct lookup_query query;
    size_t column_count;
    struct buffer names, wanted, cells; /* each has an element for each column */
    struct cell_columns parsed;
    struct key_block block;
    struct lookup_text answers[BLOCK_KEYS];
};

static inline const struct wanted_column *call_wanted(const struct python_call *call, size_t column)
{
    return (const struct wanted_column *)call->wanted.data + column;
}

static inline struct lookup_cells *call_cells(const struct python_call *call, size_t column)
{
    return (struct lookup_cells *)call->cells.data + column;
}

static inline struct text cell_at(const struct lookup_cells *cells, size_t index)
{
    return text_between(cells->data + cells->offsets[index],
                        cells->data + cells->offsets[index + 1]);
}

/* `query` is (table, version, as_of). `columns` is NULL, or a tuple of (name, type, fallback). */
bool call_begin(struct python_call *call, PyObject *query, PyObject *columns);
void call_free(struct python_call *call);

void call_release_gil(struct python_call *call);

/* Takes the GIL back. Unless the status is LOOKUP_OK, it sets an exception and gives false. */
bool call_resume(struct python_call *call, enum lookup_status status);
bool call_check(struct python_call *call, enum lookup_status status);

/* Runs Python's signal handlers now and then, and says whether one has raised. */
bool call_is_interrupted(void *context);

/* Makes text `index` of what has been appended to `spelled` since `start`. */
void block_end_spelling(struct text_block *block, size_t index, size_t start);

/* These run without the GIL. Each empties the block, and pins the query for the next one. */
enum lookup_status call_look_up(struct python_call *call);
enum lookup_status call_reverse(struct python_call *call, const int64_t **firsts);
enum lookup_status call_look_up_json(struct python_call *call, const char *column,
                                     const struct lookup_fallback *fallback);
