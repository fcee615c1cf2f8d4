#include "daemon/source/delta/schema.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/reader/typed.h"
#include "proto/json_scan.h"
#include "proto/json_write.h"

enum { DEEPEST = 128 };

struct partition_field {
    struct declared_field field;
    const char *type;
};

struct schema_walk {
    struct delta_pool *pool;
    bool maps_names;
    bool maps_ids;
};

static enum declared_type declared_type_of(const char *name)
{
    static const char *const names[] = {
        [DECLARED_OTHER] = "",
        [DECLARED_DOUBLE] = "double",
        [DECLARED_UTC_TIMESTAMP] = "timestamp",
        [DECLARED_LOCAL_TIMESTAMP] = "timestamp_ntz",
        [DECLARED_VARIANT] = "variant",
        [DECLARED_STRUCT] = "struct",
    };
    for (size_t type = 0; type < COUNT_OF(names); type++)
        if (strcmp(name, names[type]) == 0)
            return (enum declared_type)type;
    return DECLARED_OTHER;
}

static bool name_member(const struct schema_walk *walk, const json_t *member,
                        struct declared_field *field, struct error *err)
{
    const json_t *notes = json_object_get(member, "metadata");
    const char *physical = delta_string(notes, "delta.columnMapping.physicalName");
    const json_t *id = json_object_get(notes, "delta.columnMapping.id");
    double number = json_number_value(id);
    if (walk->maps_names && (!*physical || (walk->maps_ids && !(id && fabs(number) <= INT32_MAX))))
        return delta_damaged(err, "its column mapping leaves out a column");
    field->id = walk->maps_ids ? (int64_t)number : -1;
    field->stored_name = field->name =
        delta_pool_copy(walk->pool, text_of(delta_string(member, "name")), err);
    if (field->name && walk->maps_names)
        field->stored_name = delta_pool_copy(walk->pool, text_of(physical), err);
    return field->stored_name;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST deep */
static bool take_type(const struct schema_walk *walk, const json_t *type, unsigned depth,
                      struct declared_field *field, struct error *err)
{
    const char *name = json_string_value(type) ?: delta_string(type, "type");
    if (depth == DEEPEST)
        return delta_damaged(err, "its schema nests too deeply");
    if (strcmp(name, "udt") == 0)
        return take_type(walk, json_object_get(type, "sqlType"), depth + 1, field, err);
    field->type = declared_type_of(name);
    bool is_struct = field->type == DECLARED_STRUCT;
    const json_t *members = json_object_get(type, "fields");
    const json_t *parts[] = {json_object_get(type, "elementType")
                                 ?: json_object_get(type, "keyType"),
                             json_object_get(type, "valueType")};
    field->count = is_struct ? json_array_size(members) : (size_t)(!!parts[0] + !!parts[1]);
    if (!field->count)
        return true;
    struct declared_field *fields = delta_pool_take(walk->pool, field->count * sizeof *fields, err);
    field->fields = fields;
    for (size_t i = 0; fields && i < field->count; i++) {
        const json_t *member = json_array_get(members, i);
        if ((is_struct && !name_member(walk, member, &fields[i], err)) ||
            !take_type(walk, is_struct ? json_object_get(member, "type") : parts[i], depth + 1,
                       &fields[i], err))
            return false;
    }
    return fields;
}

static bool is_among(const char *name, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (strcasecmp(name, json_string_value(json_array_get(names, i)) ?: "") == 0)
            return true;
    return false;
}

static bool set_partition_apart(struct delta_schema *schema, struct delta_state *state,
                                const json_t *members, struct error *err)
{
    const json_t *names = json_object_get(state->metadata, "partitionColumns");
    struct declared_field *fields = (struct declared_field *)schema->stored.fields;
    size_t count = schema->stored.count;
    schema->stored.count = 0;
    schema->partition = delta_pool_take(&state->pool, count * sizeof *schema->partition, err);
    if (!schema->partition)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!is_among(fields[i].name, names)) {
            fields[schema->stored.count++] = fields[i];
            continue;
        }
        struct partition_field *column = &schema->partition[schema->partition_count++];
        struct text type = text_of(delta_string(json_array_get(members, i), "type"));
        *column = (struct partition_field){fields[i], delta_pool_copy(&state->pool, type, err)};
        if (!column->type)
            return false;
    }
    return schema->partition_count == json_array_size(names) ||
           delta_damaged(err, "a partition column is not in its schema");
}

