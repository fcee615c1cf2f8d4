#include "proto/query/keys.h"

#include <inttypes.h>

#include "proto/json_write.h"
#include "proto/number.h"
#include "proto/query/projection.h"

/* Each unquoted number in a composite key may be stored as written (5.0) or normalized (5). With up
 * to this many, every combination is tried; with more, only all as written and all normalized. */
enum { MOST_MIXED_NUMBERS = 4 };

bool keys_refuse_size(struct query *query)
{
    return error_set(query->err, ERROR_TOO_LARGE,
                     "a key is longer than limits.key, %" PRIu64 " bytes", query->limits.key);
}

bool keys_check_count(struct query *query, uint64_t count)
{
    return count <= query->limits.keys ||
           error_set(query->err, ERROR_TOO_LARGE,
                     "the request has more keys than limits.keys, %" PRIu64
                     "; send them in several",
                     query->limits.keys);
}

bool keys_check_answer(struct query *query)
{
    return query->out->size <= query->limits.answer ||
           error_set(query->err, ERROR_TOO_LARGE,
                     "the answer is larger than limits.answer, %" PRIu64
                     " bytes; ask for fewer keys or columns",
                     query->limits.answer);
}

bool keys_check_point(struct query *query)
{
    return query->has_at ||
           error_set(query->err, ERROR_BAD_REQUEST,
                     "table %s has a range, so a key needs a point; add the option `at`, or ask "
                     "with {%s: KEY, \"at\": POINT}",
                     QUOTED(query->name), QUOTED(query->image->column_names[0]));
}

bool keys_refuse_json(struct query *query, const struct scanner *scanner)
{
    return error_set(query->err, ERROR_BAD_REQUEST, "the body is not valid JSON at byte %td: %s",
                     scanner->at - query->input.data + 1, scanner->problem);
}

struct scanner keys_scanner(const struct query *query, struct text json)
{
    struct scanner scanner = scanner_over(json);
    scanner.max_nesting = (unsigned)query->limits.nesting;
    return scanner;
}

bool keys_open_array(struct query *query, struct scanner *scanner, const char *what)
{
    *scanner = keys_scanner(query, query_input(query));
    return scan_take(scanner, '[') ||
           error_set(query->err, ERROR_BAD_REQUEST,
                     "the body must be a JSON array of %s, such as [\"a\", \"b\"]", what);
}

bool keys_check_end(struct query *query, struct scanner *scanner)
{
    if (scan_peek(scanner) < 0)
        return true;
    scanner->problem = "text follows the array";
    return keys_refuse_json(query, scanner);
}

bool keys_normalize_number(struct query *query, const struct scanned *asked)
{
    query->text.size = 0;
    return asked->kind == SCAN_NUMBER && number_append_respelled(&query->text, asked->text);
}

void keys_write_default(const struct query *query, struct text key, struct buffer *out)
{
    const struct query_options *options = &query->options;
    json_write_string(out, option_given(options, OPTION_DEFAULT) ? options->values[OPTION_DEFAULT]
                                                                 : key);
}

void asked_key_clear(struct asked_key *key)
{
    buffer_clear(&key->joined);
    buffer_clear(&key->parts);
    buffer_clear(&key->at);
    key->null = key->has_at = key->at_is_bare = false;
}

struct text asked_key_text(const struct asked_key *key, size_t index)
{
    const struct asked_part *part = asked_key_part(key, index);
    return (struct text){buffer_text(&key->joined).data + part->offset, part->size};
}

size_t asked_key_begin_part(struct asked_key *key, const struct image *image)
{
    if (key->parts.size)
        buffer_append_text(&key->joined, image->key_separator);
    return key->joined.size;
}

void asked_key_end_part(struct asked_key *key, size_t offset, bool bare)
{
    struct asked_part part = {offset, key->joined.size - offset, bare};
    buffer_append(&key->parts, &part, sizeof(part));
}

