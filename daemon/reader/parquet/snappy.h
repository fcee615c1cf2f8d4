/* Snappy's raw format, as in a page. */
#pragma once

#include "daemon/reader/parquet/wire.h"

/* False unless `stored` is sound and holds exactly `size` bytes. PAGE_PADDING more bytes are read
 * past it, and written past those. */
bool snappy_inflate(struct text stored, char *out, size_t size);
