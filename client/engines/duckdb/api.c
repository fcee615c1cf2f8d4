/*
 * One version a query takes the functions around binding. DuckDB has had them since 1.4, but their
 * places in the table moved twice before it froze them in 1.5.6. Taking each from its place lets
 * one file load into every 1.4 and 1.5, also into a program that exports no symbols.
 */
#include "client/engines/duckdb/api.h"

#include <pthread.h>
#include <stdlib.h>

duckdb_ext_api_v1 duckdb_ext_api;

/* name, then its place from 1.4.0, from 1.5.0, and from 1.5.2 on */
#define MOVED_FUNCTIONS(X)                                                                         \
    X(duckdb_destroy_error_data, 416, 469, 469)                                                    \
    X(duckdb_destroy_expression, 420, 473, 473)                                                    \
    X(duckdb_expression_fold, 423, 476, 476)                                                       \
    X(duckdb_client_context_get_connection_id, 424, 499, 500)                                      \
    X(duckdb_destroy_client_context, 425, 500, 501)                                                \
    X(duckdb_scalar_function_set_bind, 435, 510, 511)                                              \
    X(duckdb_scalar_function_bind_set_error, 436, 511, 512)                                        \
    X(duckdb_scalar_function_get_client_context, 437, 512, 513)                                    \
    X(duckdb_scalar_function_set_bind_data, 438, 513, 514)                                         \
    X(duckdb_scalar_function_get_bind_data, 439, 514, 515)                                         \
    X(duckdb_scalar_function_bind_get_extra_info, 440, 515, 516)                                   \
    X(duckdb_scalar_function_bind_get_argument, 442, 517, 518)                                     \
    X(duckdb_scalar_function_set_bind_data_copy, 443, 518, 519)                                    \
    X(duckdb_table_function_get_client_context, 445, 530, 531)

#define RELEASE(major, minor, patch) ((major)*1000000L + (minor)*1000L + (patch))

/* Of "v1.5.2", or "v1.5.2-dev7". */
static long release_number(const char *name)
{
    long parts[3] = {0};
    char *rest = (char *)name;
    for (size_t i = 0; i < COUNT_OF(parts) && *rest; i++)
        parts[i] = strtol(rest + 1, &rest, 10);
    return RELEASE(parts[0], parts[1], parts[2]);
}

static bool fill_table(void *const *host, struct error *err)
{
    /* The stable members end where this one begins. */
    memcpy(&duckdb_ext_api, host, (size_t)((char *)&duckdb_row_count - (char *)&duckdb_ext_api));
    long release = release_number(duckdb_library_version());
    /* From 2.0 on, now() is a constant once it is bound. A session could then not tell the runs of
     * a prepared statement apart, and would keep its first version for ever. */
    if (release < RELEASE(1, 4, 0) || release >= RELEASE(2, 0, 0))
        return error_set(err, ERROR_BAD_CONFIG, "needs DuckDB 1.4 or 1.5, and this is %s",
                         duckdb_library_version());
    int layout = (release >= RELEASE(1, 5, 0)) + (release >= RELEASE(1, 5, 2));
#define X(name, ...) name = (__typeof__(name))host[(const int[]){__VA_ARGS__}[layout]];
    MOVED_FUNCTIONS(X)
#undef X
    return true;
}

bool api_adopt(const void *host, struct error *err)
{
    /* Each database of a process loads the extension, maybe while another one uses it. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool filled;
    pthread_mutex_lock(&lock);
    bool usable = filled = filled || fill_table(host, err);
    pthread_mutex_unlock(&lock);
    return usable;
}
