/* Reading a topic's records up to the surveyed ends. */
#pragma once

#include "daemon/source/kafka/bad_keys.h"
#include "daemon/source/kafka/client.h"

/* One poll's work. */
struct kafka_reading {
    struct kafka_client *client;
    struct fetch *fetch;
    struct kafka_partitions partitions;
    struct digest topic_digest;
    struct bad_keys bad_keys;
    bool has_rows; /* one was written, or the records apply on top of a version */

    struct source_file file;
    struct source_plan plan;
};

/* Whether each partition still holds its witness. If so, the reading stands just past them. */
bool kafka_check_fingerprints(struct kafka_reading *reading, bool *found, struct error *err);

/* Delivers to the fetch's sink the records past the witnesses, or else all. */
bool kafka_deliver_messages(struct kafka_reading *reading, bool incremental, struct error *err);

/* Whatever the outcome of those two. */
void kafka_stop_reading(struct kafka_reading *reading);

/* What a mark holds beside the reading's place, offsets, witnesses and bad keys. */
struct kafka_cursor {
    int64_t made_at;
    bool
        has_fingerprints; /* false if the sink refused a record, so that no version has this mark */
    bool needs_recount;   /* only a whole read can tell whether any bad key is left */
};

/* To be freed; NULL without memory. It trims the reading's bad keys to what a mark holds. */
char *kafka_cursor_write(struct kafka_reading *reading, const struct kafka_cursor *cursor);

/* Into a surveyed reading. False if the mark is another topic's, or in another format. */
bool kafka_cursor_read(const char *text, struct kafka_reading *reading,
                       struct kafka_cursor *cursor);
