/* Reads one table's settings from its JSON object, checks them and fills in the defaults. */
#pragma once

#include "daemon/settings/known.h"

/* `confined` is for a table defined over HTTP. One reference. */
struct table_settings *table_settings_read(const struct config *config, const char *name,
                                           json_t *definition, bool confined, struct error *err);

/* Sets `digests` and the source's `identity`. */
bool table_settings_digest(struct table_settings *table, struct error *err);
