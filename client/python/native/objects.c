#include "client/python/native/objects.h"

#include <float.h>

#include "proto/bytes.h"

enum { DEEPEST = 32 };

static PyObject *decoded(const struct object_maker *maker, struct text json)
{
    return PyObject_CallFunction(maker->decode, "s#", json.data, (Py_ssize_t)json.size);
}

static PyObject *refuse(void)
{
    PyErr_SetString(PyExc_ValueError, "an answer is not valid JSON");
    return NULL;
}

/* With so few digits, both the digits and the power of ten are exact as doubles. Their quotient is
 * then the nearest double, and that is spelled with the same digits. */
static PyObject *number_of(const struct object_maker *maker, struct text json)
{
    bool negative = json.data[0] == '-';
    long long digits = 0, scale = 0;
    if (json.size - negative > DBL_DIG)
        return decoded(maker, json);
    for (size_t i = negative; i < json.size; i++) {
        if (json.data[i] == '.') {
            scale = 1;
        } else if (json.data[i] >= '0' && json.data[i] <= '9') {
            digits = digits * 10 + (json.data[i] - '0');
            scale *= 10;
        } else {
            return decoded(maker, json);
        }
    }
    if (!scale)
        return PyLong_FromLongLong(negative ? -digits : digits);
    double size = (double)digits / (double)scale;
    return PyFloat_FromDouble(negative ? -size : size);
}

static PyObject *text_of_string(struct object_maker *maker, const struct scanned *string)
{
    struct text text = scanned_text(string, &maker->scratch);
    return maker->scratch.failed ? PyErr_NoMemory() : string_of(text);
}

static PyObject *name_of(struct object_maker *maker, const struct scanned *name)
{
    if (name->escaped)
        return text_of_string(maker, name);
    unsigned hash = 0;
    for (size_t i = 0; i < name->text.size; i++)
        hash = hash * 31 + (unsigned char)name->text.data[i];
    PyObject **kept = &maker->names[hash % KEPT_NAMES];
    Py_ssize_t size = 0;
    const char *known = *kept ? PyUnicode_AsUTF8AndSize(*kept, &size) : "";
    if (!known)
        return NULL;
    if (!*kept || !bytes_equal((struct text){known, (size_t)size}, name->text)) {
        Py_XDECREF(*kept);
        *kept = string_of(name->text);
        maker->has_names = true;
    }
    return Py_XNewRef(*kept);
}

/* NOLINTBEGIN(misc-no-recursion): at most DEEPEST levels */
static PyObject *take_value(struct object_maker *maker, struct scanner *scanner, unsigned depth);

static PyObject *take_list(struct object_maker *maker, struct scanner *scanner, unsigned depth)
{
    PyObject *list = PyList_New(0);
    for (bool first = true; list; first = false) {
        enum scan_result result = scan_element(scanner, first);
        if (result == SCAN_END)
            break;
        if (!append_new(list, result == SCAN_OK ? take_value(maker, scanner, depth) : refuse()))
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *take_dictionary(struct object_maker *maker, struct scanner *scanner,
                                 unsigned depth)
{
    PyObject *dictionary = PyDict_New();
    for (bool first = true; dictionary; first = false) {
        struct scanned member;
        enum scan_result result = scan_member(scanner, first, &member);
        if (result == SCAN_END)
            break;
        PyObject *name = result == SCAN_OK ? name_of(maker, &member) : refuse();
        PyObject *value = name ? take_value(maker, scanner, depth) : NULL;
        if (!value || PyDict_SetItem(dictionary, name, value))
            Py_CLEAR(dictionary);
        Py_XDECREF(name);
        Py_XDECREF(value);
    }
    return dictionary;
}

static PyObject *take_value(struct object_maker *maker, struct scanner *scanner, unsigned depth)
{
    if (depth < DEEPEST && scan_take(scanner, '{'))
        return take_dictionary(maker, scanner, depth + 1);
    if (depth < DEEPEST && scan_take(scanner, '['))
        return take_list(maker, scanner, depth + 1);
    struct scanned value;
    if (scan_value(scanner, &value) != SCAN_OK)
        return refuse();
    switch (value.kind) {
    case SCAN_NULL:
        return Py_NewRef(Py_None);
    case SCAN_BOOLEAN:
        return PyBool_FromLong(value.text.data[0] == 't');
    case SCAN_NUMBER:
        return number_of(maker, value.text);
    case SCAN_STRING:
        return text_of_string(maker, &value);
    default:
        return decoded(maker, value.text);
    }
}
/* NOLINTEND(misc-no-recursion) */

PyObject *object_of_json(struct object_maker *maker, struct text json)
{
    struct scanner scanner = scanner_over(json);
    scanner.max_nesting = SCAN_DEEPEST;
    PyObject *object = take_value(maker, &scanner, 0);
    if (object || !scanner.problem)
        return object;
    /* Python's own reader also takes NaN, which a caller's default may hold. */
    PyErr_Clear();
    return decoded(maker, json);
}

void object_maker_free(struct object_maker *maker)
{
    for (size_t i = 0; maker->has_names && i < KEPT_NAMES; i++)
        Py_XDECREF(maker->names[i]);
    buffer_free(&maker->scratch);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as an Arrow column's lists */
static PyObject *objects_of(struct object_maker *maker, PyObject *texts)
{
    if (texts == Py_None)
        return Py_NewRef(Py_None);
    if (!PyList_Check(texts)) {
        Py_ssize_t size;
        const char *json = PyUnicode_AsUTF8AndSize(texts, &size);
        return json ? object_of_json(maker, (struct text){json, (size_t)size}) : NULL;
    }
    PyObject *objects = PyList_New(0);
    for (Py_ssize_t i = 0; objects && i < PyList_Size(texts); i++)
        if (!append_new(objects, objects_of(maker, PyList_GetItem(texts, i))))
            Py_CLEAR(objects);
    return objects;
}

PyObject *objects_of_json(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *texts;
    struct object_maker maker = {0};
    if (!PyArg_ParseTuple(arguments, "O!O", &PyList_Type, &texts, &maker.decode))
        return NULL;
    PyObject *objects = objects_of(&maker, texts);
    object_maker_free(&maker);
    return objects;
}
