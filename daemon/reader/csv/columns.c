#include "daemon/reader/csv/columns.h"

#include <stdlib.h>

/* A field chosen by its position may also go under its own name. */
enum { POSITIONS = 2 };

static struct text name_at(const struct csv_record *header, const struct input *input, size_t i)
{
    struct text name = header ? header->fields[i].text : text_of(input->options->header.names[i]);
    return text_trim(name).size ? name : TEXT("");
}

static bool copy_names(struct csv_columns *columns, const struct csv_record *header,
                       const struct input *input)
{
    columns->width = header ? csv_stored(header) : input->options->header.count;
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

static bool pick(struct csv_columns *columns, size_t field, struct text name, struct input *input,
                 struct error *err)
{
    uint32_t column;
    if (!input->sink->column(input->sink, name, &column, err))
        return false;
    if (column == COLUMN_IGNORED)
        return true;
    for (size_t i = 0; i < columns->pick_count && !columns->repeats; i++)
        columns->repeats = columns->picks[i].column == column;
    columns->picks[columns->pick_count++] =
        (struct csv_pick){(uint32_t)field, column, is_key(input->options, name)};
    return true;
}

static bool pick_position(struct csv_columns *columns, uint64_t position, const char *name,
                          struct input *input, struct error *err)
{
    if (position > columns->width)
        return input_refuse(input, input->line, err, ERROR_BAD_DATA,
                            "%s is to be column %zu, but there are only %zu; correct its "
                            "position, or set `delimiter`",
                            QUOTED(text_of(name)), (size_t)position, columns->width);
    if (position > columns->needed)
        columns->needed = position;
    return pick(columns, position - 1, text_of(name), input, err);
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

static bool pick_names(struct csv_columns *columns, struct input *input, struct error *err)
{
    for (size_t i = 0; i < columns->width; i++) {
        struct text name = columns->names[i];
        if (name.size && !is_displaced(input->options, i, name) &&
            !pick(columns, i, name, input, err))
            return false;
    }
    return true;
}

bool csv_columns_init(struct csv_columns *columns, const struct csv_record *header,
                      struct input *input, struct error *err)
{
    const struct read_options *options = input->options;
    if (!copy_names(columns, header, input))
        return error_no_memory(err);
    columns->picks = calloc(columns->width + POSITIONS, sizeof *columns->picks);
    if (!columns->picks)
        return error_no_memory(err);
    return (!options->key_position ||
            pick_position(columns, options->key_position, options->key.names[0], input, err)) &&
           (!options->value_position ||
            pick_position(columns, options->value_position, options->value, input, err)) &&
           pick_names(columns, input, err);
}

static bool record_has(const struct csv_record *record, struct text name)
{
    for (size_t i = 0; i < csv_stored(record); i++) {
        if (text_equal(record->fields[i].text, name))
            return true;
    }
    return false;
}

enum csv_echo csv_columns_echo(const struct csv_columns *columns, const struct csv_record *record,
                               bool loosely)
{
    /* In a list of country codes under the header "id", ID is Indonesia. */
    if (columns->named < 2)
        return ECHO_NONE;
    bool same = csv_stored(record) >= columns->needed;
    for (size_t i = 0; same && i < columns->needed; i++)
        same = loosely ? name_matches_loosely(record->fields[i].text, columns->names[i])
                       : text_equal(record->fields[i].text, columns->names[i]);
    if (same)
        return ECHO_HEADER;
    for (size_t i = 0; i < columns->needed; i++) {
        if (columns->names[i].size && !record_has(record, columns->names[i]))
            return ECHO_NONE;
    }
    return ECHO_REORDERED;
}

struct text csv_columns_name(const struct csv_columns *columns, uint32_t column)
{
    size_t i = 0;
    while (columns->picks[i].column != column)
        i++;
    return columns->names[columns->picks[i].field];
}

void csv_columns_free(struct csv_columns *columns)
{
    free(columns->names);
    free(columns->picks);
}
