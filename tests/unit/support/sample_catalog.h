/* A real catalog in a temporary folder. Its table "t" has had two versions, and "u" one. */
#pragma once

#include "daemon/catalog/catalog.h"

struct catalog *sample_catalog_open(void);
void sample_catalog_close(struct catalog *catalog);

/* A JSON array of this many baskets, each of four keys for "t". The caller frees it. */
char *sample_batch(size_t baskets);
