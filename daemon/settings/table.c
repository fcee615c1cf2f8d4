#include "daemon/settings/table.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "daemon/settings/document.h"
#include "daemon/settings/places.h"
#include "daemon/source/scheme.h"
#include "proto/utf8.h"

struct counted_table_settings {
    struct table_settings settings;
    struct settings_arena arena;
    atomic_uint references;
};

static const char *const pair_key[] = {PAIR_KEY_COLUMN};
static const char *const segment_key[] = {"id"};

static bool check_name(const char *name, struct error *err)
{
    struct text text = text_of(name);
    bool fine = text.size && text.size <= MAX_TABLE_NAME && utf8_valid_prefix(text) == text.size &&
                !text_is(text, ".") && !text_is(text, "..");
    for (const char *at = name; fine && *at; at++)
        fine = (unsigned char)*at >= ' ' && *at != 0x7f && *at != '/';
    return fine || BAD_CONFIG(err,
                              "a table's name has 1 to %d bytes of UTF-8, no slash or control "
                              "character, and is not \".\" or \"..\"",
                              MAX_TABLE_NAME);
}

/* Refuses a setting that would do nothing for this table, since it shows a mistake. */
static bool check_relevance(const struct table_settings *table, const struct source_scheme *scheme,
                            json_t *definition, struct error *err)
{
    for (const struct config_field *field = table_fields; field->name; field++) {
        if (!json_object_get(definition, field->name))
            continue;
        const struct source_scheme *owner = scheme_of_setting(field->name);
        if (field->traits & FOR_ROWS && table->kind != KIND_ROWS)
            return BAD_CONFIG(err, "`%s` is only for tables of kind \"rows\"", field->name);
        if (field->traits & FOR_SEGMENTS && table->kind != KIND_SEGMENTS)
            return BAD_CONFIG(err, "`%s` is only for tables with \"kind\": \"segments\"",
                              field->name);
        if (owner && owner != scheme)
            return BAD_CONFIG(err, "`%s` is only for tables with %s source", field->name,
                              owner->label);
    }
    return true;
}

static bool check_source(const struct table_settings *table, const struct source_scheme *scheme,
                         struct error *err)
{
    const struct source_options *source = &table->source;
    if (!!source->url + !!source->inline_map + !!source->inline_text != 1)
        return BAD_CONFIG(err,
                          "a table needs exactly one of `source` or `map`, `text` or `follow`");
    if (source->inline_map && source->inline_map[0] != '{')
        return BAD_CONFIG(err, "map: expected an object of key to value");
    if (source->inline_map && (table->read.key.count || table->read.value))
        return BAD_CONFIG(err, "a `map` has no columns, so it takes neither `key` nor `value`");
    if (!scheme)
        return source_check(source, err); /* fails, and lists the schemes that there are */
    if (scheme->needs_key && !table->read.key.count)
        return BAD_CONFIG(err, "%s source needs `key`, a column of the query", scheme->label);
    return true;
}

static bool check_columns(const struct table_settings *table, struct error *err)
{
    const struct name_list *key = &table->read.key;
    for (size_t i = 0; i < key->count; i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(key->names[i], key->names[j]) == 0)
                return BAD_CONFIG(err, "key: %s is named twice", QUOTED(text_of(key->names[i])));
    if (table->kind == KIND_SEGMENTS) {
        bool has_value = table->read.value || (key->count && table->segments.ids_only);
        return key->count == has_value ||
               BAD_CONFIG(err, "for JSON lines, a segment table needs one `key` (the id) and "
                               "`value` (the array of segments)");
    }
    if (table->read.key_position && key->count > 1)
        return BAD_CONFIG(err, "`key_position` is for a key of one column");
    if (table->rules.reverse && !table->rules.value)
        return BAD_CONFIG(err, "`reverse` and `unique_values` need `value`, the column to index");
    return true;
}

static bool names_column(struct name_list list, const char *column)
{
    for (size_t i = 0; i < list.count; i++)
        if (name_matches_loosely(text_of(list.names[i]), text_of(column)))
            return true;
    return false;
}

