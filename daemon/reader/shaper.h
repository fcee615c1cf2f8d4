/*
 * A sink in front of another, for the settings that act on cells of every format: `types`, and
 * column names with dots, which reach into nested objects.
 */
#pragma once

#include "daemon/reader/types.h"

struct shaper;

/* Replaces `*sink` by one that feeds it, unless no setting needs that: then `*shaper` is NULL. */
bool shaper_create(const struct read_options *options, const struct limits *limits,
                   struct row_sink **sink, struct shaper **shaper, struct error *err);

void shaper_free(struct shaper *shaper);
