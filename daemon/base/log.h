/* The log: one line on standard error for each event, with line breaks escaped. For any thread. */
#pragma once

#include "proto/error.h"

enum log_level { LEVEL_ERROR, LEVEL_WARNING, LEVEL_INFO };

void log_use_json(bool json);
void log_set_quiet(bool quiet);

/* `table` may be NULL. */
void log_event(enum log_level level, const char *table, const char *format, ...) PRINTF_LIKE(3, 4);
