/* Random tables under random rules, with keys and values of every kind that a merge packs. */
#pragma once

#include "tests/unit/support/table_fixture.h"

enum { VARIED_COLUMNS = 4 };

struct varied_table {
    struct fixture fixture;
    uint64_t random;
    unsigned key_kind;
    unsigned columns;
    unsigned kinds[VARIED_COLUMNS];
    unsigned keys; /* how many have been used */
};

/* A number below `bound`, from the table's own sequence. */
unsigned varied_below(struct varied_table *table, unsigned bound);

/* Builds a base. Equal arguments give equal rows. Clear `fixture` afterwards. */
bool varied_build(struct varied_table *table, unsigned seed, unsigned rows);

/* Builds on it, with rows that are new or that change or delete earlier ones. */
bool varied_change(struct varied_table *table, unsigned rows);

/* Fills and opens an empty stack: the layers from `first` up to `end` merged, and the others. */
bool stack_with_merged(struct layer_stack *merged, const struct layer_stack *stack, size_t first,
                       size_t end, const char *folder, struct error *err);
