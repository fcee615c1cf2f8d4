/* Keys and cells as Python objects. The keys come in a tuple, which no other thread can change. */
#include "client/python/native/methods.h"
#include "client/python/native/objects.h"

static bool spell_integer(struct buffer *out, PyObject *integer)
{
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (!overflow && value >= 0) {
        buffer_append_number(out, (uint64_t)value);
        return true;
    }
    PyObject *text = PyErr_Occurred() ? NULL : PyObject_Str(integer);
    const char *digits = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    if (digits)
        buffer_append_string(out, digits);
    Py_XDECREF(text);
    return digits != NULL;
}

static bool put_text(struct text_block *block, size_t index, PyObject *key)
{
    Py_ssize_t size = 0;
    const char *data = NULL;
    if (PyUnicode_Check(key)) {
        if (!(data = PyUnicode_AsUTF8AndSize(key, &size)))
            return false;
    } else if (key != Py_None) {
        size_t start = block->spelled.size;
        bool spelled = spell_integer(&block->spelled, key);
        block_end_spelling(block, index, start);
        return spelled;
    }
    block->texts[index] = (struct lookup_text){data, (size_t)size};
    return true;
}

/* Fills the block with the keys from `*next` on. `points` is None or as long as `keys`. */
static bool fill_block(struct key_block *block, PyObject *keys, PyObject *points, Py_ssize_t *next)
{
    block->has_points = points != Py_None;
    for (Py_ssize_t end = PyTuple_Size(keys); *next < end && block->count < BLOCK_KEYS;
         ++*next, block->count++) {
        PyObject *point = block->has_points ? PyTuple_GetItem(points, *next) : Py_None;
        if (!point || !put_text(&block->keys, block->count, PyTuple_GetItem(keys, *next)) ||
            !put_text(&block->points, block->count, point))
            return false;
    }
    return !PyErr_CheckSignals();
}

/* Without a maker, every value is given as its text. */
static PyObject *object_of(struct object_maker *maker, enum lookup_type type, struct text text,
                           PyObject *missing)
{
    if (type == LOOKUP_MISSING || type == LOOKUP_NULL)
        return Py_NewRef(type == LOOKUP_NULL ? Py_None : missing);
    return type == LOOKUP_STRING || !maker ? string_of(text) : object_of_json(maker, text);
}

struct cell_maker {
    PyObject *decode;
    PyObject *missing; /* stands for a miss */
};

static bool append_columns(PyObject *lists, const struct python_call *call,
                           const struct cell_maker *given, size_t count)
{
    struct object_maker maker = {.decode = given->decode};
    bool appended = true;
    for (size_t column = 0; appended && column < call->column_count; column++) {
        PyObject *list = PyList_GetItem(lists, (Py_ssize_t)column);
        const struct lookup_cells *cells = call_cells(call, column);
        bool as_text = call_wanted(call, column)->type == LOOKUP_AS_TEXT;
        for (size_t i = 0; appended && i < count; i++)
            appended = append_new(list, object_of(as_text ? NULL : &maker, cells->types[i],
                                                  cell_at(cells, i), given->missing));
    }
    object_maker_free(&maker);
    return appended;
}

static PyObject *new_lists(size_t count)
{
    PyObject *lists = PyList_New(0);
    for (size_t i = 0; lists && i < count; i++)
        if (!append_new(lists, PyList_New(0)))
            Py_CLEAR(lists);
    return lists;
}

PyObject *lists_look_up(struct python_call *call, PyObject *arguments)
{
    PyObject *query, *columns, *keys, *points;
    struct cell_maker maker;
    int in_json;
    if (!PyArg_ParseTuple(arguments, "OOO!pOOO", &query, &columns, &PyTuple_Type, &keys, &in_json,
                          &points, &maker.decode, &maker.missing) ||
        !call_begin(call, query, columns))
        return NULL;
    call->block.form = in_json ? KEYS_AS_JSON : KEYS_AS_TEXT;
    PyObject *lists = new_lists(call->column_count);
    for (Py_ssize_t next = 0; lists && fill_block(&call->block, keys, points, &next);) {
        size_t count = call->block.count;
        call_release_gil(call);
        if (!call_resume(call, call_look_up(call)) || !append_columns(lists, call, &maker, count))
            break;
        if (next == PyTuple_Size(keys))
            return lists;
    }
    Py_XDECREF(lists);
    return NULL;
}

static bool append_answers(PyObject *list, const struct lookup_text *answers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!append_new(list, string_of((struct text){answers[i].data, answers[i].size})))
            return false;
    return true;
}

PyObject *lists_look_up_json(struct python_call *call, PyObject *arguments)
{
    PyObject *query, *keys;
    const char *column;
    struct lookup_fallback fallback;
    int keep_missing;
    if (!PyArg_ParseTuple(arguments, "OzO!zp", &query, &column, &PyTuple_Type, &keys,
                          &fallback.text, &keep_missing) ||
        !call_begin(call, query, NULL))
        return NULL;
    fallback.key = keep_missing;
    PyObject *list = PyList_New(0);
    for (Py_ssize_t next = 0; list && fill_block(&call->block, keys, Py_None, &next);) {
        size_t count = call->block.count;
        call_release_gil(call);
        if (!call_resume(call, call_look_up_json(call, column, &fallback)) ||
            !append_answers(list, call->answers, count))
            break;
        if (next == PyTuple_Size(keys))
            return list;
    }
    Py_XDECREF(list);
    return NULL;
}

/* A null value gives None. */
static bool append_key_lists(PyObject *lists, const struct python_call *call, const int64_t *firsts,
                             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool is_null = !call->block.keys.texts[i].data;
        PyObject *keys = is_null ? Py_NewRef(Py_None) : PyList_New(0);
        if (!append_new(lists, keys))
            return false;
        for (int64_t key = firsts[i]; !is_null && key < firsts[i + 1]; key++)
            if (!append_new(keys, string_of(cell_at(call_cells(call, 0), (size_t)key))))
                return false;
    }
    return true;
}

PyObject *lists_reverse(struct python_call *call, PyObject *arguments)
{
    PyObject *query, *columns, *values;
    if (!PyArg_ParseTuple(arguments, "OOO!", &query, &columns, &PyTuple_Type, &values) ||
        !call_begin(call, query, columns))
        return NULL;
    PyObject *lists = PyList_New(0);
    for (Py_ssize_t next = 0; lists && fill_block(&call->block, values, Py_None, &next);) {
        size_t count = call->block.count;
        const int64_t *firsts = NULL;
        call_release_gil(call);
        if (!call_resume(call, call_reverse(call, &firsts)) ||
            !append_key_lists(lists, call, firsts, count))
            break;
        if (next == PyTuple_Size(values))
            return lists;
    }
    Py_XDECREF(lists);
    return NULL;
}

PyObject *lists_scan_next(struct python_call *call, PyObject *arguments)
{
    PyObject *query, *columns;
    struct cell_maker maker = {.missing = Py_None};
    if (!PyArg_ParseTuple(arguments, "OOO", &query, &columns, &maker.decode) ||
        !call_begin(call, query, columns))
        return NULL;
    size_t count = 0;
    call_release_gil(call);
    if (!call_resume(call, lookup_scan_next(call->client, BLOCK_KEYS, call_cells(call, 0), &count)))
        return NULL;
    PyObject *lists = new_lists(call->column_count);
    if (lists && !append_columns(lists, call, &maker, count))
        Py_CLEAR(lists);
    return lists;
}
