/*
 * Each block of bytes is compared once, for all the rows in it, and gives a bit for every stop: a
 * delimiter, quote, backslash or control character. A plain row is then a walk from bit to bit.
 *
 *     bytes   7,"a, b"\n8,c\n
 *     stops    ^^ ^  ^^  ^ ^
 *
 * A row with anything else in it is not consumed, and csv.c reads it the general way.
 */
#include "daemon/reader/csv/fast_path.h"

#include <stdlib.h>

#include "proto/utf8.h"
#include "proto/vector.h"

enum { BLOCK_SIZE = 4 * VECTOR_SIZE };

struct csv_fast_field {
    struct cell *cell; /* a spare one if the field goes to no column */
    enum cell_kind quoted_empty;
};

struct csv_stops {
    const char *block;
    const char *end;
    uint64_t bits;
    const char *ascii_from; /* all blocks from here on were ASCII */
    char delimiter;
};

bool csv_fast_path_init(struct csv_fast_path *fast, struct csv_rows *rows,
                        const struct csv_dialect *dialect)
{
    const struct csv_columns *columns = rows->columns;
    *fast = (struct csv_fast_path){.columns = columns,
                                   .rows = rows,
                                   .delimiter = *dialect->delimiter.data,
                                   .quoting = dialect->quoting,
                                   .trims = !dialect->backslash};
    if (dialect->delimiter.size != 1 || columns->has_duplicates)
        return true;
    fast->fields = calloc(columns->width, sizeof *fast->fields);
    fast->cells = calloc(columns->mapping_count + 1, sizeof *fast->cells);
    if (!fast->fields || !fast->cells)
        return false;
    struct cell *spare = &fast->cells[columns->mapping_count];
    for (size_t i = 0; i < columns->width; i++)
        fast->fields[i].cell = spare;
    for (size_t i = 0; i < columns->mapping_count; i++) {
        struct csv_mapping mapping = columns->mappings[i];
        if (fast->fields[mapping.field].cell != spare) {
            csv_fast_path_free(fast);
            return true;
        }
        fast->cells[i].column = mapping.column;
        fast->fields[mapping.field] =
            (struct csv_fast_field){&fast->cells[i], mapping.is_key ? CELL_BLANK : CELL_PLAIN};
    }
    return true;
}

static inline uint64_t stops_in(byte_vector bytes, char delimiter)
{
    return vector_mask((bytes == (signed char)delimiter) | csv_special_bytes(bytes));
}

static inline bool load_block(struct csv_stops *stops, const char *block)
{
    if (stops->end - block < BLOCK_SIZE)
        return false;
    byte_vector a = vector_load(block);
    byte_vector b = vector_load(block + VECTOR_SIZE);
    byte_vector c = vector_load(block + 2 * VECTOR_SIZE);
    byte_vector d = vector_load(block + 3 * VECTOR_SIZE);
    char delimiter = stops->delimiter;
    stops->block = block;
    stops->bits = stops_in(a, delimiter) | stops_in(b, delimiter) << 16 |
                  stops_in(c, delimiter) << 32 | stops_in(d, delimiter) << 48;
    if (vector_mask((a | b | c | d) < 0))
        stops->ascii_from = block + BLOCK_SIZE;
    return true;
}

/* NULL once less than a block is left. */
static inline __attribute__((always_inline)) const char *next_stop(struct csv_stops *stops)
{
    while (!stops->bits) {
        if (!load_block(stops, stops->block + BLOCK_SIZE))
            return NULL;
    }
    const char *stop = stops->block + __builtin_ctzll(stops->bits);
    stops->bits &= stops->bits - 1;
    return stop;
}

/* Fills the field's cell, and gives the stop that should end it; or NULL. */
static inline const char *take_field(const struct csv_fast_path *fast,
                                     const struct csv_fast_field *field, struct csv_stops *stops,
                                     const char *start)
{
    const char *stop = next_stop(stops);
    if (!stop)
        return NULL;
    if (stop != start) {
        struct text text = text_between(start, stop);
        if ((*start == ' ' || stop[-1] == ' ') && fast->trims)
            text = text_trim(text);
        field->cell->text = text;
        field->cell->kind = text.size ? CELL_PLAIN : CELL_BLANK;
        return stop;
    }
    if (*start != '"' || !fast->quoting) {
        field->cell->text = text_between(start, stop);
        field->cell->kind = CELL_BLANK;
        return stop;
    }
    do {
        stop = next_stop(stops);
    } while (stop && *stop == fast->delimiter && *stop >= ' ' && *stop != '\\');
    if (!stop || *stop != '"' || next_stop(stops) != stop + 1)
        return NULL;
    field->cell->text = text_between(start + 1, stop);
    field->cell->kind = stop > start + 1 ? CELL_PLAIN : field->quoted_empty;
    return stop + 1;
}

/* The start of the next row, or NULL if this one is not plain. */
static inline const char *split_row(const struct csv_fast_path *fast, struct csv_stops *stops,
                                    const char *start, uint64_t longest)
{
    const struct csv_fast_field *last = fast->fields + fast->columns->width - 1;
    size_t text_size = 0;
    const char *at = start;
    for (const struct csv_fast_field *field = fast->fields;; field++, at++) {
        at = take_field(fast, field, stops, at);
        if (!at)
            return NULL;
        text_size += field->cell->text.size;
        if (field == last)
            break;
        if (*at != stops->delimiter)
            return NULL;
    }
    struct text row = text_between(start, at);
    if (*at != '\n' && (*at++ != '\r' || next_stop(stops) != at || *at != '\n'))
        return NULL;
    bool blank_or_header = text_size == 0 || text_size == fast->columns->names_size;
    if (blank_or_header || row.size > longest)
        return NULL;
    if (csv_rows_suspect(fast->rows, start))
        return NULL;
    if (start < stops->ascii_from && (*start == '\xEF' || utf8_valid_prefix(row) < row.size))
        return NULL;
    return at + 1;
}

bool csv_fast_path_take(const struct csv_fast_path *fast, struct input *input,
                        struct input_window *window, struct error *err)
{
    struct csv_stops stops = {
        .end = window->end, .ascii_from = window->at, .delimiter = fast->delimiter};
    if (!fast->fields || csv_rows_are_wary(fast->rows) || !load_block(&stops, window->at))
        return true;
    uint64_t first_line = input->line;
    uint64_t longest = input->limits->row;
    for (const char *next; (next = split_row(fast, &stops, window->at, longest));) {
        if (!input_emit(input, fast->cells, fast->columns->mapping_count, err))
            return false;
        input->line++;
        window->at = next;
    }
    fast->rows->count += input->line - first_line;
    return true;
}

void csv_fast_path_free(struct csv_fast_path *fast)
{
    free(fast->fields);
    free(fast->cells);
    *fast = (struct csv_fast_path){0};
}