/* A row's own key is its `key` and then its range, so everything after this takes them as one. */
static bool complete_range(struct table_settings *table, json_t *definition,
                           struct settings_arena *arena, struct error *err)
{
    const struct range_rule *range = &table->rules.range;
    struct read_options *read = &table->read;
    json_t *given = json_object_get(definition, "range");
    if (table->rules.key_type >= KEY_IP && (read->key.count > 1 || (given && !read->key.count)))
        return BAD_CONFIG(err, "this `key_type` is for a `key` of one column");
    if (!given)
        return true;
    if (!range->from || !json_object_get(given, "type"))
        return BAD_CONFIG(err, "range: expected at least `from` and `type`, as in "
                               "{\"from\": \"start\", \"to\": \"end\", \"type\": \"time\"}");
    if (range->to_exclusive && !range->to)
        return BAD_CONFIG(err, "range: `to_exclusive` needs `to`");
    if (table->source.inline_map || read->key_position || read->value_position)
        return BAD_CONFIG(err, "`range` needs columns with names, so not `map`, `key_position` or "
                               "`value_position`; `header` names those of a file without a header");
    const char **key = arena_allocate(arena, (read->key.count + 2) * sizeof *key, err);
    if (!key)
        return false;
    size_t count = 0;
    for (; count < read->key.count; count++)
        key[count] = read->key.names[count];
    const char *ends[] = {range->from, range->to};
    for (size_t i = 0; i < COUNT_OF(ends) && ends[i]; key[count++] = ends[i++])
        if (names_column((struct name_list){key, count}, ends[i]))
            return BAD_CONFIG(err, "range: %s is already in `key` or `from`",
                              QUOTED(text_of(ends[i])));
    read->range_parts = count - read->key.count;
    read->key = (struct name_list){key, count};
    return true;
}

static bool check_deletions(const struct row_rules *rules, json_t *definition, struct error *err)
{
    const char *column = rules->delete_when.column;
    if (!json_object_get(definition, "delete_when"))
        return true;
    if (!column || !rules->delete_when.values.count)
        return BAD_CONFIG(err, "delete_when: expected both members, as in "
                               "{\"column\": \"op\", \"values\": [\"D\"]}");
    if (rules->on_duplicate != DUPLICATE_LAST && rules->on_duplicate != DUPLICATE_MERGE)
        return BAD_CONFIG(err, "`delete_when` needs `on_duplicate` to be \"last\" or \"merge\", "
                               "under which a later row replaces an earlier one");
    if (names_column(rules->key, column) || names_column(rules->columns, column) ||
        names_column((struct name_list){&rules->value, rules->value != NULL}, column))
        return BAD_CONFIG(err,
                          "delete_when: the column %s is not kept, so it cannot be in `key`, "
                          "`value` or `columns`",
                          QUOTED(text_of(column)));
    return true;
}

/* In a stream, a later message always replaces or updates an earlier one. */
static bool complete_stream(struct table_settings *table, const char *label, json_t *definition,
                            struct error *err)
{
    struct row_rules *rules = &table->rules;
    if (!table->read.key.count)
        table->read.key = (struct name_list){pair_key, 1};
    if (!table->read.value) {
        table->read.value = PAIR_VALUE_COLUMN;
        rules->value_optional = true;
    }
    if (!json_object_get(definition, "on_duplicate"))
        rules->on_duplicate = DUPLICATE_LAST;
    table->read.key_separator = rules->key_separator;
    table->source.max_bad_keys = table->read.max_bad_rows;
    if (table->kind != KIND_ROWS)
        return BAD_CONFIG(err, "%s source is for tables of kind \"rows\"", label);
    return rules->on_duplicate == DUPLICATE_LAST || rules->on_duplicate == DUPLICATE_MERGE ||
           BAD_CONFIG(err, "on_duplicate: %s source takes \"last\" or \"merge\"", label);
}

