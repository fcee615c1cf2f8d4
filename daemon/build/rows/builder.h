/*
 * Builds a rows image from a reader's rows, checking every rule on the way. The caller owns the
 * builder, and uses it from one thread at a time.
 */
#pragma once

#include "daemon/base/memory.h"
#include "daemon/base/row.h"
#include "daemon/settings/row_rules.h"
#include "proto/image/image.h"
#include "proto/limits.h"

struct builder;

/* `rules` and `limits` outlive the builder. */
struct builder *builder_create(const struct row_rules *rules, const struct limits *limits,
                               struct error *err);

/* Lets it index a large table on several threads. */
void builder_use_cores(struct builder *builder, unsigned cores);

/* Before any other row: copies in the rows of an image that was built under the same rules. */
bool builder_seed(struct builder *builder, const struct image *image, struct error *err);

struct row_sink *builder_sink(struct builder *builder);

/* Hands over the image: the first `*size` bytes of `bytes`, which the caller frees. It may have no
 * rows. */
bool builder_finish(struct builder *builder, struct region *bytes, size_t *size,
                    struct skipped *skipped, struct error *err);

void builder_free(struct builder *builder);
