/*
 * Searches the intervals for a window of points. As in rows/find.c, the window moves in step, and
 * each pass prefetches what the next one reads: buckets, groups, starts, rows and then records.
 */
#include "proto/image/match/intervals.h"
#include "proto/image/rows/checked.h"
#include "proto/image/rows/hash.h"

/* So few starts lie in a cache line or two, and are searched without a pause. */
enum { FEW_STARTS = 16 };

/* One question in one layer. Its interval is one of `count` from `low` on, or the one before. */
struct interval_probe {
    const char *starts;
    const char *rows;
    uint32_t low;
    uint32_t count;
};

ALWAYS_INLINE bool is_intact(const struct row_layout *layer, const void *at, size_t size,
                             bool checked)
{
    return !checked || layer_check_at(layer, at, size);
}

ALWAYS_INLINE const char *find_group(const struct row_layout *layer, struct text name,
                                     uint64_t hash, bool checked)
{
    const struct hash_index *index = &layer->interval_index;
    struct index_probe probe =
        checked ? (struct index_probe){.hash = hash} : probe_start(index, hash);
    for (uint64_t offset;
         (offset = checked ? layer_index_next(layer, index, &probe) : probe_next(index, &probe));) {
        const char *group = layer->base + layer->intervals.offset + offset;
        const struct group_head *head = (const struct group_head *)group;
        if (!offset || !is_intact(layer, group, sizeof *head + name.size, checked))
            break;
        if (bytes_equal((struct text){group + sizeof *head, head->name_size}, name))
            return group;
    }
    return NULL;
}

ALWAYS_INLINE void find_groups(const struct row_layout *layer,
                               const struct interval_questions *questions, const uint64_t *hashes,
                               const char **groups, bool checked)
{
    const struct hash_index index = layer->interval_index;
    const uint8_t *which = questions->which;
    for (size_t i = 0; i < questions->count; i++)
        __builtin_prefetch(index_home(&index, hashes[i]));
    for (size_t i = 0; !checked && i < questions->count; i++) {
        struct index_probe probe = probe_start(&index, hashes[i]);
        if (!probe.matches)
            continue;
        const char *group = layer->base + layer->intervals.offset + probe_take(&index, &probe);
        for (size_t line = 0; line < 3; line++)
            __builtin_prefetch(group + line * CACHE_LINE);
    }
    for (size_t i = 0; i < questions->count; i++)
        groups[i] = find_group(layer, questions->names[which[i]], hashes[i], checked);
}

ALWAYS_INLINE struct interval_probe start_probe(const struct row_layout *layer, const char *group,
                                                struct group_head head,
                                                const struct group_layout *at, uint32_t address,
                                                bool checked)
{
    struct interval_probe probe = {group + at->starts, group + at->rows, 0, head.count};
    if (!at->directory_bits)
        return probe;
    const uint32_t *entry =
        (const uint32_t *)(group + at->directory) + (address >> (32 - at->directory_bits));
    bool intact = is_intact(layer, entry, 2 * sizeof *entry, checked);
    probe.low = intact ? entry[0] : 0;
    probe.count = intact ? entry[1] - probe.low : 0;
    /* A file that is cut after its check reads as zeros. */
    if (checked && probe.count > head.count)
        probe.count = 0;
    return probe;
}

/* Prefetches what the probe reads next. True if that is a step of its binary search. */
ALWAYS_INLINE bool is_far(const struct interval_probe *probe, unsigned width)
{
    bool far = probe->count > FEW_STARTS;
    __builtin_prefetch(probe->starts + (size_t)(probe->low + probe->count / 2) * width);
    return far;
}

ALWAYS_INLINE void halve(const struct row_layout *layer, struct interval_probe *probe,
                         const struct point *point, unsigned width, bool checked)
{
    uint32_t half = probe->count / 2;
    const char *middle = probe->starts + (size_t)(probe->low + half) * width;
    if (is_intact(layer, middle, width, checked))
        probe->low += half & -(uint32_t)!stored_is_after(middle, point, width);
    probe->count -= half;
}

/* Where the row of the point's interval is stored, or NULL. */
ALWAYS_INLINE const char *finish_probe(const struct row_layout *layer,
                                       const struct interval_probe *probe,
                                       const struct point *point, unsigned width, unsigned row_size,
                                       bool checked)
{
    const char *starts = probe->starts + (size_t)probe->low * width;
    if (!is_intact(layer, starts, (size_t)probe->count * width, checked))
        return NULL;
    uint32_t rank = probe->low;
    if (width == WIDTH_IPV4)
        rank += (uint32_t)__builtin_ctz(vector_greater_of_16(starts, ipv4_stored(*point)) |
                                        1U << probe->count);
    else
        rank += stored_rank(starts, probe->count, point, width);
    return rank ? probe->rows + (size_t)(rank - 1) * row_size : NULL;
}

