/* Reading a topic's records up to the surveyed ends. */
#pragma once

#include "daemon/source/kafka/bad_keys.h"
#include "daemon/source/kafka/client.h"

/* One poll's work. */
struct kafka_reading {
    struct kafka_client *client;
    struct fetch *fetch;
    struct partitions partitions;
    struct digest place;
    struct bad_keys bad_keys;
    bool has_rows; /* one was written, or the records apply on top of a version */

    struct source_file file;
    struct source_plan plan;
};

/* Whether each partition still holds its witness. If so, the reading stands just past them. */
bool kafka_find_witnesses(struct kafka_reading *reading, bool *found, struct error *err);

/* Delivers to the fetch's sink the records past the witnesses, or else all. */
bool kafka_deliver_records(struct kafka_reading *reading, bool incremental, struct error *err);

/* Whatever the outcome of those two. */
void kafka_stop_reading(struct kafka_reading *reading);
