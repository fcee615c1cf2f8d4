/*
 * Loads tables on trial: in a catalog of their own, with a state directory that is removed
 * afterwards. So a trial takes every step that a real load takes, and leaves nothing behind.
 */
#pragma once

#include "daemon/catalog/catalog.h"

struct trial {
    const struct settings *settings; /* for all but the tables */
    struct table_settings **tables;  /* which nobody else uses, since the trial changes them */
    size_t table_count;
    const char *parent; /* the folder in which its state directory is made */

    /* Asked every few milliseconds. False ends the trial with ERROR_CANCELLED. */
    bool (*is_wanted)(struct trial *trial);
    /* Called for each table in turn. `failure` is NULL if it has loaded. */
    void (*see_result)(struct trial *trial, const struct table_status *status,
                       const struct error *failure);
};

/* Blocks until each table's first poll has ended. False if the trial itself could not be run. */
bool trial_run(struct trial *trial, struct error *err);
