/* Any number of keys as JSON, from one version, in requests that fit the daemon's limits. */
#pragma once

#include <sys/param.h>

#include "client/lib/client.h"
#include "proto/utf8.h"

struct key_batch {
    struct lookup_query query; /* pinned by the first answer */
    struct lookup_keys keys;
    bool keys_are_json;
    struct lookup_fallback fallback;
    bool reverse;
    bool uncounted; /* the metrics have had these keys already */

    /* The answers lie end to end in `kept`. One of the other two points to each. */
    struct buffer *kept;
    struct lookup_text *answers;
    struct lookup_value *values;
};

enum lookup_status batch_run(struct lookup_client *client, struct key_batch *batch);

static inline bool key_is_null(const struct lookup_keys *keys, size_t index)
{
    return (keys->texts ? !keys->texts[index].data : keys->is_null && keys->is_null[index]) ||
           (keys->at && !keys->at[index].data);
}

ALWAYS_INLINE bool text_is_ascii(struct lookup_text text)
{
    uint64_t word, bits = 0;
    uint32_t first, last;
    if (text.size >= sizeof word) {
        memcpy(&bits, text.data + text.size - sizeof word, sizeof word);
        for (size_t i = 0; i + sizeof word < text.size; i += sizeof word) {
            memcpy(&word, text.data + i, sizeof word);
            bits |= word;
        }
    } else if (text.size >= sizeof first) {
        memcpy(&first, text.data, sizeof first);
        memcpy(&last, text.data + text.size - sizeof last, sizeof last);
        bits = first | last;
    } else if (text.size) {
        bits = (uint8_t)(text.data[0] | text.data[text.size / 2] | text.data[text.size - 1]);
    }
    return !(bits & UINT64_C(0x8080808080808080));
}

/* What is not UTF-8 is in no table, and cannot be sent. */
ALWAYS_INLINE bool text_is_askable(struct lookup_text key)
{
    return key.data && (LIKELY(text_is_ascii(key)) ||
                        utf8_valid_prefix((struct text){key.data, key.size}) == key.size);
}

static inline bool key_is_askable(const struct lookup_keys *keys, size_t index)
{
    return !key_is_null(keys, index) && (!keys->texts || text_is_askable(keys->texts[index])) &&
           (!keys->at || text_is_askable(keys->at[index]));
}

enum { INTEGER_SIZE = 20 };

/* In decimal, ending at `end`. */
static inline struct text integer_text(int64_t integer, char *end)
{
    char *start = end;
    uint64_t left = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    do
        *--start = (char)('0' + left % 10);
    while (left /= 10);
    if (integer < 0)
        *--start = '-';
    return text_between(start, end);
}