bool schema_make(struct delta_schema *schema, struct delta_state *state, struct error *err)
{
    const char *text = delta_string(state->metadata, "schemaString");
    const char *mode =
        delta_string(json_object_get(state->metadata, "configuration"), "delta.columnMapping.mode");
    struct schema_walk walk = {.pool = &state->pool, .maps_ids = strcasecmp(mode, "id") == 0};
    walk.maps_names = walk.maps_ids || strcasecmp(mode, "name") == 0;
    *schema = (struct delta_schema){.digest = digest_of(text_of(text))};
    digest_extend(&schema->digest, text_of(mode));

    json_t *type = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    bool made =
        take_type(&walk, type, 0, &schema->stored, err) &&
        (schema->stored.type == DECLARED_STRUCT || delta_damaged(err, "its schema is malformed")) &&
        set_partition_apart(schema, state, json_object_get(type, "fields"), err);
    json_decref(type);
    return made;
}

static bool append_float(struct buffer *out, const char *text, enum float_precision precision)
{
    char *end;
    double number = precision == FLOAT_DOUBLE ? strtod(text, &end) : strtof(text, &end);
    char spelled[TYPED_SIZE];
    struct text value = text_between(spelled, typed_put_real(spelled, number, precision));
    (isfinite(number) ? buffer_append_text : json_write_string)(out, value);
    return !*end;
}

/* The log has 2024-07-07 10:00:00.500000, or the same as ISO text with a Z. */
static bool append_timestamp(struct buffer *out, const char *text, bool is_utc)
{
    enum { DATE_SIZE = 10, SECONDS_END = 19 };
    size_t size = strcspn(text, "Z");
    if (size < DATE_SIZE)
        return false;
    buffer_printf(out, "\"%.10sT%.8s", text, size > DATE_SIZE ? text + DATE_SIZE + 1 : "00:00:00");
    if (size > SECONDS_END) {
        const char *fraction = text + SECONDS_END + 1;
        while (size > SECONDS_END + 1 && text[size - 1] == '0')
            size--;
        int digits = (int)(text + size - fraction);
        if (digits)
            buffer_printf(out, ".%.*s%.*s", digits, fraction, (3 - digits % 3) % 3, "00");
    }
    buffer_append_string(out, is_utc ? "Z\"" : "\"");
    return !text[strspn(text, "0123456789-:. TZ")] &&
           (size <= SECONDS_END || text[SECONDS_END] == '.');
}

static bool append_bare(struct buffer *out, struct text text, enum scan_kind kind)
{
    struct scanner scanner = scanner_over(text);
    struct scanned value;
    if (scan_value(&scanner, &value) != SCAN_OK || value.kind != kind || scan_peek(&scanner) >= 0)
        return false;
    scanned_append_json(out, &value);
    return true;
}

/* False if the text is no value of the column's type. */
static bool append_value(struct buffer *out, const struct partition_field *column,
                         const json_t *value)
{
    struct text text = {json_string_value(value), json_string_length(value)};
    struct text type = text_of(column->type);
    if (!text.size)
        buffer_append_string(out, "null");
    else if (text_is(type, "float") || text_is(type, "double"))
        return append_float(out, text.data, text_is(type, "float") ? FLOAT_SINGLE : FLOAT_DOUBLE);
    else if (text_starts_with(type, "timestamp"))
        return append_timestamp(out, text.data, text_is(type, "timestamp"));
    else if (text_is(type, "boolean"))
        return append_bare(out, text, SCAN_BOOLEAN);
    else if (text_is(type, "byte") || text_is(type, "short") || text_is(type, "integer") ||
             text_is(type, "long") || text_starts_with(type, "decimal"))
        return append_bare(out, text, SCAN_NUMBER);
    else
        json_write_string(out, text);
    return true;
}

static bool take_value(const struct partition_field *column, const json_t *values,
                       struct delta_pool *pool, struct string_pair *pair, struct error *err)
{
    const char *name = column->field.stored_name;
    struct buffer json = {0};
    bool fits = append_value(&json, column, json_object_get(values, name));
    *pair = (struct string_pair){column->field.name, delta_pool_keep(pool, &json, err)};
    return pair->value &&
           (fits || error_set(err, ERROR_BAD_DATA,
                              "the Delta table's log has %s for the partition column %s, whose "
                              "type is %s; write that partition again",
                              QUOTED(text_of(delta_string(values, name))),
                              QUOTED(text_of(pair->name)), QUOTED(text_of(column->type))));
}

bool schema_partition_of(const struct delta_schema *schema, const struct file_action *file,
                         struct delta_pool *pool, struct pair_list *out, struct error *err)
{
    if (!schema->partition_count)
        return true;
    struct string_pair *pairs = delta_pool_take(pool, schema->partition_count * sizeof *pairs, err);
    *out = (struct pair_list){pairs, schema->partition_count};
    json_t *values = json_loads(file->partition, JSON_ALLOW_NUL, NULL);
    bool taken = pairs && (values || error_no_memory(err));
    for (size_t i = 0; taken && i < out->count; i++)
        taken = take_value(&schema->partition[i], values, pool, &pairs[i], err);
    json_decref(values);
    return taken;
}
