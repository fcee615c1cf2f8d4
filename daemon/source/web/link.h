/* The Link header (RFC 8288). */
#pragma once

#include "proto/text.h"

/* The target of the first link in a header's value that has this relation to the reply. */
bool link_find(struct text header, const char *relation, struct text *target);
