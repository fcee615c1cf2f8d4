/*
 * Fetches a topic's messages, up to the end offsets that it has when a poll starts. The table must
 * be what a full read would give, so a poll goes on from the cursor only while that gives the same.
 */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/fetch.h"
#include "daemon/source/kafka/messages.h"
#include "proto/timestamp.h"

/* Kafka's default delete.retention.ms. A reader that is away for longer may miss a deletion. */
#define TOMBSTONE_LIFE_MS ((int64_t)24 * 3600 * 1000)

/* A full read that is not urgent waits this many times as long as the last one took. */
enum { FULL_READ_SPACING = 10 };

struct kafka_source {
    struct source source;
    struct kafka_client client;
    struct digest confirmed_cursor; /* the last cursor that was found to be current */
    int64_t confirmed_at;           /* and when */
    int64_t next_full_read_at;      /* monotonic */
    int64_t starts;                 /* sum_of_starts of the last full read */
    struct error unreadable;        /* set if the last full read found only malformed messages */
};

enum kafka_progress { AT_THE_ENDS, CAN_GO_ON, MUST_START_OVER };

static bool must_delay_full_read(const struct kafka_source *kafka, const struct fetch *fetch)
{
    return !fetch->urgent && monotonic_ms() < kafka->next_full_read_at;
}

static int64_t sum_of_starts(const struct kafka_partitions *partitions)
{
    int64_t sum = 0;
    for (int32_t i = 0; i < partitions->count; i++)
        sum += partitions->all[i].known_start;
    return sum;
}

static enum kafka_progress compare_offsets(const struct kafka_partitions *partitions,
                                           bool *start_moved)
{
    enum kafka_progress progress = AT_THE_ENDS;
    for (int32_t i = 0; i < partitions->count; i++) {
        const struct kafka_partition *partition = &partitions->all[i];
        if (partition->start < partition->known_start || partition->start > partition->known_end ||
            partition->end < partition->known_end)
            return MUST_START_OVER;
        *start_moved |= partition->start > partition->known_start;
        if (partition->end > partition->known_end)
            progress = CAN_GO_ON;
    }
    return progress;
}

static bool was_away_too_long(const struct kafka_source *kafka, const char *cursor, int64_t made_at)
{
    bool is_confirmed = digest_equal(kafka->confirmed_cursor, digest_of(text_of(cursor)));
    return timestamp_now() - (is_confirmed ? kafka->confirmed_at : made_at) > TOMBSTONE_LIFE_MS;
}

/* How the known cursor stands to the topic, going by offsets and times alone. */
static enum kafka_progress compare_cursor(const struct kafka_source *kafka,
                                          struct kafka_reading *reading,
                                          const struct kafka_cursor *cursor)
{
    struct fetch *fetch = reading->fetch;
    bool start_moved = false;
    enum kafka_progress progress = compare_offsets(&reading->partitions, &start_moved);
    /* If the last full read was held back, going on from before it would hide that. */
    bool may_wait =
        must_delay_full_read(kafka, fetch) && kafka->starts == sum_of_starts(&reading->partitions);
    if (progress == MUST_START_OVER || cursor->needs_recount ||
        (progress == CAN_GO_ON && was_away_too_long(kafka, fetch->known_cursor, cursor->made_at)) ||
        (start_moved && !may_wait))
        return MUST_START_OVER;
    if (start_moved) {
        snprintf(fetch->waiting, sizeof fetch->waiting,
                 "the topic has dropped old records, and will be read again without them");
        fetch->look_again_ms = kafka->next_full_read_at - monotonic_ms();
    }
    return progress;
}

static bool resume(const struct kafka_source *kafka, struct kafka_reading *reading,
                   enum kafka_progress *progress, struct error *err)
{
    struct kafka_cursor cursor;
    const char *known = reading->fetch->known_cursor;
    *progress = known && kafka_cursor_read(known, reading, &cursor)
                    ? compare_cursor(kafka, reading, &cursor)
                    : MUST_START_OVER;
    if (*progress == MUST_START_OVER || !cursor.has_fingerprints)
        return true;
    bool found;
    if (!kafka_check_fingerprints(reading, &found, err))
        return false;
    *progress = found ? *progress : MUST_START_OVER;
    return true;
}