void asked_key_make_last_the_point(struct asked_key *key, const struct image *image)
{
    if (key->parts.failed || key->joined.failed)
        return;
    size_t last = asked_key_count(key) - 1;
    buffer_append_text(&key->at, asked_key_text(key, last));
    key->has_at = true;
    key->joined.size = asked_key_part(key, last)->offset - image->key_separator.size;
    key->parts.size -= sizeof(struct asked_part);
}

static bool append_scanned(struct asked_key *key, struct query *query, const struct scanned *value,
                           struct buffer *out)
{
    if (value->kind == SCAN_ARRAY || value->kind == SCAN_OBJECT)
        return error_set(query->err, ERROR_BAD_REQUEST,
                         "%s is no part of a key; a part is text or a number", QUOTED(value->text));
    key->null |= value->kind == SCAN_NULL;
    scanned_append_text(out, value);
    return true;
}

static bool add_scanned_part(struct asked_key *key, struct query *query,
                             const struct scanned *value)
{
    size_t offset = asked_key_begin_part(key, query->image);
    if (!append_scanned(key, query, value, &key->joined))
        return false;
    asked_key_end_part(key, offset, value->kind != SCAN_STRING);
    return true;
}

/* The members come in the order of the key columns, and then these. */
enum { POINT_PLACE, JOINED_PLACE, EXTRA_PLACES };

static bool place_member(struct query *query, struct text name, uint32_t *place)
{
    const struct image *image = query->image;
    uint32_t count = image_asked_columns(image);
    *place = image_column(image, name);
    if (*place < count)
        return true;
    bool is_point = text_is(name, POINT_MEMBER);
    *place = count + (is_point ? POINT_PLACE : JOINED_PLACE);
    if (is_point ? image->matching.range_parts > 0
                 : image_takes_points(image) && text_is(name, JOINED_MEMBER))
        return true;
    return count
               ? projection_refuse(image, name, count, "key column", query->err)
               : error_set(query->err, ERROR_BAD_REQUEST,
                           "the table has no key column %s; ask for the point alone", QUOTED(name));
}

/* Orders an object's members by key column. The scanner has already checked its syntax. */
static bool sort_members(struct query *query, struct text object, struct scanned *by_column)
{
    struct scanner scanner = keys_scanner(query, object);
    scan_take(&scanner, '{');
    struct scanned member;
    for (bool first = true; scan_member(&scanner, first, &member) == SCAN_OK; first = false) {
        struct text name = scanned_text(&member, &query->scratch);
        if (query->scratch.failed)
            return error_no_memory(query->err);
        uint32_t column;
        if (!place_member(query, name, &column))
            return false;
        if (by_column[column].text.data)
            return error_set(query->err, ERROR_BAD_REQUEST, "the key %s names %s twice",
                             QUOTED(object), QUOTED(name));
        scan_value(&scanner, &by_column[column]);
    }
    return true;
}

bool asked_key_from_json(struct asked_key *key, struct query *query, const struct scanned *value)
{
    asked_key_clear(key);
    if (value->kind != SCAN_OBJECT)
        return add_scanned_part(key, query, value);

    const struct image *image = query->image;
    uint32_t count = image_asked_columns(image);
    size_t size = (count + EXTRA_PLACES) * sizeof(struct scanned);
    struct scanned *by_column = (struct scanned *)buffer_reserve(&key->working, size);
    if (!by_column)
        return error_no_memory(query->err);
    memset(by_column, 0, size);
    if (!sort_members(query, value->text, by_column))
        return false;
    const struct scanned *point = &by_column[count + POINT_PLACE];
    const struct scanned *joined = &by_column[count + JOINED_PLACE];
    if (!count)
        return point->text.data ? add_scanned_part(key, query, point)
                                : error_set(query->err, ERROR_BAD_REQUEST, "the key {} lacks `at`");
    key->has_at = point->text.data;
    key->at_is_bare = point->kind != SCAN_STRING;
    if (key->has_at && !append_scanned(key, query, point, &key->at))
        return false;
    if (joined->text.data && !by_column[0].text.data)
        return add_scanned_part(key, query, joined);
    for (uint32_t column = 0; column < count; column++) {
        if (!by_column[column].text.data)
            return error_set(query->err, ERROR_BAD_REQUEST, "the key %s lacks the key column %s",
                             QUOTED(value->text), QUOTED(image->column_names[column]));
        if (!add_scanned_part(key, query, &by_column[column]))
            return false;
    }
    return true;
}

