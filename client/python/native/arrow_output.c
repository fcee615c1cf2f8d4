#include "client/python/native/arrow_output.h"

#include <sys/mman.h>

#include "client/python/native/arrow_abi.h"
#include "proto/json_write.h"

enum { HUGE_PAGE = 2 << 20 };

static inline void add_bit(struct buffer *bits, int64_t index, bool is_set)
{
    if (index % 8 == 0)
        buffer_append_byte(bits, 0);
    if (!bits->failed)
        ((uint8_t *)bits->data)[index / 8] |= (uint8_t)(is_set << index % 8);
}

static inline void end_element(struct arrow_output *output, bool is_valid)
{
    add_bit(&output->validity, output->length++, is_valid);
    output->null_count += !is_valid;
}

static void add_integer(struct buffer *values, int64_t value)
{
    buffer_append(values, &value, sizeof value);
}

static void begin_offsets(struct arrow_output *output)
{
    if (!output->values.size)
        add_integer(&output->values, 0);
}

void arrow_output_add_list(struct arrow_output *output, bool is_valid, int64_t end)
{
    begin_offsets(output);
    add_integer(&output->values, end);
    end_element(output, is_valid);
}

static bool has_offsets(int type)
{
    return type == LOOKUP_AS_TEXT || type == LOOKUP_AS_JSON;
}

/* `data` holds nothing in a column of numbers, so it serves for ending one in NUL. */
static void add_number(struct arrow_output *output, int type, struct text text)
{
    buffer_append_text(&output->data, text);
    const char *digits = buffer_string(&output->data) ?: "";
    if (type == LOOKUP_AS_INT64)
        add_integer(&output->values, strtoll(digits, NULL, 10));
    else
        buffer_append(&output->values, &(double){strtod(digits, NULL)}, sizeof(double));
    output->data.size = 0;
}

static void add_cell(struct arrow_output *output, const struct wanted_column *wanted,
                     enum lookup_type type, struct text text)
{
    bool is_valid = type == LOOKUP_MISSING ? wanted->fallback.data != NULL : type != LOOKUP_NULL;
    if (type == LOOKUP_MISSING && is_valid)
        text = wanted->fallback;
    if (wanted->type == LOOKUP_AS_BOOLEAN) {
        add_bit(&output->values, output->length, text_is(text, "true"));
    } else if (has_offsets(wanted->type)) {
        if (wanted->type == LOOKUP_AS_JSON && type == LOOKUP_STRING)
            json_write_string(&output->data, text);
        else
            buffer_append_text(&output->data, text);
        add_integer(&output->values, (int64_t)output->data.size);
    } else {
        add_number(output, wanted->type, text);
    }
    end_element(output, is_valid);
}

/* Cells are laid out as Arrow's large strings already. */
static void add_texts(struct arrow_output *output, const struct lookup_cells *cells, size_t count)
{
    int64_t *ends = (int64_t *)buffer_reserve(&output->values, count * sizeof *ends);
    if (!ends)
        return;
    int64_t first = cells->offsets[0], shift = (int64_t)output->data.size - first;
    for (size_t i = 0; i < count; i++)
        ends[i] = cells->offsets[i + 1] + shift;
    output->values.size += count * sizeof *ends;
    buffer_append(&output->data, cells->data + first, (size_t)(cells->offsets[count] - first));
    for (size_t i = 0; i < count; i++)
        end_element(output, cells->types[i] > LOOKUP_NULL);
}

static bool has_failed(const struct arrow_output *output)
{
    return output->validity.failed || output->values.failed || output->data.failed;
}

bool arrow_output_add_cells(struct arrow_output *output, const struct wanted_column *wanted,
                            const struct lookup_cells *cells, size_t count)
{
    if (has_offsets(wanted->type))
        begin_offsets(output);
    if (count && wanted->type == LOOKUP_AS_TEXT && !wanted->fallback.data)
        add_texts(output, cells, count);
    else
        for (size_t i = 0; i < count; i++)
            add_cell(output, wanted, cells->types[i], cell_at(cells, i));
    return !has_failed(output);
}

/* Touching a large result for the first time costs more than filling it, unless its pages are
 * huge. The room is only a guess, so it is no failure if there is none. */
static void expect_size(struct buffer *buffer, size_t size)
{
    void *room;
    size -= size % HUGE_PAGE;
    if (size <= buffer->capacity || posix_memalign(&room, HUGE_PAGE, size))
        return;
    madvise(room, size, MADV_HUGEPAGE);
    memcpy(room, buffer_text(buffer).data, buffer->size);
    free(buffer->data);
    buffer->data = room;
    buffer->capacity = size;
}

void arrow_output_expect(struct arrow_output *output, int64_t length)
{
    size_t times = 2 * (size_t)(length / (output->length ?: 1));
    expect_size(&output->values, output->values.size * times);
    expect_size(&output->data, output->data.size * times);
}

void arrow_output_free(struct arrow_output *output)
{
    buffer_free(&output->validity);
    buffer_free(&output->values);
    buffer_free(&output->data);
}

/* What an exported array and schema own. A consumer may move a child out, and release it later. */
struct array_parts {
    struct arrow_output output;
    const void *buffers[3];
    struct arrow_array child, *children[1];
};

struct schema_parts {
    struct arrow_schema child, *children[1];
};

