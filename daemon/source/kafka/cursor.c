#include "daemon/source/kafka/messages.h"

/* The cursor is written to disk with every version, so it must stay small. */
enum { MOST_BAD_KEYS = 256 };

/* A partition's start and end, and the offset and digest of the last message read. */
#define PARTITION_FORMAT "[IIII]"

static json_t *pack_partitions(const struct kafka_partitions *partitions)
{
    json_t *list = json_array();
    for (int32_t i = 0; i < partitions->count; i++) {
        const struct kafka_partition *each = &partitions->all[i];
        json_t *packed =
            json_pack(PARTITION_FORMAT, (json_int_t)each->known_start, (json_int_t)each->end,
                      (json_int_t)each->last_read.offset, (json_int_t)each->last_read.digest);
        if (json_array_append_new(list, packed) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

char *kafka_cursor_write(struct kafka_reading *reading, const struct kafka_cursor *cursor)
{
    char topic_digest[DIGEST_HEX_SIZE];
    struct bad_keys *bad_keys = &reading->bad_keys;
    bad_keys_trim(bad_keys, MOST_BAD_KEYS);
    json_t *packed = json_pack(
        "{ss sI sb sb so sO? sI}", "place", digest_hex(topic_digest, reading->topic_digest),
        "made_at", (json_int_t)cursor->made_at, "has_witnesses", cursor->has_fingerprints,
        "needs_recount", cursor->needs_recount, "partitions", pack_partitions(&reading->partitions),
        "bad_keys", bad_keys->faults, "forgotten", bad_keys->forgotten);
    char *text = packed ? json_dumps(packed, JSON_COMPACT) : NULL;
    json_decref(packed);
    return text;
}

/* A partition that was added since the cursor was written has had no message read. */
static bool unpack_partitions(json_t *list, struct kafka_partitions *partitions)
{
    for (int32_t i = 0; i < partitions->count; i++) {
        json_t *packed = json_array_get(list, (size_t)i);
        json_int_t start = 0;
        json_int_t end = 0;
        json_int_t offset = -1;
        json_int_t digest = 0;
        if (packed && json_unpack(packed, PARTITION_FORMAT, &start, &end, &offset, &digest) != 0)
            return false;
        partitions->all[i].known_start = start;
        partitions->all[i].known_end = end;
        partitions->all[i].last_read = (struct message_fingerprint){offset, digest};
    }
    return json_array_size(list) <= (size_t)partitions->count;
}

bool kafka_cursor_read(const char *text, struct kafka_reading *reading, struct kafka_cursor *cursor)
{
    char hex[DIGEST_HEX_SIZE];
    const char *topic_digest;
    json_int_t made_at;
    int has_fingerprints;
    int needs_recount;
    json_t *partitions;
    json_t *faults;
    json_t *packed = json_loads(text, 0, NULL);
    bool fits = json_unpack(packed, "{ss sI sb sb so so sI}", "place", &topic_digest, "made_at",
                            &made_at, "has_witnesses", &has_fingerprints, "needs_recount",
                            &needs_recount, "partitions", &partitions, "bad_keys", &faults,
                            "forgotten", &reading->bad_keys.forgotten) == 0 &&
                strcmp(topic_digest, digest_hex(hex, reading->topic_digest)) == 0 &&
                unpack_partitions(partitions, &reading->partitions);
    if (fits) {
        *cursor = (struct kafka_cursor){made_at, has_fingerprints, needs_recount};
        reading->bad_keys.faults = json_is_object(faults) ? json_incref(faults) : NULL;
    }
    json_decref(packed);
    return fits;
}
