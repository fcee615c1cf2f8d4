/* Turns the plain bytes of values into cells, by their column's type. */
#pragma once

#include "daemon/base/file_layout.h"
#include "daemon/reader/parquet/footer.h"

enum spelling_kind {
    SPELL_TEXT,
    SPELL_HEX,
    SPELL_BOOLEAN,
    SPELL_INTEGER,
    SPELL_FLOAT,
    SPELL_DECIMAL,
    SPELL_DATE,
    SPELL_TIME,
    SPELL_TIMESTAMP,
    SPELL_INT96,
    SPELL_UUID,
    SPELL_INTERVAL,
};

struct value_spelling {
    enum spelling_kind kind;
    int64_t scale; /* as in a schema's node */
    bool is_unsigned;
    bool is_big_endian;
    bool is_utc;
    bool as_double;
    bool has_failed; /* some cell got COLUMN_MALFORMED since this was cleared */
};

/* What a cell has for its column if its value cannot be spelled. */
#define COLUMN_MALFORMED COLUMN_IGNORED

struct value_spelling spelling_of(const struct schema_node *leaf, enum declared_type declared,
                                  bool as_hex);

/*
 * Replaces each cell's text, which PAGE_PADDING more bytes follow, and sets its kind and column.
 * Text that differs from the bytes lies in `spelled`.
 */
bool spelling_apply(struct value_spelling *spelling, struct cell *cells, size_t count,
                    uint32_t column, struct region *spelled, struct error *err);

/* Why a cell may have COLUMN_MALFORMED, and the remedy. */
const char *spelling_problem(const struct value_spelling *spelling);
