/* The actions that the table of routes in api.c names, and what they share, by defining file. */
#pragma once

#include "daemon/api/call.h"

/* queries.c */
extern const struct action lookup_action, batch_action, several_action, reverse_action,
    export_action, fetch_action, columns_action, diff_action, key_history_action, segments_action,
    audience_action, report_action;

/* sharing.c */
extern const struct action share_action;

/* tables.c */
extern const struct action tables_action, status_action, versions_action, misses_action;

/* Reading a status may block, so these are for workers. The second lends `respond` those of all
 * tables that the token covers. */
typedef enum call_step statuses_responder(struct call *call, const struct table_status *statuses,
                                          size_t count);
enum call_step tables_respond_status(struct call *call, struct table *table, int http_status);
enum call_step tables_respond_from_all(struct call *call, statuses_responder *respond);

/* admin.c */
extern const struct action token_action, drop_action, reload_action, pin_action, unpin_action,
    erase_action;

/* definitions.c */
extern const struct action define_action, definition_action, inspect_action;

/* health.c, metrics.c */
extern const struct action alive_action, ready_action, health_action, metrics_action;

/* Whether /v1/health lists a problem for the table. */
bool health_is_degraded(const struct table_status *status, int64_t now);

/* assets.c */
extern const struct action console_action, openapi_action;
