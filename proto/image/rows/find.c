/*
 * Finds rows by key.
 *
 * In a large table each key costs two reads from main memory, its bucket and its record, and
 * waiting for those is most of the work. So a window of keys moves in step: each pass prefetches
 * what the next pass reads, and the waits overlap. The few keys that meet an overflow or another
 * key's tag take further passes together.
 */
#include "proto/image/rows/hash.h"
#include "proto/image/rows/stack.h"
#include "proto/image/rows/stored_key.h"

/* The numbers of the keys that wait for one kind of memory. */
struct key_queue {
    uint8_t keys[IMAGE_WINDOW];
    size_t count;
};

/* The search for a window of keys in one layer. */
struct layer_search {
    const struct row_layout *layer;
    struct hash_index index;
    const char *base;
    uint32_t record_reach;
    bool from_disk; /* only with `checked` */
    struct key_queue for_bucket;
    struct key_queue for_record;
    struct index_probe probes[IMAGE_WINDOW];
};

ALWAYS_INLINE void start_search(struct layer_search *search, const struct row_layout *layer)
{
    search->layer = layer;
    search->index = layer->index;
    search->base = layer->base;
    search->record_reach = layer->record_reach;
    search->for_record.count = 0;
}

ALWAYS_INLINE void prefetch(const struct layer_search *search, const void *at, uint32_t reach,
                            bool checked)
{
    if (checked) {
        layer_prefetch_block(search->layer, at, search->from_disk);
        return;
    }
    __builtin_prefetch(at);
    if (!__builtin_constant_p(reach))
        __builtin_prefetch((const char *)at + reach);
}

/* Queues the key for its next candidate or bucket, if it has one. */
ALWAYS_INLINE uint64_t advance(struct layer_search *search, uint8_t key, size_t *for_record,
                               size_t *for_bucket, bool checked)
{
    struct index_probe *probe = &search->probes[key];
    if (probe->matches) {
        uint64_t candidate = probe_take(&search->index, probe);
        prefetch(search, search->base + candidate, search->record_reach, checked);
        search->for_record.keys[(*for_record)++] = key;
        return candidate;
    }
    if (UNLIKELY(probe_overflows(probe))) {
        probe->bucket = index_after(&search->index, probe->bucket);
        prefetch(search, probe->bucket, 0, checked);
        search->for_bucket.keys[(*for_bucket)++] = key;
    }
    return 0;
}

/* A queue is refilled while it is read. That is safe, as each key read adds at most one. */
ALWAYS_INLINE void read_buckets(struct layer_search *search, uint64_t *offsets, bool checked)
{
    size_t waiting = search->for_bucket.count;
    size_t for_bucket = 0;
    size_t for_record = search->for_record.count;
    for (size_t i = 0; i < waiting; i++) {
        uint8_t key = search->for_bucket.keys[i];
        struct index_probe *probe = &search->probes[key];
        if (checked && !layer_check_bucket(search->layer, probe->bucket)) {
            offsets[key] = 0;
            continue;
        }
        probe->matches = bucket_match(probe->bucket, hash_tag(probe->hash));
        offsets[key] = advance(search, key, &for_record, &for_bucket, checked);
    }
    search->for_bucket.count = for_bucket;
    search->for_record.count = for_record;
}

ALWAYS_INLINE void read_records(struct layer_search *search, const struct text *keys,
                                uint64_t *offsets, struct key_form form, bool checked)
{
    size_t waiting = search->for_record.count;
    size_t for_bucket = search->for_bucket.count;
    size_t for_record = 0;
    for (size_t i = 0; i < waiting; i++) {
        uint8_t key = search->for_record.keys[i];
        if (checked && !layer_check_record(search->layer, offsets[key], &(uint64_t){0}))
            offsets[key] = 0;
        else if (UNLIKELY(!stored_key_equals(form, search->base + offsets[key], keys[key])))
            offsets[key] = advance(search, key, &for_record, &for_bucket, checked);
    }
    search->for_bucket.count = for_bucket;
    search->for_record.count = for_record;
}

/* Gives each queued key its record's offset, or 0. */
ALWAYS_INLINE void run_search(struct layer_search *search, const struct text *keys,
                              uint64_t *offsets, struct key_form form, bool checked)
{
    while (search->for_bucket.count || search->for_record.count) {
        read_records(search, keys, offsets, form, checked);
        read_buckets(search, offsets, checked);
    }
}

