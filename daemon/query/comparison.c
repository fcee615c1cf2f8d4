#include "daemon/query/comparison.h"

#include <stdlib.h>

#include "proto/query/projection.h"

static void compare_columns(struct comparison *comparison, uint32_t before, uint32_t after)
{
    buffer_append(&comparison->before.compared, &before, sizeof(before));
    buffer_append(&comparison->after.compared, &after, sizeof(after));
}

/* The elements point into an image's `column_names`. */
static int compare_names(const void *a, const void *b)
{
    return text_compare(**(const struct text *const *)a, **(const struct text *const *)b);
}

/* Pairs each of the later version's columns, in their order, with the earlier one of that name. */
static void compare_whole_rows(struct comparison *comparison)
{
    const struct image *before = comparison->before.image;
    const struct image *after = comparison->after.image;
    size_t count = before->column_count - before->key_count;
    const struct text **sorted = calloc(count + 1, sizeof(const struct text *));
    comparison->before.compared.failed |= !sorted;
    if (!sorted)
        return;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &before->column_names[before->key_count + i];
    qsort((void *)sorted, count, sizeof(const struct text *), compare_names);
    for (uint32_t column = after->key_count; column < after->column_count; column++) {
        const struct text *name = &after->column_names[column];
        const struct text **found =
            (const struct text **)bsearch((const void *)&name, (const void *)sorted, count,
                                          sizeof(const struct text *), compare_names);
        compare_columns(comparison, found ? (uint32_t)(*found - before->column_names) : NO_COLUMN,
                        column);
    }
    free((void *)sorted);
}

static uint32_t project_named(struct compared_side *side, struct text name, bool alone)
{
    uint32_t column = projection_column(side->image, name);
    if (column != NO_COLUMN)
        projection_add(&side->projected, column);
    side->projection = (struct projection){alone ? PROJECT_COLUMN : PROJECT_COLUMNS,
                                           (const uint32_t *)side->projected.data,
                                           side->projected.size / sizeof(column)};
    return column;
}

static void compare_named(struct comparison *comparison, struct text name, bool alone)
{
    uint32_t before = project_named(&comparison->before, name, alone);
    uint32_t after = project_named(&comparison->after, name, alone);
    compare_columns(comparison, before, after);
    if (before == NO_COLUMN && after == NO_COLUMN)
        comparison->unknown = name;
}

static void side_begin(struct compared_side *side, const struct image *image, bool whole_rows)
{
    side->image = image;
    side->projection =
        whole_rows ? (struct projection){.shape = PROJECT_ROW} : projection_default(image);
    side->projected.size = side->compared.size = 0;
}

static void choose_cells(struct compared_side *side)
{
    const uint32_t *named = (const uint32_t *)buffer_text(&side->projected).data;
    row_cells_begin(&side->cells, side->image, side->projection.shape == PROJECT_ROW ? NULL : named,
                    side->projection.count);
}

void comparison_begin(struct comparison *comparison, const struct image *before,
                      const struct image *after, const struct query_options *options)
{
    side_begin(&comparison->before, before, option_given(options, OPTION_WHOLE_ROWS));
    side_begin(&comparison->after, after, option_given(options, OPTION_WHOLE_ROWS));
    comparison->unknown = (struct text){0};
    if (option_given(options, OPTION_COLUMN)) {
        compare_named(comparison, options->values[OPTION_COLUMN], true);
    } else if (option_given(options, OPTION_COLUMNS)) {
        struct text list = options->values[OPTION_COLUMNS];
        for (struct text name; projection_next_name(after, &list, &name);)
            compare_named(comparison, name, false);
    }
    comparison->by_cell = comparison->before.projection.shape != PROJECT_COLUMN &&
                          comparison->after.projection.shape != PROJECT_COLUMN;
    if (!comparison->by_cell)
        return;
    if (comparison->after.projection.shape == PROJECT_ROW)
        compare_whole_rows(comparison);
    choose_cells(&comparison->before);
    choose_cells(&comparison->after);
}

void comparison_write(const struct compared_side *side, row_id row, struct buffer *out)
{
    bool lacks_column = side->projection.shape == PROJECT_COLUMN && !side->projection.count;
    if (row == NO_ROW || lacks_column)
        buffer_append_text(out, TEXT("null"));
    else
        side->image->ops->write_answer(side->image, row, &side->projection, out);
}

static struct text answer_of(struct compared_side *side, row_id row)
{
    side->json.size = 0;
    comparison_write(side, row, &side->json);
    return buffer_text(&side->json);
}

static struct text cell_of(const struct compared_side *side, size_t index)
{
    return row_cells_json(&side->cells, ((const uint32_t *)side->compared.data)[index]);
}

/* An absent cell is left out of a whole row, so only those that are present need a look. */
static bool whole_rows_differ(const struct compared_side *before, const struct compared_side *after)
{
    bool same = before->cells.count == after->cells.count;
    for (uint32_t i = 0; same && i < after->cells.count; i++) {
        size_t index = after->cells.present[i] - after->image->key_count;
        same = text_equal(cell_of(before, index), cell_of(after, index));
    }
    return !same;
}

/* An absent cell is null when it is asked for by name. */
static bool named_cells_differ(const struct compared_side *before,
                               const struct compared_side *after)
{
    for (size_t i = 0; i < after->compared.size / sizeof(uint32_t); i++) {
        struct text earlier = cell_of(before, i), later = cell_of(after, i);
        if (!text_equal(earlier.size ? earlier : TEXT("null"), later.size ? later : TEXT("null")))
            return true;
    }
    return false;
}

bool comparison_differs(struct comparison *comparison, row_id before, row_id after)
{
    if (before == NO_ROW || after == NO_ROW || comparison_lacks_memory(comparison))
        return before != after;
    if (!comparison->by_cell)
        return !text_equal(answer_of(&comparison->before, before),
                           answer_of(&comparison->after, after));
    row_cells_read(&comparison->before.cells, before);
    row_cells_read(&comparison->after.cells, after);
    return comparison->after.projection.shape == PROJECT_ROW
               ? whole_rows_differ(&comparison->before, &comparison->after)
               : named_cells_differ(&comparison->before, &comparison->after);
}

static bool side_lacks_memory(const struct compared_side *side)
{
    return side->projected.failed || side->compared.failed || side->json.failed ||
           side->cells.storage.failed || side->cells.json.failed;
}

bool comparison_lacks_memory(const struct comparison *comparison)
{
    return side_lacks_memory(&comparison->before) || side_lacks_memory(&comparison->after);
}

static void side_free(struct compared_side *side)
{
    buffer_free(&side->projected);
    buffer_free(&side->compared);
    buffer_free(&side->json);
    row_cells_free(&side->cells);
}

void comparison_free(struct comparison *comparison)
{
    side_free(&comparison->before);
    side_free(&comparison->after);
}
