/* Reverse lookups. The input is a JSON array of values; each is answered by an array of keys. */
#include "proto/json_write.h"
#include "proto/query/keys.h"

struct reverse_state {
    struct scanner scanner;
    struct reverse_cursor cursor;
    row_id next; /* the next row to write for the current value, or NO_ROW */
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

static struct text indexed_text(const struct scanned *value, struct buffer *scratch)
{
    if (value->kind != SCAN_ARRAY && value->kind != SCAN_OBJECT)
        return scanned_text(value, scratch);
    buffer_clear(scratch);
    scanned_append_json(scratch, value);
    return buffer_text(scratch);
}

static void find_rows(struct query *query, struct reverse_state *reverse, struct text value)
{
    const struct image *image = query->image;
    image->ops->reverse_find(image, value, &reverse->cursor, &query->scratch);
    reverse->next = image->ops->reverse_next(image, &reverse->cursor, &query->scratch);
}

static bool open_value(struct query *query, struct reverse_state *reverse)
{
    struct scanned value;
    if (scan_value(&reverse->scanner, &value) != SCAN_OK)
        return keys_refuse_json(query, &reverse->scanner);
    if (value.text.size > query->limits.row)
        return error_set(query->err, ERROR_TOO_LARGE, "a value is longer than limits.row");

    if (value.kind != SCAN_NULL)
        find_rows(query, reverse, indexed_text(&value, &query->text));
    if (!reverse->next && keys_normalize_number(query, &value))
        find_rows(query, reverse, buffer_text(&query->text));
    if (query->text.failed || query->scratch.failed)
        return error_no_memory(query->err);
    buffer_append_string(query->out, query->keys ? ",[" : "[");
    if (!reverse->next)
        buffer_append_byte(query->out, ']');
    query->misses += !reverse->next;
    return keys_check_count(query, ++query->keys);
}

static bool write_next_key(struct query *query, struct reverse_state *reverse)
{
    const struct image *image = query->image;
    buffer_clear(&query->text);
    image->ops->write_key(image, reverse->next, &query->text);
    reverse->next = image->ops->reverse_next(image, &reverse->cursor, &query->scratch);
    json_write_string(query->out, buffer_text(&query->text));
    buffer_append_byte(query->out, reverse->next ? ',' : ']');
    return !query->text.failed || error_no_memory(query->err);
}

static enum query_step finish(struct query *query, struct reverse_state *reverse)
{
    buffer_append_byte(query->out, ']');
    return keys_check_end(query, &reverse->scanner) && keys_check_answer(query) ? QUERY_DONE
                                                                                : QUERY_FAILED;
}

static enum query_step step(struct query *query, struct step_budget budget)
{
    struct reverse_state *reverse = query->state;
    for (size_t work = 0; budget_allows(budget, work, query->out); work++) {
        if (reverse->next) {
            if (!write_next_key(query, reverse))
                return QUERY_FAILED;
            continue;
        }
        enum scan_result result = scan_element(&reverse->scanner, !query->keys);
        if (result == SCAN_END)
            return finish(query, reverse);
        if (!(result == SCAN_OK ? open_value(query, reverse)
                                : keys_refuse_json(query, &reverse->scanner)))
            return QUERY_FAILED;
    }
    return keys_check_answer(query) ? QUERY_AGAIN : QUERY_FAILED;
}

const struct query_operation reverse_operation = {
    .options = TAKES_VERSION,
    .state_size = sizeof(struct reverse_state),
    .begin = begin,
    .step = step,
};
