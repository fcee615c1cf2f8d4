#include "daemon/reader/partition.h"

#include <stdlib.h>

#include "proto/json_scan.h"
#include "proto/percent.h"
#include "proto/utf8.h"

struct partition_column {
    struct buffer name;
    struct buffer text;
    struct cell cell;
};

static struct partition *partition_of(struct row_sink *sink)
{
    return CONTAINER_OF(sink, struct partition, sink);
}

static struct partition_column *find(const struct partition *partition, struct text name)
{
    for (size_t i = 0; i < partition->count; i++) {
        if (name_matches_loosely(name, buffer_text(&partition->columns[i].name)))
            return &partition->columns[i];
    }
    return NULL;
}

static bool sink_column(struct row_sink *sink, struct text name, uint32_t *column,
                        struct error *err)
{
    struct partition *partition = partition_of(sink);
    const struct partition_column *same = find(partition, name);
    if (!same)
        return partition->target->column(partition->target, name, column, err);
    partition->file_has_some = true;
    *column = same->cell.column;
    return true;
}

static bool has_column(const struct cell *cells, size_t count, uint32_t column)
{
    for (size_t i = 0; i < count; i++) {
        if (cells[i].column == column)
            return true;
    }
    return false;
}

static bool sink_row(struct row_sink *sink, const struct cell *cells, size_t count, uint64_t line,
                     struct error *err)
{
    struct partition *partition = partition_of(sink);
    if (!region_reserve(&partition->cells, (count + partition->count) * sizeof *cells, err))
        return false;
    struct cell *all = (struct cell *)partition->cells.data;
    size_t total = count;
    for (size_t i = 0; i < count; i++)
        all[i] = cells[i];
    for (size_t i = 0; i < partition->count; i++) {
        const struct cell *cell = &partition->columns[i].cell;
        if (cell->column != COLUMN_IGNORED &&
            !(partition->file_has_some && has_column(cells, count, cell->column)))
            all[total++] = *cell;
    }
    return partition->target->row(partition->target, all, total, line, err);
}

static bool sink_remove(struct row_sink *sink, struct text key, struct error *err)
{
    struct row_sink *target = partition_of(sink)->target;
    return target->remove(target, key, err);
}

/* The column of that name, emptied if an outer folder has given it already. */
static struct partition_column *add_column(struct partition *partition, struct text name,
                                           struct error *err)
{
    struct partition_column *column = find(partition, name);
    if (column) {
        buffer_clear(&column->text);
        return column;
    }
    column = reallocarray(partition->columns, partition->count + 1, sizeof *column);
    if (!column)
        return (void)error_no_memory(err), NULL;
    partition->columns = column;
    column += partition->count++;
    *column = (struct partition_column){0};
    buffer_append_text(&column->name, name);
    return column;
}

static bool add_json(struct partition *partition, struct string_pair pair, struct error *err)
{
    static const enum cell_kind kinds[] = {
        [SCAN_NULL] = CELL_NULL,   [SCAN_BOOLEAN] = CELL_JSON, [SCAN_NUMBER] = CELL_NUMBER,
        [SCAN_STRING] = CELL_TEXT, [SCAN_ARRAY] = CELL_JSON,   [SCAN_OBJECT] = CELL_JSON};
    struct scanner scanner = scanner_over(text_of(pair.value));
    struct scanned value;
    if (scan_value(&scanner, &value) != SCAN_OK)
        return error_set(err, ERROR_BAD_DATA, "the partition value of %s is malformed",
                         QUOTED(text_of(pair.name)));
    struct partition_column *column = add_column(partition, text_of(pair.name), err);
    if (!column)
        return false;
    column->cell.kind = kinds[value.kind];
    if (value.kind != SCAN_NULL)
        scanned_append_text(&column->text, &value);
    return true;
}

static bool lists(struct name_list list, struct text name)
{
    for (size_t i = 0; i < list.count; i++) {
        if (name_matches_loosely(name, text_of(list.names[i])))
            return true;
    }
    return false;
}

