/*
 * Rows wait in a queue until the header is known, and afterwards for as long as they could be the
 * footer. To find the header, the waiting rows are spelled as CSV and given to the search that a
 * file gets, again each time that they have doubled.
 */
#include "daemon/reader/csv/cell_grid.h"

#include <stdlib.h>

#include "daemon/reader/csv/header.h"
#include "daemon/reader/csv/options.h"
#include "daemon/reader/csv/rows.h"

/* In the queue, it is followed by its cells and then their texts. */
struct waiting_row {
    uint64_t line;
    size_t count;
    size_t size;        /* of all three */
    size_t spelled_end; /* its line break in `spelled` */
};

struct cell_grid {
    struct input *input;
    bool probing;
    enum grid_probe probe;

    struct region queue;
    size_t queue_start;
    size_t queue_end;
    size_t search_at; /* the queue's size at which the header is next looked for */
    size_t width;     /* of the widest row so far */
    uint64_t last_line;
    struct region spelled;

    struct csv_header header;
    struct csv_rows rows;
    struct csv_row row;
};

struct cell_grid *cell_grid_create(struct input *input, bool probing, struct error *err)
{
    struct cell_grid *grid = allocate(sizeof *grid, err);
    if (grid)
        *grid = (struct cell_grid){.input = input, .probing = probing};
    return grid;
}

static struct waiting_row *waiting_at(const struct cell_grid *grid, size_t offset)
{
    return offset < grid->queue_end ? (struct waiting_row *)(grid->queue.data + offset) : NULL;
}

/* The queue may have moved since the row was put in, so its cells are pointed at their texts. */
static const struct cell *cells_of(struct waiting_row *row)
{
    struct cell *cells = (struct cell *)(row + 1);
    const char *text = (const char *)(cells + row->count);
    for (size_t i = 0; i < row->count; text += cells[i++].text.size)
        cells[i].text.data = text;
    return cells;
}

static bool enqueue(struct cell_grid *grid, const struct cell *cells, size_t count, uint64_t line,
                    struct error *err)
{
    size_t size = sizeof(struct waiting_row) + count * sizeof *cells;
    for (size_t i = 0; i < count; i++)
        size += cells[i].text.size;
    size = align_up(size, _Alignof(struct waiting_row));
    if (grid->queue_start > grid->queue_end / 2) {
        grid->queue_end -= grid->queue_start;
        memmove(grid->queue.data, grid->queue.data + grid->queue_start, grid->queue_end);
        grid->queue_start = 0;
    }
    if (!region_reserve(&grid->queue, grid->queue_end + size, err))
        return false;
    struct waiting_row *row = (struct waiting_row *)(grid->queue.data + grid->queue_end);
    *row = (struct waiting_row){line, count, size, SIZE_MAX};
    char *text = mempcpy(row + 1, cells, count * sizeof *cells);
    for (size_t i = 0; i < count; i++)
        text = cells[i].text.size ? mempcpy(text, cells[i].text.data, cells[i].text.size) : text;
    grid->queue_end += size;
    return true;
}

static bool could_be_footer(const struct cell_grid *grid, const struct waiting_row *row)
{
    return grid->last_line - row->line < grid->input->options->skip_footer;
}

static char *spell_cell(char *to, struct text text)
{
    bool quoted = false;
    for (size_t i = 0; i < text.size; i++)
        quoted |= text.data[i] == '"' || text.data[i] == ',' || is_line_break(text.data[i]);
    if (quoted)
        *to++ = '"';
    for (size_t i = 0; i < text.size; i++) {
        if ((*to++ = text.data[i]) == '"')
            *to++ = '"';
    }
    if (quoted)
        *to++ = '"';
    return to;
}

/* Empty rows are spelled too, so that an error's line is the row's number. */
static bool spell_rows(struct cell_grid *grid, struct text *spelled, struct error *err)
{
    struct waiting_row *row = waiting_at(grid, 0);
    uint64_t line = grid->input->line = row ? row->line : 1;
    size_t size = 0;
    for (size_t at = 0; (row = waiting_at(grid, at)) && !could_be_footer(grid, row);
         at += row->size) {
        size_t gap = row->line > line ? row->line - line : 0;
        if (!region_reserve(&grid->spelled, size + gap + 2 * row->size + grid->width, err))
            return false;
        char *start = grid->spelled.data + size;
        char *to = (char *)memset(start, '\n', gap) + gap;
        const struct cell *cell = cells_of(row);
        const struct cell *end = cell + row->count;
        for (size_t place = 0; place < grid->width; place++) {
            if (cell < end && cell->column == place)
                to = spell_cell(to, cell++->text);
            *to++ = place + 1 < grid->width ? ',' : '\n';
        }
        line += count_line_breaks(text_between(start, to));
        size += (size_t)(to - start);
        row->spelled_end = size - 1;
    }
    *spelled = size ? (struct text){grid->spelled.data, size} : TEXT("");
    return true;
}

static bool ignore_column(struct row_sink *sink, struct text name, uint32_t *column,
                          struct error *err)
{
    (void)sink, (void)name, (void)err;
    *column = COLUMN_IGNORED;
    return true;
}

