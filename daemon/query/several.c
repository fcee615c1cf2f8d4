#include "daemon/query/several.h"

#include <stdlib.h>

#include "proto/bytes.h"
#include "proto/json_write.h"
#include "proto/percent.h"
#include "proto/query/keys.h"

#define FORM "{\"TABLE\": [KEY, ...], \"OTHER\": {\"keys\": [KEY, ...], \"column\": \"NAME\"}}"

enum { MOST_TABLES = 256 };

/* One member of the request. Its texts lie one after the other in `encoded`. */
struct table_request {
    size_t name_size;
    size_t options_size;
    struct text keys;
};

static size_t member_count(const struct several *several)
{
    return several->members.size / sizeof(struct table_request);
}

/* A list, such as that of `columns`, gets commas between its elements. */
static bool encode_value(struct several *several, struct query *outer, const struct scanned *value)
{
    if (value->kind == SCAN_OBJECT)
        return error_set(outer->err, ERROR_BAD_REQUEST, "an option cannot be an object");
    if (value->kind != SCAN_ARRAY) {
        percent_append_encoded(&several->encoded, scanned_text(value, &outer->text), false);
        return true;
    }
    struct scanner list = scanner_over(value->text);
    struct scanned element;
    scan_take(&list, '[');
    for (bool first = true;
         scan_element(&list, first) == SCAN_OK && scan_value(&list, &element) == SCAN_OK;
         first = false) {
        buffer_append(&several->encoded, ",", !first);
        percent_append_encoded(&several->encoded, scanned_text(&element, &outer->text), false);
    }
    return true;
}

/* The options are spelled as in a URL, so that one parser checks both. Null is no option. */
static bool read_object_form(struct several *several, struct query *outer, struct scanner *scanner,
                             struct scanned *keys)
{
    struct scanned name;
    struct scanned value;
    enum scan_result result = scan_member(scanner, true, &name);
    for (; result == SCAN_OK && (result = scan_value(scanner, &value)) == SCAN_OK;
         result = scan_member(scanner, false, &name)) {
        struct text option = scanned_text(&name, &outer->text);
        if (text_is(option, "keys") && keys->text.data)
            return error_set(outer->err, ERROR_BAD_REQUEST, "keys is given twice");
        if (text_is(option, "keys")) {
            *keys = value;
        } else if (value.kind != SCAN_NULL) {
            buffer_append_byte(&several->encoded, '&');
            percent_append_encoded(&several->encoded, option, false);
            buffer_append_byte(&several->encoded, '=');
            if (!encode_value(several, outer, &value))
                return false;
        }
    }
    return result == SCAN_END || keys_refuse_json(outer, scanner);
}

static bool read_member(struct several *several, struct query *outer, struct scanner *scanner,
                        const struct scanned *name)
{
    if (member_count(several) == MOST_TABLES)
        return error_set(outer->err, ERROR_TOO_LARGE, "a request may ask at most %d tables",
                         MOST_TABLES);
    size_t start = several->encoded.size;
    scanned_append_text(&several->encoded, name);
    struct table_request member = {.name_size = several->encoded.size - start};
    struct scanned keys = {.kind = SCAN_NULL};
    if (!(scan_take(scanner, '{')
              ? read_object_form(several, outer, scanner, &keys)
              : scan_value(scanner, &keys) == SCAN_OK || keys_refuse_json(outer, scanner)))
        return false;
    if (keys.kind != SCAN_ARRAY)
        return error_set(outer->err, ERROR_BAD_REQUEST,
                         "table %s has no array of keys; the body must be " FORM,
                         QUOTED(name->text));
    member.options_size = several->encoded.size - start - member.name_size;
    member.keys = keys.text;
    buffer_append(&several->members, &member, sizeof member);
    return true;
}

bool several_parse(struct several *several, struct query *outer, const struct limits *limits)
{
    several->is_in_use = true;
    outer->limits = *limits;
    struct scanner scanner = keys_scanner(outer, query_input(outer));
    if (!scan_take(&scanner, '{'))
        return error_set(outer->err, ERROR_BAD_REQUEST, "the body must be " FORM);
    struct scanned name;
    enum scan_result result = scan_member(&scanner, true, &name);
    for (; result == SCAN_OK; result = scan_member(&scanner, false, &name))
        if (!read_member(several, outer, &scanner, &name))
            return false;
    if (several->members.failed || several->encoded.failed || outer->text.failed)
        return error_no_memory(outer->err);
    return result == SCAN_END ? keys_check_end(outer, &scanner) : keys_refuse_json(outer, &scanner);
}