static row_id find_parts(struct query *query, const struct text *parts, size_t count,
                         const struct point *point)
{
    const struct image *image = query->image;
    row_id row;
    if (count == 1) {
        query->unreadable_keys += image_match(image, parts, point, 1, &row, &query->scratch);
        return row;
    }
    if (!point)
        return image->ops->find_parts(image, parts, &query->scratch);
    query->unreadable_keys += !point_is_readable(*point);
    return image->ops->match_parts(image, parts, point, &query->scratch);
}

size_t keys_normalize_numbers(struct text *texts, size_t count, struct buffer *storage)
{
    size_t normalized = 0;
    buffer_clear(storage);
    for (size_t i = 0; i < count; i++) {
        size_t start = storage->size;
        normalized += texts[i].size && number_append_respelled(storage, texts[i]);
        texts[i].size = storage->size - start;
    }
    /* The buffer moves as it grows, so the texts get their addresses last. */
    const char *at = buffer_text(storage).data;
    for (size_t i = 0; i < count; at += texts[i++].size)
        texts[i].data = at;
    return normalized;
}

/* `parts` holds the parts as written, and has room for as many again. */
static row_id find_by_values(struct asked_key *key, struct query *query, struct text *parts,
                             const struct point *point)
{
    size_t count = asked_key_count(key);
    struct text *values = parts + count;
    for (size_t i = 0; i < count; i++)
        values[i] = asked_key_part(key, i)->bare ? parts[i] : TEXT("");
    size_t normalized = keys_normalize_numbers(values, count, &key->values);
    bool mixing = normalized <= MOST_MIXED_NUMBERS;
    unsigned last_mix = mixing ? (1U << normalized) - 1 : 1;
    row_id row = NO_ROW;
    for (unsigned mix = 1; mix <= last_mix && row == NO_ROW; mix++) {
        for (size_t i = 0, number = 0; i < count; i++) {
            bool by_value = values[i].size && (!mixing || mix >> number++ & 1);
            parts[i] = by_value ? values[i] : asked_key_text(key, i);
        }
        row = find_parts(query, parts, count, point);
    }
    return row;
}

bool asked_key_find(struct asked_key *key, struct query *query, row_id *row)
{
    size_t count = asked_key_count(key);
    struct text *parts = (struct text *)buffer_reserve(&key->working, 2 * count * sizeof(*parts));
    if (!parts || key->joined.failed || key->parts.failed || key->at.failed)
        return error_no_memory(query->err);
    if (key->joined.size > query->limits.key)
        return keys_refuse_size(query);

    for (size_t i = 0; i < count; i++)
        parts[i] = asked_key_text(key, i);
    *row = NO_ROW;
    if (key->null)
        return true;
    const struct image *image = query->image;
    struct point own;
    const struct point *point = image_takes_points(image) ? &query->at : NULL;
    if (key->has_at) {
        own = point_read(image->matching.type, buffer_text(&key->at));
        point = &own;
    } else if (point && !keys_check_point(query)) {
        return false;
    }
    *row = find_parts(query, parts, count, point);
    if (*row == NO_ROW && keys_match_by_value(image) && (!point || point_is_readable(*point)))
        *row = find_by_values(key, query, parts, point);
    return !(query->scratch.failed || key->values.failed) || error_no_memory(query->err);
}

void asked_key_free(struct asked_key *key)
{
    buffer_free(&key->joined);
    buffer_free(&key->parts);
    buffer_free(&key->working);
    buffer_free(&key->values);
    buffer_free(&key->at);
}
