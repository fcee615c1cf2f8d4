/*
 * Reading a layer whose blocks may need a check (image_bytes.h). A row's id is handed out only
 * after its record has been checked, so what writes the row checks nothing more.
 */
#pragma once

#include "proto/image/rows/layout.h"

/* The out-of-line parts of the two functions below. */
bool layer_check_record_blocks(const struct row_layout *layer, uint64_t offset, uint64_t *checked);
const struct dictionary *layer_checked_dictionary(const struct row_layout *layer);

/* Whether the record at this offset may be read. `*checked` is how far the layer is known to be
 * intact from that offset on, so that a walk checks each block once. */
ALWAYS_INLINE bool layer_check_record(const struct row_layout *layer, uint64_t offset,
                                      uint64_t *checked)
{
    return LIKELY(!image_bytes_need_check(layer->bytes)) ||
           layer_check_record_blocks(layer, offset, checked);
}

/* What the layer's cells refer to. It is empty if it turns out to be damaged. */
ALWAYS_INLINE const struct dictionary *layer_dictionary(const struct row_layout *layer)
{
    return LIKELY(!image_bytes_need_check(layer->bytes)) ? &layer->dictionary
                                                         : layer_checked_dictionary(layer);
}

ALWAYS_INLINE bool layer_check_at(const struct row_layout *layer, const void *at, size_t size)
{
    return image_bytes_check(layer->bytes, (uint64_t)((const char *)at - layer->base), size);
}

ALWAYS_INLINE bool layer_check_bucket(const struct row_layout *layer,
                                      const struct index_bucket *bucket)
{
    return layer_check_at(layer, bucket, sizeof *bucket);
}

ALWAYS_INLINE bool layer_enter_bucket(const struct row_layout *layer, struct index_probe *probe,
                                      struct index_bucket *bucket)
{
    probe->bucket = bucket;
    if (!layer_check_bucket(layer, bucket))
        return false;
    probe->matches = bucket_match(bucket, hash_tag(probe->hash));
    return true;
}

/* As probe_next, in one of the layer's indexes. `probe` starts with only its hash. */
ALWAYS_INLINE uint64_t layer_index_next(const struct row_layout *layer,
                                        const struct hash_index *index, struct index_probe *probe)
{
    if (!probe->bucket && !layer_enter_bucket(layer, probe, index_home(index, probe->hash)))
        return 0;
    while (!probe->matches)
        if (!probe_overflows(probe) ||
            !layer_enter_bucket(layer, probe, index_after(index, probe->bucket)))
            return 0;
    return probe_take(index, probe);
}

/* Whether this thread has read from a disk lately. */
bool thread_has_read_from_disk(void);

/* Starts to fetch the block around an address: from memory or, by a system call, `from_disk`. */
void layer_prefetch_block(const struct row_layout *layer, const char *at, bool from_disk);