static __attribute__((noinline)) void search_checked(struct layer_search *search,
                                                     const struct text *keys, uint64_t *offsets)
{
    search->from_disk = search->for_bucket.count > 1 && thread_has_read_from_disk();
    for (size_t i = 0; i < search->for_bucket.count; i++)
        prefetch(search, search->probes[search->for_bucket.keys[i]].bucket, 0, true);
    run_search(search, keys, offsets, layer_key_form(search->layer), true);
}

static void search_layer(struct layer_search *search, const struct text *keys, uint64_t *offsets)
{
    if (UNLIKELY(image_bytes_need_check(search->layer->bytes))) {
        search_checked(search, keys, offsets);
        return;
    }
    struct key_form form = layer_key_form(search->layer);
    if (form.codec || form.spelled)
        run_search(search, keys, offsets, form, false);
    else
        run_search(search, keys, offsets, (struct key_form){0}, false);
}

/* Lists the keys that an upper layer may have, which are mostly few or none. */
ALWAYS_INLINE size_t sift_keys(const struct row_layout *layer, const struct index_probe *hashed,
                               const uint64_t *bits, size_t count, uint8_t *sought)
{
    const struct name_filter filter = layer->filter;
    bool checked = image_bytes_need_check(layer->bytes);
    size_t kept = 0;
    if (filter.words && !checked) {
        for (size_t key = 0; key < count; key++)
            if (UNLIKELY(filter_may_have(filter, hashed[key].hash, bits[key])))
                sought[kept++] = (uint8_t)key;
        return kept;
    }
    for (size_t key = 0; key < count; key++) {
        sought[kept] = (uint8_t)key;
        kept += checked || index_may_have(&layer->index, hashed[key].hash);
    }
    return kept;
}

static row_id visible(const struct image *image, row_id row)
{
    return rows_is_tombstone(image, row) ? NO_ROW : row;
}

/* Overwrites the rows of the keys that the layer has. */
static void search_upper_layer(const struct image *image, size_t number,
                               const struct index_probe *hashed, const struct text *keys,
                               const uint8_t *sought, size_t sought_count, row_id *rows)
{
    struct layer_search search;
    start_search(&search, &row_image_of(image)->layers[number]);
    for (size_t i = 0; i < sought_count; i++) {
        uint64_t hash = hashed[sought[i]].hash;
        search.probes[sought[i]] =
            (struct index_probe){index_home(&search.index, hash), hash, 0, 0};
        search.for_bucket.keys[i] = sought[i];
    }
    search.for_bucket.count = sought_count;
    uint64_t offsets[IMAGE_WINDOW];
    search_layer(&search, keys, offsets);
    for (size_t i = 0; i < sought_count; i++)
        if (offsets[sought[i]])
            rows[sought[i]] = visible(image, row_in_layer(number, offsets[sought[i]]));
}

ALWAYS_INLINE void prefetch_candidate(const struct row_layout *layer, uint64_t hash)
{
    if (image_bytes_need_check(layer->bytes))
        return;
    struct index_probe probe = probe_start(&layer->index, hash);
    if (probe.matches)
        layer_prefetch_record(layer, probe_take(&layer->index, &probe));
}

/* An upper layer has too few of the keys for their waits to overlap each other. So its buckets are
 * fetched together with the base's buckets, and its records together with the base's records. */
static void search_stack(const struct image *image, struct layer_search *base,
                         const struct text *keys, size_t count, row_id *rows)
{
    const struct row_layout *layers = row_image_of(image)->layers;
    uint64_t bits[IMAGE_WINDOW];
    uint8_t sought[MOST_LAYERS][IMAGE_WINDOW] = {0};
    size_t counts[MOST_LAYERS] = {0};
    for (size_t key = 0; key < count; key++)
        bits[key] = filter_bits(base->probes[key].hash);
    for (size_t number = 1; number < image->layer_count; number++) {
        counts[number] = sift_keys(&layers[number], base->probes, bits, count, sought[number]);
        for (size_t i = 0; i < counts[number]; i++)
            __builtin_prefetch(
                index_home(&layers[number].index, base->probes[sought[number][i]].hash));
    }
    if (!image_bytes_need_check(layers->bytes))
        read_buckets(base, rows, false);
    for (size_t number = 1; number < image->layer_count; number++)
        for (size_t i = 0; i < counts[number]; i++)
            prefetch_candidate(&layers[number], base->probes[sought[number][i]].hash);
    search_layer(base, keys, rows);
    for (size_t number = 1; number < image->layer_count; number++)
        if (counts[number])
            search_upper_layer(image, number, base->probes, keys, sought[number], counts[number],
                               rows);
}

