#include "client/python/native/call.h"

#include "proto/timestamp.h"

/* Taking the GIL may mean waiting for another thread, so it is done rarely. */
enum { SIGNAL_CHECK_MS = 50 };

/* Stands in for a spelled text's address while its buffer may still move. */
static const char spelled_mark;

static bool add_column(struct python_call *call, PyObject *column)
{
    const char *name;
    struct wanted_column wanted;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(column, "ziz#", &name, &wanted.type, &wanted.fallback.data, &size))
        return false;
    wanted.fallback.size = (size_t)size;
    buffer_append(&call->names, (const void *)&name, sizeof name);
    buffer_append(&call->wanted, &wanted, sizeof wanted);
    buffer_append(&call->cells, &(struct lookup_cells){0}, sizeof(struct lookup_cells));
    call->column_count++;
    return true;
}

static void clear_block(struct key_block *block)
{
    block->count = 0;
    buffer_clear(&block->keys.spelled);
    buffer_clear(&block->points.spelled);
}

bool call_begin(struct python_call *call, PyObject *query, PyObject *columns)
{
    const char *version;
    call->query = (struct lookup_query){0};
    if (!PyArg_ParseTuple(query, "szz", &call->query.table, &version, &call->query.as_of))
        return false;
    if (version && (!*version || strlen(version) >= LOOKUP_VERSION_SIZE)) {
        PyErr_Format(PyExc_ValueError, "'%s' is not the id of a version", version);
        return false;
    }
    if (version)
        memcpy(call->query.version, version, strlen(version));

    clear_block(&call->block);
    call->block.form = KEYS_AS_TEXT;
    call->block.has_points = false;
    call->column_count = 0;
    buffer_clear(&call->names);
    buffer_clear(&call->wanted);
    buffer_clear(&call->cells);
    for (Py_ssize_t i = 0; columns && i < PyTuple_Size(columns); i++)
        if (!add_column(call, PyTuple_GetItem(columns, i)))
            return false;
    bool failed = call->names.failed || call->wanted.failed || call->cells.failed;
    return !PyErr_Occurred() && call_check(call, failed ? LOOKUP_NO_MEMORY : LOOKUP_OK);
}

void call_free(struct python_call *call)
{
    lookup_close(call->client);
    buffer_free(&call->names);
    buffer_free(&call->wanted);
    buffer_free(&call->cells);
    buffer_free(&call->block.keys.spelled);
    buffer_free(&call->block.points.spelled);
    cells_free(&call->parsed);
}

void call_release_gil(struct python_call *call)
{
    call->thread = PyEval_SaveThread();
}

bool call_resume(struct python_call *call, enum lookup_status status)
{
    PyEval_RestoreThread(call->thread);
    call->thread = NULL;
    return call_check(call, status);
}

bool call_check(struct python_call *call, enum lookup_status status)
{
    if (PyErr_Occurred())
        return false;
    if (status == LOOKUP_OK)
        return true;
    if (status == LOOKUP_NO_MEMORY)
        return PyErr_NoMemory() != NULL;
    const char *message = lookup_error(call->client);
    PyObject *errors = PyImport_ImportModule("lookupd.errors");
    if (errors)
        Py_XDECREF(PyObject_CallMethod(errors, "raise_status", "iy", (int)status, message));
    Py_XDECREF(errors);
    return false;
}

bool call_is_interrupted(void *context)
{
    struct python_call *call = context;
    int64_t now = monotonic_ms();
    if (!call->thread || now - call->signals_checked_ms < SIGNAL_CHECK_MS)
        return false;
    call->signals_checked_ms = now;
    PyEval_RestoreThread(call->thread);
    bool raised = PyErr_Occurred() || PyErr_CheckSignals();
    call_release_gil(call);
    return raised;
}

void block_end_spelling(struct text_block *block, size_t index, size_t start)
{
    block->texts[index] = (struct lookup_text){&spelled_mark, block->spelled.size - start};
}

