/*
 * kafka://: a topic's records, up to the ends that it has when a poll starts. The table is what a
 * first read would give, so a poll goes on from the mark only while that leads to the same.
 */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/kafka/mark.h"
#include "daemon/source/schemes.h"
#include "proto/timestamp.h"

/* Kafka's default delete.retention.ms: who is away for longer may have missed a deletion. */
#define TOMBSTONE_LIFE_MS ((int64_t)24 * 3600 * 1000)

/* A whole read that can wait does so for this many times as long as the last one took. */
enum { REST_FACTOR = 10 };

struct kafka_source {
    struct source source;
    struct kafka_client client;
    struct digest confirmed_mark; /* the last that proved current, */
    int64_t confirmed_at;         /* and when */
    int64_t rests_until;          /* monotonic */
    int64_t starts;               /* sum_of_starts of the last whole read */
    struct error unreadable;      /* set if the last whole read found only malformed records */
};

enum progress { AT_THE_ENDS, CAN_GO_ON, MUST_START_OVER };

static bool is_resting(const struct kafka_source *kafka, const struct fetch *fetch)
{
    return !fetch->urgent && monotonic_ms() < kafka->rests_until;
}

static int64_t sum_of_starts(const struct partitions *partitions)
{
    int64_t sum = 0;
    for (int32_t i = 0; i < partitions->count; i++)
        sum += partitions->all[i].known_start;
    return sum;
}

static enum progress compare_offsets(const struct partitions *partitions, bool *start_moved)
{
    enum progress progress = AT_THE_ENDS;
    for (int32_t i = 0; i < partitions->count; i++) {
        const struct partition *partition = &partitions->all[i];
        if (partition->start < partition->known_start || partition->start > partition->known_end ||
            partition->end < partition->known_end)
            return MUST_START_OVER;
        *start_moved |= partition->start > partition->known_start;
        if (partition->end > partition->known_end)
            progress = CAN_GO_ON;
    }
    return progress;
}

static bool was_away_too_long(const struct kafka_source *kafka, const char *mark, int64_t made_at)
{
    bool is_confirmed = digest_equal(kafka->confirmed_mark, digest_of(text_of(mark)));
    return timestamp_now() - (is_confirmed ? kafka->confirmed_at : made_at) > TOMBSTONE_LIFE_MS;
}

/* How far the known mark is from the topic, going by offsets and times alone. */
static enum progress judge_mark(const struct kafka_source *kafka, struct kafka_reading *reading,
                                const struct kafka_mark *mark)
{
    struct fetch *fetch = reading->fetch;
    bool start_moved = false;
    enum progress progress = compare_offsets(&reading->partitions, &start_moved);
    /* If the last whole read was held back, going on from before it would hide that. */
    bool may_wait =
        is_resting(kafka, fetch) && kafka->starts == sum_of_starts(&reading->partitions);
    if (progress == MUST_START_OVER || mark->needs_recount ||
        (progress == CAN_GO_ON && was_away_too_long(kafka, fetch->known_cursor, mark->made_at)) ||
        (start_moved && !may_wait))
        return MUST_START_OVER;
    if (start_moved) {
        snprintf(fetch->waiting, sizeof fetch->waiting,
                 "the topic has dropped old records, and will be read again without them");
        fetch->look_again_ms = kafka->rests_until - monotonic_ms();
    }
    return progress;
}

static bool resume(const struct kafka_source *kafka, struct kafka_reading *reading,
                   enum progress *progress, struct error *err)
{
    struct kafka_mark mark;
    const char *known = reading->fetch->known_cursor;
    *progress = known && kafka_mark_read(known, reading, &mark) ? judge_mark(kafka, reading, &mark)
                                                                : MUST_START_OVER;
    if (*progress == MUST_START_OVER || !mark.has_witnesses)
        return true;
    bool found;
    if (!kafka_find_witnesses(reading, &found, err))
        return false;
    *progress = found ? *progress : MUST_START_OVER;
    return true;
}

static void note_flaw(const struct kafka_reading *reading)
{
    bad_keys_describe(&reading->bad_keys, reading->client->options->max_bad_keys,
                      &reading->fetch->flaw);
}

static bool read_records(struct kafka_reading *reading, bool incremental, struct error *err)
{
    struct kafka_mark mark = {.made_at = timestamp_now()};
    bool done = mark.has_witnesses = kafka_deliver_records(reading, incremental, err);
    mark.needs_recount = done && incremental && bad_keys_are_all_forgotten(&reading->bad_keys);
    reading->fetch->cursor = kafka_mark_write(reading, &mark);
    if (!done)
        return false;
    note_flaw(reading);
    return reading->fetch->cursor || error_no_memory(err);
}

/* A topic without one readable row is in another format, and gives no table at all. */
static bool read_whole(struct kafka_source *kafka, struct kafka_reading *reading, struct error *err)
{
    struct fetch *fetch = reading->fetch;
    fetch->waiting[0] = '\0';
    fetch->look_again_ms = 0;
    if (kafka->unreadable.code == ERROR_NONE || !is_resting(kafka, fetch)) {
        int64_t began_at = monotonic_ms();
        if (!read_records(reading, false, err))
            return false;
        kafka->rests_until = monotonic_ms() + REST_FACTOR * (monotonic_ms() - began_at);
        kafka->starts = sum_of_starts(&reading->partitions);
        kafka->unreadable = reading->has_rows ? (struct error){0} : fetch->flaw;
    }
    *err = kafka->unreadable;
    return err->code == ERROR_NONE || error_wrap(err, "the topic has no row that can be read");
}

static enum fetch_result catch_up(struct kafka_source *kafka, struct kafka_reading *reading,
                                  struct error *err)
{
    enum progress progress;
    if (!resume(kafka, reading, &progress, err))
        return FETCH_FAILED;
    if (progress == AT_THE_ENDS) {
        kafka->confirmed_mark = digest_of(text_of(reading->fetch->known_cursor));
        kafka->confirmed_at = timestamp_now();
        note_flaw(reading);
        return FETCH_UNCHANGED;
    }
    bool done =
        progress == CAN_GO_ON ? read_records(reading, true, err) : read_whole(kafka, reading, err);
    return done ? FETCH_DONE : FETCH_FAILED;
}

static enum fetch_result fetch_records(struct source *source, struct fetch *fetch,
                                       struct error *err)
{
    struct kafka_source *kafka = (struct kafka_source *)source;
    struct kafka_reading reading = {.client = &kafka->client, .fetch = fetch};
    enum fetch_result result = FETCH_FAILED;
    if (kafka_client_open(&kafka->client, err) &&
        kafka_client_survey(&kafka->client, fetch->cancelled, &reading.partitions, err) &&
        kafka_client_place(&kafka->client, &reading.place, err))
        result = catch_up(kafka, &reading, err);
    kafka_stop_reading(&reading);
    bad_keys_clear(&reading.bad_keys);
    free(reading.partitions.all);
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
