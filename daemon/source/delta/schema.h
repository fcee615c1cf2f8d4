/* A Delta table's columns: those that its files hold, and those that partition it. */
#pragma once

#include "daemon/base/file_layout.h"
#include "daemon/source/delta/actions.h"
#include "proto/names.h"

struct partition_field;

/* It lies in the state's pool. */
struct delta_schema {
    struct declared_field stored;
    struct partition_field *partition;
    size_t partition_count;
    struct digest digest;
};

bool schema_make(struct delta_schema *schema, struct delta_state *state, struct error *err);

/* Each partition column's name, with its value in this file as JSON. */
bool schema_partition_of(const struct delta_schema *schema, const struct file_action *file,
                         struct delta_pool *pool, struct pair_list *out, struct error *err);
