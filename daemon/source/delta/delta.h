/* Polls a folder or prefix that is a Delta table. */
#pragma once

#include "daemon/source/files/file_source.h"

bool delta_is_cursor(const char *cursor);

/* Whether a folder's listing shows a log at its top. */
bool delta_is_table(const struct listing *listing);

enum fetch_result delta_fetch(struct file_source *files, struct fetch *fetch, struct error *err);
