/* ${NAME} in the strings of a config file stands for an environment variable, and $${ for ${. */
#pragma once

#include <jansson.h>

#include "proto/error.h"

/* Changes all strings in `value`, but no member's name. The values are redacted from then on. */
bool variables_expand(json_t *value, struct error *err);
