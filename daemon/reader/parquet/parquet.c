/*
 *     footer --> plan --> for each row group: page --> leaf --> cell, or nested --> JSON cell
 *
 * Each kept leaf holds one page and its dictionary, so memory does not follow the size of the file
 * or of its row groups. A row's "line" is its number in the file.
 */
#include <roaring/roaring.h>

#include "daemon/reader/format.h"
#include "daemon/reader/parquet/nested.h"

/* Where a column's cell comes from: a leaf, or else a shape that is written as JSON. */
struct cell_origin {
    struct leaf *leaf;
    const struct shape *shape;
};

struct parquet_reader {
    struct input *input;
    const roaring_bitmap_t *deleted;
    struct parquet_footer footer;
    struct read_plan plan;
    struct page_source source;
    struct nested_writer nested;
    struct region row; /* the next three arrays, each with an element for each column */
    struct cell *cells;
    struct cell_origin *origins;
    struct batch_column *batch;
};

static bool prepare_row(struct parquet_reader *reader, struct error *err)
{
    const struct read_plan *plan = &reader->plan;
    size_t size = sizeof(struct cell) + sizeof(struct cell_origin) + sizeof(struct batch_column);
    if (!region_reserve(&reader->row, (plan->column_count + 1) * size, err))
        return false;
    reader->cells = (struct cell *)reader->row.data;
    reader->origins = (struct cell_origin *)(reader->cells + plan->column_count);
    reader->batch = (struct batch_column *)(reader->origins + plan->column_count);
    const struct shape *shape = plan->shapes;
    for (uint32_t i = 0; i < plan->column_count; i++, shape += shape->size) {
        bool is_flat = shape->kind == SHAPE_VALUE && shape->leaf_count;
        reader->origins[i] =
            (struct cell_origin){is_flat ? &plan->leaves[shape->first_leaf] : NULL, shape};
    }
    reader->nested = (struct nested_writer){
        .leaves = plan->leaves, .source = &reader->source, .longest = reader->input->limits->row};
    return true;
}

/* The JSON may move as it grows, so its cells are pointed at it only once the row is whole. */
static void locate_nested(struct parquet_reader *reader)
{
    const char *at = reader->nested.json.data;
    for (uint32_t i = 0; i < reader->plan.column_count; i++) {
        struct cell *cell = &reader->cells[i];
        if (reader->origins[i].leaf)
            continue;
        cell->text = bytes_take(&at, cell->text.size);
        cell->column = reader->origins[i].shape->column;
        cell->kind = *cell->text.data == 'n' ? CELL_NULL : CELL_JSON;
    }
    reader->nested.json.size = 0;
}

ALWAYS_INLINE bool gather_row(struct parquet_reader *reader, struct error *err)
{
    struct nested_writer *nested = &reader->nested;
    struct cell *cell = reader->cells;
    const struct cell_origin *origin = reader->origins;
    for (const struct cell *end = cell + reader->plan.column_count; cell < end; cell++, origin++) {
        struct leaf *leaf = origin->leaf;
        if (UNLIKELY(!leaf)) {
            size_t start = nested->json.size;
            if (!nested_write(nested, origin->shape, err))
                return false;
            cell->text.size = nested->json.size - start;
            continue;
        }
        if (!leaf_fill(leaf, &reader->source, err))
            return false;
        *cell = leaf->cells[leaf->next++];
        if (UNLIKELY(cell->column == COLUMN_MALFORMED))
            nested->malformed = leaf;
    }
    if (UNLIKELY(nested->json.size))
        locate_nested(reader);
    return true;
}

static bool skip_malformed(const struct parquet_reader *reader, struct error *err)
{
    const struct leaf *leaf = reader->nested.malformed;
    const struct shape *column = reader->plan.shapes;
    while (leaf >= reader->plan.leaves + column->first_leaf + column->leaf_count)
        column += column->size;
    return input_bad_row(reader->input, reader->input->line, err, "column %s %s",
                         QUOTED(column->name), spelling_problem(&leaf->spelling));
}

static bool is_deleted(const struct parquet_reader *reader)
{
    uint64_t row = reader->input->line - 1;
    return row <= UINT32_MAX && roaring_bitmap_contains(reader->deleted, (uint32_t)row);
}

static bool at_this_line(const struct input *input, struct error *err)
{
    return error_wrap(err, "%s line %" PRIu64, input->name, input->line);
}

