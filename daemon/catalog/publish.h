/* Changing which version a table serves. */
#pragma once

#include "daemon/catalog/entry.h"
#include "daemon/catalog/load.h"

/*
 * Makes what was loaded the table's newest version, if the guards pass it, and serves it unless
 * another is pinned. Takes the mark and the file names if it succeeds.
 */
bool publish_loaded(struct table *entry, const struct table_settings *settings,
                    struct loaded *loaded, struct error *err);

/* The rest runs under `changing`. */

/* The version's image, held and fit for event loops to read; opened from disk if need be. */
struct version_image *publish_prepare(struct table *entry, struct kept *kept, struct error *err);

/* Serves `image` from now on. Cannot fail. */
void publish_swap(struct table *entry, struct kept *kept, struct version_image *image);

/* A poll has shown that the snapshot which the table started with is the source's latest. */
void publish_confirm(struct table *entry, bool is_unchanged);

/* Under `lock`, after the pin or the newest version has changed. */
void publish_note_pin(struct table *entry, int64_t now);
