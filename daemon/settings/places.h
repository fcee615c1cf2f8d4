/* The settings `publish` and `follow`, each of which names a place: a folder or an S3 prefix. */
#pragma once

#include "daemon/settings/known.h"

/*
 * Checks both, and ends each in a slash. A follower's place becomes its source's URL, so that it is
 * confined, identified and shown as any source is. `state_dir` may be NULL.
 */
bool places_complete(struct table_settings *table, json_t *definition, const char *state_dir,
                     struct settings_arena *arena, struct error *err);

/* How the table reaches its `publish` place. It borrows from the table. */
struct source_options places_publish_options(const struct table_settings *table);
