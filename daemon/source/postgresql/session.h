/* One connection to PostgreSQL, whose every wait can time out or be cancelled. */
#pragma once

#include <libpq-fe.h>

#include "daemon/source/source.h"

struct pg_session {
    const struct source_options *options;
    const atomic_bool *cancelled;
    PGconn *connection;
};

/* Whatever the outcome, the caller closes the session. */
bool pg_session_connect(struct pg_session *session, struct error *err);

typedef bool session_row(void *context, struct text first_column, struct error *err);

/* Runs one statement and streams its rows to `on_row`, which may be NULL. */
bool pg_session_run(struct pg_session *session, const char *statement, session_row *on_row,
                    void *context, struct error *err);

/* The same for a user's query, each of whose rows comes as a JSON object. */
bool pg_session_query(struct pg_session *session, const char *query, session_row *on_row,
                      void *context, struct error *err);

void pg_session_close(struct pg_session *session);
