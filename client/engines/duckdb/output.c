/*
 * DuckDB's call to store a string checks it, allocates and copies, which takes about as long as a
 * lookup. So many cells are stored as one string, and each row then points into that.
 */
#include "client/engines/duckdb/output.h"

enum { BLOCK_SIZE = 1 << 20 };

void output_null(duckdb_vector vector, idx_t row)
{
    duckdb_vector_ensure_validity_writable(vector);
    duckdb_validity_set_row_invalid(duckdb_vector_get_validity(vector), row);
}

/* Where the block that starts at a cell ends. It has at least that cell. */
static size_t block_end(const struct lookup_cells *cells, size_t start, size_t count)
{
    size_t end = count;
    while (end - start > 1 && cells->offsets[end] - cells->offsets[start] > BLOCK_SIZE)
        end = start + (end - start) / 2;
    return end;
}

static void set_string(duckdb_string_t *string, struct text text, const char *stored)
{
    *string = (duckdb_string_t){.value.inlined.length = (uint32_t)text.size};
    if (text.size <= INLINE_STRING_SIZE) {
        memcpy(string->value.inlined.inlined, text.data, text.size);
    } else {
        memcpy(string->value.pointer.prefix, text.data, sizeof string->value.pointer.prefix);
        string->value.pointer.ptr = (char *)stored;
    }
}

bool output_strings(duckdb_vector vector, const struct lookup_cells *cells, size_t count,
                    const idx_t *rows, idx_t first, struct error *err)
{
    duckdb_vector_ensure_validity_writable(vector);
    uint64_t *validity = duckdb_vector_get_validity(vector);
    duckdb_string_t *strings = duckdb_vector_get_data(vector);
    for (size_t start = 0, end; start < count; start = end) {
        end = block_end(cells, start, count);
        struct text block =
            text_between(cells->data + cells->offsets[start], cells->data + cells->offsets[end]);
        idx_t carrier = rows ? rows[start] : first + start;
        duckdb_vector_assign_string_element_len(vector, carrier, block.data, block.size);
        if (row_is_null(validity, carrier))
            return error_set(err, ERROR_BAD_DATA, "DuckDB refuses a value as not UTF-8");
        const char *stored = string_text(&strings[carrier]).data;

        for (size_t i = start; i < end; i++) {
            idx_t row = rows ? rows[i] : first + i;
            struct text text = cell_text(cells, i);
            set_string(&strings[row], text, stored + (text.data - block.data));
            if (!cell_has_value(cells, i))
                validity[row / 64] &= ~(UINT64_C(1) << row % 64);
        }
    }
    return true;
}
