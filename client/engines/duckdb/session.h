/* One connection of DuckDB, and the versions that its running query uses. */
#pragma once

#include "client/engines/duckdb/database.h"

/* For a function that is being bound. It takes over `context`, and lasts while a plan holds it. */
struct session *session_bind(struct database *database, duckdb_client_context context,
                             struct error *err);
/* These two are untyped, since DuckDB calls them. */
void *session_retain(void *object);
void session_release(void *object);

/* Fills in the version of `query->table` that the running query uses. Any thread may call it. */
bool session_pin(struct session *session, struct worker *worker, struct lookup_query *query,
                 struct error *err);
