/* lookup_rows(table): a whole version, with typed columns. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/engines/duckdb/functions.h"
#include "client/engines/duckdb/output.h"
#include "client/engines/duckdb/session.h"
#include "proto/json_write.h"

struct planned_column {
    char *name;
    enum lookup_column_type type;
};

/* The columns are those of the version that was served when the query was bound. */
struct plan {
    struct session *session;
    char *table;
    char version[LOOKUP_VERSION_SIZE];
    size_t column_count;
    struct planned_column *columns;
};

/* One run of a plan. Its arrays have an element for each column that the query uses. */
struct table_scan {
    struct database *database;
    struct worker *worker;
    locale_t c_locale; /* the host may write numbers with a comma */
    size_t count;
    const char **names;
    enum lookup_column_type *types;
    struct lookup_cells *cells;
};

static void plan_free(void *freed)
{
    struct plan *plan = freed;
    for (size_t i = 0; i < plan->column_count; i++)
        free(plan->columns[i].name);
    free(plan->columns);
    duckdb_free(plan->table);
    if (plan->session)
        session_release(plan->session);
    free(plan);
}

static bool is_taken(const struct plan *plan, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (!strcasecmp(plan->columns[i].name, name))
            return true;
    return false;
}

/* DuckDB ignores the case of names, so a second "Name" after "name" becomes "Name_1". */
static const char *result_name(const struct plan *plan, size_t index, struct buffer *room)
{
    const char *name = plan->columns[index].name;
    if (!is_taken(plan, index, name))
        return name;
    size_t twins = 0;
    for (size_t i = 0; i < index; i++)
        twins += !strcasecmp(plan->columns[i].name, name);
    buffer_clear(room);
    buffer_append_string(room, name);
    do
        buffer_printf(room, "_%zu", twins);
    while (buffer_string(room) && is_taken(plan, plan->column_count, room->data));
    return buffer_string(room);
}

static void add_result_column(duckdb_bind_info info, const char *name, enum lookup_column_type as)
{
    static const duckdb_type types[] = {
        [LOOKUP_AS_TEXT] = DUCKDB_TYPE_VARCHAR,  [LOOKUP_AS_INT64] = DUCKDB_TYPE_BIGINT,
        [LOOKUP_AS_DOUBLE] = DUCKDB_TYPE_DOUBLE, [LOOKUP_AS_BOOLEAN] = DUCKDB_TYPE_BOOLEAN,
        [LOOKUP_AS_JSON] = DUCKDB_TYPE_VARCHAR,
    };
    duckdb_logical_type type = duckdb_create_logical_type(types[as]);
    if (as == LOOKUP_AS_JSON)
        duckdb_logical_type_set_alias(type, "JSON");
    duckdb_bind_add_result_column(info, name, type);
    duckdb_destroy_logical_type(&type);
}

static bool plan_columns(struct plan *plan, struct worker *worker, duckdb_bind_info info,
                         struct error *err)
{
    struct lookup_query query = {.table = plan->table};
    struct lookup_shape shape;
    if (!worker_check(worker, lookup_describe(worker->client, &query, true, &shape), err) ||
        !(plan->columns = allocate(shape.column_count * sizeof *plan->columns, err)))
        return false;
    (void)snprintf(plan->version, sizeof plan->version, "%s", lookup_version(worker->client));
    plan->column_count = shape.column_count;
    for (size_t i = 0; i < shape.column_count; i++) {
        plan->columns[i] = (struct planned_column){strdup(shape.names[i]), shape.types[i]};
        if (!plan->columns[i].name)
            return error_no_memory(err);
    }
    for (size_t i = 0; i < shape.column_count; i++) {
        const char *name = result_name(plan, i, &worker->scratch);
        if (!name)
            return error_no_memory(err);
        add_result_column(info, name, shape.types[i]);
    }
    /* Not exact, since a prepared statement may run on a later version. */
    duckdb_bind_set_cardinality(info, shape.rows, false);
    return true;
}

