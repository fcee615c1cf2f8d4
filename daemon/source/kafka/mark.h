/* What a Kafka source remembers of a version, as one line of JSON. */
#pragma once

#include "daemon/source/kafka/records.h"

/* What a mark holds beside the reading's place, offsets, witnesses and bad keys. */
struct kafka_mark {
    int64_t made_at;
    bool has_witnesses; /* false if the sink refused a record, so that no version has this mark */
    bool needs_recount; /* only a whole read can tell whether any bad key is left */
};

/* To be freed; NULL without memory. It trims the reading's bad keys to what a mark holds. */
char *kafka_mark_write(struct kafka_reading *reading, const struct kafka_mark *mark);

/* Into a surveyed reading. False if the mark is another topic's, or in another format. */
bool kafka_mark_read(const char *text, struct kafka_reading *reading, struct kafka_mark *mark);
