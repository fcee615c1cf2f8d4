#include "daemon/source/kafka/bad_keys.h"

#include <inttypes.h>

#include "proto/digest.h"

/* They are held outside limits.memory, at about 400 bytes each. */
enum { MOST_IN_MEMORY = 1 << 16 };

void bad_keys_trim(struct bad_keys *keys, size_t count)
{
    for (; json_object_size(keys->faults) > count; keys->forgotten++)
        json_object_del(keys->faults, json_object_iter_key(json_object_iter(keys->faults)));
}

bool bad_keys_add(struct bad_keys *keys, struct text key, const char *fault)
{
    char hex[DIGEST_HEX_SIZE];
    if (!keys->faults && !(keys->faults = json_object()))
        return false;
    bad_keys_trim(keys, MOST_IN_MEMORY);
    return json_object_set_new(keys->faults, digest_hex(hex, digest_of(key)), json_string(fault)) ==
           0;
}

void bad_keys_remove(struct bad_keys *keys, struct text key)
{
    char hex[DIGEST_HEX_SIZE];
    if (json_object_size(keys->faults))
        json_object_del(keys->faults, digest_hex(hex, digest_of(key)));
}

void bad_keys_clear(struct bad_keys *keys)
{
    json_decref(keys->faults);
    *keys = (struct bad_keys){0};
}

bool bad_keys_are_all_forgotten(const struct bad_keys *keys)
{
    return keys->forgotten && !json_object_size(keys->faults);
}

void bad_keys_describe(const struct bad_keys *keys, uint64_t allowed, struct error *flaw)
{
    uint64_t count = json_object_size(keys->faults) + (uint64_t)keys->forgotten;
    const char *oldest = json_string_value(json_object_iter_value(json_object_iter(keys->faults)));
    if (count <= allowed)
        return;
    error_format(flaw, ERROR_BAD_ROW,
                 "%s (keys that are left out until they are written again or deleted: %s%" PRIu64
                 "; `max_bad_rows` allows %" PRIu64 ")",
                 oldest
                     ?: "the topic holds too many malformed records to follow each; once it "
                        "has dropped them, run `lookupctl reload --clean`",
                 keys->forgotten ? "up to " : "", count, allowed);
}