static bool settle_texts(struct text_block *block, size_t count)
{
    const char *at = block->spelled.data;
    for (size_t i = 0; block->spelled.size && i < count; i++) {
        if (block->texts[i].data == &spelled_mark) {
            block->texts[i].data = at;
            at += block->texts[i].size;
        }
    }
    return !block->spelled.failed;
}

static bool settle_keys(struct key_block *block, struct lookup_keys *keys)
{
    *keys = (struct lookup_keys){.count = block->count};
    if (block->form == KEYS_AS_INTEGERS) {
        keys->integers = block->integers;
        keys->is_null = block->is_null;
    } else {
        keys->texts = block->keys.texts;
    }
    if (block->has_points)
        keys->at = block->points.texts;
    return settle_texts(&block->keys, block->count) && settle_texts(&block->points, block->count);
}

static enum lookup_status pin_answer(struct python_call *call, enum lookup_status status)
{
    if (!status)
        (void)snprintf(call->query.version, LOOKUP_VERSION_SIZE, "%s",
                       lookup_version(call->client));
    return status;
}

static enum lookup_status end_block(struct python_call *call, enum lookup_status status)
{
    clear_block(&call->block);
    return pin_answer(call, status);
}

static enum lookup_status ask_in_json(struct python_call *call, const char *column,
                                      const struct lookup_fallback *fallback)
{
    struct lookup_query query = call->query;
    query.column = column;
    return pin_answer(call,
                      lookup_batch_json(call->client, &query, fallback, call->block.keys.texts,
                                        call->block.count, call->answers));
}

static void parse_answers(struct python_call *call, struct cell_column *column)
{
    for (size_t i = 0; i < call->block.count; i++) {
        struct scanner scanner =
            scanner_over((struct text){call->answers[i].data, call->answers[i].size});
        scanner.max_nesting = SCAN_DEEPEST;
        struct scanned value;
        if (scan_value(&scanner, &value) != SCAN_OK || text_is(value.text, call->miss_mark))
            cells_end(column, LOOKUP_MISSING);
        else
            cells_add_scanned(column, &value);
    }
}

/* JSON has null for both a miss and a null cell, so a random default tells them apart. */
static enum lookup_status fill_from_json(struct python_call *call, const char *const *names)
{
    if (!cells_reset(&call->parsed, call->column_count))
        return LOOKUP_NO_MEMORY;
    for (size_t i = 0; i < call->column_count; i++) {
        enum lookup_status status =
            ask_in_json(call, names[i], &(struct lookup_fallback){.text = call->miss_mark});
        if (status)
            return status;
        parse_answers(call, &call->parsed.columns[i]);
    }
    return cells_hand_out(&call->parsed, call_cells(call, 0)) ? LOOKUP_OK : LOOKUP_NO_MEMORY;
}

enum lookup_status call_look_up(struct python_call *call)
{
    struct lookup_keys keys;
    const char *const *names = (const char *const *)call->names.data;
    if (!settle_keys(&call->block, &keys))
        return LOOKUP_NO_MEMORY;
    if (call->block.form == KEYS_AS_JSON)
        return end_block(call, fill_from_json(call, names));
    return end_block(call, lookup_vector(call->client, &call->query, &keys, names,
                                         names[0] ? call->column_count : 0, call_cells(call, 0)));
}

enum lookup_status call_reverse(struct python_call *call, const int64_t **firsts)
{
    struct lookup_keys values;
    if (!settle_keys(&call->block, &values))
        return LOOKUP_NO_MEMORY;
    return end_block(
        call, lookup_reverse(call->client, &call->query, &values, firsts, call_cells(call, 0)));
}

enum lookup_status call_look_up_json(struct python_call *call, const char *column,
                                     const struct lookup_fallback *fallback)
{
    struct lookup_keys keys;
    if (!settle_keys(&call->block, &keys))
        return LOOKUP_NO_MEMORY;
    return end_block(call, ask_in_json(call, column, fallback));
}
