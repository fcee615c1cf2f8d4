/* Druid's `uri` namespace: files, in four parse formats. */
#include "client/ctl/druid.h"

#include "proto/percent.h"

static bool convert_location(struct druid_lookup *lookup, const char *uri, bool is_prefix)
{
    static const struct {
        const char *theirs;
        const char *ours;
    } schemes[] = {
        {"s3://", "s3://"}, {"s3a://", "s3://"}, {"s3n://", "s3://"},
        {"file:///", "/"},  {"file:/", "/"},     {"/", "/"},
    };
    struct text text = text_of(uri);
    if (!is_prefix && (text_starts_with(text, "http://") || text_starts_with(text, "https://"))) {
        druid_set(lookup, "source", json_string(uri));
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (!text_starts_with(text, schemes[i].theirs))
            continue;
        struct buffer source = {0};
        buffer_append_string(&source, schemes[i].ours);
        percent_append_decoded(&source, text_of(uri + strlen(schemes[i].theirs)), false);
        if (is_prefix && !text_ends_with(text, "/"))
            buffer_append_byte(&source, '/');
        druid_set_text(lookup, "source", &source);
        return true;
    }
    return druid_lacks(lookup, "left out: no source reads a %s of the scheme %s",
                       is_prefix ? "prefix" : "file",
                       QUOTED(((struct text){uri, strcspn(uri, ":")})));
}

/* A column is named, or else it is the one at its usual place. */
static void convert_column(struct druid_lookup *lookup, const json_t *spec, const char *theirs,
                           const char *ours, const char *by_position, int position)
{
    const char *name = druid_text(spec, theirs);
    if (!name)
        name = json_string_value(json_array_get(json_object_get(spec, "columns"), position - 1));
    druid_set(lookup, name ? ours : by_position, name ? json_string(name) : json_integer(position));
}

static void convert_delimited(struct druid_lookup *lookup, const json_t *spec, bool is_csv)
{
    json_t *columns = json_object_get(spec, "columns");
    json_int_t skipped = json_integer_value(json_object_get(spec, "skipHeaderRows"));
    const char *delimiter = druid_text(spec, "delimiter");
    convert_column(lookup, spec, "keyColumn", "key", "key_position", 1);
    convert_column(lookup, spec, "valueColumn", "value", "value_position", 2);
    druid_set(lookup, "format", json_string(is_csv ? "csv" : "tsv"));
    druid_set(lookup, "delimiter", json_string(is_csv ? "," : delimiter ? delimiter : "\t"));
    if (!is_csv)
        druid_set(lookup, "quoting", json_false());
    /* Given both, Druid names a CSV file's cells by its header row, and a TSV's by `columns`. */
    bool has_header = json_is_true(json_object_get(spec, "hasHeaderRow"));
    if (json_array_size(columns) && !(is_csv && has_header)) {
        druid_set(lookup, "header", json_incref(columns));
        skipped += has_header;
    }
    if (skipped > 0)
        druid_set(lookup, "skip_lines", json_integer(skipped));
    druid_set(lookup, "ragged_rows", json_true());
    if (druid_text(spec, "listDelimiter"))
        druid_lacks(lookup,
                    "listDelimiter is not carried over: a cell that holds it stays one text");
}

static bool convert_format(struct druid_lookup *lookup, const json_t *spec)
{
    const char *name = druid_text(spec, "format");
    struct text format = text_of(name ? name : "");
    const char *key = druid_text(spec, "keyFieldName");
    const char *value = druid_text(spec, "valueFieldName");
    if (text_is(format, "csv") || text_is(format, "tsv")) {
        convert_delimited(lookup, spec, text_is(format, "csv"));
        return true;
    }
    if (text_is(format, "simpleJson")) {
        druid_set(lookup, "format", json_string("json_pairs"));
    } else if (!text_is(format, "customJson")) {
        return druid_lacks(lookup, "left out: no reader matches the format %s", QUOTED(format));
    } else if (!key || !value) {
        return druid_lacks(lookup, "left out: customJson needs keyFieldName and valueFieldName");
    } else {
        druid_set(lookup, "key", json_string(key));
        druid_set(lookup, "value", json_string(value));
        druid_set(lookup, "format", json_string("json"));
    }
    druid_set(lookup, "values_as_text", json_true());
    return true;
}

/* Druid looks at every object below an S3 prefix, but only at a local folder's own files. */
static void convert_selection(struct druid_lookup *lookup, const char *pattern)
{
    const char *source = druid_text(lookup->table, "source");
    druid_set(lookup, "select", json_string("newest_file"));
    if (source && source[0] == '/')
        druid_set(lookup, "match",
                  pattern ? json_sprintf("(?!.*/)(?:%s)", pattern) : json_string("[^/]+"));
    else if (pattern)
        druid_set(lookup, "match", json_string(pattern));
}

bool druid_convert_uri(struct druid_lookup *lookup, const json_t *namespace)
{
    const char *uri = druid_text(namespace, "uri");
    const char *prefix = druid_text(namespace, "uriPrefix");
    const char *pattern = druid_text(namespace, "fileRegex");
    if (!pattern)
        pattern = druid_text(namespace, "versionRegex");
    if (!uri == !prefix)
        return druid_lacks(lookup, "left out: it needs either uri or uriPrefix");
    if (!convert_location(lookup, uri ? uri : prefix, !uri) ||
        !convert_format(lookup, json_object_get(namespace, "namespaceParseSpec")))
        return false;
    if (prefix)
        convert_selection(lookup, pattern);
    const char *value = druid_text(lookup->table, "value");
    druid_set(lookup, "columns", json_pack("[s]", value ? value : "value"));
    druid_set(lookup, "require_value", json_true());
    return true;
}
