#include "daemon/api/comparison.h"

#include "daemon/api/columns.h"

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

static uint32_t project_named(struct side *side, struct text name, bool alone)
{
    uint32_t column = image_column(side->image, name);
    if (column != NO_COLUMN)
        columns_add(&side->projected, column);
    side->projection = (struct projection){alone ? PROJECT_COLUMN : PROJECT_COLUMNS,
                                           (const uint32_t *)side->projected.data,
                                           side->projected.size / sizeof(column)};
    return column;
}

static bool compare_named(struct comparison *comparison, struct text name, bool alone,
                          struct error *err)
{
    const struct image *newer = comparison->after.image;
    uint32_t before = project_named(&comparison->before, name, alone);
    uint32_t after = project_named(&comparison->after, name, alone);
    compare_columns(comparison, before, after);
    return before != NO_COLUMN || after != NO_COLUMN ||
           columns_refuse(newer, name, newer->column_count, "column", err);
}

static bool choose_columns(struct comparison *comparison, const struct options *options,
                           struct error *err)
{
    struct side *before = &comparison->before;
    struct side *after = &comparison->after;
    if (option_given(options, OPTION_COLUMN))
        return compare_named(comparison, options->values[OPTION_COLUMN], true, err);
    if (option_given(options, OPTION_COLUMNS)) {
        comparison->by_cell = true;
        struct text list = options->values[OPTION_COLUMNS];
        for (struct text name; columns_next_name(after->image, &list, &name);) {
            if (!compare_named(comparison, name, false, err))
                return false;
        }
        return true;
    }

    if (!columns_project(before->image, options, &before->projected, &before->projection, err) ||
        !columns_project(after->image, options, &after->projected, &after->projection, err))
        return false;
    comparison->by_cell =
        before->projection.shape == PROJECT_ROW && after->projection.shape == PROJECT_ROW;
    if (comparison->by_cell)
        compare_whole_rows(comparison);
    return true;
}

bool comparison_begin(struct comparison *comparison, const struct options *options,
                      struct error *err)
{
    return choose_columns(comparison, options, err) &&
           (!comparison_failed(comparison) || error_no_memory(err));
}

void side_write(const struct side *side, row_id row, struct buffer *out)
{
    bool lacks_column = side->projection.shape == PROJECT_COLUMN && !side->projection.count;
    if (row == NO_ROW || lacks_column)
        buffer_append_text(out, TEXT("null"));
    else
        side->image->ops->write_answer(side->image, row, &side->projection, out);
}

static struct text answer_of(struct side *side, row_id row)
{
    side->json.size = 0;
    side_write(side, row, &side->json);
    return buffer_text(&side->json);
}

/* An absent cell is left out of a row, but null when it is asked for by name. */
static struct text cell_of(struct side *side, row_id row, size_t index)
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
    if (text_equal(answer_of(&comparison->before, before), answer_of(&comparison->after, after)))
        return false;
    if (!comparison->by_cell)
        return true;
    comparison->before.cursor = comparison->after.cursor = (struct cell_cursor){0};
    for (size_t i = 0; i < comparison->after.compared.size / sizeof(uint32_t); i++) {
        if (!text_equal(cell_of(&comparison->before, before, i),
                        cell_of(&comparison->after, after, i)))
            return true;
    }
    return false;
}

static bool side_failed(const struct side *side)
{
    return side->projected.failed || side->compared.failed || side->json.failed;
}

bool comparison_failed(const struct comparison *comparison)
{
    return side_failed(&comparison->before) || side_failed(&comparison->after);
}

static void side_free(struct side *side)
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
