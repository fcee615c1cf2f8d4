/* Doing one thing on every daemon named, and comparing the tables' statuses that come back. */
#pragma once

#include "client/ctl/remote.h"

struct fleet_task {
    /* Returns an array of statuses, or NULL once it has reported why not. */
    json_t *(*ask)(struct ctl_remote *remote, const struct verb_call *call, void *context);
    void *context;
    struct lookup_options defaults;
    bool fail_on_table_error;
};

/* Prints the statuses. Fails if a daemon did, or if they serve different tables or versions. */
int fleet_run(const struct verb_call *call, const struct fleet_task *task);

/* Sends the request that remote_aim has set up, and wraps the status in its answer in an array. */
json_t *fleet_ask_table(struct ctl_remote *remote, const char *method, const json_t *body);