static bool search_spelled(struct cell_grid *grid, struct input_window *window, struct error *err)
{
    struct input *input = grid->input;
    const struct input before = *input;
    struct read_options as_csv = *input->options;
    struct row_sink nowhere = {.column = ignore_column};
    as_csv.delimiter = ",";
    as_csv.quoting = true;
    as_csv.escape = ESCAPE_NONE;
    as_csv.skip_lines = 0;
    input->options = &as_csv;
    input->sink = grid->probing ? &nowhere : input->sink;
    enum parse_step step = STEP_ON;
    while (step == STEP_ON && !grid->header.found)
        step = csv_header_step(&grid->header, input, window, err);
    input->options = before.options;
    input->sink = before.sink;
    input->delimiter = NULL;
    if (grid->probing) {
        input->not_data = before.not_data;
        input->needs_key = before.needs_key;
    }
    return step != STEP_FAILED;
}

static bool start_rows(struct cell_grid *grid, size_t header_end, struct error *err)
{
    const struct csv_columns *columns = &grid->header.columns;
    for (const struct waiting_row *row; (row = waiting_at(grid, grid->queue_start)) &&
                                        row->spelled_end <= header_end && header_end;)
        grid->queue_start += row->size;
    grid->row.capacity = grid->row.count = columns->width;
    if (!(grid->row.fields = allocate((columns->width + 1) * sizeof *grid->row.fields, err)) ||
        !csv_rows_init(&grid->rows, grid->input, columns, !grid->input->options->header.count, err))
        return false;
    grid->rows.sparse = true;
    return true;
}

static bool find_header(struct cell_grid *grid, bool last, struct error *err)
{
    struct text spelled;
    grid->search_at = 2 * grid->queue_end;
    if (!spell_rows(grid, &spelled, err))
        return false;
    struct input_window window = {spelled.data, spelled.data + spelled.size, last};
    if (!search_spelled(grid, &window, err)) {
        /* Of a sheet with two possible headers, reading will say so. */
        grid->probe = grid->header.has_rivals ? GRID_HAS_KEY : GRID_LACKS_KEY;
        return grid->probing && err->code != ERROR_OUT_OF_MEMORY;
    }
    grid->probe = grid->header.found ? GRID_HAS_KEY : last ? GRID_EMPTY : GRID_UNDECIDED;
    return !grid->header.found || grid->probing ||
           start_rows(grid, (size_t)(window.at - spelled.data), err);
}

/* Cells to the right of the header are notes, which belong to no column. */
static bool take_row(struct cell_grid *grid, const struct cell *cells, size_t count, uint64_t line,
                     struct error *err)
{
    struct csv_row *row = &grid->row;
    const struct csv_columns *columns = &grid->header.columns;
    enum cell_kind empty = grid->input->options->merges ? CELL_BLANK : CELL_NULL;
    for (size_t place = 0; place < row->count; place++)
        row->fields[place] = (struct csv_field){.text = TEXT(""), .kind = empty};
    for (size_t i = 0; i < columns->mapping_count; i++)
        if (columns->mappings[i].is_key)
            row->fields[columns->mappings[i].field].kind = CELL_BLANK;
    row->text_size = 0;
    for (const struct cell *cell = cells; cell < cells + count && cell->column < row->count;
         cell++) {
        row->fields[cell->column].text = cell->text.size ? cell->text : TEXT("");
        row->fields[cell->column].kind = cell->kind;
        row->text_size += cell->text.size;
    }
    grid->input->line = line;
    return !row->text_size || csv_rows_take(&grid->rows, row, err);
}

static bool take_waiting(struct cell_grid *grid, struct error *err)
{
    for (struct waiting_row *row; grid->row.fields && (row = waiting_at(grid, grid->queue_start)) &&
                                  !could_be_footer(grid, row);
         grid->queue_start += row->size) {
        if (!take_row(grid, cells_of(row), row->count, row->line, err))
            return false;
    }
    return true;
}

bool cell_grid_add_row(struct cell_grid *grid, const struct cell *cells, size_t count,
                       uint64_t line, struct error *err)
{
    const struct read_options *options = grid->input->options;
    size_t filled = count;
    while (filled && !cells[filled - 1].text.size)
        filled--;
    if (!filled || line <= options->skip_lines || (grid->probing && grid->probe))
        return true;
    grid->last_line = line;
    if (cells->column == 0 && is_declared_comment(options, cells->text)) {
        grid->input->not_data += !grid->probing;
        return true;
    }
    if (grid->header.found && !options->skip_footer)
        return take_row(grid, cells, count, line, err);
    if (cells[filled - 1].column >= grid->width)
        grid->width = (size_t)cells[filled - 1].column + 1;
    return enqueue(grid, cells, count, line, err) &&
           (grid->header.found || grid->queue_end < grid->search_at ||
            find_header(grid, false, err)) &&
           take_waiting(grid, err);
}

bool cell_grid_finish(struct cell_grid *grid, struct error *err)
{
    if (!grid->probe && !find_header(grid, true, err))
        return false;
    bool ok = !grid->row.fields || (take_waiting(grid, err) && csv_rows_finish(&grid->rows, err));
    grid->input->line = grid->last_line + 1;
    return ok;
}

enum grid_probe cell_grid_probe(const struct cell_grid *grid)
{
    return grid->probe;
}

void cell_grid_free(struct cell_grid *grid)
{
    if (!grid)
        return;
    csv_rows_free(&grid->rows);
    csv_columns_free(&grid->header.columns);
    free(grid->row.fields);
    region_free(&grid->queue);
    region_free(&grid->spelled);
    free(grid);
}
