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

enum { BLOCK_SIZE = 4 * VECTOR_SIZE, MOST_AHEAD = 4096, DECODING_ROOM = 16 << 10 };

/* A batch of rows with more columns than this has fewer of them, so that it stays in the cache. */
enum { NARROW_ROW = 32 };

struct csv_fast_field {
    struct cell *cells; /* the spare ones if the field goes to no column */
    enum cell_kind quoted_empty;
};

struct csv_stops {
    const char *block;
    const char *end;
    uint64_t bits;
    const char *first;
    const char *valid_until; /* as UTF-8 */
    char delimiter;
    struct buffer *decoded; /* the batch's cells that had doubled quotes; it never grows */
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
    size_t kept = columns->mapping_count;
    size_t count = fast->batch_rows =
        kept > NARROW_ROW ? BATCH_ROWS * NARROW_ROW / kept + 1 : BATCH_ROWS;
    fast->fields = calloc(columns->width, sizeof *fast->fields);
    fast->batch = calloc(kept + 1, sizeof *fast->batch);
    fast->cells = calloc((kept + 1) * count + kept, sizeof *fast->cells);
    if (!fast->fields || !fast->batch || !fast->cells)
        return false;
    struct cell *spare = &fast->cells[kept * count];
    for (size_t i = 0; i < columns->width; i++)
        fast->fields[i].cells = spare;
    for (size_t i = 0; i < kept; i++) {
        struct csv_mapping mapping = columns->mappings[i];
        if (fast->fields[mapping.field].cells != spare) {
            csv_fast_path_free(fast);
            return true;
        }
        struct cell *cells = &fast->cells[i * count];
        for (size_t row = 0; row < count; row++)
            cells[row].column = mapping.column;
        fast->batch[i].cells = cells;
        fast->fields[mapping.field] =
            (struct csv_fast_field){cells, mapping.is_key ? CELL_BLANK : CELL_PLAIN};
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
    if (stops->valid_until == block && !vector_mask((a | b | c | d) < 0))
        stops->valid_until = block + BLOCK_SIZE;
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

static bool decode_cell(struct cell *cell, struct buffer *decoded)
{
    if (decoded->size + cell->text.size + BATCH_PADDING > decoded->capacity)
        return false;
    char *start = decoded->data + decoded->size;
    cell->text = text_between(start, csv_undouble_quotes(start, cell->text));
    cell->kind = CELL_TEXT;
    decoded->size += cell->text.size;
    return true;
}

/* Fills the field's cell, and gives the stop that should end it; or NULL. */
static inline const char *take_field(const struct csv_fast_path *fast,
                                     const struct csv_fast_field *field, struct cell *cell,
                                     struct csv_stops *stops, const char *start)
{
    const char *stop = next_stop(stops);
    if (!stop)
        return NULL;
    if (stop != start) {
        struct text text = text_between(start, stop);
        if ((*start == ' ' || stop[-1] == ' ') && fast->trims)
            text = text_trim(text);
        cell->text = text;
        cell->kind = text.size ? CELL_PLAIN : CELL_BLANK;
        return stop;
    }
    if (*start != '"' || !fast->quoting) {
        cell->text = text_between(start, stop);
        cell->kind = CELL_BLANK;
        return stop;
    }
    size_t quotes = 0;
    do {
        do {
            stop = next_stop(stops);
        } while (stop && *stop == fast->delimiter && *stop >= ' ' && *stop != '\\');
        if (!stop || *stop != '"' || next_stop(stops) != stop + 1)
            return NULL;
        quotes++;
    } while (stop[1] == '"');
    cell->text = text_between(start + 1, stop);
    cell->kind = stop > start + 1 ? CELL_PLAIN : field->quoted_empty;
    return quotes == 1 || decode_cell(cell, stops->decoded) ? stop + 1 : NULL;
}

/* Checks the UTF-8 of a row and of some that follow: the more, the longer this path has lasted. */
static bool check_ahead(struct csv_stops *stops, const char *row_end)
{
    ptrdiff_t ahead = row_end - stops->first < MOST_AHEAD ? row_end - stops->first : MOST_AHEAD;
    const char *end = ahead < stops->end - row_end ? row_end + ahead : stops->end;
    stops->valid_until += utf8_valid_prefix(text_between(stops->valid_until, end));
    return stops->valid_until >= row_end;
}

/* Fills a place in the batch. Gives the start of the next row, or NULL if this one is not plain. */
static inline const char *split_row(const struct csv_fast_path *fast, struct csv_stops *stops,
                                    const char *start, size_t place, uint64_t longest)
{
    const struct csv_fast_field *last = fast->fields + fast->columns->width - 1;
    size_t text_size = 0;
    const char *at = start;
    for (const struct csv_fast_field *field = fast->fields;; field++, at++) {
        struct cell *cell = &field->cells[place];
        at = take_field(fast, field, cell, stops, at);
        if (!at)
            return NULL;
        text_size += cell->text.size;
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
    if (*start == '\xEF' || (at > stops->valid_until && !check_ahead(stops, at)))
        return NULL;
    return at + 1;
}

bool csv_fast_path_take(const struct csv_fast_path *fast, bool doubles_quotes, struct input *input,
                        struct input_window *window, struct error *err)
{
    if (!fast->fields || csv_rows_are_wary(fast->rows) || window->end - window->at < BATCH_PADDING)
        return true;
    struct buffer decoded = {0};
    if (doubles_quotes && !input_scratch(input, DECODING_ROOM, &decoded, err))
        return false;
    struct csv_stops stops = {.decoded = &decoded,
                              .end = window->end - BATCH_PADDING,
                              .first = window->at,
                              .valid_until = window->at,
                              .delimiter = fast->delimiter};
    if (!load_block(&stops, window->at))
        return true;
    uint64_t first_line = input->line;
    uint64_t longest = input->limits->row;
    struct row_batch batch = {fast->batch, fast->columns->mapping_count, fast->batch_rows};
    struct cell *row = fast->cells + (batch.width + 1) * fast->batch_rows;
    while (batch.count == fast->batch_rows) {
        const char *at = window->at;
        batch.count = decoded.size = 0;
        for (const char *next; batch.count < fast->batch_rows &&
                               (next = split_row(fast, &stops, at, batch.count, longest));
             batch.count++)
            at = next;
        if (batch.count && !input_emit_batch(input, &batch, row, err))
            return false;
        window->at = at;
    }
    fast->rows->count += input->line - first_line;
    return true;
}

void csv_fast_path_free(struct csv_fast_path *fast)
{
    free(fast->fields);
    free(fast->cells);
    free(fast->batch);
    *fast = (struct csv_fast_path){0};
}
