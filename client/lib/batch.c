/*
 * Looking keys up. The daemon answers null both for a miss and for a null value, so lookup_batch
 * tells them apart by asking for a random text as the default.
 */
#include "client/lib/batch.h"

#include "client/lib/local/direct.h"
#include "proto/json_write.h"

enum { BODY_SIZE = 1 << 20 };

static struct lookup_text *answer_at(const struct key_batch *batch, size_t index)
{
    return batch->values ? &batch->values[index].json : &batch->answers[index];
}

static void write_key(struct buffer *body, const struct key_batch *batch, size_t index)
{
    const struct lookup_keys *keys = &batch->keys;
    if (batch->keys_are_json) {
        buffer_append(body, keys->texts[index].data, keys->texts[index].size);
        return;
    }
    if (!key_is_askable(keys, index)) {
        buffer_append_string(body, "null");
        return;
    }
    if (keys->at) {
        buffer_append_string(body, "{\"at\":");
        json_write_string(body, (struct text){keys->at[index].data, keys->at[index].size});
        buffer_append_string(body, ",\"key\":");
    }
    char digits[INTEGER_SIZE];
    if (keys->texts)
        json_write_string(body, (struct text){keys->texts[index].data, keys->texts[index].size});
    else
        buffer_append_text(body, integer_text(keys->integers[index], digits + sizeof digits));
    if (keys->at)
        buffer_append_byte(body, '}');
}

/* Returns how many keys it took. */
static size_t write_body(struct buffer *body, const struct key_batch *batch, size_t first,
                         size_t most)
{
    size_t taken = 0;
    buffer_clear(body);
    buffer_append_byte(body, '[');
    for (; taken < most && first + taken < batch->keys.count && body->size < BODY_SIZE; taken++) {
        if (taken)
            buffer_append_byte(body, ',');
        write_key(body, batch, first + taken);
    }
    buffer_append_byte(body, ']');
    return taken;
}

static enum lookup_status post_body(struct lookup_client *client, struct key_batch *batch)
{
    target_set(&client->target, batch->reverse ? "/v1/reverse/" : "/v1/lookup/", &batch->query, "");
    target_add(&client->target, "default", batch->fallback.text);
    target_add(&client->target, "keep_missing", batch->fallback.key ? "true" : NULL);
    target_add(&client->target, "counted", batch->uncounted ? "false" : NULL);
    if (client->body.failed)
        return client_no_memory(client);
    enum lookup_status status = client_ask(
        client, batch->reverse ? &reverse_operation : &batch_operation, buffer_text(&client->body));
    if (status)
        return status;
    char *pinned = batch->query.version;
    if (!*client->version || (*pinned && strcmp(pinned, client->version) != 0))
        return client_bad_answer(client);
    memcpy(pinned, client->version, LOOKUP_VERSION_SIZE);
    return LOOKUP_OK;
}

/* Copies the answers end to end and notes only their sizes: the buffer may still move. */
static enum lookup_status keep_answers(struct lookup_client *client, const struct key_batch *batch,
                                       size_t first, size_t count)
{
    struct scanner scanner = answer_scanner(buffer_text(&client->response));
    if (!scan_take(&scanner, '['))
        return client_bad_answer(client);
    for (size_t i = 0; i < count; i++) {
        struct scanned value;
        if (scan_element(&scanner, i == 0) != SCAN_OK || scan_value(&scanner, &value) != SCAN_OK)
            return client_bad_answer(client);
        struct text json = scanned_span(&value);
        buffer_append(batch->kept, json.data, json.size);
        answer_at(batch, first + i)->size = json.size;
    }
    if (scan_element(&scanner, count == 0) != SCAN_END || scan_peek(&scanner) != -1)
        return client_bad_answer(client);
    return batch->kept->failed ? client_no_memory(client) : LOOKUP_OK;
}

static enum lookup_status ask_all(struct lookup_client *client, struct key_batch *batch)
{
    size_t done = 0, most = client->batch_keys;
    do {
        size_t taken = write_body(&client->body, batch, done, most);
        enum lookup_status status = post_body(client, batch);
        if (status == LOOKUP_TOO_LARGE && taken > 1) {
            most = taken / 2;
            continue;
        }
        if (status || (status = keep_answers(client, batch, done, taken)))
            return status;
        done += taken;
    } while (done < batch->keys.count);
    /* The next call tries a little more, in case a few large keys were the cause. */
    if (most < client->batch_keys || client->batch_keys < batch->keys.count)
        client->batch_keys = most < BODY_SIZE ? most + most / 8 + 1 : most;
    return LOOKUP_OK;
}

enum lookup_status batch_run(struct lookup_client *client, struct key_batch *batch)
{
    buffer_clear(batch->kept);
    enum lookup_status status = ask_all(client, batch);
    const char *at = batch->kept->data;
    for (size_t i = 0; !status && i < batch->keys.count; i++) {
        answer_at(batch, i)->data = at;
        at += answer_at(batch, i)->size;
    }
    return status;
}

