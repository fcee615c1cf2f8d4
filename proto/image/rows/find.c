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

struct find_window {
    struct hash_index index;
    const char *base;
    uint32_t row_reach;
    struct index_probe probes[IMAGE_WINDOW];
};

/* The numbers of the keys that wait for one kind of memory. */
struct key_queue {
    uint8_t keys[IMAGE_WINDOW];
    size_t count;
};

/* Queues the key for its next candidate or bucket, if it has one. */
ALWAYS_INLINE row_id advance(struct find_window *window, uint8_t key, struct key_queue *for_record,
                             struct key_queue *for_bucket)
{
    struct index_probe *probe = &window->probes[key];
    if (probe->matches) {
        row_id candidate = probe_take(&window->index, probe);
        __builtin_prefetch(window->base + candidate);
        __builtin_prefetch(window->base + candidate + window->row_reach);
        for_record->keys[for_record->count++] = key;
        return candidate;
    }
    if (UNLIKELY(probe_overflows(probe))) {
        probe->bucket = index_after(&window->index, probe->bucket);
        __builtin_prefetch(probe->bucket);
        for_bucket->keys[for_bucket->count++] = key;
    }
    return NO_ROW;
}

static void find_in_memory(struct find_window *window, const struct text *keys, size_t count,
                           row_id *rows)
{
    struct key_queue for_bucket;
    struct key_queue for_record;
    for_bucket.count = count;
    for_record.count = 0;

    for (size_t key = 0; key < count; key++)
        for_bucket.keys[key] = (uint8_t)key;
    /* A queue is refilled while it is read. That is safe, as each key read adds at most one. */
    while (for_bucket.count || for_record.count) {
        size_t waiting = for_bucket.count;
        for_bucket.count = 0;
        for (size_t i = 0; i < waiting; i++) {
            uint8_t key = for_bucket.keys[i];
            struct index_probe *probe = &window->probes[key];
            probe->matches = bucket_match(probe->bucket, hash_tag(probe->hash));
            rows[key] = advance(window, key, &for_record, &for_bucket);
        }
        waiting = for_record.count;
        for_record.count = 0;
        for (size_t i = 0; i < waiting; i++) {
            uint8_t key = for_record.keys[i];
            if (UNLIKELY(!bytes_equal(record_key(window->base + rows[key]), keys[key])))
                rows[key] = advance(window, key, &for_record, &for_bucket);
        }
    }
}

/* An upper layer is small, so its buckets are in the cache and most keys miss at the first. */
static void find_in_upper_layer(const struct image *image, size_t number,
                                const struct find_window *window, const struct text *keys,
                                size_t count, row_id *rows)
{
    const struct row_layout *layer = &row_image_of(image)->layers[number];
    const struct hash_index index = layer->index;
    bool needs_check = image_bytes_need_check(layer->bytes);
    for (size_t key = 0; key < count; key++) {
        struct index_probe probe = probe_start(&index, window->probes[key].hash);
        if (LIKELY(!probe.matches && !probe_overflows(&probe) && !needs_check))
            continue;
        uint64_t offset = layer_find(layer, keys[key], probe.hash);
        row_id row = row_in_layer(number, offset);
        if (offset)
            rows[key] = rows_is_tombstone(image, row) ? NO_ROW : row;
    }
}

void rows_find_keys(const struct image *image, const struct text *keys, size_t count, row_id *rows)
{
    const struct row_layout *base = row_image_of(image)->layers;
    struct find_window window;
    window.index = base->index;
    window.base = base->base;
    window.row_reach = row_image_of(image)->row_reach;
    for (size_t key = 0; key < count; key++) {
        struct index_probe *probe = &window.probes[key];
        probe->hash = hash_text(keys[key], window.index.seed);
        probe->bucket = index_home(&window.index, probe->hash);
        __builtin_prefetch(probe->bucket);
    }
    if (LIKELY(!image_bytes_need_check(base->bytes)))
        find_in_memory(&window, keys, count, rows);
    else
        for (size_t key = 0; key < count; key++)
            rows[key] = layer_find(base, keys[key], window.probes[key].hash);
    for (size_t number = 1; number < image->layer_count; number++)
        find_in_upper_layer(image, number, &window, keys, count, rows);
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
            unsigned roles = key_roles(&layer->style, &record.key, name);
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
    scratch->size = 0;
    for (size_t i = 0; i < count; i++) {
        size_t start = scratch->size;
        /* A key that is not an integer is looked up as the empty name, which matches nothing. */
        if (!key_append_asked(scratch, &row_image_of(image)->layers[0].style, keys[i]))
            scratch->size = start;
        names[i].size = scratch->size - start;
    }
    const char *at = buffer_text(scratch).data;
    for (size_t i = 0; i < count; i++)
        names[i] = bytes_take(&at, names[i].size);
    if (count > 0)
        find_names(image, names, count, rows);
}

void rows_find(const struct image *image, const struct text *keys, size_t count, row_id *rows,
               struct buffer *scratch)
{
    const struct key_style *style = &row_image_of(image)->layers[0].style;
    if (style->integer || style->ignore_case)
        find_normalised(image, keys, count, rows, scratch);
    else
        find_names(image, keys, count, rows);
}

row_id rows_find_parts(const struct image *image, const struct text *parts, struct buffer *scratch)
{
    const struct key_style *style = &row_image_of(image)->layers[0].style;
    scratch->size = 0;
    for (uint32_t position = 0; position < style->parts; position++)
        if (!key_append_part(scratch, style, position, (struct key_part){parts[position], false}))
            return NO_ROW;
    struct text name = buffer_text(scratch);
    row_id row = NO_ROW;
    find_names(image, &name, 1, &row);
    if (row == NO_ROW || style->parts == 1)
        return row;

    struct record record = record_at(row_layer(image, row)->base + row_offset(row));
    bool by_value = !text_equal(record.key.text, name);
    struct key_parts stored = key_parts_of(style, &record.key);
    for (uint32_t position = 0; position < style->parts; position++)
        if (!key_parts_agree(style, (struct key_part){parts[position], false},
                             key_parts_take(&stored), by_value, scratch))
            return NO_ROW;
    return row;
}
