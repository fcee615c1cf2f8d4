#include "client/engines/duckdb/database.h"

#include <stdlib.h>

struct database *database_create(struct error *err)
{
    struct database *database = allocate(sizeof *database, err);
    if (database)
        *database = (struct database){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return database;
}

struct database *database_retain(struct database *database)
{
    atomic_fetch_add(&database->references, 1);
    return database;
}

static void worker_free(struct worker *worker)
{
    lookup_close(worker->client);
    buffer_free(&worker->scratch);
    buffer_free(&worker->table);
    buffer_free(&worker->column);
    free(worker);
}

static void free_workers(struct worker *first)
{
    while (first) {
        struct worker *next = first->next;
        worker_free(first);
        first = next;
    }
}

void database_release(void *object)
{
    struct database *database = object;
    if (atomic_fetch_sub(&database->references, 1) > 1)
        return;
    free_workers(database->idle_workers);
    duckdb_destroy_expression(&database->now);
    free(database);
}

/* An empty variable counts as unset. */
static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static struct worker *worker_create(struct error *err)
{
    struct worker *worker = allocate(sizeof *worker, err);
    if (!worker)
        return NULL;
    worker->client = lookup_open(&(struct lookup_options){
        .url = setting("LOOKUP_URL"),
        .token = setting("LOOKUP_TOKEN"),
        .token_file = setting("LOOKUP_TOKEN_FILE"),
    });
    /* Like a wrong option, a failure here is reported by the first request. */
    lookup_use_tls(worker->client, &(struct lookup_tls){
                                       .ca_file = setting("LOOKUP_CA_FILE"),
                                       .certificate_file = setting("LOOKUP_CERT_FILE"),
                                       .key_file = setting("LOOKUP_KEY_FILE"),
                                   });
    return worker;
}

struct worker *worker_borrow(struct database *database, struct error *err)
{
    pthread_mutex_lock(&database->lock);
    struct worker *worker = database->idle_workers;
    if (worker)
        database->idle_workers = worker->next;
    pthread_mutex_unlock(&database->lock);
    return worker ?: worker_create(err);
}

void worker_return(struct database *database, struct worker *worker)
{
    if (!worker)
        return;
    bool start_afresh = worker->lost_daemon;
    pthread_mutex_lock(&database->lock);
    worker->next = database->idle_workers;
    database->idle_workers = start_afresh ? NULL : worker;
    pthread_mutex_unlock(&database->lock);
    /* New clients read the environment and the token's file again, which may have been mended. */
    if (start_afresh)
        free_workers(worker);
}

bool worker_check(struct worker *worker, enum lookup_status status, struct error *err)
{
    worker->has_answered |= status == LOOKUP_OK;
    if (status == LOOKUP_OK)
        return true;
    worker->lost_daemon =
        status == LOOKUP_UNREACHABLE || status == LOOKUP_DENIED || !worker->has_answered;
    return error_set(err, ERROR_BAD_REQUEST, "%s", lookup_error(worker->client));
}
