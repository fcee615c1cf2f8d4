#include "daemon/reader/messages/key.h"

#include <stdlib.h>

#include "daemon/reader/messages/envelope.h"
#include "proto/image/match/rules.h"

bool message_key_init(struct message_key *key, const struct read_options *options,
                      struct error *err)
{
    key->count = options->key.count ?: 1;
    key->cells = calloc(key->count, sizeof *key->cells);
    key->parts = calloc(key->count, sizeof *key->parts);
    return (key->cells && key->parts) || error_no_memory(err);
}

static bool check_part(struct scanned part, struct error *err)
{
    return (part.kind != SCAN_OBJECT && part.kind != SCAN_ARRAY) ||
           error_set(err, ERROR_BAD_ROW,
                     "the key holds %s, which is neither text nor a number; to look records up by "
                     "the key's JSON, set `format` to \"text\"",
                     QUOTED(part.text));
}

static struct scanner members_of(struct scanned object)
{
    struct scanner scanner = envelope_scanner(object.text);
    scan_take(&scanner, '{');
    return scanner;
}

static bool next_member(struct scanner *scanner, size_t index, struct scanned *name,
                        struct scanned *value)
{
    return scan_member(scanner, index == 0, name) == SCAN_OK &&
           scan_value(scanner, value) == SCAN_OK;
}

/* The key column of that name, or the number of key columns. */
static size_t place_of(const struct message_key *key, struct name_list columns, struct text name)
{
    for (size_t place = 0; place < columns.count; place++)
        if (text_is(name, columns.names[place]))
            return place;
    for (size_t place = 0; place < columns.count; place++)
        if (name_matches_loosely(name, text_of(columns.names[place])))
            return place;
    return key->count;
}

static const char *separator_of(const struct read_options *options)
{
    return options->key_separator ?: "";
}

static bool is_of_range(const struct read_options *options, size_t place)
{
    return options->range_parts && place + options->range_parts >= options->key.count;
}

/* Makes the cells of `parts`. A part that is null leaves the message without a key. */
static bool take_parts(struct message_key *key, const struct read_options *options,
                       struct error *err)
{
    bool is_whole = true;
    for (size_t place = 0; place < key->count; place++) {
        struct scanned part = key->parts[place];
        if (!check_part(part, err))
            return false;
        bool is_open_end = is_of_range(options, place) && part.kind == SCAN_NULL;
        if (place && is_of_range(options, place))
            buffer_append_byte(&key->joined, RANGE_SEPARATOR);
        else if (place)
            buffer_append_string(&key->joined, separator_of(options));
        size_t start = key->joined.size;
        if (!is_open_end)
            scanned_append_text(&key->joined, &part);
        key->cells[place].text.size = key->joined.size - start;
        key->cells[place].kind = part.kind == SCAN_NULL     ? CELL_NULL
                                 : part.kind == SCAN_NUMBER ? CELL_NUMBER
                                                            : CELL_TEXT;
        is_whole &= part.kind != SCAN_NULL || is_open_end;
    }
    if (key->joined.failed)
        return error_no_memory(err);
    struct text joined = buffer_text(&key->joined);
    for (size_t place = 0, at = 0; place < key->count; place++) {
        key->cells[place].text.data = joined.data + at;
        at += key->cells[place].text.size +
              (is_of_range(options, place + 1) ? 1 : strlen(separator_of(options)));
    }
    key->whole = is_whole ? joined : (struct text){0};
    return true;
}

/* A single key column that is named after no member gets all members' values, joined in order. */
static bool join_members(struct message_key *key, const struct read_options *options,
                         struct scanned object, struct error *err)
{
    struct scanner scanner = members_of(object);
    struct scanned name;
    struct scanned value;
    bool is_whole = true;
    for (size_t i = 0; next_member(&scanner, i, &name, &value); i++) {
        if (!check_part(value, err))
            return false;
        buffer_append_string(&key->joined, i ? separator_of(options) : "");
        scanned_append_text(&key->joined, &value);
        is_whole &= value.kind != SCAN_NULL;
    }
    key->cells[0].text = buffer_text(&key->joined);
    key->cells[0].kind = is_whole ? CELL_TEXT : CELL_NULL;
    key->whole = is_whole ? key->cells[0].text : (struct text){0};
    return !key->joined.failed || error_no_memory(err);
}

/* If members were ignored, messages with different keys would replace each other's rows. */
static bool refuse_members(struct error *err)
{
    return error_set(err, ERROR_BAD_ROW,
                     "the key is not an object of exactly the members that `key` names; name all "
                     "of the key's members there, or leave `key` out");
}

static bool read_object(struct message_key *key, const struct read_options *options,
                        struct scanned object, struct error *err)
{
    struct scanner scanner = members_of(object);
    struct scanned name;
    struct scanned value = {SCAN_NULL, false, TEXT("null")};
    size_t members = 0;
    size_t named = 0;
    memset(key->parts, 0, key->count * sizeof *key->parts);
    for (; next_member(&scanner, members, &name, &value); members++) {
        size_t place = place_of(key, options->key, scanned_text(&name, &key->name));
        if (key->name.failed)
            return error_no_memory(err);
        if (place < key->count && !key->parts[place].text.data) {
            key->parts[place] = value;
            named++;
        }
    }
    if (key->count == 1 && members <= 1)
        key->parts[0] = value;
    else if (key->count == 1 && !named)
        return join_members(key, options, object, err);
    else if (named < key->count || named < members)
        return refuse_members(err);
    return take_parts(key, options, err);
}

bool message_key_read(struct message_key *key, const struct read_options *options,
                      struct scanned content, struct error *err)
{
    buffer_clear(&key->joined);
    if (content.kind == SCAN_OBJECT)
        return read_object(key, options, content, err);
    if (key->count > 1 && content.kind != SCAN_NULL)
        return refuse_members(err);
    for (size_t place = 0; place < key->count; place++)
        key->parts[place] = content;
    return take_parts(key, options, err);
}

void message_key_free(struct message_key *key)
{
    free(key->cells);
    free(key->parts);
    buffer_free(&key->joined);
    buffer_free(&key->name);
}
