/* The scalar functions. A call's rows are grouped by table and column, and asked in batches. */
#include <stdlib.h>

#include "client/engines/duckdb/functions.h"
#include "client/engines/duckdb/input.h"
#include "client/engines/duckdb/output.h"
#include "client/engines/duckdb/session.h"

enum { BATCH_SIZE = 2048 };

enum role { ROLE_KEY, ROLE_VALUE, ROLE_AT, ROLE_TABLE, ROLE_COLUMN, ROLE_DEFAULT, ROLE_COUNT };

struct signature {
    const char *name;
    idx_t required, count;
    enum role roles[4];
};

struct batch {
    size_t count;
    idx_t rows[BATCH_SIZE];    /* of the call */
    idx_t targets[BATCH_SIZE]; /* in the result, or in its elements */
    struct lookup_text texts[BATCH_SIZE], at[BATCH_SIZE];
    int64_t integers[BATCH_SIZE];
    char spelled_keys[BATCH_SIZE][SPELLING_SIZE], spelled_at[BATCH_SIZE][SPELLING_SIZE];
    bool done[]; /* for each row of the call */
};

struct scalar_call {
    struct session *session;
    struct worker *worker;
    struct batch *batch;
    struct lookup_query query;
    idx_t row_count;
    /* By role, with null `data` if the function lacks it. The keys of lists are their elements. */
    struct input_vector inputs[ROLE_COUNT];
    struct input_vector *asked; /* the keys or the values, if any */
    bool asks_integers;
    const duckdb_list_entry *lists;
    const uint64_t *list_validity;
    duckdb_vector result, strings; /* `strings` is the result, or its elements */
    struct error err;
};

static const duckdb_string_t *string_at(const struct scalar_call *call, enum role role, idx_t row)
{
    return (const duckdb_string_t *)call->inputs[role].data + row;
}

/* A constant argument repeats the same sixteen bytes, so the texts are rarely compared. */
static bool same_string(const struct scalar_call *call, enum role role, idx_t row, idx_t other)
{
    if (!call->inputs[role].data)
        return true;
    const duckdb_string_t *a = string_at(call, role, row), *b = string_at(call, role, other);
    return !memcmp(a->value.inlined.inlined, b->value.inlined.inlined, INLINE_STRING_SIZE)
               ? a->value.inlined.length == b->value.inlined.length
               : text_equal(string_text(a), string_text(b));
}

static void fill_defaults(const struct scalar_call *call, const struct lookup_cells *cells)
{
    const struct batch *batch = call->batch;
    duckdb_string_t *strings = duckdb_vector_get_data(call->strings);
    uint64_t *validity = duckdb_vector_get_validity(call->strings);
    size_t last = SIZE_MAX;
    for (size_t i = 0; i < batch->count; i++) {
        idx_t row = batch->rows[i], target = batch->targets[i];
        if (cells->types[i] != LOOKUP_MISSING ||
            row_is_null(call->inputs[ROLE_DEFAULT].validity, row))
            continue;
        validity[target / 64] |= UINT64_C(1) << target % 64;
        if (last != SIZE_MAX && same_string(call, ROLE_DEFAULT, row, batch->rows[last])) {
            strings[target] = strings[batch->targets[last]];
        } else {
            struct text text = string_text(string_at(call, ROLE_DEFAULT, row));
            duckdb_vector_assign_string_element_len(call->strings, target, text.data, text.size);
        }
        last = i;
    }
}

static bool find_values(struct scalar_call *call, const struct lookup_keys *keys)
{
    struct lookup_cells cells;
    enum lookup_status status =
        lookup_vector(call->worker->client, &call->query, keys, NULL, 0, &cells);
    if (!worker_check(call->worker, status, &call->err) ||
        !output_strings(call->strings, &cells, keys->count, call->batch->targets, 0, &call->err))
        return false;
    if (call->inputs[ROLE_DEFAULT].data)
        fill_defaults(call, &cells);
    return true;
}

/* Makes the result's lists hold `size` elements in all. */
static bool resize_elements(struct scalar_call *call, idx_t size)
{
    if (duckdb_list_vector_reserve(call->result, size) ||
        duckdb_list_vector_set_size(call->result, size))
        return error_no_memory(&call->err);
    call->strings = duckdb_list_vector_get_child(call->result);
    return true;
}

