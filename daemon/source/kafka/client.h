/* A consumer of one topic, for one thread at a time. It joins no group and commits nothing. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "daemon/source/source.h"

/* About what librdkafka allocates for a queued message, beside its bytes. */
enum { MESSAGE_OVERHEAD = 400 };

struct kafka_client {
    const struct source_options *options;
    rd_kafka_t *handle; /* NULL while closed */
    rd_kafka_topic_t *topic;
    char last_error[256]; /* what librdkafka last said of its connections */
    bool login_failed;
    int64_t request_timeout_ms; /* grows for a slow broker; kept across closing */
    uint64_t prefetch;          /* the memory for each partition's queue; likewise kept */
};

/* Identifies the last message that was read from a partition. If the next poll finds another one at
 * that offset, the topic has been recreated or truncated. */
struct message_fingerprint {
    int64_t offset; /* negative if no message was read */
    int64_t digest;
};

struct kafka_partition {
    int64_t start; /* the oldest offset that the broker keeps */
    int64_t next;  /* the next to read */
    int64_t end;
    rd_kafka_message_t *head; /* read, but not yet applied */
    bool is_consumed;
    uint64_t charged; /* to the memory budget, for its queue */
    uint64_t weight;  /* roughly the bytes read since librdkafka was last told to fetch */

    int64_t known_start; /* the table holds the messages from this offset */
    int64_t known_end;   /* up to this one */
    struct message_fingerprint last_read;
};

/* A partition's number is its index. */
struct kafka_partitions {
    struct kafka_partition *all;
    int32_t count;
};

bool kafka_client_check(const struct source_options *options, struct error *err);

/* See source_identify. */
bool kafka_client_identify(const struct source_options *options, struct buffer *identity,
                           struct error *err);

/* Each partition's part of the memory that a topic may prefetch. */
uint64_t kafka_prefetch_share(int32_t partitions);

/* Does nothing if the client is open. */
bool kafka_client_open(struct kafka_client *client, struct error *err);

/* Where each partition starts and ends now. The caller frees `all`, also after a failure. */
bool kafka_client_list_offsets(struct kafka_client *client, const atomic_bool *cancelled,
                               struct kafka_partitions *partitions, struct error *err);

/* After listing the offsets: a digest of the cluster, the topic and the isolation level. */
bool kafka_client_digest_topic(struct kafka_client *client, struct digest *topic_digest,
                               struct error *err);

/* Explains `cause` in `err`, and returns false. */
bool kafka_client_fail(struct kafka_client *client, rd_kafka_resp_err_t cause, struct error *err);

void kafka_client_close(struct kafka_client *client);
