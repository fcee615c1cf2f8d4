/* Names with dots, which are the member of that very name or else a path into nested objects. */
#pragma once

#include "proto/json_scan.h"

/* Whether `path` leads into the member `name`. Then `rest` is what follows the dot. */
bool json_path_enters(struct text path, struct text name, struct text *rest);

/* In well-formed JSON. `scratch` needs room for its text, and is left as it was. */
bool json_path_find(struct text object, struct text path, struct scanned *found,
                    const struct buffer *scratch);