struct lookup_value value_decode(const struct scanned *scanned, struct buffer *texts)
{
    struct text json = scanned_span(scanned);
    struct lookup_value value = {.found = true, .json = {json.data, json.size}};
    if (scanned->kind != SCAN_NULL) {
        size_t start = texts->size;
        scanned_append_text(texts, scanned);
        value.text = (struct lookup_text){texts->data + start, texts->size - start};
        buffer_append_byte(texts, '\0');
    }
    return value;
}

/* The last call's answers stay whole, since they may be this call's keys. */
static struct buffer *take_turn(struct lookup_client *client)
{
    struct buffer previous = client->answers;
    client->answers = client->spare;
    client->spare = previous;
    buffer_clear(&client->answers);
    return &client->answers;
}

static enum lookup_status ask_with_mark(struct lookup_client *client,
                                        const struct lookup_query *query,
                                        const struct lookup_keys *keys, struct lookup_value *values)
{
    struct key_batch batch = {*query, *keys, .fallback.text = client->miss_mark,
                              .kept = &client->answers, .values = values};
    enum lookup_status status = batch_run(client, &batch);
    size_t mark_size = strlen(client->miss_mark);
    for (size_t i = 0; !status && i < keys->count; i++) {
        struct lookup_text json = values[i].json;
        values[i].found =
            text_is_askable(keys->texts[i]) &&
            !(json.size == mark_size + 2 && !memcmp(json.data + 1, client->miss_mark, mark_size));
    }
    return status;
}

/* Each value has `found` and the size of its JSON, and those lie end to end in `answers`. */
static enum lookup_status complete_values(struct lookup_client *client, struct lookup_value *values,
                                          size_t count)
{
    buffer_clear(&client->texts);
    if (!unquote_reserve(&client->answers, &client->texts, count))
        return client_no_memory(client);
    struct buffer texts = client->texts;
    const char *at = client->answers.data;
    for (size_t i = 0; i < count; i++) {
        struct text json = bytes_take(&at, values[i].json.size);
        values[i] = values[i].found ? value_of_json(json, &texts) : MISSED_VALUE;
    }
    return LOOKUP_OK;
}

static __attribute__((noinline)) enum lookup_status
find_values(struct lookup_client *client, const struct lookup_query *query,
            const struct lookup_text *keys, size_t count, struct lookup_value *values)
{
    struct lookup_keys column = {count, .texts = keys};
    enum lookup_status status =
        client->is_local ? direct_batch(client, query->column, &column, &client->answers, values)
                         : ask_with_mark(client, query, &column, values);
    return status ?: complete_values(client, values, count);
}

ALWAYS_INLINE enum lookup_status look_up(struct lookup_client *client,
                                         const struct lookup_query *query,
                                         const struct lookup_text *keys, size_t count,
                                         struct lookup_value *values)
{
    enum lookup_status status = client_enter(client, query);
    if (status)
        return status;
    struct buffer *answers = take_turn(client);
    return client_leave(client, client->is_local && count == 1
                                    ? direct_get(client, query->column, *keys, answers, values)
                                    : find_values(client, query, keys, count, values));
}

enum lookup_status lookup_batch(struct lookup_client *client, const struct lookup_query *query,
                                const struct lookup_text *keys, size_t count,
                                struct lookup_value *values)
{
    return look_up(client, query, keys, count, values);
}

enum lookup_status lookup_batch_json(struct lookup_client *client, const struct lookup_query *query,
                                     const struct lookup_fallback *fallback,
                                     const struct lookup_text *keys, size_t count,
                                     struct lookup_text *answers)
{
    enum lookup_status status = client_enter(client, query);
    if (status)
        return status;
    struct key_batch batch = {*query,
                              {count, .texts = keys},
                              .keys_are_json = true,
                              .kept = take_turn(client),
                              .answers = answers};
    if (fallback)
        batch.fallback = *fallback;
    return client_leave(client, batch_run(client, &batch));
}

enum lookup_status lookup_get(struct lookup_client *client, const struct lookup_query *query,
                              const char *key, struct lookup_value *value)
{
    return look_up(client, query, &(struct lookup_text){key, key ? strlen(key) : 0}, 1, value);
}

enum lookup_status lookup_pin(struct lookup_client *client, struct lookup_query *query)
{
    enum lookup_status status = client_enter(client, query);
    if (status)
        return status;
    if (client->is_local)
        client->user.active->view->was_pinned = true;
    struct key_batch none = {*query, .kept = &client->gathered};
    if (!(status = batch_run(client, &none)))
        memcpy(query->version, client->version, LOOKUP_VERSION_SIZE);
    return client_leave(client, status);
}
