#include "daemon/inspect/report.h"

#include <stdlib.h>

#include "proto/json_write.h"

enum { WIDEST_NAME = 40 };

static struct text text_in(const json_t *object, const char *member)
{
    const json_t *string = json_object_get(object, member);
    return (struct text){json_string_value(string) ?: "", json_string_length(string)};
}

static long long number_in(const json_t *object, const char *member)
{
    return json_integer_value(json_object_get(object, member));
}

static bool flag_in(const json_t *object, const char *member)
{
    return json_is_true(json_object_get(object, member));
}

static int characters_in(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

static void report_counts(const json_t *findings, struct buffer *out)
{
    const json_t *skipped = json_object_get(json_object_get(findings, "table"), "skipped");
    if (text_in(findings, "format").size) {
        buffer_printf(out, "Format: %s", text_in(findings, "format").data);
        if (text_in(findings, "delimiter").size)
            buffer_printf(out, ", split at %s", QUOTED(text_in(findings, "delimiter")));
        buffer_append_string(out, flag_in(findings, "key_to_value") ? ", key to value\n" : "\n");
    }
    if (number_in(findings, "files") > 1)
        buffer_printf(out, "Files:  %lld\n", number_in(findings, "files"));
    buffer_printf(out, "Rows:   %lld", number_in(findings, "rows"));
    if (number_in(findings, "malformed"))
        buffer_printf(out, ", and %lld malformed", number_in(findings, "malformed"));
    if (number_in(skipped, "without_key"))
        buffer_printf(out, "; without a key: %lld", number_in(skipped, "without_key"));
    if (number_in(skipped, "not_data"))
        buffer_printf(out, "; passed over as no data: %lld", number_in(skipped, "not_data"));
    buffer_append_byte(out, '\n');
}

static void report_columns(const json_t *columns, struct buffer *out)
{
    size_t i;
    const json_t *column;
    int width = characters_in("Column");
    json_array_foreach(columns, i, column)
    {
        int size = characters_in(QUOTED(text_in(column, "name")));
        width = size > width && size <= WIDEST_NAME ? size : width;
    }
    buffer_printf(out, "\n%-*s  %-7s  %10s  %-6s  %s\n", width, "Column", "Type", "Filled",
                  "Unique", "Example");
    json_array_foreach(columns, i, column)
    {
        const char *name = QUOTED(text_in(column, "name"));
        int padding = width - characters_in(name);
        buffer_printf(out, "%s%*s  %-7s  %10lld  %-6s  %s\n", name, padding > 0 ? padding : 0, "",
                      text_in(column, "type").data, number_in(column, "filled"),
                      flag_in(column, "unique") ? "yes" : "no",
                      number_in(column, "filled") ? QUOTED(text_in(column, "example")) : "");
    }
}

static void report_keys(const json_t *columns, const json_t *key, struct buffer *out)
{
    size_t i;
    const json_t *column;
    const char *before = "";
    buffer_append_string(out, "\nCould be the key: ");
    json_array_foreach(columns, i, column)
    {
        if (flag_in(column, "could_be_key")) {
            buffer_printf(out, "%s%s", before, QUOTED(text_in(column, "name")));
            before = ", ";
        }
    }
    if (!*before && json_array_size(key) > 1) {
        json_array_foreach(key, i, column)
            buffer_printf(out, "%s %s", i ? " with" : "no single column, but",
                          QUOTED(text_of(json_string_value(column) ?: "")));
    } else if (!*before) {
        buffer_append_string(out, "no column is unique, so `on_duplicate` must say what to do");
    }
    buffer_append_byte(out, '\n');
}

/* In a config file ${NAME} is an environment variable, except in a table's own data or queries. */
static void write_value(const char *setting, const json_t *value, struct buffer *out)
{
    char *json = json_dumps(value, JSON_ENCODE_ANY);
    bool expands = !text_ends_with(text_of(setting), "query") && strcmp(setting, "text") != 0;
    out->failed |= !json;
    for (const char *at = json; at && *at; at++) {
        if (expands && at[0] == '$' && at[1] == '{')
            buffer_append_byte(out, '$');
        buffer_append_byte(out, *at);
    }
    free(json);
}

static void write_definition(json_t *settings, struct text name, struct buffer *out)
{
    const char *setting;
    const json_t *value;
    const char *before = "";
    buffer_append_string(out, "{\"tables\": {\n  ");
    json_write_string(out, name);
    buffer_append_string(out, ": {");
    json_object_foreach(settings, setting, value)
    {
        buffer_printf(out, "%s\n    \"%s\": ", before, setting);
        write_value(setting, value, out);
        before = ",";
    }
    buffer_append_string(out, "\n  }\n}}\n");
}

void inspection_report(const json_t *findings, struct text name, struct buffer *out)
{
    json_t *settings = json_object_get(findings, "settings");
    const json_t *columns = json_object_get(findings, "columns");
    const json_t *table = json_object_get(findings, "table");
    report_counts(findings, out);
    if (json_array_size(columns))
        report_columns(columns, out);
    if (json_array_size(columns) && !flag_in(findings, "key_to_value"))
        report_keys(columns, json_object_get(settings, "key"), out);
    size_t i;
    const json_t *note;
    json_array_foreach(json_object_get(findings, "notes"), i, note)
        buffer_printf(out, "\n%s\n", json_string_value(note));

    if (json_is_object(table))
        buffer_printf(out, "\nThis config loads it, into %lld KiB:\n\n",
                      (number_in(table, "bytes") + 1023) / 1024);
    else
        buffer_printf(out, "\nThis config does not load it yet: %s\n\n",
                      text_in(json_object_get(findings, "error"), "message").data);
    write_definition(settings, name, out);
}
