#include "client/lib/local/direct.h"

#include <stdlib.h>

#include "client/lib/batch.h"
#include "proto/query/keys.h"
#include "proto/query/projection.h"

enum { STEP_WORK = 4096 };

/* The query, for code that reports an error or reads the limits. */
static struct query *whole_query(struct lookup_client *client)
{
    struct view *view = client->user.active->view;
    struct query *query = &client->local;
    query->limits = view->offer.limits;
    query->name = text_of(view->table);
    query->types = &view->types;
    query->err = &client->error;
    return query;
}

static inline struct projection projection_of(const uint32_t *column)
{
    return *column == NO_COLUMN ? (struct projection){PROJECT_ROW, NULL, 0}
                                : (struct projection){PROJECT_COLUMN, column, 1};
}

/* The projection may point to `column`. */
ALWAYS_INLINE bool project(struct lookup_client *client, const char *name, uint32_t *column,
                           struct projection *projection)
{
    const struct image *image = client->local.image;
    *column = name ? projection_column(image, text_of(name)) : image->value_column;
    *projection = projection_of(column);
    return *column != NO_COLUMN || !name ||
           projection_refuse(image, text_of(name), image->column_count, "column", &client->error);
}

bool direct_takes_points(const struct lookup_client *client)
{
    const struct image *image = client->local.image;
    uint32_t asked = image_asked_columns(image);
    return image_takes_points(image) && image_column(image, TEXT(POINT_MEMBER)) >= asked &&
           (asked == 1 || image_column(image, TEXT(JOINED_MEMBER)) >= asked);
}

/* The keys from `first` on, with their rows. */
struct found_window {
    size_t first;
    size_t count;
    row_id rows[IMAGE_WINDOW];
};

/* Spreads the rows of the keys that were sought over the places of all keys. */
static __attribute__((noinline)) void spread_rows(struct found_window *window, uint64_t left_out,
                                                  size_t sought)
{
    for (size_t i = window->count; i-- > 0;)
        window->rows[i] = left_out >> i & 1 ? NO_ROW : window->rows[--sought];
}

static __attribute__((noinline)) bool match_any(struct lookup_client *client,
                                                const struct text *keys, const struct point *points,
                                                size_t count, row_id *rows)
{
    struct query *query = &client->local;
    const struct image *image = query->image;
    query->has_at = points || image->matching.type == POINT_TIME;
    if (image_takes_points(image) && !query->has_at) {
        keys_check_point(whole_query(client));
        return false;
    }
    query->unreadable_keys += image_match(image, keys, points, count, rows, &query->scratch);
    return true;
}

ALWAYS_INLINE bool find_window(struct lookup_client *client, const struct lookup_keys *keys,
                               struct found_window *window)
{
    struct query *query = &client->local;
    const size_t longest = client->user.active->view->offer.limits.key;
    const struct lookup_text *texts = keys->texts;
    struct text sought[IMAGE_WINDOW];
    const struct lookup_text *at_texts = keys->at;
    struct point points[IMAGE_WINDOW];
    char digits[IMAGE_WINDOW][INTEGER_SIZE];
    size_t count = 0;
    uint64_t left_out = 0;
    const size_t first = window->first += window->count;
    const size_t taken = window->count = MIN(keys->count - first, (size_t)IMAGE_WINDOW);
    for (size_t i = 0, at = first; i < taken; i++, at++) {
        if (UNLIKELY(texts ? !text_is_askable(texts[at]) : keys->is_null && keys->is_null[at]) ||
            (at_texts && !text_is_askable(at_texts[at]))) {
            left_out |= UINT64_C(1) << i;
            continue;
        }
        struct text key = texts ? (struct text){texts[at].data, texts[at].size}
                                : integer_text(keys->integers[at], digits[i] + INTEGER_SIZE);
        if (UNLIKELY(key.size > longest)) {
            keys_refuse_size(whole_query(client));
            return false;
        }
        if (at_texts)
            points[count] = point_read(query->image->matching.type,
                                       (struct text){at_texts[at].data, at_texts[at].size});
        sought[count++] = key;
    }
    if (LIKELY(count && match_is_exact(&query->image->matching)))
        query->image->ops->find(query->image, sought, count, window->rows, &query->scratch);
    else if (count && !match_any(client, sought, at_texts ? points : NULL, count, window->rows))
        return false;
    if (UNLIKELY(query->scratch.failed)) {
        buffer_clear(&query->scratch);
        return error_no_memory(&client->error);
    }
    query->keys += count;
    for (size_t i = 0; i < count; i++)
        if (window->rows[i] == NO_ROW)
            query_count_miss(query, &sought[i]);
    if (UNLIKELY(left_out))
        spread_rows(window, left_out, count);
    return true;
}

