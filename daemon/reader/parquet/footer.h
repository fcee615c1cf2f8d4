/* A Parquet file's footer: its schema, and where each row group keeps each column. */
#pragma once

#include "daemon/reader/whole_file.h"

/* These enums have the values that the format gives them. */
enum physical_type {
    PHYSICAL_BOOLEAN,
    PHYSICAL_INT32,
    PHYSICAL_INT64,
    PHYSICAL_INT96,
    PHYSICAL_FLOAT,
    PHYSICAL_DOUBLE,
    PHYSICAL_BYTES,
    PHYSICAL_FIXED_BYTES,
    PHYSICAL_GROUP,
};

enum repetition { REPETITION_REQUIRED, REPETITION_OPTIONAL, REPETITION_REPEATED };

enum logical_type {
    LOGICAL_NONE,
    LOGICAL_STRING,
    LOGICAL_MAP,
    LOGICAL_LIST,
    LOGICAL_ENUM,
    LOGICAL_DECIMAL,
    LOGICAL_DATE,
    LOGICAL_TIME,
    LOGICAL_TIMESTAMP,
    LOGICAL_INTERVAL,
    LOGICAL_INTEGER,
    LOGICAL_JSON = 12,
    LOGICAL_UUID = 14,
    LOGICAL_FLOAT16,
    LOGICAL_VARIANT,
};

/* Nodes lie depth first: a group's first child follows it, and each child's `end` is the next. */
struct schema_node {
    struct text name;
    const struct schema_node *end; /* past its last descendant */
    int64_t id;                    /* negative if it has none */
    uint32_t children;
    uint32_t chunk; /* a leaf's place in each row group */
    uint32_t width; /* of a value in bytes; 0 for PHYSICAL_BYTES */
    enum physical_type physical;
    enum repetition repetition;
    enum logical_type logical;
    int64_t scale; /* of a decimal; for times, the nanoseconds of their unit */
    bool is_utc;
    bool is_unsigned;
};

struct chunk_place {
    uint64_t offset;  /* of its first page */
    uint64_t entries; /* values, nulls and empty lists */
    int64_t codec;
};

/* All zeros to begin with, and to be freed in any case. */
struct parquet_footer {
    const struct schema_node *root;
    uint64_t groups_left;

    /* Private to footer.c. */
    struct text groups;
    uint32_t leaves;
    struct region bytes;
    struct region nodes;
    struct region chunks; /* of the current row group, each as its text */
};

bool footer_read(struct parquet_footer *footer, struct whole_file *file, struct error *err);

/* Moves to the next row group, of which one must be left. */
bool footer_next_group(struct parquet_footer *footer, uint64_t *rows, struct error *err);

bool footer_find_chunk(const struct parquet_footer *footer, const struct schema_node *leaf,
                       struct chunk_place *place, struct error *err);

void footer_free(struct parquet_footer *footer);
