/* DuckDB's C API. Its header turns each duckdb_ name into a member of one table of functions. */
#pragma once

#define DUCKDB_EXTENSION_API_VERSION_UNSTABLE
#include <duckdb_extension.h>

#include "proto/error.h"

extern duckdb_ext_api_v1 duckdb_ext_api;

/* Fills the table from the one that DuckDB hands over. Only the members that were stable in 1.2,
 * and those that api.c lists, may be called. */
bool api_adopt(const void *host, struct error *err);

static inline bool row_is_null(const uint64_t *validity, idx_t row)
{
    return validity && !(validity[row / 64] >> row % 64 & 1);
}

enum { INLINE_STRING_SIZE = sizeof((duckdb_string_t){0}.value.inlined.inlined) };

static inline struct text string_text(const duckdb_string_t *string)
{
    size_t size = string->value.inlined.length;
    return (struct text){size <= INLINE_STRING_SIZE ? string->value.inlined.inlined
                                                    : string->value.pointer.ptr,
                         size};
}
