#include "daemon/build/pack/indexes.h"

#include "daemon/build/rows/encode.h"
#include "daemon/build/rows/pairs.h"

/* How many names are hashed, and their buckets prefetched, before those are filled. */
enum { NAMES_AT_ONCE = 64 };

/* A walk over the names of a layer's records; starts as zeros. */
struct name_walk {
    struct row_cursor cursor;
    row_id row;
    struct row_key key;
    struct text notes;
};

/* Pairs the next name's hash with its record. */
ALWAYS_INLINE bool next_name(const struct image *merged, struct name_walk *walk,
                             struct buffer *scratch, struct sort_pair *pair)
{
    const struct row_layout *layer = row_image_of(merged)->layers;
    struct text name;
    if (LIKELY(!walk->notes.size) || !key_next_name(&walk->key, &walk->notes, &name)) {
        if (!(walk->row = stack_next_record(merged, &walk->cursor, scratch)))
            return false;
        if (UNLIKELY(record_has_notes(layer->base + walk->row))) {
            walk->key = record_at(layer->base + walk->row).key;
            walk->notes = walk->key.notes;
        }
        name = rows_unpack_key(merged, walk->row, scratch);
    }
    *pair = (struct sort_pair){hash_text(name, layer->index.seed), walk->row};
    return true;
}

/* Indexes up to `most` names at a time, through `pairs`. On disk they are sorted by their hashes
 * first, so that the buckets are filled from front to back. */
static bool fill_through(struct merge_source *source, const struct image *merged,
                         struct sort_pair *pairs, size_t most, struct error *err)
{
    const struct hash_index index = row_image_of(merged)->layers[0].index;
    const struct name_filter filter = row_image_of(merged)->layers[0].filter;
    const bool on_disk = source->request->folder;
    struct name_walk walk = {0};
    for (size_t count = most; count == most;) {
        for (count = 0; count < most && next_name(merged, &walk, &source->scratch, &pairs[count]);
             count++) {
            if (!on_disk)
                __builtin_prefetch(index_home(&index, pairs[count].major), 1);
            if (count % SOURCE_CHECK_EVERY == 0 && !merge_source_check(source, err))
                return false;
        }
        if (on_disk)
            pairs_sort(pairs, count);
        for (size_t i = 0; i < count; i++)
            index_insert(&index, pairs[i].major, pairs[i].minor);
        for (size_t i = 0; filter.words && i < count; i++)
            *filter_word(filter, pairs[i].major) |= filter_bits(pairs[i].major);
    }
    return merge_source_check(source, err);
}

bool merged_fill_index(struct merge_source *source, const struct image *merged, uint64_t names,
                       struct error *err)
{
    struct sort_pair few[NAMES_AT_ONCE];
    if (!source->request->folder || names <= NAMES_AT_ONCE)
        return fill_through(source, merged, few, NAMES_AT_ONCE, err);
    struct region all = {.folder = source->request->folder};
    bool filled = region_reserve(&all, names * sizeof(struct sort_pair), err) &&
                  fill_through(source, merged, (struct sort_pair *)all.data, names, err);
    region_free(&all);
    return filled;
}
