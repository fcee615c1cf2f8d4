/* Statuses, for the routes that are made of them. All of it is for workers. */
#pragma once

#include "daemon/api/call.h"

const char *tables_state_name(enum table_state state);

enum call_step tables_respond_status(struct call *call, struct table *table, int http_status);

typedef enum call_step statuses_responder(struct call *call, const struct table_status *statuses,
                                          size_t count);

/* Lends every table's status to `respond`. */
enum call_step tables_respond_from_all(struct call *call, statuses_responder *respond);
