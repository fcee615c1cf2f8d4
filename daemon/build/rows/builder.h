/*
 * Builds a rows image from a reader's rows, checking every rule on the way. The caller owns the
 * builder, and uses it from one thread at a time.
 */
#pragma once

#include "daemon/base/layer.h"
#include "daemon/base/row.h"
#include "daemon/settings/row_rules.h"
#include "proto/limits.h"

struct builder;

/* `rules` and `limits` outlive the builder. */
struct builder *builder_create(const struct row_rules *rules, const struct limits *limits,
                               struct error *err);

/* Lets it index a large table on several threads. */
void builder_use_cores(struct builder *builder, unsigned cores);

/* These two come before any row, and in this order. `folder` outlives the builder. */
void builder_use_disk(struct builder *builder, const char *folder);

/* Lets the table become a layer on an earlier one, which outlives the builder. The rows to come are
 * the whole table, or else an increment that follows the base's own rows under the same rules. */
bool builder_use_base(struct builder *builder, const struct layer_stack *base, bool is_increment,
                      struct error *err);

struct row_sink *builder_sink(struct builder *builder);

/* Fills and opens an empty stack, which the caller frees even after a failure. The table may have
 * no rows. */
bool builder_finish(struct builder *builder, struct layer_stack *stack, struct skipped *skipped,
                    struct error *err);

void builder_free(struct builder *builder);
