/* What a statement remembers: one version of each table, and the answers it has had. */
#pragma once

#include "client/engines/postgresql/session.h"

struct sql_answer {
    bool found;
    text *value; /* NULL for a miss or a null */
};

/* The table's query, pinned to the running statement's version. */
const struct lookup_query *statement_query(const text *table);

/* Answers keys, asking only for those that are new. The values are the caller's own. */
void statement_lookup(const text *table_name, text *const *keys, int count,
                      struct sql_answer *answers);