/* Gives each question the offset of the layer's winner, or 0. Both arrays go by its place in
 * `which`, and with `same_name` only the first group counts. */
ALWAYS_INLINE void search_groups(const struct row_layout *layer,
                                 const struct interval_questions *questions,
                                 const char *const *groups, uint64_t *offsets, unsigned width,
                                 bool same_name, bool checked)
{
    const unsigned row_size = intervals_row_size(layer->header);
    const size_t count = questions->count;
    const struct point *points = questions->points;
    const uint8_t *which = questions->which;
    struct interval_probe probes[IMAGE_WINDOW];
    uint8_t far[IMAGE_WINDOW];
    size_t far_count = 0;
    const char *group = NULL;
    struct group_head head = {0};
    struct group_layout at = {0};
    for (size_t i = 0; i < count; i++) {
        if (!same_name || i == 0) {
            head = groups[i] ? *(const struct group_head *)groups[i] : (struct group_head){0};
            group = groups[i] ?: layer->base;
            at = group_layout_of(head, width, row_size);
        }
        probes[i] = start_probe(layer, group, head, &at, (uint32_t)points[which[i]].low, checked);
        far[far_count] = (uint8_t)i;
        far_count += is_far(&probes[i], width);
    }
    while (far_count) {
        size_t waiting = far_count;
        far_count = 0;
        for (size_t n = 0; n < waiting; n++) {
            uint8_t i = far[n];
            halve(layer, &probes[i], &points[which[i]], width, checked);
            far[far_count] = i;
            far_count += is_far(&probes[i], width);
        }
    }
    const char *places[IMAGE_WINDOW];
    for (size_t i = 0; i < count; i++) {
        places[i] = finish_probe(layer, &probes[i], &points[which[i]], width, row_size, checked);
        __builtin_prefetch(places[i]);
    }
    const char *base = layer->base;
    const uint32_t reach = layer->record_reach;
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = places[i] && is_intact(layer, places[i], row_size, checked)
                              ? stored_offset(places[i], 0, row_size)
                              : 0;
        __builtin_prefetch(base + offset);
        __builtin_prefetch(base + offset + reach);
        offsets[i] =
            checked && offset && !layer_check_record(layer, offset, &(uint64_t){0}) ? 0 : offset;
    }
}

static void search_layer(const struct row_layout *layer, const struct interval_questions *questions,
                         const uint64_t *hashes, const char **groups, uint64_t *offsets)
{
    bool checked = image_bytes_need_check(layer->bytes);
    bool same_name = questions->same_name;
    if (same_name)
        groups[0] = find_group(layer, questions->names[0], hashes[0], checked);
    else if (checked)
        find_groups(layer, questions, hashes, groups, true);
    else
        find_groups(layer, questions, hashes, groups, false);

    /* The commonest kinds get code of their own. */
    if (!checked && same_name && questions->width == WIDTH_IPV4)
        search_groups(layer, questions, groups, offsets, WIDTH_IPV4, true, false);
    else if (!checked && same_name && questions->width == WIDTH_IPV6)
        search_groups(layer, questions, groups, offsets, WIDTH_IPV6, true, false);
    else if (!checked && !same_name && questions->width == WIDTH_TIME)
        search_groups(layer, questions, groups, offsets, WIDTH_TIME, false, false);
    else
        search_groups(layer, questions, groups, offsets, questions->width, same_name, checked);
}

void intervals_search(const struct image *image, const struct interval_questions *questions,
                      row_id *rows, struct buffer *scratch)
{
    const struct row_layout *layers = row_image_of(image)->layers;
    const size_t count = questions->count;
    const bool same_name = questions->same_name;
    if (!count)
        return;
    uint64_t hashes[IMAGE_WINDOW];
    for (size_t i = 0; i < (same_name ? 1 : count); i++)
        hashes[i] =
            hash_text(questions->names[same_name ? 0 : questions->which[i]], layers->index.seed);

    const char *groups[MOST_LAYERS][IMAGE_WINDOW];
    uint64_t offsets[IMAGE_WINDOW];
    search_layer(layers, questions, hashes, groups[0], offsets);
    for (size_t i = 0; i < count; i++)
        rows[questions->which[i]] = offsets[i];

    uint64_t touched = 0;
    for (size_t number = 1; number < image->layer_count; number++) {
        search_layer(&layers[number], questions, hashes, groups[number], offsets);
        for (size_t i = 0; i < count; i++)
            touched |= (uint64_t)(offsets[i] != 0) << i;
    }
    for (; touched; touched &= touched - 1) {
        size_t i = (size_t)__builtin_ctzll(touched);
        const char *own[MOST_LAYERS];
        for (size_t number = 0; number < image->layer_count; number++)
            own[number] = groups[number][same_name ? 0 : i];
        rows[questions->which[i]] = intervals_resolve(
            image, own, questions->points[questions->which[i]], questions->width, scratch);
    }
}