static void release_array(struct arrow_array *array)
{
    struct array_parts *parts = array->private_data;
    if (parts->child.release)
        parts->child.release(&parts->child);
    arrow_output_free(&parts->output);
    free(parts);
    array->release = NULL;
}

static void release_schema(struct arrow_schema *schema)
{
    struct schema_parts *parts = schema->private_data;
    if (parts->child.release)
        parts->child.release(&parts->child);
    free(parts);
    schema->release = NULL;
}

static void drop_array(PyObject *capsule)
{
    struct arrow_array *array = PyCapsule_GetPointer(capsule, "arrow_array");
    if (array->release)
        array->release(array);
    free(array);
}

static void drop_schema(PyObject *capsule)
{
    struct arrow_schema *schema = PyCapsule_GetPointer(capsule, "arrow_schema");
    if (schema->release)
        schema->release(schema);
    free(schema);
}

static PyObject *new_capsule(size_t size, const char *name, PyCapsule_Destructor drop)
{
    void *contents = calloc(1, size);
    PyObject *capsule = contents ? PyCapsule_New(contents, name, drop) : PyErr_NoMemory();
    if (!capsule)
        free(contents);
    return capsule;
}

/* Fills one level, and moves `output` into it. */
static bool export_level(struct arrow_schema *schema, struct arrow_array *array, const char *format,
                         struct arrow_output *output)
{
    bool is_list = *format == '+', is_text = *format == 'U';
    if (is_list || is_text)
        begin_offsets(output);
    /* Even an empty buffer needs an aligned address. */
    buffer_reserve(&output->values, 0);
    buffer_reserve(&output->data, 0);
    struct schema_parts *names = calloc(1, sizeof *names);
    struct array_parts *parts = calloc(1, sizeof *parts);
    if (!names || !parts || has_failed(output)) {
        free(names);
        free(parts);
        return false;
    }
    names->children[0] = &names->child;
    *schema = (struct arrow_schema){.format = format,
                                    .name = "item",
                                    .flags = ARROW_NULLABLE,
                                    .n_children = is_list,
                                    .children = names->children,
                                    .release = release_schema,
                                    .private_data = names};
    *parts = (struct array_parts){
        .output = *output,
        .buffers = {output->null_count ? output->validity.data : NULL, output->values.data,
                    output->data.data},
        .children = {&parts->child},
    };
    *array = (struct arrow_array){.length = output->length,
                                  .null_count = output->null_count,
                                  .n_buffers = is_text ? 3 : 2,
                                  .n_children = is_list,
                                  .buffers = parts->buffers,
                                  .children = parts->children,
                                  .release = release_array,
                                  .private_data = parts};
    *output = (struct arrow_output){0};
    return true;
}

static bool export_list(struct arrow_schema *schema, struct arrow_array *array,
                        const struct arrow_output *list)
{
    struct arrow_output copy = {.length = list->length, .null_count = list->null_count};
    buffer_append_text(&copy.validity, buffer_text(&list->validity));
    buffer_append_text(&copy.values, buffer_text(&list->values));
    bool exported = !has_failed(list) && export_level(schema, array, "+L", &copy);
    arrow_output_free(&copy);
    return exported;
}

static bool export_levels(struct arrow_schema *schema, struct arrow_array *array,
                          struct arrow_output *cells, int type, const struct arrow_output *lists,
                          size_t depth)
{
    static const char *const formats[] = {[LOOKUP_AS_TEXT] = "U",
                                          [LOOKUP_AS_INT64] = "l",
                                          [LOOKUP_AS_DOUBLE] = "g",
                                          [LOOKUP_AS_BOOLEAN] = "b",
                                          [LOOKUP_AS_JSON] = "U"};
    for (size_t i = 0; i < depth; i++, schema = schema->children[0], array = array->children[0])
        if (!export_list(schema, array, &lists[i]))
            return false;
    return export_level(schema, array, formats[type], cells);
}

PyObject *arrow_output_export(struct arrow_output *cells, int type,
                              const struct arrow_output *lists, size_t depth)
{
    PyObject *schema = new_capsule(sizeof(struct arrow_schema), "arrow_schema", drop_schema);
    PyObject *array = new_capsule(sizeof(struct arrow_array), "arrow_array", drop_array);
    PyObject *pair = NULL;
    if (schema && array)
        pair = export_levels(PyCapsule_GetPointer(schema, "arrow_schema"),
                             PyCapsule_GetPointer(array, "arrow_array"), cells, type, lists, depth)
                   ? PyTuple_Pack(2, schema, array)
                   : PyErr_NoMemory();
    Py_XDECREF(schema);
    Py_XDECREF(array);
    return pair;
}

PyObject *arrow_output_of_texts(PyObject *texts)
{
    struct arrow_output output = {0};
    begin_offsets(&output);
    for (Py_ssize_t i = 0; i < PyList_Size(texts) && !PyErr_Occurred(); i++) {
        PyObject *text = PyList_GetItem(texts, i);
        Py_ssize_t size = 0;
        const char *data = text == Py_None ? NULL : PyUnicode_AsUTF8AndSize(text, &size);
        add_cell(&output, &(struct wanted_column){.type = LOOKUP_AS_TEXT},
                 data ? LOOKUP_STRING : LOOKUP_NULL, (struct text){data, data ? (size_t)size : 0});
    }
    PyObject *capsules =
        PyErr_Occurred() ? NULL : arrow_output_export(&output, LOOKUP_AS_TEXT, NULL, 0);
    arrow_output_free(&output);
    return capsules;
}
