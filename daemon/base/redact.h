/*
 * Keeps the values of the environment variables that a config names out of logs, statuses and
 * errors, by putting ${NAME} back in their place. For any thread. What is added stays, which is
 * bounded because the environment of a process does not change.
 */
#pragma once

#include "proto/buffer.h"

/* `value` is the variable's, or another spelling in which a message may show it. */
bool redact_add(const char *name, struct text value, struct error *err);

void redact_append(struct buffer *out, struct text text);
void redact_error(struct error *err);
