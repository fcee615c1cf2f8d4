/* What DuckDB calls at LOAD. */
#include "client/engines/duckdb/functions.h"

static void keep_argument(duckdb_bind_info info)
{
    struct database *database = duckdb_scalar_function_bind_get_extra_info(info);
    if (!database->now)
        database->now = duckdb_scalar_function_bind_get_argument(info, 0);
}

static void refuse(duckdb_function_info info, duckdb_data_chunk chunk, duckdb_vector result)
{
    (void)chunk;
    (void)result;
    duckdb_scalar_function_set_error(info, "lookupd_internal is not for queries");
}

/* Sessions evaluate now(). The C API hands out an expression only as an argument of a function
 * that is being bound, so there is a function for just that. */
static bool capture_now(duckdb_connection connection, struct database *database)
{
    duckdb_scalar_function function = duckdb_create_scalar_function();
    duckdb_scalar_function_set_name(function, "lookupd_internal");
    duckdb_logical_type type = duckdb_create_logical_type(DUCKDB_TYPE_TIMESTAMP_TZ);
    duckdb_scalar_function_add_parameter(function, type);
    duckdb_scalar_function_set_return_type(function, type);
    duckdb_destroy_logical_type(&type);
    duckdb_scalar_function_set_extra_info(function, database_retain(database), database_release);
    duckdb_scalar_function_set_bind(function, keep_argument);
    duckdb_scalar_function_set_function(function, refuse);
    duckdb_scalar_function_set_volatile(function);
    duckdb_register_scalar_function(connection, function);
    duckdb_destroy_scalar_function(&function);

    /* The full names pass over any macro of the user's that has the same name. */
    duckdb_prepared_statement statement;
    duckdb_prepare(connection, "SELECT system.main.lookupd_internal(system.main.now())",
                   &statement);
    duckdb_destroy_prepare(&statement);
    return database->now;
}

static bool load(duckdb_database host, struct error *err)
{
    duckdb_connection connection;
    if (duckdb_connect(host, &connection) != DuckDBSuccess)
        return error_set(err, ERROR_INTERNAL, "cannot connect to the database");
    struct database *database = database_create(err);
    bool loaded =
        database && ((capture_now(connection, database) && scalars_register(connection, database) &&
                      rows_register(connection, database)) ||
                     error_set(err, ERROR_INTERNAL, "DuckDB refuses to register the functions"));
    if (database)
        database_release(database);
    duckdb_disconnect(&connection);
    return loaded;
}

DUCKDB_CAPI_ENTRY_VISIBILITY bool lookupd_init_c_api(duckdb_extension_info info,
                                                     struct duckdb_extension_access *access);

bool lookupd_init_c_api(duckdb_extension_info info, struct duckdb_extension_access *access)
{
    /* Where either of these is missing, DuckDB has set its own error. */
    const void *api = access->get_api(info, "v1.2.0");
    duckdb_database *host = access->get_database(info);
    if (!api || !host)
        return false;
    struct error err;
    if (api_adopt(api, &err) && load(*host, &err))
        return true;
    access->set_error(info, error_for_duckdb(&err));
    return false;
}
