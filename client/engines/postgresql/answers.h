/* Looking keys up in a statement's version of a table. */
#pragma once

#include "client/engines/postgresql/statement.h"

struct question {
    struct pinned_table *table;
    const char *column;      /* optional */
    text *fallback;          /* optional: what a miss gives */
    struct lookup_keys keys; /* their points, if any, are all the same */
};

/* Fills in a value, or NULL, for each key. They are in the current memory context, or `fallback`.
 */
void answers_get(const struct question *question, text **values);
