/* What a statement remembers: one version of each table, the same in all its parallel workers. */
#pragma once

#include "client/engines/postgresql/session.h"

#include "utils/hsearch.h"

/* Answers that came over HTTP. One serves all of a statement's tables. */
struct answer_cache {
    MemoryContext memory;
    HTAB *answers;
};

struct pinned_table {
    struct lookup_query query;
    size_t name_size;
    bool is_local; /* its last answer was read in this process */
    struct answer_cache *cache;
};

void statement_install_hook(void);

/* The table, pinned to the running statement's version. It lasts as long as the statement. */
struct pinned_table *statement_table(const text *name);
