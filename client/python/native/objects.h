/* JSON as Python's objects, as json.loads gives them, except that no number is rounded. */
#pragma once

#include "client/python/native/call.h"

/* It keeps the names that it has met, since the rows of a table repeat them. */
enum { KEPT_NAMES = 64 };

/* All zeros but `decode` to begin with. */
struct object_maker {
    PyObject *decode; /* takes the JSON of what is rare: long numbers and deep nesting */
    PyObject *names[KEPT_NAMES];
    bool has_names;
    struct buffer scratch;
};

PyObject *object_of_json(struct object_maker *maker, struct text json);
void object_maker_free(struct object_maker *maker);

static inline PyObject *string_of(struct text text)
{
    return PyUnicode_DecodeUTF8(text.data, (Py_ssize_t)text.size, NULL);
}

/* Takes over `item`, which is NULL after a failure. */
static inline bool append_new(PyObject *list, PyObject *item)
{
    bool appended = item && !PyList_Append(list, item);
    Py_XDECREF(item);
    return appended;
}

/* A function of the module: takes a list of JSON texts, None and more such lists, and `decode`. */
PyObject *objects_of_json(PyObject *module, PyObject *arguments);
