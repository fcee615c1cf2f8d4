/* Whether a local file is still open for writing. */
#pragma once

#include "daemon/source/files/file_source.h"
#include "daemon/source/local/watch.h"

/* Also adds the watch that later calls need. For `at_rest`, see `find_writers` in file_source.h. */
enum writer_state writer_of(const char *path, bool at_rest, struct watches *watches);
