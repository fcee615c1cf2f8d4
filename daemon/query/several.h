/*
 * Batches on several tables, whose answers form one object:
 *
 *     {"ads": ["1"], "geo": {"keys": ["8.8.8.8"], "column": "city"}}
 *     {"ads": {"version": "…", "values": ["One"]}, "geo": {"version": "…", "values": ["Oslo"]}}
 *
 * Each table gets a query of its own. The calls below run where those of query.h do, in the same
 * order, after several_parse, which may run anywhere.
 */
#pragma once

#include "daemon/query/query.h"

/* All zeros to begin with. Once closed it can be used again, and keeps its buffers. */
struct several {
    struct buffer members; /* of struct table_request */
    struct buffer encoded; /* each member's name, then its options as in a URL */
    struct buffer decoded;
    bool is_in_use; /* from several_parse until it is closed */

    struct query *queries;
    size_t capacity;
    size_t opened;
    size_t answered;
    uint64_t keys;
};

/* `outer` gives the input, the grant, and the places for the answer and the error. */
bool several_parse(struct several *several, struct query *outer, const struct limits *limits);

/* Finds all the tables and takes their serving versions, so that they are of one moment. */
bool several_open(struct several *several, const struct query *outer,
                  const struct catalog *catalog);

/* The first query still to be answered that has to run on a worker, or NULL. */
const struct query *several_blocker(const struct several *several);

void several_hold(struct several *several);
enum query_step several_step(struct several *several, const struct query *outer,
                             struct step_budget budget);
void several_close(struct several *several, unsigned loop);
void several_free(struct several *several);
