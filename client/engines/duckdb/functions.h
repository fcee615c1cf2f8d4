/* Each registers SQL functions through a connection to the database that loads the extension. */
#pragma once

#include "client/engines/duckdb/database.h"

bool scalars_register(duckdb_connection connection, struct database *database);
bool rows_register(duckdb_connection connection, struct database *database);

/* Says in a message where it comes from, among a query's other errors. */
static inline const char *error_for_duckdb(struct error *err)
{
    error_prepend(err, "lookupd");
    return err->message;
}