static bool make_plan(duckdb_bind_info info, struct error *err)
{
    struct database *database = duckdb_bind_get_extra_info(info);
    struct plan *plan = allocate(sizeof *plan, err);
    if (!plan)
        return false;
    duckdb_bind_set_bind_data(info, plan, plan_free);

    duckdb_value table = duckdb_bind_get_parameter(info, 0);
    plan->table = duckdb_is_null_value(table) ? NULL : duckdb_get_varchar(table);
    duckdb_destroy_value(&table);
    if (!plan->table)
        return error_set(err, ERROR_BAD_REQUEST, "lookup_rows needs a table's name, not NULL");

    duckdb_client_context context;
    duckdb_table_function_get_client_context(info, &context);
    if (!(plan->session = session_bind(database, context, err)))
        return false;
    struct worker *worker = worker_borrow(database, err);
    bool planned = worker && plan_columns(plan, worker, info, err);
    worker_return(database, worker);
    return planned;
}

static void bind(duckdb_bind_info info)
{
    struct error err;
    if (!make_plan(info, &err))
        duckdb_bind_set_error(info, error_for_duckdb(&err));
}

static void scan_free(void *freed)
{
    struct table_scan *scan = freed;
    if (scan->worker)
        lookup_scan_next(scan->worker->client, 0, NULL, &(size_t){0});
    worker_return(scan->database, scan->worker);
    database_release(scan->database);
    if (scan->c_locale)
        freelocale(scan->c_locale);
    free((void *)scan->names);
    free(scan->types);
    free(scan->cells);
    free(scan);
}

static bool still_fits(const struct lookup_shape *shape, const char *name,
                       enum lookup_column_type planned)
{
    for (size_t i = 0; i < shape->column_count; i++)
        if (!strcmp(shape->names[i], name))
            return planned == shape->types[i] || planned == LOOKUP_AS_TEXT ||
                   planned == LOOKUP_AS_JSON;
    return false;
}

/* For a version other than the one that was bound. */
static bool check_columns(struct table_scan *scan, const struct lookup_query *query,
                          struct error *err)
{
    struct lookup_shape shape;
    if (!worker_check(scan->worker, lookup_describe(scan->worker->client, query, true, &shape),
                      err))
        return false;
    for (size_t i = 0; i < scan->count; i++)
        if (!still_fits(&shape, scan->names[i], scan->types[i]))
            return error_set(err, ERROR_CONFLICT,
                             "the column %s of %s has gone or changed its type since the "
                             "statement was prepared; prepare it again",
                             QUOTED(text_of(scan->names[i])), query->table);
    return true;
}

static bool start_scan(duckdb_init_info info, struct error *err)
{
    const struct plan *plan = duckdb_init_get_bind_data(info);
    struct table_scan *scan = allocate(sizeof *scan, err);
    if (!scan)
        return false;
    size_t count = duckdb_init_get_column_count(info);
    *scan = (struct table_scan){.database = database_retain(duckdb_init_get_extra_info(info)),
                                .c_locale = newlocale(LC_ALL_MASK, "C", NULL),
                                .count = count,
                                .names = calloc(count + 1, sizeof *scan->names),
                                .types = calloc(count + 1, sizeof *scan->types),
                                .cells = calloc(count + 1, sizeof *scan->cells)};
    duckdb_init_set_init_data(info, scan, scan_free);
    if (!scan->c_locale || !scan->names || !scan->types || !scan->cells)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        idx_t column = duckdb_init_get_column_index(info, i);
        if (column >= plan->column_count)
            return error_set(err, ERROR_BAD_REQUEST, "lookup_rows has no virtual columns");
        scan->names[i] = plan->columns[column].name;
        scan->types[i] = plan->columns[column].type;
    }

    struct lookup_query query = {.table = plan->table};
    return (scan->worker = worker_borrow(scan->database, err)) &&
           session_pin(plan->session, scan->worker, &query, err) &&
           (!strcmp(query.version, plan->version) || check_columns(scan, &query, err)) &&
           worker_check(scan->worker, lookup_scan(scan->worker->client, &query, scan->names, count),
                        err);
}