static bool read_singly(struct parquet_reader *reader, size_t rows, struct error *err)
{
    struct input *input = reader->input;
    for (uint64_t end = input->line + rows; input->line < end; input->line++) {
        reader->nested.malformed = NULL;
        if (!gather_row(reader, err))
            return at_this_line(input, err);
        if (UNLIKELY(reader->deleted) && is_deleted(reader))
            continue;
        if (UNLIKELY(reader->nested.malformed)
                ? !skip_malformed(reader, err)
                : !input_emit(input, reader->cells, reader->plan.column_count, err))
            return false;
    }
    return true;
}

/* Reads at least one of `most` rows. If the leaves' batches are the rows, they go on as they are.
 */
static bool read_some_rows(struct parquet_reader *reader, size_t most, struct error *err)
{
    struct row_batch batch = {reader->batch, reader->plan.column_count, most};
    for (size_t i = 0; i < batch.width; i++) {
        struct leaf *leaf = reader->origins[i].leaf;
        if (leaf && !leaf_fill(leaf, &reader->source, err))
            return at_this_line(reader->input, err);
        if (!leaf || leaf->spelling.has_failed || reader->deleted)
            return read_singly(reader, most, err);
        reader->batch[i] = leaf_rest(leaf);
        if (leaf->count - leaf->next < batch.count)
            batch.count = leaf->count - leaf->next;
    }
    for (size_t i = 0; i < batch.width; i++)
        reader->origins[i].leaf->next += (uint32_t)batch.count;
    return input_emit_batch(reader->input, &batch, reader->cells, err);
}

static bool read_rows(struct parquet_reader *reader, uint64_t rows, struct error *err)
{
    struct input *input = reader->input;
    for (uint64_t end = input->line + rows; input->line < end;) {
        if (!whole_file_advance(reader->source.file, 0, err))
            return at_this_line(input, err);
        uint64_t left = end - input->line;
        if (!read_some_rows(reader, left < BATCH_ROWS ? left : BATCH_ROWS, err))
            return false;
    }
    return true;
}

static bool start_group(struct parquet_reader *reader, uint64_t *rows, struct error *err)
{
    if (!footer_next_group(&reader->footer, rows, err))
        return false;
    for (uint32_t i = 0; i < reader->plan.leaf_count; i++)
        if (!leaf_start_group(&reader->plan.leaves[i], &reader->footer, err))
            return false;
    return true;
}

static bool check_group_ended(const struct parquet_reader *reader, struct error *err)
{
    for (uint32_t i = 0; i < reader->plan.leaf_count; i++)
        if (!leaf_is_at_end(&reader->plan.leaves[i]))
            return parquet_damaged(err, "a column has more values than its row group has rows");
    return true;
}

static bool read_group(struct parquet_reader *reader, struct error *err)
{
    uint64_t rows;
    if (!start_group(reader, &rows, err))
        return error_wrap(err, "%s", reader->input->name);
    return read_rows(reader, rows, err) &&
           (check_group_ended(reader, err) || error_wrap(err, "%s", reader->input->name));
}

static bool parquet_read(struct input *input, struct whole_file *file, struct error *err)
{
    const struct file_layout *layout = file->host->layout;
    const char *format = input->options->format;
    if (format && strcasecmp(format, format_delta.name) == 0 && !layout)
        return error_set(err, ERROR_BAD_DATA,
                         "%s: `format` is \"delta\", but the source is no folder with _delta_log/ "
                         "in it; point `source` at the table's own folder",
                         input->name);
    struct parquet_reader reader = {
        .input = input, .deleted = layout ? layout->deleted : NULL, .source.file = file};
    bool read = (footer_read(&reader.footer, file, err) || error_wrap(err, "%s", input->name)) &&
                read_plan_make(&reader.plan, input, reader.footer.root,
                               layout ? layout->schema : NULL, err) &&
                prepare_row(&reader, err);
    while (read && reader.footer.groups_left)
        read = read_group(&reader, err);
    buffer_free(&reader.nested.json);
    region_free(&reader.row);
    page_source_free(&reader.source);
    read_plan_free(&reader.plan);
    footer_free(&reader.footer);
    return read;
}

/* A text file may start with the same letters, but has no control character soon after them. */
static bool parquet_recognises(struct text start)
{
    if (!text_starts_with(start, "PAR1") && !text_starts_with(start, "PARE"))
        return false;
    for (size_t i = 0; i < start.size; i++)
        if ((unsigned char)start.data[i] < ' ' && !memchr("\t\r\n\1\x1f", start.data[i], 5))
            return true;
    return false;
}

const struct format format_parquet = {
    .name = "parquet",
    .extensions = {".parquet"},
    .read_whole = parquet_read,
    .recognises = parquet_recognises,
};

/* The source finds a Delta table by itself. This only makes it an error if there is none. */
const struct format format_delta = {.name = "delta", .read_whole = parquet_read};
