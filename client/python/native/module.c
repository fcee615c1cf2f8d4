/* lookupd._native, whose one type is a liblookup client. One thread at a time may use it. */
#include "client/python/native/methods.h"
#include "client/python/native/objects.h"
#include "proto/release.h"

struct python_connection {
    PyObject head;
    struct python_call *call;
};

static struct python_call *call_of(PyObject *self)
{
    return ((struct python_connection *)self)->call;
}

static bool open_client(struct python_call *call, PyObject *arguments)
{
    struct lookup_options options = {.cancelled = call_is_interrupted, .context = call};
    struct lookup_tls tls;
    const char *mark;
    if (!PyArg_ParseTuple(arguments, "zzzzzziis", &options.url, &options.token, &options.token_file,
                          &tls.ca_file, &tls.certificate_file, &tls.key_file, &options.timeout_ms,
                          &options.retry_ms, &mark))
        return false;
    (void)snprintf(call->miss_mark, sizeof call->miss_mark, "%s", mark);
    call->client = lookup_open(&options);
    return call_check(call, lookup_use_tls(call->client, &tls));
}

static PyObject *connection_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    struct python_connection *self = (struct python_connection *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    if (!(self->call = calloc(1, sizeof *self->call)))
        PyErr_NoMemory();
    else if (open_client(self->call, arguments))
        return &self->head;
    Py_DECREF(&self->head);
    return NULL;
}

/* After a fork, a client may be in the midst of a call by a thread that no longer exists. */
static void connection_free(PyObject *object)
{
    struct python_connection *self = (struct python_connection *)object;
    PyTypeObject *type = Py_TYPE(object);
    if (self->call && !self->call->thread)
        call_free(self->call);
    free(self->call);
    PyObject_Free(object);
    Py_DECREF((PyObject *)type);
}

static PyObject *pin(struct python_call *call, PyObject *arguments)
{
    PyObject *query;
    if (!PyArg_ParseTuple(arguments, "O", &query) || !call_begin(call, query, NULL))
        return NULL;
    call_release_gil(call);
    if (!call_resume(call, lookup_pin(call->client, &call->query)))
        return NULL;
    return Py_BuildValue("sN", call->query.version, PyBool_FromLong(lookup_is_local(call->client)));
}

static PyObject *describe(struct python_call *call, PyObject *arguments)
{
    PyObject *query;
    int with_types;
    struct lookup_shape shape;
    if (!PyArg_ParseTuple(arguments, "Op", &query, &with_types) || !call_begin(call, query, NULL))
        return NULL;
    call_release_gil(call);
    if (!call_resume(call, lookup_describe(call->client, &call->query, with_types, &shape)))
        return NULL;
    PyObject *columns = PyList_New((Py_ssize_t)shape.column_count);
    for (size_t i = 0; columns && i < shape.column_count; i++) {
        enum lookup_column_type type = with_types ? shape.types[i] : LOOKUP_AS_TEXT;
        PyObject *column = Py_BuildValue("si", shape.names[i], (int)type);
        if (!column || PyList_SetItem(columns, (Py_ssize_t)i, column))
            Py_CLEAR(columns);
    }
    return Py_BuildValue("sKNnn", lookup_version(call->client), (unsigned long long)shape.rows,
                         columns, (Py_ssize_t)shape.key_count, (Py_ssize_t)shape.value_column);
}

static PyObject *scan(struct python_call *call, PyObject *arguments)
{
    PyObject *query, *columns;
    if (!PyArg_ParseTuple(arguments, "OO", &query, &columns) || !call_begin(call, query, columns))
        return NULL;
    call_release_gil(call);
    enum lookup_status status = lookup_scan(
        call->client, &call->query, (const char *const *)call->names.data, call->column_count);
    return call_resume(call, status) ? Py_NewRef(Py_None) : NULL;
}

#define METHOD_LIST(X)                                                                             \
    X(pin)                                                                                         \
    X(describe)                                                                                    \
    X(scan)                                                                                        \
    X(lists_look_up)                                                                               \
    X(lists_look_up_json)                                                                          \
    X(lists_reverse)                                                                               \
    X(lists_scan_next)                                                                             \
    X(arrow_look_up)                                                                               \
    X(arrow_scan_rest)

#define X(name)                                                                                    \
    static PyObject *method_##name(PyObject *self, PyObject *arguments)                            \
    {                                                                                              \
        return name(call_of(self), arguments);                                                     \
    }
METHOD_LIST(X)
#undef X

#define X(name) {#name, method_##name, METH_VARARGS, NULL},
static PyMethodDef methods[] = {METHOD_LIST(X){0}};
#undef X

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)connection_new},
    {Py_tp_dealloc, (void *)connection_free},
    {Py_tp_methods, methods},
    {0},
};

static PyType_Spec connection_spec = {.name = "lookupd._native.Connection",
                                      .basicsize = sizeof(struct python_connection),
                                      .flags = Py_TPFLAGS_DEFAULT,
                                      .slots = slots};

static PyMethodDef functions[] = {{"objects_of_json", objects_of_json, METH_VARARGS, NULL}, {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lookupd._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = PyModule_Create(&definition);
    PyObject *type = module ? PyType_FromSpec(&connection_spec) : NULL;
    if (!type || PyModule_AddObjectRef(module, "Connection", type) ||
        PyModule_AddStringConstant(module, "RELEASE", LOOKUPD_RELEASE))
        Py_CLEAR(module);
    Py_XDECREF(type);
    return module;
}