/* Fills in the defaults that depend on other settings. */
static bool complete(struct table_settings *table, const struct source_scheme *scheme,
                     json_t *definition, struct error *err)
{
    struct read_options *read = &table->read;
    if (!json_object_get(definition, "poll"))
        table->poll_ms = scheme->poll_ms;
    if (scheme->format && !table->source.inline_text) {
        read->format = scheme->format;
        read->encoding = NULL;
    }
    if (scheme->is_stream && !complete_stream(table, scheme->label, definition, err))
        return false;
    if (read->key_position && !read->key.count)
        read->key = (struct name_list){pair_key, 1};
    if (read->value_position && !read->value)
        read->value = PAIR_VALUE_COLUMN;

    table->rules.key = read->key.count ? read->key : (struct name_list){pair_key, 1};
    table->rules.value = read->key.count || read->value ? read->value : PAIR_VALUE_COLUMN;
    table->rules.reverse |= table->rules.unique_values;
    /* A segment table's `key` and `value` name fields of its files; its own columns are fixed. */
    if (table->kind == KIND_SEGMENTS) {
        table->rules.key = (struct name_list){segment_key, 1};
        table->rules.value = NULL;
    }
    read->quoting_given = json_object_get(definition, "quoting");
    table->segments.separator_given = json_object_get(definition, "segment_separator");
    read->skip_lines_given = json_object_get(definition, "skip_lines");
    read->columns = table->rules.columns;
    read->null_values = table->rules.null_values;
    read->delete_column = table->rules.delete_when.column;
    read->merges = table->rules.on_duplicate == DUPLICATE_MERGE;
    table->rules.types = read->types;
    table->rules.from_stream = scheme->is_stream;
    return true;
}

static bool confine(struct source_options *source, struct name_list allowed,
                    struct settings_arena *arena, struct error *err)
{
    const char **copies = arena_allocate(arena, allowed.count * sizeof *copies, err);
    for (size_t i = 0; copies && i < allowed.count; i++)
        if (!(copies[i] = arena_printf(arena, err, "%s", allowed.names[i])))
            return false;
    source->confined = true;
    source->allowed = (struct name_list){copies, allowed.count};
    return copies != NULL;
}

static bool read_table(struct counted_table_settings *owned, const struct config *config,
                       const char *name, json_t *definition, bool confined, struct error *err)
{
    struct table_settings *table = &owned->settings;
    struct field_context trusted = {&owned->arena, config->base, false};
    struct field_context own = {&owned->arena, config->base, confined};
    *table = table_defaults();
    table->limits = config->settings.limits;
    if (!check_name(name, err) || !(table->name = arena_printf(&owned->arena, err, "%s", name)) ||
        (config->s3 && !fields_read(s3_fields, config->s3, &table->source.s3, &trusted, err)) ||
        !fields_read(table_fields, definition, table, &own, err) ||
        (confined &&
         !confine(&table->source, config->settings.allow_sources, &owned->arena, err)) ||
        !places_complete(table, definition, config->settings.state_dir, &owned->arena, err))
        return false;
    const struct source_scheme *scheme = scheme_of_url(table->source.url);
    if (!complete_range(table, definition, &owned->arena, err) ||
        !check_source(table, scheme, err) || !check_relevance(table, scheme, definition, err) ||
        !complete(table, scheme, definition, err) || !check_columns(table, err) ||
        !check_deletions(&table->rules, definition, err) ||
        !read_options_check(&table->read, err) || !source_check(&table->source, err) ||
        !table_settings_digest(table, err))
        return false;
    /* These follow from the kind and are not settings, so they stay out of the digests. */
    if (table->kind == KIND_SEGMENTS) {
        table->source.select = SELECT_DATED_FOLDERS;
        table->residence = RESIDENCE_DISK;
    }
    return true;
}

struct table_settings *table_settings_read(const struct config *config, const char *name,
                                           json_t *definition, bool confined, struct error *err)
{
    struct counted_table_settings *owned = allocate(sizeof *owned, err);
    if (!owned)
        return NULL;
    owned->references = 1;
    if (read_table(owned, config, name, definition, confined, err))
        return &owned->settings;
    error_prepend(err, "table %s", QUOTED(text_of(name)));
    arena_free(&owned->arena);
    free(owned);
    return NULL;
}

struct table_settings *table_settings_from_request(const struct settings *settings,
                                                   const char *name, struct text definition,
                                                   struct error *err)
{
    const struct config *config = (const struct config *)settings;
    json_t *document = document_parse_table(definition, err);
    struct table_settings *table =
        document ? table_settings_read(config, name, document, true, err) : NULL;
    json_decref(document);
    if (!table && err->code == ERROR_BAD_CONFIG)
        err->code = ERROR_BAD_REQUEST;
    return table;
}

struct table_settings *table_settings_hold(struct table_settings *table)
{
    ((struct counted_table_settings *)table)->references++;
    return table;
}

void table_settings_release(struct table_settings *table)
{
    struct counted_table_settings *owned = (struct counted_table_settings *)table;
    if (owned && --owned->references == 0) {
        arena_free(&owned->arena);
        free(owned);
    }
}
