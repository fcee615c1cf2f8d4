/* Which leaves of a file are decoded, and how they make up the columns that the table keeps. */
#pragma once

#include "daemon/reader/parquet/leaf.h"

enum shape_kind { SHAPE_VALUE, SHAPE_STRUCT, SHAPE_LIST, SHAPE_MAP };

/*
 * A column or a part of one, as JSON shows it. Shapes lie depth first: each is followed by a
 * struct's members, a list's element, or a map's key and value. One without leaves is null.
 */
struct shape {
    enum shape_kind kind;
    struct text name;
    uint32_t column; /* the sink's number, for a whole column */
    uint32_t size;   /* in shapes, with those below it */
    uint32_t first_leaf;
    uint32_t leaf_count;
    uint32_t defined;    /* the definition level from which it is not null */
    uint32_t repetition; /* the level of an entry that continues this list or map */
};

/* All zeros to begin with, and to be freed in any case. */
struct read_plan {
    struct shape *shapes; /* one column after another */
    uint32_t shape_count;
    uint32_t column_count;
    struct leaf *leaves;
    uint32_t leaf_count;

    struct region shape_memory;
    struct region leaf_memory;
};

/* Asks the sink about each column. `declared` is the schema of the file's table, or NULL. */
bool read_plan_make(struct read_plan *plan, struct input *input, const struct schema_node *root,
                    const struct declared_field *declared, struct error *err);

void read_plan_free(struct read_plan *plan);
