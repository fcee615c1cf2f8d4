#include <stdlib.h>

#include "daemon/versions/private.h"
#include "proto/timestamp.h"

enum { INTERVAL_MS = 1000, HEARTBEAT_MS = 60 * 1000 };

static int64_t run_periodically(struct job *job)
{
    struct repository *repository = CONTAINER_OF(job, struct repository, job);
    lock_take(&repository->lock);
    retention_run(repository, 0);
    lock_release(&repository->lock);
    int64_t now = monotonic_ms();
    if (now - repository->heartbeat_at >= HEARTBEAT_MS) {
        repository->heartbeat_at = now;
        state_dir_heartbeat(repository->state, timestamp_now());
    }
    return (now / INTERVAL_MS + 1) * INTERVAL_MS;
}

struct repository *repository_create(struct state_dir *state, struct epochs *epochs,
                                     struct scheduler *scheduler, struct error *err)
{
    struct repository *repository = allocate(sizeof *repository, err);
    if (!repository)
        return NULL;
    *repository = (struct repository){state, epochs, scheduler, .job.run = run_periodically,
                                      .heartbeat_at = monotonic_ms()};
    lock_init(&repository->lock);
    return repository;
}

struct used_folders {
    struct state_dir *state;
    struct buffer paths; /* const char *, sorted */
    size_t count;
};

static void close_if_orphan(const char *folder, void *context)
{
    struct used_folders *used = context;
    bool is_used = used->count && bsearch(&folder, used->paths.data, used->count, sizeof folder,
                                          name_compare_pointers);
    if (!is_used && !ledger_close_orphan(folder, used->state->ran_until))
        used->state->ledgers_behind++;
}

bool repository_start(struct repository *repository, struct error *err)
{
    struct used_folders used = {.state = repository->state};
    struct versions *table;
    lock_take(&repository->lock);
    LIST_FOREACH(table, &repository->tables, link)
    if (table->folder)
        buffer_append(&used.paths, &table->folder, sizeof table->folder);
    lock_release(&repository->lock);
    bool listed = !used.paths.failed;
    used.count = used.paths.size / sizeof(char *);
    if (listed && used.count)
        qsort(used.paths.data, used.count, sizeof(char *), name_compare_pointers);
    if (listed) {
        state_dir_visit(repository->state, close_if_orphan, &used);
        scheduler_add(repository->scheduler, &repository->job);
    }
    buffer_free(&used.paths);
    return listed || error_no_memory(err);
}

void repository_set_budget(struct repository *repository, uint64_t history_bytes)
{
    repository->budget = history_bytes;
}

void repository_free(struct repository *repository)
{
    if (!repository)
        return;
    scheduler_remove(repository->scheduler, &repository->job);
    INVARIANT(LIST_EMPTY(&repository->tables));
    free(repository);
}
