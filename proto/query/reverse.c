/*
 * Reverse lookups. The input is a JSON array of values; each is answered by an array of keys. The
 * values are found a window at a time, so that the image can overlap their cache misses.
 */
#include "proto/json_write.h"
#include "proto/query/keys.h"

struct reverse_state {
    struct scanner scanner;
    bool has_ended; /* the input, that is */
    uint64_t scanned;
    size_t count;    /* of the window's values */
    size_t answered; /* how many of them, with the one that is being answered */
    row_id next;     /* the next row to write for that one, or NO_ROW */
    struct scanned values[IMAGE_WINDOW];
    struct reverse_cursor cursors[IMAGE_WINDOW];
};

static bool begin(struct query *query)
{
    struct reverse_state *reverse = query->state;
    if (!query->image->reversible)
        return error_set(query->err, ERROR_BAD_REQUEST,
                         "table %s has no reverse index; give it a value column and "
                         "\"reverse\": true",
                         QUOTED(query->name));
    buffer_append_byte(query->out, '[');
    return keys_open_array(query, &reverse->scanner, "values");
}

static bool is_nested(const struct scanned *value)
{
    return value->kind == SCAN_ARRAY || value->kind == SCAN_OBJECT;
}

/* A window of long values ends early, so that it is soon done and its copies stay small. */
static bool scan_window(struct query *query, struct reverse_state *reverse)
{
    struct scanner *scanner = &reverse->scanner;
    const char *start = scanner->at;
    reverse->count = reverse->answered = 0;
    while (reverse->count < IMAGE_WINDOW && (uint64_t)(scanner->at - start) <= query->limits.row) {
        enum scan_result result = scan_element(scanner, !reverse->scanned);
        if ((reverse->has_ended = result == SCAN_END))
            return keys_check_end(query, scanner);
        struct scanned *value = &reverse->values[reverse->count++];
        if (result != SCAN_OK || scan_value(scanner, value) != SCAN_OK)
            return keys_refuse_json(query, scanner);
        if (value->text.size > query->limits.row)
            return error_set(query->err, ERROR_TOO_LARGE, "a value is longer than limits.row");
        if (!keys_check_count(query, ++reverse->scanned))
            return false;
    }
    return true;
}

static bool find_window(struct query *query, struct reverse_state *reverse)
{
    struct text texts[IMAGE_WINDOW];
    buffer_clear(&query->text);
    for (size_t i = 0; i < reverse->count; i++) {
        const struct scanned *value = &reverse->values[i];
        size_t start = query->text.size;
        if (is_nested(value))
            scanned_append_json(&query->text, value);
        else if (value->escaped)
            scanned_append_text(&query->text, value);
        texts[i] = is_nested(value) || value->escaped
                       ? (struct text){NULL, query->text.size - start}
                       : value->text;
    }
    if (query->text.failed)
        return error_no_memory(query->err);
    /* The buffer moves as it grows, so the copies get their addresses last. */
    const char *copies = buffer_text(&query->text).data;
    for (size_t i = 0; i < reverse->count; i++)
        if (!texts[i].data)
            texts[i] = bytes_take(&copies, texts[i].size);
    query->image->ops->reverse_find(query->image, texts, reverse->count, reverse->cursors,
                                    &query->scratch);
    return true;
}

static row_id next_row(struct query *query, struct reverse_state *reverse)
{
    return query->image->ops->reverse_next(query->image, &reverse->cursors[reverse->answered - 1],
                                           &query->scratch);
}

static void open_answer(struct query *query, struct reverse_state *reverse)
{
    size_t place = reverse->answered++;
    const struct scanned *value = &reverse->values[place];
    reverse->next = value->kind == SCAN_NULL ? NO_ROW : next_row(query, reverse);
    if (!reverse->next && keys_normalize_number(query, value)) {
        query->image->ops->reverse_find(query->image, (struct text[]){buffer_text(&query->text)}, 1,
                                        &reverse->cursors[place], &query->scratch);
        reverse->next = next_row(query, reverse);
    }
    if (query->keys++)
        buffer_append_byte(query->out, ',');
    buffer_append_byte(query->out, '[');
    if (!reverse->next)
        buffer_append_byte(query->out, ']');
    query->misses += !reverse->next;
}

static void write_next_key(struct query *query, struct reverse_state *reverse)
{
    query->text.size = 0;
    query->image->ops->write_key(query->image, reverse->next, &query->text);
    reverse->next = next_row(query, reverse);
    json_write_string(query->out, buffer_text(&query->text));
    buffer_append_byte(query->out, reverse->next ? ',' : ']');
}

static enum query_step step(struct query *query, struct step_budget budget)
{
    struct reverse_state *reverse = query->state;
    for (size_t work = 0; budget_allows(budget, work, query->out); work++) {
        if (reverse->next) {
            write_next_key(query, reverse);
        } else if (reverse->answered < reverse->count) {
            open_answer(query, reverse);
        } else if (reverse->has_ended) {
            buffer_append_byte(query->out, ']');
            return keys_check_answer(query) ? QUERY_DONE : QUERY_FAILED;
        } else if (!scan_window(query, reverse) || !find_window(query, reverse)) {
            return QUERY_FAILED;
        }
        if (query->text.failed || query->scratch.failed)
            return query_no_memory(query);
    }
    return keys_check_answer(query) ? QUERY_AGAIN : QUERY_FAILED;
}

const struct query_operation reverse_operation = {
    .options = TAKES_VERSION,
    .state_size = sizeof(struct reverse_state),
    .begin = begin,
    .step = step,
};
