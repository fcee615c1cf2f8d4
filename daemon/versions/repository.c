#include <stdlib.h>

#include "daemon/versions/private.h"
#include "proto/timestamp.h"

enum { INTERVAL_MS = 1000, HEARTBEAT_MS = 60 * 1000 };

static int64_t run_periodically(struct job *job)
{
    struct repository *repository = CONTAINER_OF(job, struct repository, job);
    lock_take(&repository->lock);
    retention_run(repository);
    lock_release(&repository->lock);
    int64_t now = monotonic_ms();
    /* After a step of the clock, the next start needs to know of it to mend the timelines. */
    struct clock_reading time = clock_read(&repository->state->clock);
    int64_t lead = time.now - time.trusted;
    if (now - repository->heartbeat_at >= HEARTBEAT_MS ||
        llabs(lead - repository->heartbeat_lead) > CLOCK_JITTER_MS) {
        repository->heartbeat_at = now;
        repository->heartbeat_lead = lead;
        state_dir_heartbeat(repository->state, time);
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

bool repository_start(struct repository *repository, struct error *err)
{
    struct state_dir *state = repository->state;
    struct buffer used = {0}; /* the paths of the tables' folders */
    struct versions *table;
    lock_take(&repository->lock);
    LIST_FOREACH (table, &repository->tables, link)
        if (table->folder)
            buffer_append(&used, &table->folder, sizeof table->folder);
    lock_release(&repository->lock);
    if (used.failed) {
        buffer_free(&used);
        return error_no_memory(err);
    }
    size_t count = used.size / sizeof(char *);
    if (count)
        qsort(used.data, count, sizeof(char *), name_compare_pointers);
    struct state_dir_walk walk = {0};
    for (const char *folder; (folder = state_dir_next_folder(state, &walk));)
        if (!count || !bsearch(&folder, used.data, count, sizeof folder, name_compare_pointers))
            state->ledgers_behind +=
                !ledger_close_orphan(folder, state->ran_until, clock_read(&state->clock));
    buffer_free(&used);
    scheduler_add(repository->scheduler, &repository->job);
    return true;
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
