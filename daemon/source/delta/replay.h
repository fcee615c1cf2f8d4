/* Reads a Delta table's log, with the readers that its rows go through too. */
#pragma once

#include "daemon/source/delta/actions.h"
#include "daemon/source/files/file_source.h"

/* Brings `state` to the newest version in `log`, and finishes it. */
bool replay_log(struct file_source *files, const struct fetch *fetch, const struct listing *log,
                struct delta_state *state, struct error *err);
