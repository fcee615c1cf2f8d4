/* Partitions are merged by timestamp. When a topic gains partitions a key moves to another one, and
 * its newest message must still win. */
#include "daemon/source/kafka/messages.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/memory.h"
#include "daemon/source/fetch.h"

/* A short backlog is charged as if its messages were this large, not as a whole queue. */
enum { LARGE_MESSAGE = 16 << 10, EMPTY_QUEUE_MS = 1 };

/* Compaction and transaction markers leave gaps, so the last offset may hold no message. */
static bool take_message(struct kafka_client *client, struct kafka_partition *partition,
                         rd_kafka_message_t *message, struct error *err)
{
    rd_kafka_resp_err_t cause = message->err;
    if (!cause && message->offset < partition->end) {
        partition->head = message;
        partition->next = message->offset + 1;
        partition->weight += message->len + MESSAGE_OVERHEAD;
        return true;
    }
    bool at_end = cause == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (!cause || (at_end && message->offset >= partition->end))
        partition->next = partition->end;
    rd_kafka_message_destroy(message);
    return !cause || at_end || kafka_client_fail(client, cause, err);
}

/* Once a partition's queue has been full, librdkafka fetches nothing for up to a second, however
 * soon it is emptied. A longer queue would cost memory for each partition; a seek ends the pause.
 */
static rd_kafka_message_t *next_message(struct kafka_client *client,
                                        struct kafka_partition *partition, int32_t number)
{
    /* This weight is reached before the queue is full, in messages or in bytes. */
    if (partition->weight >= client->prefetch / 5) {
        rd_kafka_message_t *message = rd_kafka_consume(client->topic, number, EMPTY_QUEUE_MS);
        if (message)
            return message;
        partition->weight = 0;
        rd_kafka_seek(client->topic, number, partition->next, 0);
    }
    return rd_kafka_consume(client->topic, number, CANCEL_CHECK_MS);
}

static bool fill_head(struct kafka_client *client, struct kafka_partition *partition,
                      int32_t number, const atomic_bool *cancelled, struct error *err)
{
    for (int64_t waited = 0; !partition->head && partition->next < partition->end;) {
        if (!check_cancelled(cancelled, err))
            return false;
        rd_kafka_message_t *message = next_message(client, partition, number);
        if (message && !take_message(client, partition, message, err))
            return false;
        if (!message && (waited += CANCEL_CHECK_MS) >= client->options->stall_timeout_ms)
            return kafka_client_fail(client, RD_KAFKA_RESP_ERR__TIMED_OUT, err);
    }
    return true;
}

static int64_t time_of(const struct kafka_partition *partition)
{
    return rd_kafka_message_timestamp(partition->head, NULL);
}

static struct message_fingerprint fingerprint_of(const rd_kafka_message_t *message)
{
    uint64_t time = (uint64_t)rd_kafka_message_timestamp(message, NULL);
    struct digest digest = digest_of((struct text){message->key ?: "", message->key_len});
    digest = digest_chain(digest, (struct digest){time, message->payload != NULL});
    digest_extend(&digest, (struct text){message->payload ?: "", message->len});
    return (struct message_fingerprint){message->offset, (int64_t)(digest.low >> 1)};
}

static void drop_head(struct kafka_partition *partition)
{
    if (partition->head)
        rd_kafka_message_destroy(partition->head);
    partition->head = NULL;
}

static bool start_consuming(struct kafka_reading *reading, struct error *err)
{
    for (int32_t i = 0; i < reading->partitions.count; i++) {
        struct kafka_partition *partition = &reading->partitions.all[i];
        if (partition->is_consumed || partition->next >= partition->end)
            continue;
        uint64_t prefetch = reading->client->prefetch;
        uint64_t backlog = MIN((uint64_t)(partition->end - partition->next), prefetch);
        uint64_t queue = MIN(backlog * LARGE_MESSAGE, prefetch);
        if (!memory_charge(queue, err))
            return false;
        partition->charged += queue;
        if (rd_kafka_consume_start(reading->client->topic, i, partition->next) != 0)
            return kafka_client_fail(reading->client, rd_kafka_last_error(), err);
        partition->is_consumed = true;
    }
    return true;
}

void kafka_stop_reading(struct kafka_reading *reading)
{
    for (int32_t i = 0; reading->partitions.all && i < reading->partitions.count; i++) {
        struct kafka_partition *partition = &reading->partitions.all[i];
        drop_head(partition);
        if (partition->is_consumed)
            rd_kafka_consume_stop(reading->client->topic, i);
        partition->is_consumed = false;
        memory_refund(partition->charged);
        partition->charged = 0;
    }
}