static bool find_keys(struct scalar_call *call, const struct lookup_keys *values)
{
    struct lookup_cells cells;
    const int64_t *firsts;
    enum lookup_status status =
        lookup_reverse(call->worker->client, &call->query, values, &firsts, &cells);
    if (!worker_check(call->worker, status, &call->err))
        return false;
    idx_t start = duckdb_list_vector_get_size(call->result), count = (idx_t)firsts[values->count];
    duckdb_list_entry *lists = duckdb_vector_get_data(call->result);
    for (size_t i = 0; i < values->count; i++)
        lists[call->batch->targets[i]] =
            (duckdb_list_entry){start + (idx_t)firsts[i], (idx_t)(firsts[i + 1] - firsts[i])};
    return resize_elements(call, start + count) &&
           output_strings(call->strings, &cells, count, NULL, start, &call->err);
}

static bool flush(struct scalar_call *call)
{
    struct batch *batch = call->batch;
    if (call->inputs[ROLE_AT].labels.failed || (call->asked && call->asked->labels.failed))
        return error_no_memory(&call->err);
    struct lookup_keys keys = {
        .count = batch->count,
        .texts = call->asks_integers ? NULL : batch->texts,
        .integers = call->asks_integers ? batch->integers : NULL,
        .at = call->inputs[ROLE_AT].data ? batch->at : NULL,
    };
    bool found =
        !keys.count || (call->asked == &call->inputs[ROLE_VALUE] ? find_keys(call, &keys)
                                                                 : find_values(call, &keys));
    batch->count = 0;
    return found;
}

static inline bool add_key(struct scalar_call *call, idx_t row, idx_t source, idx_t target)
{
    struct batch *batch = call->batch;
    size_t i = batch->count++;
    batch->rows[i] = row;
    batch->targets[i] = target;
    if (call->asks_integers)
        batch->integers[i] = input_integer(call->asked, source);
    else
        batch->texts[i] = input_text(call->asked, source, batch->spelled_keys[i]);
    if (call->inputs[ROLE_AT].data)
        batch->at[i] = input_text(&call->inputs[ROLE_AT], row, batch->spelled_at[i]);
    return batch->count < BATCH_SIZE || flush(call);
}

static bool add_list(struct scalar_call *call, idx_t row)
{
    duckdb_list_entry list = call->lists[row];
    idx_t start = ((const duckdb_list_entry *)duckdb_vector_get_data(call->result))[row].offset;
    for (idx_t i = 0; i < list.length; i++)
        if (row_is_null(call->asked->validity, list.offset + i))
            output_null(call->strings, start + i);
        else if (!add_key(call, row, list.offset + i, start + i))
            return false;
    return true;
}

static bool add_row(struct scalar_call *call, idx_t row)
{
    if (call->lists)
        return add_list(call, row);
    if (call->asked)
        return add_key(call, row, row, row);
    duckdb_vector_assign_string_element(call->result, row, call->query.version);
    return true;
}

/* The argument as a C string, if the function has it. */
static bool copy_name(struct scalar_call *call, enum role role, idx_t row, struct buffer *room,
                      const char **name)
{
    if (!call->inputs[role].data)
        return true;
    struct text text = string_text(string_at(call, role, row));
    if (memchr(text.data, '\0', text.size) || (role == ROLE_TABLE && !text.size))
        return error_set(&call->err, ERROR_BAD_REQUEST, "%s cannot be a %s's name", QUOTED(text),
                         role == ROLE_TABLE ? "table" : "column");
    buffer_clear(room);
    buffer_append_text(room, text);
    return (*name = buffer_string(room)) || error_no_memory(&call->err);
}

/* Answers row `first`, and all later ones that ask the same table and column. */
static bool answer_group(struct scalar_call *call, idx_t first)
{
    struct worker *worker = call->worker;
    if (!copy_name(call, ROLE_TABLE, first, &worker->table, &call->query.table) ||
        !copy_name(call, ROLE_COLUMN, first, &worker->column, &call->query.column) ||
        !session_pin(call->session, worker, &call->query, &call->err))
        return false;
    bool *done = call->batch->done;
    for (idx_t row = first; row < call->row_count; row++) {
        if (done[row] || !same_string(call, ROLE_TABLE, row, first) ||
            !same_string(call, ROLE_COLUMN, row, first))
            continue;
        done[row] = true;
        if (!add_row(call, row))
            return false;
    }
    return flush(call);
}

