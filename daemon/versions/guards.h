/* The checks that hold back a version which is well-formed but looks like an accident. */
#pragma once

#include "daemon/build/build.h"
#include "daemon/state/history.h"

/* Whether the guards compare a version loaded under these settings with the history's newest. */
bool guards_compare(const struct table_settings *settings, const struct history *history);

/* `last` is the newest version's image, or NULL if it is lost. Fails with ERROR_HELD_BACK. */
bool guards_pass(const struct table_settings *settings, const struct history *history,
                 const struct image *last, const struct image *image, const struct built *built,
                 struct error *err);