enum lookup_status direct_get(struct lookup_client *client, const char *column,
                              struct lookup_text key, struct buffer *out,
                              struct lookup_value *value)
{
    const struct image *image = client->local.image;
    struct projection projection;
    uint32_t number;
    struct found_window window;
    window.first = window.count = 0;
    if (UNLIKELY(!project(client, column, &number, &projection) ||
                 !find_window(client, &(struct lookup_keys){1, .texts = &key}, &window)))
        return refusal_of(client, &client->error);
    if (window.rows[0] == NO_ROW) {
        *value = MISSED_VALUE;
        return LOOKUP_OK;
    }
    image->ops->write_answer(image, window.rows[0], &projection, out);
    buffer_clear(&client->texts);
    if (UNLIKELY(!unquote_reserve(out, &client->texts, 1)))
        return client_no_memory(client);
    *value = value_of_json((struct text){out->data, out->size}, &client->texts);
    return LOOKUP_OK;
}

enum lookup_status direct_batch(struct lookup_client *client, const char *column,
                                const struct lookup_keys *keys, struct buffer *out,
                                struct lookup_value *values)
{
    const struct image *image = client->local.image;
    struct projection projection;
    uint32_t number;
    struct found_window window;
    window.first = window.count = 0;
    if (!project(client, column, &number, &projection))
        return refusal_of(client, &client->error);
    while (window.first + window.count < keys->count) {
        if (!find_window(client, keys, &window))
            return refusal_of(client, &client->error);
        for (size_t i = 0; i < window.count; i++, values++) {
            size_t start = out->size;
            values->found = window.rows[i] != NO_ROW;
            if (values->found)
                image->ops->write_answer(image, window.rows[i], &projection, out);
            values->json.size = out->size - start;
        }
    }
    return LOOKUP_OK;
}

struct chosen_column {
    uint32_t number; /* or NO_COLUMN, for the whole row */
    bool by_cursor;  /* it is read as a cell of the row, and not as a lookup's answer */
    struct cell_column *cells;
};

static struct chosen_column *reserve_columns(struct lookup_client *client, size_t count)
{
    buffer_clear(&client->spans);
    return (struct chosen_column *)buffer_reserve(&client->spans,
                                                  count * sizeof(struct chosen_column));
}

static int compare_numbers(const void *a, const void *b)
{
    uint32_t first = ((const struct chosen_column *)a)->number;
    uint32_t second = ((const struct chosen_column *)b)->number;
    return (first > second) - (first < second);
}

/* In the table's order, all columns together take one pass over a row. */
static void sort_columns(struct chosen_column *chosen, size_t count)
{
    if (count > 1)
        qsort(chosen, count, sizeof *chosen, compare_numbers);
}

/* `keys` tells a miss from a null key. */
static void add_window(struct lookup_client *client, const struct image *image,
                       const struct lookup_keys *keys, const struct found_window *window,
                       const struct chosen_column *chosen, size_t count)
{
    struct buffer *json = &client->gathered;
    struct cell_cursor cursors[IMAGE_WINDOW];
    size_t ends[IMAGE_WINDOW];
    for (size_t i = 0; i < window->count; i++)
        cursors[i] = (struct cell_cursor){0};
    for (const struct chosen_column *column = chosen; column < chosen + count; column++) {
        struct projection projection = projection_of(&column->number);
        buffer_clear(json);
        for (size_t i = 0; i < window->count; i++) {
            row_id row = window->rows[i];
            if (row != NO_ROW && !column->by_cursor)
                image->ops->write_answer(image, row, &projection, json);
            else if (row == NO_ROW
                         ? key_is_null(keys, window->first + i)
                         : !image->ops->write_cell(image, row, column->number, &cursors[i], json))
                buffer_append_text(json, TEXT("null"));
            ends[i] = json->size;
        }
        cells_add_json(column->cells, json, ends, window->count);
    }
}

enum lookup_status direct_vector(struct lookup_client *client, const struct lookup_keys *keys,
                                 const char *const *columns, struct cell_columns *set)
{
    struct chosen_column *chosen = reserve_columns(client, set->count);
    struct projection projection;
    if (!chosen)
        return client_no_memory(client);
    for (size_t i = 0; i < set->count; i++) {
        if (!project(client, columns[i], &chosen[i].number, &projection))
            return refusal_of(client, &client->error);
        chosen[i].cells = &set->columns[i];
        /* Under `collect`, a key column's answer is an array, and its cell is not. */
        chosen[i].by_cursor = set->count > 1 && chosen[i].number != NO_COLUMN &&
                              chosen[i].number >= client->local.image->key_count;
    }
    sort_columns(chosen, set->count);
    struct found_window window;
    window.first = window.count = 0;
    while (window.first + window.count < keys->count) {
        if (!find_window(client, keys, &window))
            return refusal_of(client, &client->error);
        add_window(client, client->local.image, keys, &window, chosen, set->count);
    }
    return LOOKUP_OK;
}