/* A null in any argument but the default makes the row's result null. */
static void answer_nulls(struct scalar_call *call)
{
    memset(call->batch->done, false, call->row_count);
    for (enum role role = 0; role < ROLE_DEFAULT; role++) {
        const uint64_t *validity =
            role == ROLE_KEY && call->lists ? call->list_validity : call->inputs[role].validity;
        for (idx_t row = 0; validity && row < call->row_count; row++) {
            if (row_is_null(validity, row)) {
                output_null(call->result, row);
                call->batch->done[row] = true;
            }
        }
    }
}

/* Each list of results is as long as its list of keys. */
static bool lay_out_lists(struct scalar_call *call)
{
    duckdb_list_entry *lists = duckdb_vector_get_data(call->result);
    idx_t size = 0;
    for (idx_t row = 0; row < call->row_count; row++) {
        lists[row] =
            (duckdb_list_entry){size, call->batch->done[row] ? 0 : call->lists[row].length};
        size += lists[row].length;
    }
    return resize_elements(call, size);
}

static bool is_list(duckdb_vector vector)
{
    duckdb_logical_type type = duckdb_vector_get_column_type(vector);
    bool list = duckdb_get_type_id(type) == DUCKDB_TYPE_LIST;
    duckdb_destroy_logical_type(&type);
    return list;
}

static bool open_arguments(struct scalar_call *call, const struct signature *signature,
                           duckdb_data_chunk chunk)
{
    static const char *const names[ROLE_COUNT] = {
        [ROLE_KEY] = "a key", [ROLE_VALUE] = "the value", [ROLE_AT] = "the point"};
    for (idx_t i = 0; i < duckdb_data_chunk_get_column_count(chunk); i++) {
        enum role role = signature->roles[i];
        duckdb_vector vector = duckdb_data_chunk_get_vector(chunk, i);
        if (role == ROLE_KEY && is_list(vector)) {
            call->lists = duckdb_vector_get_data(vector);
            call->list_validity = duckdb_vector_get_validity(vector);
            vector = duckdb_list_vector_get_child(vector);
        }
        if (!input_open(&call->inputs[role], vector, names[role], &call->err))
            return false;
        if (role == ROLE_KEY || role == ROLE_VALUE)
            call->asked = &call->inputs[role];
    }
    call->asks_integers = call->asked && input_has_integers(call->asked);
    return true;
}

static bool answer(struct scalar_call *call)
{
    buffer_clear(&call->worker->scratch);
    call->batch = (struct batch *)buffer_reserve(&call->worker->scratch,
                                                 sizeof *call->batch + call->row_count);
    if (!call->batch)
        return error_no_memory(&call->err);
    call->batch->count = 0;
    answer_nulls(call);
    if (call->lists && !lay_out_lists(call))
        return false;
    for (idx_t row = 0; row < call->row_count; row++)
        if (!call->batch->done[row] && !answer_group(call, row))
            return false;
    return true;
}

/* What DuckDB keeps for us with each overload. */
struct overload {
    struct database *database;
    const struct signature *signature;
};

static void run(duckdb_function_info info, duckdb_data_chunk chunk, duckdb_vector result)
{
    const struct overload *overload = duckdb_scalar_function_get_extra_info(info);
    struct scalar_call call = {.session = duckdb_scalar_function_get_bind_data(info),
                               .row_count = duckdb_data_chunk_get_size(chunk),
                               .result = result,
                               .strings = result};
    if (!open_arguments(&call, overload->signature, chunk) ||
        !(call.worker = worker_borrow(overload->database, &call.err)) || !answer(&call))
        duckdb_scalar_function_set_error(info, error_for_duckdb(&call.err));
    worker_return(overload->database, call.worker);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        input_close(&call.inputs[role]);
}

