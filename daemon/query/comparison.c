#include "daemon/query/comparison.h"

#include "proto/query/projection.h"

static void compare_columns(struct comparison *comparison, uint32_t before, uint32_t after)
{
    buffer_append(&comparison->before.compared, &before, sizeof(before));
    buffer_append(&comparison->after.compared, &after, sizeof(after));
}

static uint32_t row_column(const struct image *image, struct text name)
{
    for (uint32_t column = image->key_count; column < image->column_count; column++) {
        if (text_equal(image->column_names[column], name))
            return column;
    }
    return NO_COLUMN;
}

static void compare_whole_rows(struct comparison *comparison)
{
    const struct image *before = comparison->before.image;
    const struct image *after = comparison->after.image;
    for (uint32_t column = after->key_count; column < after->column_count; column++)
        compare_columns(comparison, row_column(before, after->column_names[column]), column);
    for (uint32_t column = before->key_count; column < before->column_count; column++) {
        if (row_column(after, before->column_names[column]) == NO_COLUMN)
            compare_columns(comparison, column, NO_COLUMN);
    }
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
    } else {
        compare_whole_rows(comparison);
    }
    comparison->by_cell = comparison->before.projection.shape != PROJECT_COLUMN &&
                          comparison->after.projection.shape != PROJECT_COLUMN;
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

/* An absent cell is left out of a row, but null when it is asked for by name. */
static struct text cell_of(struct compared_side *side, row_id row, size_t index)
{
    uint32_t column = ((const uint32_t *)side->compared.data)[index];
    side->json.size = 0;
    if (column != NO_COLUMN &&
        side->image->ops->write_cell(side->image, row, column, &side->cursor, &side->json))
        return buffer_text(&side->json);
    return side->projection.shape == PROJECT_ROW ? TEXT("") : TEXT("null");
}

bool comparison_differs(struct comparison *comparison, row_id before, row_id after)
{
    if (before == NO_ROW || after == NO_ROW)
        return before != after;
    if (text_equal(answer_of(&comparison->before, before), answer_of(&comparison->after, after)))
        return false;
    if (!comparison->by_cell || comparison_lacks_memory(comparison))
        return true;
    /* The answers may differ only in the order of their columns, which is no change. */
    comparison->before.cursor = comparison->after.cursor = (struct cell_cursor){0};
    for (size_t i = 0; i < comparison->after.compared.size / sizeof(uint32_t); i++) {
        if (!text_equal(cell_of(&comparison->before, before, i),
                        cell_of(&comparison->after, after, i)))
            return true;
    }
    return false;
}

bool comparison_lacks_memory(const struct comparison *comparison)
{
    return comparison->before.projected.failed || comparison->before.compared.failed ||
           comparison->before.json.failed || comparison->after.projected.failed ||
           comparison->after.compared.failed || comparison->after.json.failed;
}

static void side_free(struct compared_side *side)
{
    buffer_free(&side->projected);
    buffer_free(&side->compared);
    buffer_free(&side->json);
}

void comparison_free(struct comparison *comparison)
{
    side_free(&comparison->before);
    side_free(&comparison->after);
}