/* Compares the first message with the one last read, and drops it. If the broker no longer keeps
 * that one, no message may have appeared among the offsets that were read. */
static bool head_is_as_known(struct kafka_partition *partition)
{
    if (partition->last_read.offset < partition->start)
        return !partition->head || partition->head->offset >= partition->known_end;
    bool is_last_read = partition->head && partition->head->offset == partition->last_read.offset &&
                        fingerprint_of(partition->head).digest == partition->last_read.digest;
    drop_head(partition);
    return is_last_read;
}

bool kafka_check_fingerprints(struct kafka_reading *reading, bool *found, struct error *err)
{
    struct kafka_partitions *partitions = &reading->partitions;
    for (int32_t i = 0; i < partitions->count; i++)
        partitions->all[i].next =
            MAX(partitions->all[i].last_read.offset, partitions->all[i].start);
    if (!start_consuming(reading, err))
        return false;
    *found = true;
    for (int32_t i = 0; *found && i < partitions->count; i++) {
        if (!fill_head(reading->client, &partitions->all[i], i, reading->fetch->cancelled, err))
            return false;
        *found = head_is_as_known(&partitions->all[i]);
    }
    return true;
}

static bool begin(struct kafka_reading *reading, bool incremental, struct error *err)
{
    struct source_sink *sink = reading->fetch->sink;
    reading->file =
        (struct source_file){.name = rd_kafka_topic_name(reading->client->topic), .stamp = ""};
    reading->plan =
        (struct source_plan){.files = &reading->file, .count = 1, .incremental = incremental};
    reading->has_rows = incremental;
    if (!incremental)
        bad_keys_clear(&reading->bad_keys);
    return sink->begin(sink, &reading->plan, err) && sink->open_file(sink, &reading->file, err);
}

static bool deliver(struct kafka_reading *reading, const rd_kafka_message_t *message,
                    struct error *err)
{
    struct source_sink *sink = reading->fetch->sink;
    struct text key = {message->key, message->key_len};
    struct text payload = {message->payload, message->len};
    struct message_outcome outcome;
    if (!sink->message(sink, key, message->payload ? &payload : NULL, &outcome, err))
        return false;
    if (outcome.effect == MESSAGE_TRUNCATES)
        return begin(reading, false, err);
    if (!outcome.key.data)
        return true;
    if (outcome.effect == MESSAGE_MALFORMED) {
        error_prepend(err, "the key %s at partition %" PRId32 ", offset %" PRId64,
                      QUOTED(outcome.key), message->partition, message->offset);
        return bad_keys_add(&reading->bad_keys, outcome.key, err->message) || error_no_memory(err);
    }
    reading->has_rows |= outcome.effect == MESSAGE_WRITTEN;
    bad_keys_remove(&reading->bad_keys, outcome.key);
    return true;
}

static bool merge(struct kafka_reading *reading, struct error *err)
{
    struct fetch *fetch = reading->fetch;
    for (;;) {
        struct kafka_partition *oldest = NULL;
        for (int32_t i = 0; i < reading->partitions.count; i++) {
            struct kafka_partition *partition = &reading->partitions.all[i];
            if (!fill_head(reading->client, partition, i, fetch->cancelled, err))
                return false;
            if (partition->head && (!oldest || time_of(partition) < time_of(oldest)))
                oldest = partition;
        }
        if (!oldest)
            return true;
        fetch->modified_at = MAX(fetch->modified_at, time_of(oldest));
        oldest->last_read = fingerprint_of(oldest->head);
        if (!deliver(reading, oldest->head, err))
            return false;
        drop_head(oldest);
    }
}

static void rewind_partitions(struct kafka_reading *reading)
{
    kafka_stop_reading(reading);
    for (int32_t i = 0; i < reading->partitions.count; i++) {
        struct kafka_partition *partition = &reading->partitions.all[i];
        partition->next = partition->known_start = partition->start;
        partition->last_read = (struct message_fingerprint){.offset = -1};
    }
}

bool kafka_deliver_messages(struct kafka_reading *reading, bool incremental, struct error *err)
{
    struct source_sink *sink = reading->fetch->sink;
    if (!incremental)
        rewind_partitions(reading);
    return begin(reading, incremental, err) && start_consuming(reading, err) &&
           merge(reading, err) && sink->close_file(sink, err) != FLOW_FAILED;
}
