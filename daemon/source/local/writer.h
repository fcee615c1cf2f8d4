/* Whether a local file is still open for writing. */
#pragma once

#include "daemon/source/local/watch.h"
#include "daemon/source/store.h"

/* It adds the watch that a later answer needs. For `at_rest`, see `find_writers` in store.h. */
enum writer writer_of(const char *path, bool at_rest, struct watches *watches);