void rows_find_keys(const struct image *image, const struct text *keys, size_t count, row_id *rows)
{
    struct layer_search base;
    start_search(&base, row_image_of(image)->layers);
    const struct hash_index index = base.index;
    for (size_t key = 0; key < count; key++) {
        struct index_probe *probe = &base.probes[key];
        probe->hash = hash_text(keys[key], index.seed);
        probe->bucket = index_home(&index, probe->hash);
        __builtin_prefetch(probe->bucket);
        base.for_bucket.keys[key] = (uint8_t)key;
    }
    base.for_bucket.count = count;
    if (image->layer_count == 1)
        search_layer(&base, keys, rows);
    else
        search_stack(image, &base, keys, count, rows);
}

/* An exact spelling wins over a number's value, and then the earlier row. */
static row_id find_by_other_name(const struct image *image, struct text name)
{
    row_id found = NO_ROW;
    for (size_t number = 0; number < image->layer_count; number++) {
        const struct row_layout *layer = &row_image_of(image)->layers[number];
        struct index_probe probe = {.hash = hash_text(name, layer->index.seed)};
        for (uint64_t offset; (offset = layer_probe_next(layer, &probe));) {
            struct record record = record_at(layer->base + offset);
            /* A key without notes has no other name, and may be packed. */
            unsigned roles =
                record.key.notes.size ? key_roles(&layer->style, &record.key, name) : 0;
            row_id row = row_in_layer(number, offset);
            row_id current = row;
            if (roles && image->layer_count > 1)
                rows_find_keys(image, &record.key.text, 1, &current);
            if (current == row && roles & ROLE_EXACT)
                return row;
            if (current == row && roles && (found == NO_ROW || row < found))
                found = row;
        }
    }
    return found;
}

static void find_names(const struct image *image, const struct text *names, size_t count,
                       row_id *rows)
{
    rows_find_keys(image, names, count, rows);
    if (row_image_of(image)->has_other_names)
        for (size_t i = 0; i < count; i++)
            if (rows[i] == NO_ROW)
                rows[i] = find_by_other_name(image, names[i]);
}

static void find_normalised(const struct image *image, const struct text *keys, size_t count,
                            row_id *rows, struct buffer *scratch)
{
    struct text names[IMAGE_WINDOW];
    const struct key_style *style = &row_image_of(image)->layers[0].style;
    key_normalise_all(style, style->matching.range_parts ? key_append_asked : key_append_named,
                      keys, count, names, scratch);
    if (count > 0)
        find_names(image, names, count, rows);
}

void rows_find(const struct image *image, const struct text *keys, size_t count, row_id *rows,
               struct buffer *scratch)
{
    if (key_style_is_plain(&row_image_of(image)->layers[0].style))
        find_names(image, keys, count, rows);
    else
        find_normalised(image, keys, count, rows, scratch);
}

bool rows_have_parts(const struct image *image, row_id row, const struct text *parts, bool by_value,
                     struct buffer *scratch)
{
    const struct key_style *style = &row_image_of(image)->layers[0].style;
    char room[PIECE_ROOM];
    struct row_key key = rows_spelled_key(image, row, room);
    struct key_parts stored = key_parts_of(style, &key);
    for (uint32_t position = 0; position < key_named_parts(style); position++)
        if (!key_parts_agree(style, (struct key_part){parts[position], false},
                             key_parts_take(&stored), by_value, scratch))
            return false;
    return true;
}

row_id rows_find_parts(const struct image *image, const struct text *parts, struct buffer *scratch)
{
    const struct key_style *style = &row_image_of(image)->layers[0].style;
    uint32_t named = key_named_parts(style);
    scratch->size = 0;
    for (uint32_t position = 0; position < named; position++)
        if (!key_append_part(scratch, style, position, (struct key_part){parts[position], false}))
            return NO_ROW;
    if (named < style->parts && key_append_range(scratch, style, parts + named) != RANGE_FINE)
        return NO_ROW;
    struct text name = buffer_text(scratch);
    row_id row = NO_ROW;
    find_names(image, &name, 1, &row);
    if (row == NO_ROW || named < 2)
        return row;

    const char *at = row_layer(image, row)->base + row_offset(row);
    bool by_value = record_at(at).key.notes.size && !text_equal(record_key(at), name);
    return rows_have_parts(image, row, parts, by_value, scratch) ? row : NO_ROW;
}
