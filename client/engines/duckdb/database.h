/* What the extension keeps for one database: its clients of the daemon, and its sessions. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "client/engines/duckdb/api.h"
#include "client/lookup.h"
#include "proto/buffer.h"

struct database {
    atomic_size_t references;
    duckdb_expression now; /* SQL's now(), set while the extension loads */
    pthread_mutex_t lock;  /* for the two lists, and for the sessions' references */
    struct worker *idle_workers;
    struct session *sessions;
};

/* A client and its scratch space, lent to one thread at a time. */
struct worker {
    struct worker *next;
    struct lookup_client *client;
    struct buffer scratch;
    struct buffer table, column; /* the names in a struct lookup_query */
    bool has_answered, lost_daemon;
};

struct database *database_create(struct error *err);
struct database *database_retain(struct database *database);
/* Untyped, since DuckDB calls it. */
void database_release(void *object);

struct worker *worker_borrow(struct database *database, struct error *err);
/* Takes NULL too. */
void worker_return(struct database *database, struct worker *worker);

/* Whether a call of the worker's client gave LOOKUP_OK. */
bool worker_check(struct worker *worker, enum lookup_status status, struct error *err);
