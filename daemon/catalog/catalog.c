/* The catalog's life, and what event loops ask of it. */
#include "daemon/catalog/inside.h"

#include <stdlib.h>

#include "daemon/base/machine.h"
#include "daemon/catalog/restore.h"
#include "daemon/catalog/retention.h"
#include "proto/timestamp.h"

enum { TIDY_INTERVAL_MS = 1000 };

struct roster *catalog_hold_roster(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    struct roster *roster = catalog->roster;
    roster->holders++;
    pthread_mutex_unlock(&catalog->lock);
    return roster;
}

static void make_room(struct services *services, uint64_t bytes)
{
    struct catalog *catalog = CONTAINER_OF(services, struct catalog, services);
    struct roster *roster = catalog_hold_roster(catalog);
    pthread_mutex_lock(&catalog->tidying);
    retention_run(roster, &services->state, bytes);
    pthread_mutex_unlock(&catalog->tidying);
    roster_release(roster);
}

static int64_t tidy(struct job *job)
{
    struct services *services = &CONTAINER_OF(job, struct catalog, tidy_job)->services;
    make_room(services, 0);
    state_dir_heartbeat(&services->state, timestamp_now());
    return (monotonic_ms() / TIDY_INTERVAL_MS + 1) * TIDY_INTERVAL_MS;
}

static void tend_if_orphan(const char *folder, void *context)
{
    struct catalog *catalog = context;
    const struct roster *roster = catalog->roster;
    for (size_t i = 0; i < roster->count; i++) {
        const char *taken = roster->members[i].entry->folder;
        if (taken && strcmp(taken, folder) == 0)
            return;
    }
    restore_tend_orphan(&catalog->services.state, folder);
}

static bool start_services(struct services *services, const struct settings *settings,
                           struct error *err)
{
    services->cores = machine_usable_cores();
    services->make_room = make_room;
    slots_init(&services->slots, services->cores);
    if (!state_dir_open(&services->state, settings, err))
        return false;
    if (!epochs_start(&services->epochs, (unsigned)settings->threads, err))
        goto close_state;
    services->scheduler = scheduler_start(err);
    if (services->scheduler)
        return true;
    epochs_stop(&services->epochs);
close_state:
    state_dir_close(&services->state, 0);
    return false;
}

static void catalog_free(struct catalog *catalog, int64_t served_until)
{
    scheduler_stop(catalog->services.scheduler);
    roster_release(catalog->roster);
    epochs_stop(&catalog->services.epochs);
    state_dir_close(&catalog->services.state, served_until);
    definitions_free(&catalog->definitions);
    free(catalog);
}

struct catalog *catalog_open(struct settings *settings, struct error *err)
{
    struct catalog *catalog = calloc(1, sizeof *catalog);
    if (!catalog) {
        (void)error_no_memory(err);
        return NULL;
    }
    pthread_mutex_init(&catalog->editing, NULL);
    pthread_mutex_init(&catalog->tidying, NULL);
    pthread_mutex_init(&catalog->lock, NULL);
    if (!start_services(&catalog->services, settings, err)) {
        free(catalog);
        return NULL;
    }
    if (!definitions_read(&catalog->definitions, &catalog->services.state, err) ||
        !catalog_configure(catalog, settings, err)) {
        catalog_free(catalog, 0);
        return NULL;
    }
    state_dir_visit(&catalog->services.state, tend_if_orphan, catalog);
    catalog->tidy_job.run = tidy;
    scheduler_add(catalog->services.scheduler, &catalog->tidy_job);
    return catalog;
}

void catalog_stop(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    catalog->stopping = true;
    const struct roster *roster = catalog->roster;
    for (size_t i = 0; i < roster->count; i++)
        entry_stop(roster->members[i].entry);
    pthread_mutex_unlock(&catalog->lock);
}

void catalog_close(struct catalog *catalog)
{
    int64_t served_until = timestamp_now();
    catalog_stop(catalog);
    scheduler_remove(catalog->services.scheduler, &catalog->tidy_job);
    const struct roster *roster = catalog->roster;
    for (size_t i = 0; i < roster->count; i++)
        entry_retire(roster->members[i].entry, false);
    catalog_free(catalog, served_until);
}

void catalog_enter(struct catalog *catalog, unsigned loop)
{
    epoch_enter(&catalog->services.epochs, loop);
}

void catalog_leave(struct catalog *catalog, unsigned loop)
{
    epoch_leave(&catalog->services.epochs, loop);
}

const struct settings *catalog_settings(const struct catalog *catalog)
{
    const struct roster *roster = catalog->roster;
    return roster->settings;
}

struct table *catalog_find(const struct catalog *catalog, struct text name)
{
    const struct member *member = roster_find(catalog->roster, name);
    return member ? member->entry : NULL;
}

bool catalog_ready(const struct catalog *catalog)
{
    const struct roster *roster = catalog->roster;
    int64_t now = monotonic_ms();
    for (const struct member *member = roster->members; member < roster->members + roster->count;
         member++)
        if (member->settings->required &&
            (!member->entry->serving || now < member->entry->awaited_until))
            return false;
    return true;
}
