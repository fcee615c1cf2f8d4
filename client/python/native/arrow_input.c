#include "client/python/native/arrow_input.h"

/* A format that ends in a colon has parameters after it. */
static const struct {
    const char *format;
    enum arrow_kind kind;
    int width;
    int64_t scale;
} formats[] = {
    {"n", ARROW_NULL, 0, 0},
    {"u", ARROW_TEXT, 4, 0},
    {"U", ARROW_TEXT, 8, 0},
    {"z", ARROW_TEXT, 4, 0},
    {"Z", ARROW_TEXT, 8, 0},
    {"vu", ARROW_TEXT_VIEW, 0, 0},
    {"vz", ARROW_TEXT_VIEW, 0, 0},
    {"c", ARROW_SIGNED, 1, 0},
    {"s", ARROW_SIGNED, 2, 0},
    {"i", ARROW_SIGNED, 4, 0},
    {"l", ARROW_SIGNED, 8, 0},
    {"C", ARROW_UNSIGNED, 1, 0},
    {"S", ARROW_UNSIGNED, 2, 0},
    {"I", ARROW_UNSIGNED, 4, 0},
    {"L", ARROW_UNSIGNED, 8, 0},
    {"_pli128", ARROW_DECIMAL, 16, 0}, /* Polars' Int128 */
    {"d:", ARROW_DECIMAL, 16, 0},
    {"b", ARROW_BOOLEAN, 0, 0},
    {"f", ARROW_FLOAT, 4, 0},
    {"g", ARROW_FLOAT, 8, 0},
    {"w:16", ARROW_UUID, 16, 0},
    {"tdD", ARROW_DATE, 4, 1},
    {"tdm", ARROW_DATE, 8, 86400000},
    {"tss:", ARROW_TIMESTAMP, 8, 1},
    {"tsm:", ARROW_TIMESTAMP, 8, 1000},
    {"tsu:", ARROW_TIMESTAMP, 8, 1000000},
    {"tsn:", ARROW_TIMESTAMP, 8, 1000000000},
    {"+s", ARROW_STRUCT, 0, 0},
    {"+l", ARROW_LIST, 4, 0},
    {"+L", ARROW_LIST, 8, 0},
    {"+vl", ARROW_LIST_VIEW, 4, 0},
    {"+vL", ARROW_LIST_VIEW, 8, 0},
    {"+w:", ARROW_FIXED_LIST, 0, 0},
};

static bool read_parameters(struct arrow_type *type, const char *parameters)
{
    char *rest = strchr(parameters, ',');
    if (type->kind == ARROW_TIMESTAMP)
        type->is_utc = *parameters; /* whatever the zone, the values count from UTC's epoch */
    if (type->kind == ARROW_FIXED_LIST)
        type->scale = strtoll(parameters, NULL, 10);
    if (type->kind == ARROW_DECIMAL && rest) {
        type->scale = strtoll(rest + 1, &rest, 10);
        if (*rest)
            type->width = (int)strtol(rest + 1, NULL, 10) / 8;
    }
    return type->width <= 16;
}

static bool read_format(struct arrow_type *type, const char *format)
{
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        size_t size = strlen(formats[i].format);
        if (strncmp(format, formats[i].format, size) != 0 ||
            (format[size] && format[size - 1] != ':'))
            continue;
        type->kind = formats[i].kind;
        type->width = formats[i].width;
        type->scale = formats[i].scale;
        return read_parameters(type, format + size);
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the type, which the caller's library has built */
static bool read_type(struct arrow_type *type, const struct arrow_schema *schema)
{
    if (!read_format(type, schema->format)) {
        PyErr_Format(PyExc_TypeError,
                     "the Arrow type '%s' cannot be a key: cast the column to text or a number",
                     schema->format);
        return false;
    }
    type->name = schema->name ? schema->name : "";
    type->is_encoded = schema->dictionary != NULL;
    size_t count = type->is_encoded ? 1 : (size_t)schema->n_children;
    if (count && !(type->children = calloc(count, sizeof *type->children)))
        return PyErr_NoMemory() != NULL;
    type->child_count = count;
    for (size_t i = 0; i < count; i++)
        if (!read_type(&type->children[i], schema->dictionary ?: schema->children[i]))
            return false;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void free_type(struct arrow_type *type)
{
    for (size_t i = 0; i < type->child_count; i++)
        free_type(&type->children[i]);
    free(type->children);
}

static bool add_chunk(struct arrow_input *input, struct arrow_array *chunk)
{
    buffer_append(&input->chunks, chunk, sizeof *chunk);
    if (input->chunks.failed) {
        chunk->release(chunk);
        return PyErr_NoMemory() != NULL;
    }
    input->length += chunk->length;
    chunk->release = NULL;
    return true;
}

static bool take_stream(struct arrow_input *input, struct arrow_stream *stream)
{
    /* The producer may have threads that need the GIL. */
    PyThreadState *thread = PyEval_SaveThread();
    int failure = stream->get_schema(stream, &input->schema);
    while (!failure) {
        struct arrow_array chunk;
        failure = stream->get_next(stream, &chunk);
        if (failure || !chunk.release)
            break;
        PyEval_RestoreThread(thread);
        if (!add_chunk(input, &chunk))
            return false;
        thread = PyEval_SaveThread();
    }
    PyEval_RestoreThread(thread);
    if (failure)
        PyErr_Format(PyExc_ValueError, "cannot read the column: %s",
                     stream->get_last_error(stream) ?: strerror(failure));
    return !failure;
}

static bool take_array(struct arrow_input *input, PyObject *capsules)
{
    PyObject *first, *second;
    struct arrow_schema *schema;
    struct arrow_array *array;
    if (!PyArg_ParseTuple(capsules, "OO", &first, &second) ||
        !(schema = PyCapsule_GetPointer(first, "arrow_schema")) ||
        !(array = PyCapsule_GetPointer(second, "arrow_array")))
        return false;
    input->schema = *schema;
    schema->release = NULL;
    return add_chunk(input, array);
}

bool arrow_input_open(struct arrow_input *input, PyObject *capsules)
{
    if (PyTuple_Check(capsules))
        return take_array(input, capsules) && read_type(&input->type, &input->schema);
    struct arrow_stream *stream = PyCapsule_GetPointer(capsules, "arrow_array_stream");
    return stream && take_stream(input, stream) && read_type(&input->type, &input->schema);
}

void arrow_input_close(struct arrow_input *input)
{
    struct arrow_array *chunks = (struct arrow_array *)input->chunks.data;
    for (size_t i = 0; i < input->chunks.size / sizeof *chunks; i++)
        chunks[i].release(&chunks[i]);
    buffer_free(&input->chunks);
    free_type(&input->type);
    if (input->schema.release)
        input->schema.release(&input->schema);
}

void arrow_list_rows(const struct arrow_value *list, int64_t *first, int64_t *end)
{
    const struct arrow_type *type = list->type;
    const void **buffers = list->array->buffers;
    if (type->kind == ARROW_FIXED_LIST) {
        *first = list->index * type->scale;
        *end = *first + type->scale;
        return;
    }
    *first = arrow_integer(type, buffers[1], list->index);
    *end = type->kind == ARROW_LIST ? arrow_integer(type, buffers[1], list->index + 1)
                                    : *first + arrow_integer(type, buffers[2], list->index);
}
