/*
 * DuckDB does not tell an extension when a query starts or ends. But a connection runs one query at
 * a time, and two things show that it has gone on to the next: one of our functions is bound, which
 * comes before any of a query runs; or now(), the start of the transaction, has another value, as
 * it has when a prepared statement runs again without being bound again. Either drops the pins.
 *
 * The lifetime of a thread's state would not do: there is none between two pipelines of a query.
 */
#include "client/engines/duckdb/session.h"

#include <stdlib.h>

struct pin {
    struct pin *next;
    char version[LOOKUP_VERSION_SIZE];
    struct error failure; /* so that the other threads do not each wait for the same in turn */
    char table[];
};

struct session {
    struct session *next;
    size_t references;
    struct database *database;
    idx_t connection_id;
    duckdb_client_context context;

    pthread_mutex_t lock; /* for the rest */
    int64_t transaction_start;
    struct pin *pins;
};

static void drop_pins(struct session *session)
{
    while (session->pins) {
        struct pin *pin = session->pins;
        session->pins = pin->next;
        free(pin);
    }
}

/* The link that holds that connection's session, or the null one at the end. */
static struct session **find_link(struct database *database, idx_t connection_id)
{
    struct session **link = &database->sessions;
    while (*link && (*link)->connection_id != connection_id)
        link = &(*link)->next;
    return link;
}

struct session *session_bind(struct database *database, duckdb_client_context context,
                             struct error *err)
{
    idx_t connection_id = duckdb_client_context_get_connection_id(context);
    pthread_mutex_lock(&database->lock);
    struct session **link = find_link(database, connection_id);
    if (!*link && (*link = allocate(sizeof **link, err))) {
        **link = (struct session){.database = database_retain(database),
                                  .connection_id = connection_id,
                                  .context = context,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
        context = NULL;
    }
    struct session *session = *link;
    if (session)
        session->references++;
    pthread_mutex_unlock(&database->lock);
    duckdb_destroy_client_context(&context);

    if (session) {
        pthread_mutex_lock(&session->lock);
        drop_pins(session);
        pthread_mutex_unlock(&session->lock);
    }
    return session;
}

void *session_retain(void *object)
{
    struct session *session = object;
    pthread_mutex_lock(&session->database->lock);
    session->references++;
    pthread_mutex_unlock(&session->database->lock);
    return session;
}

void session_release(void *object)
{
    struct session *session = object;
    struct database *database = session->database;
    pthread_mutex_lock(&database->lock);
    bool unused = --session->references == 0;
    if (unused)
        *find_link(database, session->connection_id) = session->next;
    pthread_mutex_unlock(&database->lock);
    if (!unused)
        return;
    drop_pins(session);
    duckdb_destroy_client_context(&session->context);
    free(session);
    database_release(database);
}

static bool read_transaction_start(const struct session *session, int64_t *start, struct error *err)
{
    duckdb_value now = NULL;
    duckdb_error_data failure =
        duckdb_expression_fold(session->context, session->database->now, &now);
    duckdb_destroy_error_data(&failure);
    if (!now)
        return error_set(err, ERROR_INTERNAL, "DuckDB does not tell when the transaction began");
    *start = duckdb_get_timestamp_tz(now).micros;
    duckdb_destroy_value(&now);
    return true;
}

static const struct pin *find_or_add_pin(struct session *session, struct worker *worker,
                                         const char *table, struct error *err)
{
    for (const struct pin *pin = session->pins; pin; pin = pin->next)
        if (!strcmp(pin->table, table))
            return pin;
    size_t size = strlen(table) + 1;
    struct pin *pin = allocate(sizeof *pin + size, err);
    if (!pin)
        return NULL;
    memcpy(pin->table, table, size);
    struct lookup_query query = {.table = table};
    if (worker_check(worker, lookup_pin(worker->client, &query), &pin->failure))
        memcpy(pin->version, query.version, sizeof pin->version);
    pin->next = session->pins;
    return session->pins = pin;
}

bool session_pin(struct session *session, struct worker *worker, struct lookup_query *query,
                 struct error *err)
{
    int64_t start;
    if (!read_transaction_start(session, &start, err))
        return false;
    pthread_mutex_lock(&session->lock);
    if (start != session->transaction_start)
        drop_pins(session);
    session->transaction_start = start;
    const struct pin *pin = find_or_add_pin(session, worker, query->table, err);
    bool pinned = pin && !pin->failure.code;
    if (pinned)
        memcpy(query->version, pin->version, sizeof query->version);
    else if (pin)
        *err = pin->failure;
    pthread_mutex_unlock(&session->lock);
    return pinned;
}