static void bind(duckdb_bind_info info)
{
    const struct overload *overload = duckdb_scalar_function_bind_get_extra_info(info);
    duckdb_client_context context;
    duckdb_scalar_function_get_client_context(info, &context);
    struct error err;
    struct session *session = session_bind(overload->database, context, &err);
    if (!session) {
        duckdb_scalar_function_bind_set_error(info, error_for_duckdb(&err));
        return;
    }
    duckdb_scalar_function_set_bind_data(info, session, session_release);
    duckdb_scalar_function_set_bind_data_copy(info, session_retain);
}

static void overload_free(void *overload)
{
    database_release(((struct overload *)overload)->database);
    free(overload);
}

static duckdb_logical_type create_type(duckdb_type element, bool list)
{
    duckdb_logical_type type = duckdb_create_logical_type(element);
    if (!list)
        return type;
    duckdb_logical_type list_type = duckdb_create_list_type(type);
    duckdb_destroy_logical_type(&type);
    return list_type;
}

static void set_types(duckdb_scalar_function function, const struct signature *signature,
                      idx_t count, bool lists)
{
    for (idx_t i = 0; i < count; i++) {
        enum role role = signature->roles[i];
        bool any = role == ROLE_KEY || role == ROLE_VALUE || role == ROLE_AT;
        duckdb_logical_type type =
            create_type(any ? DUCKDB_TYPE_ANY : DUCKDB_TYPE_VARCHAR, lists && role == ROLE_KEY);
        duckdb_scalar_function_add_parameter(function, type);
        duckdb_destroy_logical_type(&type);
    }
    duckdb_logical_type type =
        create_type(DUCKDB_TYPE_VARCHAR, lists || signature->roles[0] == ROLE_VALUE);
    duckdb_scalar_function_set_return_type(function, type);
    duckdb_destroy_logical_type(&type);
}

static bool add_overload(duckdb_scalar_function_set set, struct overload overload, idx_t count,
                         bool lists)
{
    struct overload *kept = malloc(sizeof *kept);
    if (!kept)
        return false;
    *kept = (struct overload){database_retain(overload.database), overload.signature};
    duckdb_scalar_function function = duckdb_create_scalar_function();
    duckdb_scalar_function_set_name(function, overload.signature->name);
    set_types(function, overload.signature, count, lists);
    duckdb_scalar_function_set_extra_info(function, kept, overload_free);
    duckdb_scalar_function_set_bind(function, bind);
    duckdb_scalar_function_set_function(function, run);
    /* Else a prepared statement would keep the answer for a constant key. */
    duckdb_scalar_function_set_volatile(function);
    /* Else a null default would make every result null. */
    duckdb_scalar_function_set_special_handling(function);
    bool added = duckdb_add_scalar_function_to_set(set, function) == DuckDBSuccess;
    duckdb_destroy_scalar_function(&function);
    return added;
}

static bool register_overloads(duckdb_connection connection, struct overload overload)
{
    const struct signature *signature = overload.signature;
    duckdb_scalar_function_set set = duckdb_create_scalar_function_set(signature->name);
    bool registered = true;
    for (idx_t count = signature->required; count <= signature->count; count++)
        registered = registered && add_overload(set, overload, count, false) &&
                     (signature->roles[0] != ROLE_KEY || add_overload(set, overload, count, true));
    registered = registered && !duckdb_register_scalar_function_set(connection, set);
    duckdb_destroy_scalar_function_set(&set);
    return registered;
}

bool scalars_register(duckdb_connection connection, struct database *database)
{
    static const struct signature signatures[] = {
        {"lookup", 2, 3, {ROLE_KEY, ROLE_TABLE, ROLE_DEFAULT}},
        {"lookup_column", 3, 4, {ROLE_KEY, ROLE_TABLE, ROLE_COLUMN, ROLE_DEFAULT}},
        {"lookup_at", 3, 4, {ROLE_KEY, ROLE_AT, ROLE_TABLE, ROLE_COLUMN}},
        {"lookup_keys", 2, 2, {ROLE_VALUE, ROLE_TABLE}},
        {"lookup_version", 1, 1, {ROLE_TABLE}},
    };
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (!register_overloads(connection, (struct overload){database, &signatures[i]}))
            return false;
    return true;
}
