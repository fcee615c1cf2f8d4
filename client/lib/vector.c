/* Columns of keys in, columns of cells out. */
#include "client/lib/batch.h"
#include "client/lib/local/direct.h"

/* The last call's cells stay whole, since they may be this call's keys. */
static struct cell_columns *take_turn(struct lookup_client *client, size_t count)
{
    struct cell_columns *set = &client->cells[client->turn ^= 1];
    return cells_reset(set, count) ? set : NULL;
}

static enum lookup_status prepare(struct lookup_client *client, const struct lookup_query *query,
                                  const struct lookup_keys *keys, struct key_batch *batch)
{
    *batch = (struct key_batch){.query = *query, .keys = *keys, .kept = &client->gathered};
    buffer_clear(&client->spans);
    batch->answers =
        (struct lookup_text *)buffer_reserve(&client->spans, keys->count * sizeof *batch->answers);
    return batch->answers ? LOOKUP_OK : client_no_memory(client);
}

static void add_answers(const struct key_batch *batch, struct cell_column *column)
{
    for (size_t i = 0; i < batch->keys.count; i++) {
        struct scanner scanner =
            answer_scanner((struct text){batch->answers[i].data, batch->answers[i].size});
        struct scanned value;
        if (key_is_null(&batch->keys, i))
            cells_end(column, LOOKUP_NULL);
        else if (!key_is_askable(&batch->keys, i) || scan_value(&scanner, &value) != SCAN_OK ||
                 text_is(value.text, batch->fallback.text))
            cells_end(column, LOOKUP_MISSING);
        else
            cells_add_scanned(column, &value);
    }
}

/* As in process, a wrong column is reported rather than a wrong key. */
static enum lookup_status check_columns(struct lookup_client *client, struct key_batch *batch,
                                        const char *const *columns, size_t count)
{
    enum lookup_status status = LOOKUP_OK;
    batch->keys.count = 0;
    for (size_t i = 0; i < count && !status; i++) {
        batch->query.column = columns[i];
        status = batch_run(client, batch);
    }
    return status;
}

/* One batch for each column. */
static enum lookup_status fill_from_json(struct lookup_client *client,
                                         const struct lookup_query *query,
                                         const struct lookup_keys *keys, const char *const *columns,
                                         struct cell_columns *set)
{
    struct key_batch batch;
    enum lookup_status status = prepare(client, query, keys, &batch);
    batch.fallback.text = client->miss_mark;
    for (size_t i = 0; i < set->count && !status; i++) {
        batch.query.column = columns[i];
        batch.uncounted = i > 0;
        if (!(status = batch_run(client, &batch)))
            add_answers(&batch, &set->columns[i]);
    }
    if (set->count == 1 || (status != LOOKUP_BAD_REQUEST && status != LOOKUP_TOO_LARGE))
        return status;
    return check_columns(client, &batch, columns, set->count) ?: status;
}

enum lookup_status lookup_vector(struct lookup_client *client, const struct lookup_query *query,
                                 const struct lookup_keys *keys, const char *const *columns,
                                 size_t column_count, struct lookup_cells *cells)
{
    enum lookup_status status = client_enter(client, query);
    if (status)
        return status;
    struct cell_columns *set = take_turn(client, column_count ?: 1);
    columns = column_count ? columns : &query->column;
    if (!set)
        status = client_no_memory(client);
    else if (client->is_local && (!keys->at || direct_takes_points(client)))
        status = direct_vector(client, keys, columns, set);
    else
        status = fill_from_json(client, query, keys, columns, set);
    if (!status && !cells_hand_out(set, cells))
        status = client_no_memory(client);
    return client_leave(client, status);
}

static enum lookup_status add_keys(struct lookup_client *client, const struct key_batch *batch,
                                   struct cell_column *column)
{
    buffer_clear(&client->firsts);
    int64_t *firsts =
        (int64_t *)buffer_reserve(&client->firsts, (batch->keys.count + 1) * sizeof *firsts);
    if (!firsts)
        return client_no_memory(client);
    firsts[0] = 0;
    for (size_t i = 0; i < batch->keys.count; i++) {
        struct scanner scanner =
            answer_scanner((struct text){batch->answers[i].data, batch->answers[i].size});
        struct scanned key;
        if (!scan_take(&scanner, '['))
            return client_bad_answer(client);
        for (bool first = true;
             scan_element(&scanner, first) == SCAN_OK && scan_value(&scanner, &key) == SCAN_OK;
             first = false)
            cells_add_scanned(column, &key);
        firsts[i + 1] = (int64_t)column->types.size;
    }
    return LOOKUP_OK;
}

enum lookup_status lookup_reverse(struct lookup_client *client, const struct lookup_query *query,
                                  const struct lookup_keys *values, const int64_t **firsts,
                                  struct lookup_cells *keys)
{
    enum lookup_status status = client_enter(client, query);
    if (status)
        return status;
    struct key_batch batch;
    struct cell_columns *set = take_turn(client, 1);
    status = set ? prepare(client, query, values, &batch) : client_no_memory(client);
    batch.reverse = true;
    batch.query.column = NULL;
    batch.keys.at = NULL;
    if (!status && !(status = batch_run(client, &batch)) &&
        !(status = add_keys(client, &batch, set->columns)) && !cells_hand_out(set, keys))
        status = client_no_memory(client);
    *firsts = (const int64_t *)client->firsts.data;
    return client_leave(client, status);
}
