/* Finding a version by its id or by when it served, in memory or on disk. */
#pragma once

#include "daemon/catalog/entry.h"
#include "daemon/catalog/snapshot.h"

/* Held. ERROR_VERSION_GONE if it is not kept. */
struct version_image *recall_image(struct table *entry, const char *id, struct error *err);

/* A new mapping. If the file is lost or damaged, notes that: ERROR_VERSION_GONE. */
struct version_image *recall_snapshot(struct table *entry, const char *id, enum snapshot_use use,
                                      struct error *err);

/* Under `lock`: for a while, asking for this version starts no poll. */
void recall_note_dropped(struct table *entry, const char *id);

/* Sets ERROR_VERSION_GONE. False. */
bool recall_is_gone(struct text id, struct error *err);
