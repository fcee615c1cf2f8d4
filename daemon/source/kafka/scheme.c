/*
 * kafka://: a topic's records, up to the ends that it has when a poll starts.
 *
 * The mark is "TIME OFFSET OFFSET ...": when it was made, then where each partition goes on.
 */
#include <stdlib.h>

#include "daemon/source/kafka/records.h"
#include "daemon/source/schemes.h"
#include "proto/buffer.h"
#include "proto/timestamp.h"

/* Kafka's default delete.retention.ms: who is away for longer may have missed a deletion. */
#define TOMBSTONE_LIFE_MS ((int64_t)24 * 3600 * 1000)

struct kafka_source {
    struct source source;
    struct kafka_client client;
    int64_t confirmed_at; /* when the known mark last proved current */
};

enum progress { AT_THE_ENDS, CAN_GO_ON, MUST_START_OVER };

/* Sets each partition's `next` from the mark. A topic that was cut or made anew is read again. */
static enum progress resume(const struct kafka_source *kafka, const char *mark,
                            struct partitions *partitions)
{
    char *rest;
    int64_t made_at = strtoll(mark, &rest, 10);
    enum progress progress = AT_THE_ENDS;
    for (int32_t i = 0; i < partitions->count; i++) {
        struct partition *partition = &partitions->all[i];
        partition->next = *rest ? strtoll(rest, &rest, 10) : 0;
        if (partition->next < partition->start || partition->next > partition->end)
            return MUST_START_OVER;
        if (partition->next < partition->end)
            progress = CAN_GO_ON;
    }
    int64_t seen_at = made_at > kafka->confirmed_at ? made_at : kafka->confirmed_at;
    bool away_too_long = timestamp_now() - seen_at > TOMBSTONE_LIFE_MS;
    return *rest || (progress == CAN_GO_ON && away_too_long) ? MUST_START_OVER : progress;
}

static bool mark_ends(const struct partitions *partitions, struct fetch *fetch, struct error *err)
{
    struct buffer mark = {0};
    buffer_append_number(&mark, (uint64_t)timestamp_now());
    for (int32_t i = 0; i < partitions->count; i++) {
        buffer_append_byte(&mark, ' ');
        buffer_append_number(&mark, (uint64_t)partitions->all[i].end);
    }
    if (!(fetch->mark = buffer_detach(&mark)))
        return error_no_memory(err);
    fetch->has_content_id = true;
    fetch->content_id = digest_of(text_of(fetch->mark + strcspn(fetch->mark, " ")));
    return true;
}

static enum fetch_result catch_up(struct kafka_source *kafka, struct partitions *partitions,
                                  struct fetch *fetch, struct error *err)
{
    enum progress progress =
        fetch->known_mark ? resume(kafka, fetch->known_mark, partitions) : MUST_START_OVER;
    if (progress == AT_THE_ENDS) {
        kafka->confirmed_at = timestamp_now();
        return FETCH_UNCHANGED;
    }
    for (int32_t i = 0; progress == MUST_START_OVER && i < partitions->count; i++)
        partitions->all[i].next = partitions->all[i].start;

    struct source_sink *sink = fetch->sink;
    struct source_file file = {.name = rd_kafka_topic_name(kafka->client.topic), .stamp = ""};
    struct source_plan plan = {&file, 1, progress == CAN_GO_ON};
    bool done = mark_ends(partitions, fetch, err) && sink->begin(sink, &plan, err) &&
                sink->open_file(sink, &file, err) &&
                kafka_deliver_records(&kafka->client, partitions, fetch, err) &&
                sink->close_file(sink, err) != FLOW_FAILED;
    return done ? FETCH_DONE : FETCH_FAILED;
}

static enum fetch_result fetch_records(struct source *source, struct fetch *fetch,
                                       struct error *err)
{
    struct kafka_source *kafka = (struct kafka_source *)source;
    struct partitions partitions = {0};
    enum fetch_result result = FETCH_FAILED;
    if (kafka_client_open(&kafka->client, err) &&
        kafka_client_survey(&kafka->client, fetch->cancelled, &partitions, err))
        result = catch_up(kafka, &partitions, fetch, err);
    free(partitions.all);
    /* The next poll starts afresh, and reads `property_files` again. */
    if (result == FETCH_FAILED)
        kafka_client_close(&kafka->client);
    return result;
}

static struct source *open_source(const struct source_options *options, struct error *err)
{
    struct kafka_source *kafka = malloc(sizeof *kafka);
    if (!kafka) {
        (void)error_no_memory(err);
        return NULL;
    }
    *kafka = (struct kafka_source){.source = {&kafka_scheme}, .client = {.options = options}};
    return &kafka->source;
}

static void close_source(struct source *source)
{
    kafka_client_close(&((struct kafka_source *)source)->client);
    free(source);
}

const struct source_scheme kafka_scheme = {
    .check = kafka_client_check,
    .identify = kafka_client_identify,
    .open = open_source,
    .fetch = fetch_records,
    .close = close_source,
};