static enum lookup_status check_reading(struct lookup_client *client, const struct image *image)
{
    if (!image_check_intact(image, &client->error))
        return refusal_of(client, &client->error);
    return client->local.scratch.failed ? client_no_memory(client) : LOOKUP_OK;
}

static enum lookup_status visit_row(struct lookup_client *client, row_id row,
                                    const struct projection *projection, lookup_visitor *visit,
                                    void *context)
{
    const struct image *image = client->local.image;
    struct buffer *json = &client->gathered, *texts = &client->texts;
    buffer_clear(json);
    buffer_clear(texts);
    image->ops->write_answer(image, row, projection, json);
    image->ops->write_key(image, row, texts);
    size_t key_size = texts->size;
    buffer_append_byte(texts, '\0');
    enum lookup_status status = check_reading(client, image);
    if (status)
        return status;
    if (!unquote_reserve(json, texts, 1))
        return client_no_memory(client);
    struct lookup_value value = value_of_json(buffer_text(json), texts);
    if (!visit(context, (struct lookup_text){texts->data, key_size}, &value))
        return client_fail(client, LOOKUP_CANCELLED, "cancelled");
    return client->user.active ? LOOKUP_OK : client_forked(client);
}

enum lookup_status direct_rows(struct lookup_client *client, const char *column,
                               lookup_visitor *visit, void *context)
{
    const struct image *image = client->local.image;
    struct projection projection;
    uint32_t number;
    if (!project(client, column, &number, &projection))
        return refusal_of(client, &client->error);
    struct row_cursor cursor = {0};
    enum lookup_status status = LOOKUP_OK;
    buffer_clear(&client->local.scratch);
    for (uint64_t done = 1; !status; done++) {
        row_id row = image->ops->next(image, &cursor, &client->local.scratch);
        if (row == NO_ROW)
            return check_reading(client, image);
        status = visit_row(client, row, &projection, visit, context);
        if (!status && done % STEP_WORK == 0)
            status = client_check_cancelled(client);
    }
    return status;
}

enum lookup_status direct_scan(struct lookup_client *client, struct row_cursor *cursor,
                               const uint32_t *columns, size_t most, struct cell_columns *set,
                               size_t *count)
{
    struct view *view = client->user.scanned;
    const struct image *image = view->image;
    struct buffer *scratch = &client->local.scratch;
    struct chosen_column *chosen = reserve_columns(client, set->count);
    if (!chosen)
        return client_no_memory(client);
    for (size_t i = 0; i < set->count; i++)
        chosen[i] = (struct chosen_column){columns[i], true, &set->columns[i]};
    sort_columns(chosen, set->count);
    buffer_clear(scratch);
    struct found_window window = {.count = view_is_intact(view) ? IMAGE_WINDOW : 0};
    for (; window.count == IMAGE_WINDOW; *count += window.count) {
        window.count = 0;
        while (window.count < IMAGE_WINDOW && *count + window.count < most &&
               (window.rows[window.count] = image->ops->next(image, cursor, scratch)))
            window.count++;
        add_window(client, image, &(struct lookup_keys){0}, &window, chosen, set->count);
    }
    return check_reading(client, image);
}

static enum lookup_status run(struct lookup_client *client, struct query *query)
{
    enum query_step step = query_start(query) ? QUERY_AGAIN : QUERY_FAILED;
    while (step == QUERY_AGAIN) {
        step = query_step(query, (struct step_budget){STEP_WORK, SIZE_MAX});
        if (step == QUERY_AGAIN && client_check_cancelled(client))
            return LOOKUP_CANCELLED;
    }
    return step == QUERY_DONE ? LOOKUP_OK : refusal_of(client, query->err);
}

enum lookup_status direct_ask(struct lookup_client *client, const struct query_operation *operation,
                              struct text body)
{
    struct query *query = whole_query(client);
    struct text options = buffer_text(&client->target), path;
    text_split(&options, '?', &path);
    buffer_clear(&client->url);
    buffer_clear(&client->response);
    if (client->target.failed || !buffer_reserve(&client->url, options.size + 1))
        return client_no_memory(client);
    if (!options_parse(&query->options, options, operation->options, &client->url, query->err))
        return refusal_of(client, query->err);
    query->operation = operation;
    query->input = body;
    query->out = &client->response;
    enum lookup_status status = run(client, query);
    if (query_is_counted(query))
        client_count(client);
    query_finish(query);
    return status;
}
