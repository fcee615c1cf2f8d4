#include "daemon/api/keys.h"

#include <inttypes.h>

#include "daemon/api/columns.h"
#include "proto/json_write.h"
#include "proto/number.h"

/* A key with up to this many numbers to respell is tried in every mix of spelling and value. */
enum { MOST_MIXED_NUMBERS = 4 };

bool keys_refuse_size(struct call *call)
{
    return error_set(&call->err, ERROR_TOO_LARGE,
                     "a key is longer than limits.key, %" PRIu64 " bytes", call->limits.key);
}

bool keys_check_count(struct call *call, uint64_t count)
{
    return count <= call->limits.keys ||
           error_set(&call->err, ERROR_TOO_LARGE,
                     "the request has more keys than limits.keys, %" PRIu64
                     "; send them in several",
                     call->limits.keys);
}

bool keys_check_answer(struct call *call)
{
    return call->out->size <= call->limits.answer ||
           error_set(&call->err, ERROR_TOO_LARGE,
                     "the answer is larger than limits.answer, %" PRIu64
                     " bytes; ask for fewer keys or columns",
                     call->limits.answer);
}

bool keys_refuse_json(struct call *call, const struct scanner *scanner, const char *problem)
{
    return error_set(&call->err, ERROR_BAD_REQUEST, "the body is not valid JSON at byte %td: %s",
                     scanner->at - call->request->body.data + 1, problem);
}

struct text keys_body(const struct call *call)
{
    struct text body = call->request->body;
    return body.data ? text_without_bom(body) : TEXT("");
}

bool keys_open_array(struct call *call, struct scanner *scanner, const char *what)
{
    *scanner = scanner_over(keys_body(call));
    scanner->max_nesting = (unsigned)call->limits.nesting;
    return scan_take(scanner, '[') ||
           error_set(&call->err, ERROR_BAD_REQUEST,
                     "the body must be a JSON array of %s, such as [\"a\", \"b\"]", what);
}

bool keys_check_end(struct call *call, struct scanner *scanner)
{
    return scan_peek(scanner) < 0 || keys_refuse_json(call, scanner, "text follows the array");
}

bool keys_respell(struct call *call, const struct scanned *asked)
{
    call->text.size = 0;
    return asked->kind == SCAN_NUMBER && number_append_respelled(&call->text, asked->text);
}

void keys_write_fallback(const struct call *call, struct text key, struct buffer *out)
{
    const struct options *options = &call->options;
    json_write_string(out, option_given(options, OPTION_DEFAULT) ? options->values[OPTION_DEFAULT]
                                                                 : key);
}

void asked_key_clear(struct asked_key *key)
{
    buffer_clear(&key->joined);
    buffer_clear(&key->parts);
    key->null = false;
}

size_t asked_key_count(const struct asked_key *key)
{
    return key->parts.size / sizeof(struct asked_part);
}

