#include <inttypes.h>

#include "daemon/inspect/inspection.h"
#include "proto/json_write.h"

enum { WIDEST_NAME = 40 };

static const char *type_name(unsigned holds)
{
    switch (holds) {
    case 0:
        return "empty";
    case HOLDS_TEXT:
        return "text";
    case HOLDS_NUMBERS:
        return "number";
    case HOLDS_BOOLEANS:
        return "boolean";
    case HOLDS_NESTED:
        return "nested";
    default:
        return "mixed";
    }
}

static int characters_in(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

static void report_columns(const struct survey *survey, struct buffer *out)
{
    int width = characters_in("Column");
    for (size_t i = 0; i < survey->column_count; i++) {
        int size = characters_in(QUOTED(text_of(survey->columns[i].name)));
        width = size > width && size <= WIDEST_NAME ? size : width;
    }
    buffer_printf(out, "\n%-*s  %-7s  %10s  %-6s  %s\n", width, "Column", "Type", "Filled",
                  "Unique", "Example");
    for (size_t i = 0; i < survey->column_count; i++) {
        const struct column_survey *column = &survey->columns[i];
        const char *name = QUOTED(text_of(column->name));
        int padding = width - characters_in(name);
        buffer_printf(out, "%s%*s  %-7s  %10" PRIu64 "  %-6s  %s\n", name,
                      padding > 0 ? padding : 0, "", type_name(column->holds), column->filled,
                      column->filled && !column->values.repeats ? "yes" : "no", column->example);
    }
}

static void report_keys(const struct inspection *inspection, struct buffer *out)
{
    const struct survey *survey = &inspection->survey;
    const char *before = "";
    buffer_append_string(out, "\nCould be the key: ");
    for (size_t i = 0; i < survey->column_count; i++) {
        if (survey_could_be_key(survey, i)) {
            buffer_printf(out, "%s%s", before, QUOTED(text_of(survey->columns[i].name)));
            before = ", ";
        }
    }
    if (inspection->rules.key.count == 2)
        buffer_printf(out, "no single column, but %s with %s", QUOTED(text_of(inspection->key[0])),
                      QUOTED(text_of(inspection->key[1])));
    else if (!*before)
        buffer_append_string(out, "no column is unique, so `on_duplicate` must say what to do");
    buffer_append_byte(out, '\n');
}

static void write_setting(struct buffer *out, const char *name, const char *text)
{
    if (text) {
        buffer_printf(out, ",\n    \"%s\": ", name);
        json_write_string(out, text_of(text));
    }
}

static void write_list(struct buffer *out, const char *name, struct name_list list)
{
    for (size_t i = 0; i < list.count; i++) {
        if (i == 0)
            buffer_printf(out, ",\n    \"%s\": [", name);
        json_write_string(out, text_of(list.names[i]));
        buffer_append_string(out, i + 1 < list.count ? ", " : "]");
    }
}

static struct text table_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    size_t size = strcspn(name, ".");
    return size ? (struct text){name, size} : TEXT("table");
}

static void write_definition(const struct inspection *inspection, struct buffer *out)
{
    const struct read_options *options = &inspection->options;
    const struct row_rules *rules = &inspection->rules;
    buffer_append_string(out, "{\"tables\": {\n  ");
    json_write_string(out, table_name(inspection->path));
    buffer_append_string(out, ": {\n    \"source\": ");
    json_write_string(out, text_of(inspection->full_path));
    if (rules->key.count > 1)
        write_list(out, "key", rules->key);
    else if (inspection->has_rows)
        write_setting(out, "key", rules->key.names[0]);
    write_setting(out, "value", inspection->has_rows ? rules->value : NULL);
    write_setting(out, "on_duplicate", rules->on_duplicate == DUPLICATE_COLLECT ? "collect" : NULL);
    write_setting(out, "format", options->format);
    write_setting(out, "delimiter", options->delimiter);
    write_setting(out, "encoding", options->encoding);
    write_list(out, "header", options->header);
    if (!options->quoting)
        buffer_append_string(out, ",\n    \"quoting\": false");
    if (options->max_bad_rows)
        buffer_printf(out, ",\n    \"max_bad_rows\": %" PRIu64, options->max_bad_rows);
    buffer_append_string(out, "\n  }\n}}\n");
}

void inspection_report(const struct inspection *inspection, struct buffer *out)
{
    buffer_printf(out, "Format: %s", inspection->format);
    if (*inspection->delimiter)
        buffer_printf(out, ", split at %s", inspection->delimiter);
    if (!inspection->has_rows)
        buffer_append_string(out, ", key to value");
    buffer_printf(out, "\nRows:   %" PRIu64, inspection->survey.rows);
    if (inspection->bad_rows)
        buffer_printf(out, ", and %" PRIu64 " malformed", inspection->bad_rows);
    buffer_append_byte(out, '\n');
    report_columns(&inspection->survey, out);
    if (inspection->has_rows)
        report_keys(inspection, out);

    if (inspection->trial.code == ERROR_NONE)
        buffer_printf(out, "\nThis config loads it, into %zu KiB:\n\n",
                      (inspection->table_size + 1023) / 1024);
    else
        buffer_printf(out, "\nThis config does not load it yet: %s\n\n", inspection->trial.message);
    write_definition(inspection, out);
}
