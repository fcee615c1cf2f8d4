#include "daemon/reader/csv/rows.h"

#include <stdlib.h>

#include "daemon/reader/csv/detect.h"
#include "daemon/reader/csv/options.h"

bool csv_rows_init(struct csv_rows *rows, struct input *input, const struct csv_columns *columns,
                   bool has_header, struct error *err)
{
    const struct read_options *options = input->options;
    *rows = (struct csv_rows){
        .input = input,
        .columns = columns,
        .cells = calloc(columns->mapping_count + 1, sizeof *rows->cells),
        /* The databases that escape with backslashes write no comments. */
        .doubts_remarks = options->escape != ESCAPE_BACKSLASH,
        .under_header = has_header,
    };
    rows->suspects['#'] = options->comment ? 0 : ANY_SECOND;
    rows->suspects['('] = ANY_SECOND;
    if (comment_mark(options).size)
        rows->suspects[(unsigned char)*options->comment] =
            options->comment[1] && *options->comment != '(' ? options->comment[1] : ANY_SECOND;
    return rows->cells || error_no_memory(err);
}

static inline bool emit(struct csv_rows *rows, const struct csv_row *row, struct error *err)
{
    const struct csv_columns *columns = rows->columns;
    size_t count = 0;
    for (size_t i = 0; i < columns->mapping_count; i++) {
        struct csv_mapping mapping = columns->mappings[i];
        const struct csv_field *field = &row->fields[mapping.field];
        if (mapping.field >= row->count)
            continue;
        /* Some writers quote every cell, so an empty key is blank even in quotes. */
        bool blank = mapping.is_key && !field->text.size && field->kind != CELL_NULL;
        rows->cells[count++] =
            (struct cell){field->text, mapping.column, blank ? CELL_BLANK : field->kind};
    }
    rows->count++;
    uint32_t conflict = COLUMN_IGNORED;
    if (columns->has_duplicates &&
        !input_drop_repeats(rows->input, rows->cells, &count, &conflict, err))
        return false;
    if (conflict == COLUMN_IGNORED)
        return input_emit(rows->input, rows->cells, count, err);
    return input_bad_row(rows->input, rows->input->line, err,
                         "two columns are named %s, and their cells differ; rename one, or leave "
                         "them out of `columns`",
                         QUOTED(csv_columns_name(columns, conflict)));
}

static bool keep_types(struct csv_rows *rows, const struct csv_row *row, struct error *err)
{
    size_t count = csv_stored_fields(row);
    struct csv_field *fields = allocate(count * sizeof *fields + row->text_size, err);
    if (!fields)
        return false;
    char *bytes = (char *)(fields + count);
    for (size_t i = 0; i < count; i++) {
        fields[i] = row->fields[i];
        fields[i].text.data = memcpy(bytes, fields[i].text.data, fields[i].text.size);
        bytes += fields[i].text.size;
    }
    free(rows->types.fields);
    rows->types = (struct csv_row){.fields = fields, .capacity = count, .count = count};
    rows->types_line = rows->input->line;
    return true;
}

static bool settle_types(struct csv_rows *rows, const struct csv_row *next, struct error *err)
{
    struct input *input = rows->input;
    uint64_t line = input->line;
    bool described = types_describe(&rows->types, next, rows->columns);
    input->not_data += described;
    input->line = rows->types_line;
    bool ok = described || emit(rows, &rows->types, err);
    input->line = line;
    rows->types_line = 0;
    return ok;
}

/* With the header's width, only a count that is right cannot be a key. */
static bool is_row_count(const struct csv_rows *rows, const struct csv_row *row)
{
    struct text first = row->fields[0].text;
    uint64_t count;
    return first.size == row->text_size &&
           ((rows->sparse && rows->columns->named > 1) ||
            (*first.data == '(' && memmem(first.data, first.size, " row", 4))) &&
           looks_like_row_count(first, &count) && count == rows->count;
}

static bool refuse_early_count(struct csv_rows *rows, struct error *err)
{
    uint64_t line = rows->counted_line;
    rows->counted_line = 0;
    rows->input->not_data--;
    return input_bad_row(rows->input, line, err,
                         "more rows follow this count of rows; remove it, or put quotes around it "
                         "if it is a key");
}

static bool note_count(struct csv_rows *rows)
{
    rows->counted_line = rows->input->line;
    rows->input->not_data++;
    return true;
}

static bool take_repeat(struct csv_rows *rows, enum csv_repeat repeat, struct error *err)
{
    if (repeat == REPEAT_REORDERED)
        return input_refuse(
            rows->input, rows->input->line, err, ERROR_BAD_DATA,
            "the header comes again with its columns in another order; keep the "
            "parts as separate files in a folder, or set `header` if this is a row");
    rows->count = rows->counted_line = 0;
    rows->under_header = true;
    return true;
}

static bool take_hash_row(struct csv_rows *rows, struct text first, struct error *err)
{
    if (rows->input->options->comment)
        return true;
    if (!looks_like_remark(first)) {
        rows->has_hash_keys = true;
        rows->suspects['#'] = ' ';
    } else if (rows->doubts_remarks) {
        return input_refuse(rows->input, rows->input->line, err, ERROR_BAD_DATA,
                            "%s could start a comment or a row; set `comment` to \"#\" to skip "
                            "such lines, or to false if they are rows",
                            QUOTED(first));
    }
    return true;
}

bool csv_rows_take(struct csv_rows *rows, const struct csv_row *row, struct error *err)
{
    struct input *input = rows->input;
    const struct csv_field *first = row->fields;
    if (rows->types_line && !settle_types(rows, row, err))
        return false;
    enum csv_repeat repeat = csv_columns_repeated(rows->columns, row, input->line);
    if (repeat == REPEAT_EXACT || (repeat == REPEAT_REORDERED && !input->options->header.count))
        return take_repeat(rows, repeat, err);
    if (rows->counted_line && !refuse_early_count(rows, err))
        return false;
    if (first->text.size && !first->quoted) {
        if (*first->text.data == '#' && !take_hash_row(rows, first->text, err))
            return false;
        if (is_row_count(rows, row))
            return note_count(rows);
    }
    if (rows->under_header) {
        if (looks_like_ruler(row, rows->columns)) {
            input->not_data++;
            return true;
        }
        rows->under_header = false;
        if (looks_like_types(row, rows->columns))
            return keep_types(rows, row, err);
    }
    return emit(rows, row, err);
}

bool csv_rows_pass_over(struct csv_rows *rows, struct text line)
{
    const struct read_options *options = rows->input->options;
    uint64_t count;
    line = text_trim(line);
    if (looks_like_row_count(line, &count))
        return note_count(rows);
    bool is_comment = !options->comment && looks_like_comment(line, rows->has_hash_keys);
    /* SQL Server Management Studio writes this below its count. */
    bool is_trailer = rows->counted_line && text_starts_with(line, "Completion time: ");
    bool passed = is_comment || is_trailer || looks_like_border(line);
    rows->input->not_data += passed;
    return passed;
}

bool csv_rows_finish(struct csv_rows *rows, struct error *err)
{
    return !rows->types_line || settle_types(rows, NULL, err);
}

void csv_rows_free(struct csv_rows *rows)
{
    free(rows->cells);
    free(rows->types.fields);
}
