/* Reads a topic's messages up to the listed end offsets, and records how far it came. */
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
    bool has_rows; /* a row was written, or the messages apply on top of a version */

    struct source_file file;
    struct source_plan plan;
};

/* Whether each partition still holds the message that was last read from it. If so, the reading
 * stands just past those. */
bool kafka_check_fingerprints(struct kafka_reading *reading, bool *found, struct error *err);

/* Delivers to the sink the messages after those, or unless `incremental` all of them. */
bool kafka_deliver_messages(struct kafka_reading *reading, bool incremental, struct error *err);

/* To be called after either of those two, even if it failed. */
void kafka_stop_reading(struct kafka_reading *reading);

/* A cursor is one line of JSON: these, and the reading's topic digest, offsets and bad keys. */
struct kafka_cursor {
    int64_t made_at;
    bool has_fingerprints; /* false if the read failed, so no version has this cursor */
    bool needs_recount;    /* only a full read can tell whether any bad key is left */
};

/* To be freed; NULL without memory. It trims the reading's bad keys to what a cursor holds. */
char *kafka_cursor_write(struct kafka_reading *reading, const struct kafka_cursor *cursor);

/* The offsets must have been listed. False for another topic's cursor, or another format. */
bool kafka_cursor_read(const char *text, struct kafka_reading *reading,
                       struct kafka_cursor *cursor);