static void note_flaw(const struct kafka_reading *reading)
{
    bad_keys_describe(&reading->bad_keys, reading->client->options->max_bad_keys,
                      &reading->fetch->flaw);
}

static bool read_messages(struct kafka_reading *reading, bool incremental, struct error *err)
{
    struct kafka_cursor cursor = {.made_at = timestamp_now()};
    bool done = cursor.has_fingerprints = kafka_deliver_messages(reading, incremental, err);
    cursor.needs_recount = done && incremental && bad_keys_are_all_forgotten(&reading->bad_keys);
    reading->fetch->cursor = kafka_cursor_write(reading, &cursor);
    if (!done)
        return false;
    note_flaw(reading);
    return reading->fetch->cursor || error_no_memory(err);
}

/* A topic without one readable row is in another format, and gives no table at all. */
static bool read_in_full(struct kafka_source *kafka, struct kafka_reading *reading,
                         struct error *err)
{
    struct fetch *fetch = reading->fetch;
    fetch->waiting[0] = '\0';
    fetch->look_again_ms = 0;
    if (kafka->unreadable.code == ERROR_NONE || !must_delay_full_read(kafka, fetch)) {
        int64_t began_at = monotonic_ms();
        if (!read_messages(reading, false, err))
            return false;
        kafka->next_full_read_at = monotonic_ms() + FULL_READ_SPACING * (monotonic_ms() - began_at);
        kafka->starts = sum_of_starts(&reading->partitions);
        kafka->unreadable = reading->has_rows ? (struct error){0} : fetch->flaw;
    }
    *err = kafka->unreadable;
    return err->code == ERROR_NONE || error_wrap(err, "the topic has no row that can be read");
}

static enum fetch_result catch_up(struct kafka_source *kafka, struct kafka_reading *reading,
                                  struct error *err)
{
    enum kafka_progress progress;
    if (!resume(kafka, reading, &progress, err))
        return FETCH_FAILED;
    if (progress == AT_THE_ENDS) {
        kafka->confirmed_cursor = digest_of(text_of(reading->fetch->known_cursor));
        kafka->confirmed_at = timestamp_now();
        note_flaw(reading);
        return FETCH_UNCHANGED;
    }
    bool done = progress == CAN_GO_ON ? read_messages(reading, true, err)
                                      : read_in_full(kafka, reading, err);
    return done ? FETCH_DONE : FETCH_FAILED;
}

/* A client's queues are sized when it is opened, which is before it can tell how many there are. */
static bool list_partitions(struct kafka_reading *reading, struct error *err)
{
    struct kafka_client *client = reading->client;
    client->prefetch = client->prefetch ?: kafka_prefetch_share(1);
    while (
        kafka_client_open(client, err) &&
        kafka_client_list_offsets(client, reading->fetch->cancelled, &reading->partitions, err)) {
        uint64_t share = kafka_prefetch_share(reading->partitions.count);
        if (share == client->prefetch)
            return true;
        client->prefetch = share;
        kafka_client_close(client);
        free(reading->partitions.all);
        reading->partitions = (struct kafka_partitions){0};
    }
    return false;
}

static enum fetch_result kafka_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
    struct kafka_source *kafka = (struct kafka_source *)source;
    struct kafka_reading reading = {.client = &kafka->client, .fetch = fetch};
    enum fetch_result result = FETCH_FAILED;
    kafka->client.options = source->options;
    if (list_partitions(&reading, err) &&
        kafka_client_digest_topic(&kafka->client, &reading.topic_digest, err))
        result = catch_up(kafka, &reading, err);
    kafka_stop_reading(&reading);
    bad_keys_clear(&reading.bad_keys);
    free(reading.partitions.all);
    /* The next poll starts afresh, and reads `property_files` again. */
    if (result == FETCH_FAILED)
        kafka_client_close(&kafka->client);
    return result;
}

static void close_source(struct source *source)
{
    kafka_client_close(&((struct kafka_source *)source)->client);
}

const struct source_driver kafka_driver = {
    .size = sizeof(struct kafka_source),
    .check = kafka_client_check,
    .identify = kafka_client_identify,
    .fetch = kafka_fetch,
    .close = close_source,
};
