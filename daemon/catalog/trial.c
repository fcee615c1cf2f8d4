#include "daemon/catalog/trial.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"

enum { LOOK_MICROSECONDS = 10000 };

static void report(struct trial *trial, const struct table_status *status)
{
    struct error failure = status->error;
    if (failure.code == ERROR_NONE)
        error_format(&failure, ERROR_TABLE_NOT_READY, "%s",
                     status->waiting[0] ? status->waiting : "the source has nothing to load yet");
    trial->see_result(trial, status, status->versions.serving ? NULL : &failure);
}

static bool await_first_poll(struct trial *trial, struct table *table, struct error *err)
{
    struct table_status status;
    while (table_status(table, &status, err)) {
        bool has_ended = status.checked_at;
        if (has_ended)
            report(trial, &status);
        table_status_release(&status);
        if (!trial->is_wanted(trial))
            return error_set(err, ERROR_CANCELLED, "the trial was stopped");
        if (has_ended)
            return true;
        usleep(LOOK_MICROSECONDS);
    }
    return false;
}

static bool run_in(struct trial *trial, const char *folder, struct error *err)
{
    struct settings *settings =
        settings_for_trial(trial->settings, trial->tables, trial->table_count, folder, err);
    struct catalog *catalog = settings ? catalog_open(settings, err) : NULL;
    bool done = catalog;
    for (size_t i = 0; done && i < trial->table_count; i++)
        done = await_first_poll(trial, catalog_find(catalog, text_of(trial->tables[i]->name)), err);
    if (catalog)
        catalog_close(catalog);
    settings_release(settings);
    return done;
}

bool trial_run(struct trial *trial, struct error *err)
{
    for (size_t i = 0; i < trial->table_count; i++) {
        trial->tables[i]->publish = NULL;
        trial->tables[i]->source.settle_ms = 0;
    }
    char *folder = path_join(trial->parent, "lookupd-trial-XXXXXX");
    if (!folder)
        return error_no_memory(err);
    bool done = mkdtemp(folder) || error_set(err, ERROR_DISK, "cannot make a folder in %s: %s",
                                             trial->parent, strerror(errno));
    if (done) {
        done = run_in(trial, folder, err);
        directory_remove(folder, &(struct error){0});
    }
    free(folder);
    return done;
}
