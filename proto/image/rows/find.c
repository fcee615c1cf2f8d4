/*
 * Finds rows by key, and by value in the reverse index.
 *
 * In a large table each key costs two reads from main memory, its bucket and its record, and
 * waiting for those is most of the work. So a window of keys moves in step: each pass prefetches
 * what the next pass reads, and the waits overlap. The few keys that meet an overflow or another
 * key's tag take further passes together.
 */
#include "proto/image/rows/reverse.h"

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

static void find_by_key(const struct row_image *image, const struct text *keys, size_t count,
                        row_id *rows)
{
    struct find_window window;
    window.index = image->layout.index;
    window.base = image->layout.base;
    window.row_reach = image->row_reach;
    struct key_queue for_bucket;
    struct key_queue for_record;
    for_bucket.count = count;
    for_record.count = 0;

    for (size_t key = 0; key < count; key++) {
        struct index_probe *probe = &window.probes[key];
        probe->hash = hash_text(keys[key], window.index.seed);
        probe->bucket = index_home(&window.index, probe->hash);
        __builtin_prefetch(probe->bucket);
        for_bucket.keys[key] = (uint8_t)key;
    }
    /* A queue is refilled while it is read. That is safe, as each key read adds at most one. */
    while (for_bucket.count || for_record.count) {
        size_t waiting = for_bucket.count;
        for_bucket.count = 0;
        for (size_t i = 0; i < waiting; i++) {
            uint8_t key = for_bucket.keys[i];
            struct index_probe *probe = &window.probes[key];
            probe->matches = bucket_match(probe->bucket, hash_tag(probe->hash));
            rows[key] = advance(&window, key, &for_record, &for_bucket);
        }
        waiting = for_record.count;
        for_record.count = 0;
        for (size_t i = 0; i < waiting; i++) {
            uint8_t key = for_record.keys[i];
            if (UNLIKELY(!bytes_equal(record_key(window.base + rows[key]), keys[key])))
                rows[key] = advance(&window, key, &for_record, &for_bucket);
        }
    }
}

/* An exact spelling wins over a number's value, and then the earlier row. */
static row_id find_by_other_name(const struct row_layout *layout, struct text name)
{
    row_id found = NO_ROW;
    struct index_probe probe = probe_start(&layout->index, hash_text(name, layout->index.seed));
    for (row_id row; (row = probe_next(&layout->index, &probe));) {
        struct record record = record_at(layout->base + row);
        unsigned roles = key_roles(&layout->style, &record.key, name);
        if (roles & ROLE_EXACT)
            return row;
        if (roles && (found == NO_ROW || row < found))
            found = row;
    }
    return found;
}

static void find_names(const struct image *image, const struct text *names, size_t count,
                       row_id *rows)
{
    const struct row_layout *layout = row_layout_of(image);
    find_by_key((const struct row_image *)image, names, count, rows);
    if (layout->header->flags & IMAGE_OTHER_NAMES)
        for (size_t i = 0; i < count; i++)
            if (rows[i] == NO_ROW)
                rows[i] = find_by_other_name(layout, names[i]);
}

static void find_normalised(const struct image *image, const struct text *keys, size_t count,
                            row_id *rows, struct buffer *scratch)
{
    struct text names[IMAGE_WINDOW];
    scratch->size = 0;
    for (size_t i = 0; i < count; i++) {
        size_t start = scratch->size;
        /* A key that is not an integer is looked up as the empty name, which matches nothing. */
        if (!key_append_asked(scratch, &row_layout_of(image)->style, keys[i]))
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
    const struct key_style *style = &row_layout_of(image)->style;
    if (style->integer || style->ignore_case)
        find_normalised(image, keys, count, rows, scratch);
    else
        find_names(image, keys, count, rows);
}

row_id rows_find_parts(const struct image *image, const struct text *parts, struct buffer *scratch)
{
    const struct row_layout *layout = row_layout_of(image);
    const struct key_style *style = &layout->style;
    scratch->size = 0;
    for (uint32_t position = 0; position < style->parts; position++)
        if (!key_append_part(scratch, style, position, (struct key_part){parts[position], false}))
            return NO_ROW;
    struct text name = buffer_text(scratch);
    row_id row = NO_ROW;
    find_names(image, &name, 1, &row);
    if (row == NO_ROW || style->parts == 1)
        return row;

    struct record record = record_at(layout->base + row);
    bool by_value = !text_equal(record.key.text, name);
    struct key_parts stored = key_parts_of(style, &record.key);
    for (uint32_t position = 0; position < style->parts; position++)
        if (!key_parts_agree(style, (struct key_part){parts[position], false},
                             key_parts_take(&stored), by_value, scratch))
            return NO_ROW;
    return row;
}

/* How many pairs of the reverse index are less than `bound`. */
static uint64_t count_below(const struct row_layout *layout, struct sort_pair bound)
{
    uint64_t low = 0;
    for (uint64_t high = layout->header->reverse.size / sizeof bound; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        struct sort_pair pair = reverse_pairs(layout)[middle];
        if (pair.major != bound.major ? pair.major < bound.major : pair.minor < bound.minor)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t rows_reverse_find(const struct image *image, struct text value, uint64_t *first,
                           struct buffer *scratch)
{
    (void)scratch;
    /* No record starts at 0 or at ROW_MASK, so these two bounds enclose the value's pairs. */
    struct sort_pair bound = reverse_pair(row_layout_of(image), value, 0);
    *first = count_below(row_layout_of(image), bound);
    bound.minor |= ROW_MASK;
    return count_below(row_layout_of(image), bound) - *first;
}

row_id rows_reverse_row(const struct image *image, uint64_t position)
{
    return reverse_pairs(row_layout_of(image))[position].minor & ROW_MASK;
}
