#include "daemon/reader/csv/columns.h"

#include <stdlib.h>

/* `key` and `value` may each be chosen by position, which adds a mapping. */
enum { POSITIONS = 2 };

static struct text name_at(const struct csv_row *header, const struct input *input, size_t i)
{
    struct text name = header ? header->fields[i].text : text_of(input->options->header.names[i]);
    return text_trim(name).size ? name : TEXT("");
}

static bool copy_names(struct csv_columns *columns, const struct csv_row *header,
                       const struct input *input)
{
    columns->width = header ? csv_stored_fields(header) : input->options->header.count;
    for (size_t i = 0; i < columns->width; i++)
        columns->names_size += name_at(header, input, i).size;
    columns->names = calloc(1, (columns->width + 1) * sizeof(struct text) + columns->names_size);
    if (!columns->names)
        return false;
    char *bytes = (char *)(columns->names + columns->width);
    for (size_t i = 0; i < columns->width; i++) {
        struct text name = name_at(header, input, i);
        columns->names[i] = (struct text){memcpy(bytes, name.data, name.size), name.size};
        bytes += name.size;
        columns->named += name.size > 0;
        if (name.size)
            columns->needed = i + 1;
    }
    return true;
}

static bool is_key(const struct read_options *options, struct text name)
{
    for (size_t i = 0; i < options->key.count; i++) {
        if (name_matches_loosely(name, text_of(options->key.names[i])))
            return true;
    }
    return false;
}

static bool map_field(struct csv_columns *columns, size_t field, struct text name,
                      struct input *input, struct error *err)
{
    uint32_t column;
    if (!input->sink->column(input->sink, name, &column, err))
        return false;
    if (column == COLUMN_IGNORED)
        return true;
    for (size_t i = 0; i < columns->mapping_count && !columns->has_duplicates; i++)
        columns->has_duplicates = columns->mappings[i].column == column;
    columns->mappings[columns->mapping_count++] =
        (struct csv_mapping){(uint32_t)field, column, is_key(input->options, name)};
    return true;
}

static bool map_position(struct csv_columns *columns, uint64_t position, const char *name,
                         struct input *input, struct error *err)
{
    if (position > columns->width)
        return input_refuse(input, input->line, err, ERROR_BAD_DATA,
                            "%s is to be column %zu, but there are only %zu; correct its "
                            "position, or set `delimiter`",
                            QUOTED(text_of(name)), (size_t)position, columns->width);
    if (position > columns->needed)
        columns->needed = position;
    return map_field(columns, position - 1, text_of(name), input, err);
}

/* Whether a position has renamed this field, or given its name to another. */
static bool is_displaced(const struct read_options *options, size_t field, struct text name)
{
    if (is_key(options, name))
        return options->key_position;
    if (options->value && name_matches_loosely(name, text_of(options->value)))
        return options->value_position;
    return field + 1 == options->key_position || field + 1 == options->value_position;
}

static bool map_names(struct csv_columns *columns, struct input *input, struct error *err)
{
    for (size_t i = 0; i < columns->width; i++) {
        struct text name = columns->names[i];
        if (name.size && !is_displaced(input->options, i, name) &&
            !map_field(columns, i, name, input, err))
            return false;
    }
    return true;
}

bool csv_columns_init(struct csv_columns *columns, const struct csv_row *header,
                      struct input *input, struct error *err)
{
    const struct read_options *options = input->options;
    if (!copy_names(columns, header, input))
        return error_no_memory(err);
    columns->mappings = calloc(columns->width + POSITIONS, sizeof *columns->mappings);
    if (!columns->mappings)
        return error_no_memory(err);
    return (!options->key_position ||
            map_position(columns, options->key_position, options->key.names[0], input, err)) &&
           (!options->value_position ||
            map_position(columns, options->value_position, options->value, input, err)) &&
           map_names(columns, input, err);
}

static bool row_has(const struct csv_row *row, struct text name)
{
    for (size_t i = 0; i < csv_stored_fields(row); i++) {
        if (text_equal(row->fields[i].text, name))
            return true;
    }
    return false;
}

enum csv_repeat csv_columns_compare(const struct csv_columns *columns, const struct csv_row *row,
                                    bool loosely)
{
    /* One name may well be data: in country codes under the header "id", ID is Indonesia. */
    if (columns->named < 2)
        return REPEAT_NONE;
    bool same = csv_stored_fields(row) >= columns->needed;
    for (size_t i = 0; same && i < columns->needed; i++)
        same = loosely ? name_matches_loosely(row->fields[i].text, columns->names[i])
                       : text_equal(row->fields[i].text, columns->names[i]);
    if (same)
        return REPEAT_EXACT;
    for (size_t i = 0; i < columns->needed; i++) {
        if (columns->names[i].size && !row_has(row, columns->names[i]))
            return REPEAT_NONE;
    }
    return REPEAT_REORDERED;
}

struct text csv_columns_name(const struct csv_columns *columns, uint32_t column)
{
    size_t i = 0;
    while (columns->mappings[i].column != column)
        i++;
    return columns->names[columns->mappings[i].field];
}

void csv_columns_free(struct csv_columns *columns)
{
    free(columns->names);
    free(columns->mappings);
}