static bool make_room(struct several *several, size_t count)
{
    if (count > several->capacity) {
        struct query *queries = realloc(several->queries, count * sizeof *queries);
        if (!queries)
            return false;
        memset(queries + several->capacity, 0, (count - several->capacity) * sizeof *queries);
        several->queries = queries;
        several->capacity = count;
    }
    return buffer_reserve(&several->decoded, several->encoded.size + count);
}

static bool is_first_use(const struct several *several, const struct query *query)
{
    for (const struct query *earlier = several->queries; earlier < query; earlier++)
        if (earlier->table == query->table)
            return error_set(query->err, ERROR_BAD_REQUEST,
                             "table %s is asked twice; ask for several of its columns with "
                             "`columns`",
                             QUOTED(query->name));
    return true;
}

bool several_open(struct several *several, const struct query *outer, const struct catalog *catalog)
{
    const struct table_request *members = (const struct table_request *)several->members.data;
    const char *at = buffer_text(&several->encoded).data;
    if (!make_room(several, member_count(several)))
        return error_no_memory(outer->err);
    while (several->opened < member_count(several)) {
        const struct table_request *member = &members[several->opened];
        struct query *query = &several->queries[several->opened++];
        struct text name = bytes_take(&at, member->name_size);
        query->grant = outer->grant;
        query->err = outer->err;
        query->input = member->keys;
        if (!options_parse(&query->options, bytes_take(&at, member->options_size),
                           batch_operation.options, &several->decoded, query->err))
            return error_wrap(query->err, "table %s", QUOTED(name));
        if (!query_open(query, catalog, name) || !is_first_use(several, query) ||
            !query_plan(query, &batch_operation))
            return false;
    }
    return true;
}

const struct query *several_blocker(const struct several *several)
{
    for (size_t i = several->answered; i < several->opened; i++) {
        const struct query *query = &several->queries[i];
        if (query->cost != COST_BRIEF || image_may_block(query->image))
            return query;
    }
    return NULL;
}

void several_hold(struct several *several)
{
    for (size_t i = 0; i < several->opened; i++)
        if (!several->queries[i].held)
            query_hold(&several->queries[i]);
}

static enum query_step step_one(struct query *query, char before, struct step_budget budget)
{
    if (!query->begun) {
        if (!query_begin(query))
            return QUERY_FAILED;
        buffer_append_byte(query->out, before);
        json_write_string(query->out, query->name);
        buffer_append_text(query->out, TEXT(":{\"version\":\""));
        buffer_append_string(query->out, query->version->id);
        buffer_append_text(query->out, TEXT("\",\"values\":"));
    }
    return query_step(query, budget);
}

enum query_step several_step(struct several *several, const struct query *outer,
                             struct step_budget budget)
{
    while (several->answered < several->opened) {
        struct query *query = &several->queries[several->answered];
        uint64_t keys_before = query->keys;
        query->out = outer->out;
        enum query_step step = step_one(query, several->answered ? ',' : '{', budget);
        uint64_t work = query->keys - keys_before;
        if (step == QUERY_FAILED) {
            error_prepend(query->err, "table %s", QUOTED(query->name));
            return step;
        }
        if (!keys_check_count(query, several->keys += work))
            return QUERY_FAILED;
        if (step == QUERY_AGAIN)
            return step;
        buffer_append_byte(query->out, '}');
        if (++several->answered < several->opened && !budget_allows(budget, work, query->out))
            return QUERY_AGAIN;
        budget.work -= work;
    }
    buffer_append_text(outer->out, several->opened ? TEXT("}") : TEXT("{}"));
    return QUERY_DONE;
}

void several_close(struct several *several, unsigned loop)
{
    enum { KEPT_QUERIES = 16, KEPT_TEXT = 64 << 10 };
    for (size_t i = 0; i < several->opened; i++)
        query_close(&several->queries[i], loop);
    if (several->capacity > KEPT_QUERIES || several->encoded.capacity > KEPT_TEXT)
        several_free(several);
    buffer_clear(&several->members);
    buffer_clear(&several->encoded);
    buffer_clear(&several->decoded);
    several->is_in_use = false;
    several->opened = several->answered = several->keys = 0;
}

void several_free(struct several *several)
{
    for (size_t i = 0; i < several->capacity; i++)
        query_free(&several->queries[i]);
    free(several->queries);
    buffer_free(&several->members);
    buffer_free(&several->encoded);
    buffer_free(&several->decoded);
    *several = (struct several){0};
}
