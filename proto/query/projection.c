#include "proto/query/projection.h"

bool projection_next_name(const struct image *image, struct text *list, struct text *name)
{
    struct text whole = *list;
    if (!text_split(list, ',', name))
        return false;
    for (uint32_t column = 0; column < image->column_count; column++) {
        struct text known = image->column_names[column];
        if (known.size <= name->size || known.size > whole.size ||
            memcmp(whole.data, known.data, known.size) != 0)
            continue;
        struct text rest = {whole.data + known.size, whole.size - known.size};
        struct text excess;
        if (text_split(&rest, ',', &excess) && !excess.size) {
            *name = known;
            *list = rest;
        }
    }
    return true;
}

void projection_add(struct buffer *storage, uint32_t column)
{
    const uint32_t *columns = (const uint32_t *)storage->data;
    for (size_t i = 0; i < storage->size / sizeof(column); i++) {
        if (columns[i] == column)
            return;
    }
    buffer_append(storage, &column, sizeof(column));
}

const char *projection_list_columns(const struct image *image, uint32_t first, uint32_t end,
                                    struct buffer *list)
{
    list->size = 0;
    for (uint32_t column = first; column < end && list->size < ERROR_MESSAGE_SIZE; column++)
        buffer_printf(list, "%s%s", list->size ? ", " : "", QUOTED(image->column_names[column]));
    const char *names = buffer_string(list);
    return names ? names : "others";
}

bool projection_refuse(const struct image *image, struct text name, uint32_t count,
                       const char *what, struct error *err)
{
    struct buffer list = {0};
    error_format(err, ERROR_BAD_REQUEST, "the table has no %s %s; it has %s", what, QUOTED(name),
                 projection_list_columns(image, 0, count, &list));
    buffer_free(&list);
    return false;
}

uint32_t projection_column(const struct image *image, struct text name)
{
    uint32_t column = image_column(image, name);
    return column == NO_COLUMN && text_is(name, "value") ? image->value_column : column;
}

struct projection projection_default(const struct image *image)
{
    return image->value_column == NO_COLUMN
               ? (struct projection){PROJECT_ROW, NULL, 0}
               : (struct projection){PROJECT_COLUMN, &image->value_column, 1};
}

static bool add_named(const struct image *image, struct text name, struct buffer *storage,
                      struct error *err)
{
    uint32_t column = projection_column(image, name);
    if (column == NO_COLUMN)
        return projection_refuse(image, name, image->column_count, "column", err);
    projection_add(storage, column);
    return !storage->failed || error_no_memory(err);
}

bool projection_choose(const struct image *image, const struct query_options *options,
                       struct buffer *storage, struct projection *projection, struct error *err)
{
    if (!(options->given & TAKES_COLUMNS)) {
        *projection = projection_default(image);
        return true;
    }

    buffer_clear(storage);
    bool one = option_given(options, OPTION_COLUMN);
    if (one) {
        if (!add_named(image, options->values[OPTION_COLUMN], storage, err))
            return false;
    } else {
        struct text list = options->values[OPTION_COLUMNS];
        for (struct text name; projection_next_name(image, &list, &name);) {
            if (!add_named(image, name, storage, err))
                return false;
        }
    }
    *projection =
        (struct projection){one ? PROJECT_COLUMN : PROJECT_COLUMNS, (const uint32_t *)storage->data,
                            storage->size / sizeof(uint32_t)};
    return true;
}
