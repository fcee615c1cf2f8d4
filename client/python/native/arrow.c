/* Lookups from Arrow columns into Arrow columns. All the work is done without the GIL. */
#include "client/python/native/methods.h"

#include <locale.h>

#include "client/python/native/arrow_output.h"
#include "client/python/native/arrow_spelling.h"
#include "proto/json_write.h"

enum { DEEPEST = 8 };

struct python_job {
    struct python_call *call;
    enum lookup_status status;
    bool is_reverse;
    struct arrow_input keys, points;
    bool has_points, has_one_point;
    struct arrow_value point; /* of the current row; null if it has no type */

    size_t depth; /* of the lists around a key */
    /* The results have the same lists. A reverse lookup adds a level of its own. */
    struct arrow_output lists[DEEPEST + 1];
    int64_t keys_taken;
    struct arrow_output *columns;
};

static bool add_cells(struct python_job *job, size_t count)
{
    const struct python_call *call = job->call;
    for (size_t i = 0; i < call->column_count && !job->status; i++)
        if (!arrow_output_add_cells(&job->columns[i], call_wanted(call, i), call_cells(call, i),
                                    count))
            job->status = LOOKUP_NO_MEMORY;
    if (!job->status && call_is_interrupted(job->call))
        job->status = LOOKUP_CANCELLED;
    return !job->status;
}

static bool reverse_block(struct python_job *job)
{
    const struct key_block *block = &job->call->block;
    size_t count = block->count;
    const int64_t *firsts;
    if ((job->status = call_reverse(job->call, &firsts)))
        return false;
    for (size_t i = 0; i < count; i++)
        arrow_output_add_list(&job->lists[job->depth], !block->is_null[i],
                              job->columns[0].length + firsts[i + 1]);
    return add_cells(job, (size_t)firsts[count]);
}

static bool answer_block(struct python_job *job)
{
    size_t count = job->call->block.count;
    if (job->is_reverse)
        return reverse_block(job);
    if ((job->status = call_look_up(job->call)) || !add_cells(job, count))
        return false;
    for (size_t i = 0; job->keys_taken == BLOCK_KEYS && i < job->call->column_count; i++)
        arrow_output_expect(&job->columns[i], job->keys.length);
    return true;
}

static inline void put_text(struct text_block *block, size_t index, const struct arrow_value *value)
{
    if (value && arrow_is_text(value->type)) {
        block->texts[index] = arrow_text(value);
    } else if (!value || arrow_is_nan(value)) {
        block->texts[index] = (struct lookup_text){0};
    } else {
        size_t start = block->spelled.size;
        arrow_spell(&block->spelled, value);
        block_end_spelling(block, index, start);
    }
}

static void write_member(struct buffer *out, char before, const char *name,
                         const struct arrow_value *value)
{
    buffer_append_byte(out, before);
    json_write_string(out, text_of(name));
    buffer_append_byte(out, ':');
    arrow_spell_json(out, value);
}

static void write_json_key(const struct python_job *job, struct buffer *out,
                           const struct arrow_value *key)
{
    if (!key || (job->has_points && (!job->point.type || arrow_is_nan(&job->point)))) {
        arrow_spell_json(out, NULL);
        return;
    }
    if (key->type->kind == ARROW_STRUCT) {
        for (size_t i = 0; i < key->type->child_count; i++) {
            const struct arrow_type *type = &key->type->children[i];
            struct arrow_value part;
            bool is_valid = arrow_find(type, key->array->children[i], key->index, &part);
            write_member(out, i ? ',' : '{', type->name, is_valid ? &part : NULL);
        }
    } else if (job->has_points) {
        write_member(out, '{', "key", key);
    } else {
        arrow_spell_json(out, key);
        return;
    }
    if (job->has_points)
        write_member(out, ',', "at", &job->point);
    buffer_append_byte(out, '}');
}