static void init(duckdb_init_info info)
{
    struct error err;
    if (!start_scan(info, &err))
        duckdb_init_set_error(info, error_for_duckdb(&err));
}

/* A string among a JSON column's arrays and objects needs its quotes. */
static bool quote_strings(duckdb_vector vector, const struct lookup_cells *cells, size_t count,
                          struct buffer *scratch, struct error *err)
{
    for (size_t row = 0; row < count; row++) {
        if (cells->types[row] != LOOKUP_STRING)
            continue;
        buffer_clear(scratch);
        json_write_string(scratch, cell_text(cells, row));
        if (scratch->failed)
            return error_no_memory(err);
        duckdb_vector_assign_string_element_len(vector, row, scratch->data, scratch->size);
    }
    return true;
}

static bool write_column(struct table_scan *scan, size_t column, duckdb_vector vector, size_t count,
                         struct error *err)
{
    const struct lookup_cells *cells = &scan->cells[column];
    enum lookup_column_type type = scan->types[column];
    struct buffer *scratch = &scan->worker->scratch;
    if (type == LOOKUP_AS_TEXT || type == LOOKUP_AS_JSON)
        return output_strings(vector, cells, count, NULL, 0, err) &&
               (type == LOOKUP_AS_TEXT || quote_strings(vector, cells, count, scratch, err));

    void *values = duckdb_vector_get_data(vector);
    for (size_t row = 0; row < count; row++) {
        buffer_clear(scratch);
        buffer_append_text(scratch, cell_text(cells, row));
        if (!buffer_string(scratch))
            return error_no_memory(err);
        if (!cell_has_value(cells, row))
            output_null(vector, row);
        else if (type == LOOKUP_AS_INT64)
            ((int64_t *)values)[row] = strtoll(scratch->data, NULL, 10);
        else if (type == LOOKUP_AS_DOUBLE)
            ((double *)values)[row] = strtod_l(scratch->data, NULL, scan->c_locale);
        else
            ((bool *)values)[row] = *scratch->data == 't';
    }
    return true;
}

static void run(duckdb_function_info info, duckdb_data_chunk chunk)
{
    struct table_scan *scan = duckdb_function_get_init_data(info);
    struct error err;
    size_t count;
    enum lookup_status status =
        lookup_scan_next(scan->worker->client, duckdb_vector_size(), scan->cells, &count);
    bool written = worker_check(scan->worker, status, &err);
    for (size_t i = 0; written && count && i < scan->count; i++)
        written = write_column(scan, i, duckdb_data_chunk_get_vector(chunk, i), count, &err);
    if (written)
        duckdb_data_chunk_set_size(chunk, count);
    else
        duckdb_function_set_error(info, error_for_duckdb(&err));
}

bool rows_register(duckdb_connection connection, struct database *database)
{
    duckdb_table_function function = duckdb_create_table_function();
    duckdb_table_function_set_name(function, "lookup_rows");
    duckdb_logical_type text = duckdb_create_logical_type(DUCKDB_TYPE_VARCHAR);
    duckdb_table_function_add_parameter(function, text);
    duckdb_destroy_logical_type(&text);
    duckdb_table_function_set_extra_info(function, database_retain(database), database_release);
    duckdb_table_function_set_bind(function, bind);
    duckdb_table_function_set_init(function, init);
    duckdb_table_function_set_function(function, run);
    duckdb_table_function_supports_projection_pushdown(function, true);
    bool registered = duckdb_register_table_function(connection, function) == DuckDBSuccess;
    duckdb_destroy_table_function(&function);
    return registered;
}
