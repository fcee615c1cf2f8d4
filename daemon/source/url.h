/* Takes apart a URL of any scheme by its spelling, even one that is unknown or does not parse. */
#pragma once

#include "proto/text.h"

/* Without password, query or fragment; a path stays whole. To be freed; NULL without memory. */
char *url_without_secrets(const char *url);

/* The path of a file:/// URL. Anything else is returned as it is. */
const char *url_without_file_scheme(const char *url);

/* A name for a table that was given none: s3://bucket/lookups/ads.json.gz gives "ads". */
struct text url_table_name(const char *source);