static inline bool add_key(struct python_job *job, const struct arrow_value *key)
{
    struct key_block *block = &job->call->block;
    size_t index = block->count++;
    block->is_null[index] = !key;
    if (block->form == KEYS_AS_TEXT) {
        put_text(&block->keys, index, key);
        block->is_null[index] = !block->keys.texts[index].data;
    } else if (block->form == KEYS_AS_INTEGERS) {
        block->integers[index] =
            key ? arrow_integer(key->type, key->array->buffers[1], key->index) : 0;
    } else {
        size_t start = block->keys.spelled.size;
        write_json_key(job, &block->keys.spelled, key);
        block_end_spelling(&block->keys, index, start);
    }
    if (block->has_points)
        put_text(&block->points, index, job->point.type ? &job->point : NULL);
    job->keys_taken++;
    return block->count < BLOCK_KEYS || answer_block(job);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST levels */
static bool add_list(struct python_job *job, const struct arrow_value *list, size_t level)
{
    bool holds_keys = level + 1 == job->depth;
    int64_t row = 0, end = 0;
    if (list)
        arrow_list_rows(list, &row, &end);
    for (; row < end; row++) {
        struct arrow_value found, *element = &found;
        if (!arrow_find(list->type->children, list->array->children[0], row, &found))
            element = NULL;
        if (!(holds_keys ? add_key(job, element) : add_list(job, element, level + 1)))
            return false;
    }
    arrow_output_add_list(&job->lists[level], list != NULL,
                          holds_keys ? job->keys_taken : job->lists[level + 1].length);
    return true;
}

static void look_up_all(struct python_job *job)
{
    for (int64_t row = 0; row < job->keys.length; row++) {
        if (job->has_points && !(row && job->has_one_point) &&
            !arrow_input_next(&job->points, &job->point))
            job->point.type = NULL;
        struct arrow_value found, *value = arrow_input_next(&job->keys, &found) ? &found : NULL;
        if (!(job->depth ? add_list(job, value, 0) : add_key(job, value)))
            return;
    }
    answer_block(job);
}

static void scan_all(struct python_job *job)
{
    struct python_call *call = job->call;
    size_t count;
    do
        job->status = lookup_scan_next(call->client, BLOCK_KEYS, call_cells(call, 0), &count);
    while (!job->status && add_cells(job, count) && count);
}

static bool is_scalar(const struct arrow_type *type)
{
    return arrow_decoded(type)->kind < ARROW_STRUCT;
}

static bool refuse(PyObject *exception, const char *message)
{
    PyErr_SetString(exception, message);
    return false;
}

static bool choose_form(struct python_job *job)
{
    const struct arrow_type *type = arrow_decoded(&job->keys.type);
    for (; type->kind > ARROW_STRUCT; type = arrow_decoded(type->children))
        if (++job->depth > DEEPEST)
            return refuse(PyExc_TypeError, "the lists of keys are nested too deeply");
    for (size_t i = 0; i < type->child_count; i++)
        if (!is_scalar(&type->children[i]))
            return refuse(PyExc_TypeError, "a part of a key cannot be a list or a struct");
    if (type->kind == ARROW_STRUCT && (job->is_reverse || !type->child_count))
        return refuse(PyExc_TypeError, "give one column, or a frame of the table's key columns");

    struct key_block *block = &job->call->block;
    if (type->kind == ARROW_SIGNED || (type->kind == ARROW_UNSIGNED && type->width < 8))
        block->form = KEYS_AS_INTEGERS;
    if (!job->is_reverse &&
        (type->kind == ARROW_STRUCT || type->kind == ARROW_FLOAT || type->kind == ARROW_DECIMAL))
        block->form = KEYS_AS_JSON;
    block->has_points = job->has_points && block->form != KEYS_AS_JSON;
    return true;
}

/* `points` is None, capsules, or a list of texts. A list of one is for all keys. */
static bool open_points(struct python_job *job, PyObject *points)
{
    if (!(job->has_points = points != Py_None))
        return true;
    bool is_list = PyList_Check(points);
    PyObject *capsules = is_list ? arrow_output_of_texts(points) : Py_NewRef(points);
    bool is_open = capsules && arrow_input_open(&job->points, capsules);
    Py_XDECREF(capsules);
    if (!is_open)
        return false;
    if (!is_scalar(&job->points.type))
        return refuse(PyExc_TypeError, "at must be a column of times, numbers or text");
    job->has_one_point = is_list && job->points.length == 1;
    return job->has_one_point || job->points.length == job->keys.length ||
           refuse(PyExc_ValueError, "at must be one point, or have one for each key");
}

static PyObject *export_columns(struct python_job *job)
{
    PyObject *list = PyList_New((Py_ssize_t)job->call->column_count);
    for (size_t i = 0; list && i < job->call->column_count; i++) {
        PyObject *column = arrow_output_export(&job->columns[i], call_wanted(job->call, i)->type,
                                               job->lists, job->depth + job->is_reverse);
        if (!column || PyList_SetItem(list, (Py_ssize_t)i, column))
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *run(struct python_job *job, void (*work)(struct python_job *))
{
    struct python_call *call = job->call;
    job->columns = calloc(call->column_count, sizeof *job->columns);
    locale_t plain = job->columns ? newlocale(LC_ALL_MASK, "C", (locale_t)0) : (locale_t)0;
    if (!plain)
        return PyErr_NoMemory();
    call_release_gil(call);
    locale_t former = uselocale(plain);
    work(job);
    uselocale(former);
    freelocale(plain);
    return call_resume(call, job->status) ? export_columns(job) : NULL;
}

/* The producers' release callbacks may run Python, which must not see a pending exception. */
static PyObject *finish(struct python_job *job, PyObject *result)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    arrow_input_close(&job->keys);
    arrow_input_close(&job->points);
    PyErr_Restore(type, value, traceback);
    for (size_t i = 0; i <= DEEPEST; i++)
        arrow_output_free(&job->lists[i]);
    for (size_t i = 0; job->columns && i < job->call->column_count; i++)
        arrow_output_free(&job->columns[i]);
    free(job->columns);
    return result;
}

PyObject *arrow_look_up(struct python_call *call, PyObject *arguments)
{
    PyObject *query, *columns, *keys, *points;
    struct python_job job = {.call = call};
    int is_reverse;
    if (!PyArg_ParseTuple(arguments, "OOOOp", &query, &columns, &keys, &points, &is_reverse) ||
        !call_begin(call, query, columns))
        return NULL;
    job.is_reverse = is_reverse;
    bool is_open =
        arrow_input_open(&job.keys, keys) && open_points(&job, points) && choose_form(&job);
    return finish(&job, is_open ? run(&job, look_up_all) : NULL);
}

PyObject *arrow_scan_rest(struct python_call *call, PyObject *arguments)
{
    PyObject *query, *columns;
    struct python_job job = {.call = call};
    if (!PyArg_ParseTuple(arguments, "OO", &query, &columns) || !call_begin(call, query, columns))
        return NULL;
    return finish(&job, run(&job, scan_all));
}
