/* The findings of an inspection, for a person to read. */
#pragma once

#include <jansson.h>

#include "proto/buffer.h"

/* Ends with a config that has the proposed table under `name`. */
void inspection_report(const json_t *findings, struct text name, struct buffer *out);