const struct asked_part *asked_key_part(const struct asked_key *key, size_t index)
{
    return (const struct asked_part *)key->parts.data + index;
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

static bool add_scanned_part(struct asked_key *key, struct call *call, const struct scanned *value)
{
    if (value->kind == SCAN_ARRAY || value->kind == SCAN_OBJECT)
        return error_set(&call->err, ERROR_BAD_REQUEST,
                         "%s is no part of a key; a part is text or a number", QUOTED(value->text));
    key->null |= value->kind == SCAN_NULL;
    size_t offset = asked_key_begin_part(key, call->image);
    scanned_append_text(&key->joined, value);
    asked_key_end_part(key, offset, value->kind != SCAN_STRING);
    return true;
}

/* Puts the members of an object that has been checked in the order of the key columns. */
static bool sort_members(struct call *call, struct text object, struct scanned *by_column)
{
    const struct image *image = call->image;
    struct scanner scanner = scanner_over(object);
    scanner.max_nesting = (unsigned)call->limits.nesting;
    scan_take(&scanner, '{');
    struct scanned member;
    for (bool first = true; scan_member(&scanner, first, &member) == SCAN_OK; first = false) {
        struct text name = scanned_text(&member, &call->scratch);
        if (call->scratch.failed)
            return error_no_memory(&call->err);
        uint32_t column = image_column(image, name);
        if (column >= image->key_count)
            return columns_refuse(image, name, image->key_count, "key column", &call->err);
        if (by_column[column].text.data)
            return error_set(&call->err, ERROR_BAD_REQUEST, "the key %s names %s twice",
                             QUOTED(object), QUOTED(name));
        scan_value(&scanner, &by_column[column]);
    }
    return true;
}

bool asked_key_from_json(struct asked_key *key, struct call *call, const struct scanned *value)
{
    asked_key_clear(key);
    if (value->kind != SCAN_OBJECT)
        return add_scanned_part(key, call, value);

    const struct image *image = call->image;
    size_t size = image->key_count * sizeof(struct scanned);
    struct scanned *by_column = (struct scanned *)buffer_reserve(&key->working, size);
    if (!by_column)
        return error_no_memory(&call->err);
    memset(by_column, 0, size);
    if (!sort_members(call, value->text, by_column))
        return false;
    for (uint32_t column = 0; column < image->key_count; column++) {
        if (!by_column[column].text.data)
            return error_set(&call->err, ERROR_BAD_REQUEST, "the key %s lacks the key column %s",
                             QUOTED(value->text), QUOTED(image->column_names[column]));
        if (!add_scanned_part(key, call, &by_column[column]))
            return false;
    }
    return true;
}

static row_id find_parts(struct call *call, const struct text *parts, size_t count)
{
    const struct image *image = call->image;
    if (count > 1)
        return image->ops->find_parts(image, parts, &call->scratch);
    row_id row;
    image->ops->find(image, parts, 1, &row, &call->scratch);
    return row;
}

/* Gives each part's value, which is empty unless it is a bare number in another spelling, and
 * counts those that are. */
static size_t respell_parts(struct asked_key *key, struct text *values)
{
    size_t respelled = 0;
    buffer_clear(&key->values);
    for (size_t i = 0; i < asked_key_count(key); i++) {
        size_t start = key->values.size;
        respelled += asked_key_part(key, i)->bare &&
                     number_append_respelled(&key->values, asked_key_text(key, i));
        values[i].size = key->values.size - start;
    }
    const char *at = buffer_text(&key->values).data;
    for (size_t i = 0; i < asked_key_count(key); at += values[i++].size)
        values[i].data = at;
    return respelled;
}

/* `parts` has room for two texts a part. */
static row_id find_by_values(struct asked_key *key, struct call *call, struct text *parts)
{
    size_t count = asked_key_count(key);
    struct text *values = parts + count;
    size_t respelled = respell_parts(key, values);
    bool mixing = respelled <= MOST_MIXED_NUMBERS;
    unsigned last_mix = mixing ? (1U << respelled) - 1 : 1;
    row_id row = NO_ROW;
    for (unsigned mix = 1; mix <= last_mix && row == NO_ROW; mix++) {
        for (size_t i = 0, number = 0; i < count; i++) {
            bool by_value = values[i].size && (!mixing || mix >> number++ & 1);
            parts[i] = by_value ? values[i] : asked_key_text(key, i);
        }
        row = find_parts(call, parts, count);
    }
    return row;
}

bool asked_key_find(struct asked_key *key, struct call *call, row_id *row)
{
    size_t count = asked_key_count(key);
    struct text *parts = (struct text *)buffer_reserve(&key->working, 2 * count * sizeof(*parts));
    if (!parts || key->joined.failed || key->parts.failed)
        return error_no_memory(&call->err);
    if (key->joined.size > call->limits.key)
        return keys_refuse_size(call);

    for (size_t i = 0; i < count; i++)
        parts[i] = asked_key_text(key, i);
    *row = key->null ? NO_ROW : find_parts(call, parts, count);
    if (*row == NO_ROW && !key->null)
        *row = find_by_values(key, call, parts);
    return !(call->scratch.failed || key->values.failed) || error_no_memory(&call->err);
}

void asked_key_free(struct asked_key *key)
{
    buffer_free(&key->joined);
    buffer_free(&key->parts);
    buffer_free(&key->working);
    buffer_free(&key->values);
}
