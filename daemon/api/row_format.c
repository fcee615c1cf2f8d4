#include "daemon/api/row_format.h"

#include "daemon/api/columns.h"
#include "proto/json_write.h"

static const struct row_format *const formats[] = {&rows_as_jsonl, &rows_as_map, &rows_as_tsv,
                                                   &rows_as_csv, &rows_as_exact_csv};

static bool choose_format(struct row_writer *writer, struct call *call)
{
    struct text name = option_given(&call->options, OPTION_FORMAT)
                           ? call->options.values[OPTION_FORMAT]
                           : text_of(rows_as_jsonl.name);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (text_is(name, formats[i]->name)) {
            writer->format = formats[i];
            return true;
        }
    }
    return error_set(&call->err, ERROR_BAD_REQUEST,
                     "format is %s, not jsonl, map, tsv, csv or csv_exact", QUOTED(name));
}

bool row_writer_needs_settings(const struct call *call)
{
    const struct options *options = &call->options;
    return !(options->given & TAKES_COLUMNS) && option_given(options, OPTION_FORMAT) &&
           text_is(options->values[OPTION_FORMAT], rows_as_tsv.name);
}

static void add_other_column(struct row_writer *writer, uint32_t column)
{
    if (column >= writer->call->image->key_count)
        buffer_append(&writer->columns, &column, sizeof(column));
}

static void add_all_other_columns(struct row_writer *writer)
{
    for (uint32_t column = 0; column < writer->call->image->column_count; column++)
        add_other_column(writer, column);
}

/* In the setting's order, after the value column if that is not listed. A column that this
 * version lacks keeps its place. */
static void add_listed_columns(struct row_writer *writer, const struct name_list *listed)
{
    const struct image *image = writer->call->image;
    bool lacks_value = image->value_column != NO_COLUMN;
    for (size_t i = 0; i < listed->count; i++)
        lacks_value &= image_column(image, text_of(listed->names[i])) != image->value_column;
    if (lacks_value)
        add_other_column(writer, image->value_column);
    for (size_t i = 0; i < listed->count; i++)
        add_other_column(writer, image_column(image, text_of(listed->names[i])));
}

static bool refuse_unnamed_columns(struct call *call)
{
    const struct image *image = call->image;
    return error_set(&call->err, ERROR_BAD_REQUEST,
                     "format tsv has no header, and a source may reorder its columns; name those "
                     "you want, in order, with `column` or `columns`. The table has %s",
                     columns_listing(image, image->key_count, image->column_count, &call->text));
}

/* A reader goes by position, so the order must never be the source's. */
static bool add_columns_without_header(struct row_writer *writer, struct call *call)
{
    struct table_status status;
    if (!table_status(call->table, &status, &call->err))
        return false;
    const struct name_list *listed = &status.settings->rules.columns;
    bool ordered = listed->count > 0 || call->image->column_count <= call->image->key_count + 1;
    if (listed->count > 0)
        add_listed_columns(writer, listed);
    else
        add_all_other_columns(writer);
    table_status_release(&status);
    return ordered || refuse_unnamed_columns(call);
}

static bool choose_columns(struct row_writer *writer, struct call *call)
{
    for (uint32_t column = 0; column < call->image->key_count; column++)
        buffer_append(&writer->columns, &column, sizeof(column));
    if (call->options.given & TAKES_COLUMNS) {
        for (size_t i = 0; i < call->projection.count; i++)
            add_other_column(writer, call->projection.columns[i]);
    } else if (!row_writer_needs_settings(call)) {
        add_all_other_columns(writer);
    } else if (!add_columns_without_header(writer, call)) {
        return false;
    }
    return !writer->columns.failed || error_no_memory(&call->err);
}

bool row_writer_begin(struct row_writer *writer, struct call *call)
{
    writer->call = call;
    if (!choose_format(writer, call) || !choose_columns(writer, call))
        return false;
    if (writer->format->begin)
        writer->format->begin(writer);
    return true;
}

void row_writer_row(struct row_writer *writer, struct written_row row)
{
    writer->cursor = (struct cell_cursor){0};
    writer->format->row(writer, row);
    writer->written++;
}

void row_writer_end(struct row_writer *writer)
{
    if (writer->format->end)
        writer->format->end(writer);
}

void row_writer_free(struct row_writer *writer)
{
    buffer_free(&writer->columns);
}

size_t row_writer_width(const struct row_writer *writer)
{
    return writer->columns.size / sizeof(uint32_t);
}

uint32_t row_writer_column(const struct row_writer *writer, size_t index)
{
    return ((const uint32_t *)writer->columns.data)[index];
}

static void write_asked_part(const struct asked_key *key, uint32_t column, struct buffer *out)
{
    if (asked_key_part(key, column)->bare)
        json_write_number(out, asked_key_text(key, column));
    else
        json_write_string(out, asked_key_text(key, column));
}

bool row_writer_cell(struct row_writer *writer, struct written_row row, uint32_t column,
                     struct buffer *out)
{
    const struct image *image = writer->call->image;
    bool is_key = column < image->key_count;
    if (is_key && row.asked && asked_key_count(row.asked) == image->key_count) {
        write_asked_part(row.asked, column, out);
        return true;
    }
    if (row.id != NO_ROW)
        return column != NO_COLUMN &&
               image->ops->write_cell(image, row.id, column, &writer->cursor, out);

    /* A composite key that was asked as one text, and missed, has no parts to tell apart. */
    if (!row.asked || (is_key && column > 0))
        return false;
    if (is_key)
        json_write_string(out, buffer_text(&row.asked->joined));
    else
        keys_write_fallback(writer->call, buffer_text(&row.asked->joined), out);
    return true;
}