static bool add_folder(struct partition *partition, struct text name, struct text value,
                       struct error *err)
{
    struct partition_column *column = add_column(partition, name, err);
    if (!column)
        return false;
    column->cell.kind = text_is(value, "__HIVE_DEFAULT_PARTITION__") ? CELL_NULL : CELL_TEXT;
    if (column->cell.kind == CELL_TEXT)
        percent_append_decoded(&column->text, value, false);
    return utf8_valid_prefix(buffer_text(&column->text)) == column->text.size ||
           error_set(err, ERROR_BAD_DATA, "the folder's value for %s is not UTF-8; rename it",
                     QUOTED(name));
}

static bool add_folders(struct partition *partition, const struct input *input, struct error *err)
{
    const struct read_options *options = input->options;
    struct name_list value = {&options->value, options->value != NULL};
    const char *slash = strrchr(input->name, '/');
    struct text rest = slash ? text_between(input->name, slash) : TEXT("");
    struct buffer decoded = {0};
    bool ok = true;
    for (struct text folder; ok && text_split(&rest, '/', &folder);) {
        const char *equals = memchr(folder.data, '=', folder.size);
        if (!equals)
            continue;
        buffer_clear(&decoded);
        percent_append_decoded(&decoded, text_between(folder.data, equals), false);
        struct text name = buffer_text(&decoded);
        if (decoded.failed)
            ok = error_no_memory(err);
        else if (lists(options->key, name) || lists(value, name) || lists(options->columns, name))
            ok = add_folder(partition, name, text_between(equals + 1, folder.data + folder.size),
                            err);
    }
    buffer_free(&decoded);
    return ok;
}

/*
 * A parser finds the header or the rows by the key's names. If the folders give them all, another
 * column that the file must have stands in.
 */
static bool narrow_options(struct partition *partition, struct error *err)
{
    struct read_options *options = &partition->options;
    if (options->key_position || options->value_position || !options->key.count)
        return true;
    const char **key = (const char **)allocate(options->key.count * sizeof *key, err);
    if (!key)
        return false;
    partition->key = key;
    size_t count = 0;
    for (size_t i = 0; i < options->key.count; i++) {
        if (!find(partition, text_of(options->key.names[i])))
            key[count++] = options->key.names[i];
    }
    if (options->value && find(partition, text_of(options->value)))
        options->value = NULL;
    if (!count && options->value)
        key[count++] = options->value;
    struct name_list columns = options->columns;
    for (size_t i = 0; !count && i < columns.count; i++) {
        if (!find(partition, text_of(columns.names[i])))
            key[count++] = columns.names[i];
    }
    if (count)
        options->key = (struct name_list){key, count};
    return true;
}

static bool number_columns(struct partition *partition, struct error *err)
{
    for (size_t i = 0; i < partition->count; i++) {
        struct partition_column *column = &partition->columns[i];
        if (column->name.failed || column->text.failed)
            return error_no_memory(err);
        column->cell.text = buffer_text(&column->text);
        if (!partition->target->column(partition->target, buffer_text(&column->name),
                                       &column->cell.column, err))
            return false;
    }
    return true;
}

bool partition_start(struct partition *partition, struct input *input,
                     const struct reader_host *host, struct error *err)
{
    bool added = host->partition || add_folders(partition, input, err);
    for (size_t i = 0; added && host->partition && i < host->partition->count; i++)
        added = add_json(partition, host->partition->pairs[i], err);
    if (!added)
        return error_wrap(err, "%s", input->name);
    if (!partition->count)
        return true;
    partition->sink =
        (struct row_sink){.column = sink_column, .row = sink_row, .remove = sink_remove};
    partition->target = input->sink;
    partition->options = *input->options;
    input->sink = &partition->sink;
    input->options = &partition->options;
    return number_columns(partition, err) && narrow_options(partition, err);
}

void partition_clear(struct partition *partition)
{
    for (size_t i = 0; i < partition->count; i++) {
        buffer_free(&partition->columns[i].name);
        buffer_free(&partition->columns[i].text);
    }
    free(partition->columns);
    free((void *)partition->key);
    region_free(&partition->cells);
    *partition = (struct partition){0};
}
