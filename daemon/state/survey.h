/* What a table's folder holds, as found at the start. These calls block. */
#pragma once

#include "daemon/state/history.h"

/*
 * Notes which versions have a snapshot and which layers those list, and removes the files that a
 * crash left unfinished. An intact snapshot that the history lacks is added, as if it had stopped
 * serving `now`. Fails only without memory.
 */
bool survey_folder(const char *folder, struct history *history, int64_t now, struct error *err);

/* Removes every snapshot and layer. */
void survey_remove_all(const char *folder);
