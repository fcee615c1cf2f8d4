/*
 * Searches the intervals for a window of points. As in rows/find.c, the window moves in step, and
 * each pass prefetches what the next one reads: buckets, groups, each level of a directory, starts
 * with their rows, and then records.
 */
#include "proto/image/match/intervals.h"
#include "proto/image/rows/checked.h"
#include "proto/image/rows/hash.h"

/* A group as a search goes down it. */
struct descent {
    const char *level; /* the points of the level that is searched next */
    const char *rows;
    uint32_t count; /* of intervals */
    unsigned height;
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

ALWAYS_INLINE struct descent start_descent(const struct row_layout *layer, const char *group,
                                           unsigned width, unsigned row_size)
{
    if (!group)
        return (struct descent){layer->base, layer->base, 0, 0};
    struct group_head head = *(const struct group_head *)group;
    struct group_layout at = group_layout_of(group, head, width, row_size);
    return (struct descent){group + at.root, group + at.rows, head.count, at.height};
}

/* How many of a level's `size` points are not greater, given the node that has the last of them. */
ALWAYS_INLINE uint32_t rank_by_node(const struct row_layout *layer, const char *level,
                                    uint32_t size, uint32_t node, const struct point *point,
                                    unsigned width, bool checked)
{
    uint32_t first = node * NODE_POINTS;
    uint32_t count = size - first < NODE_POINTS ? size - first : NODE_POINTS;
    const char *points = level + (size_t)first * width;
    if (!is_intact(layer, points, (size_t)count * width, checked))
        return 0;
    if (width != WIDTH_IPV4)
        return first + stored_rank(points, count, point, width);
    return first +
           (uint32_t)__builtin_ctz(vector_greater_of_16(points, ipv4_stored(*point)) | 1U << count);
}

ALWAYS_INLINE void prefetch_node(const char *array, uint32_t node, unsigned width)
{
    const char *start = array + (size_t)node * NODE_POINTS * width;
    for (unsigned at = 0; at < NODE_POINTS * width; at += CACHE_LINE)
        __builtin_prefetch(start + at);
    __builtin_prefetch(start + (size_t)NODE_POINTS * width - 1);
}

/* Takes the questions from `first` up to `end`, which are of one group, one level down. */
ALWAYS_INLINE void descend(const struct row_layout *layer, struct descent *group,
                           const struct interval_questions *questions, uint32_t *nodes,
                           size_t first, size_t end, unsigned width, unsigned row_size,
                           bool checked)
{
    const struct descent at = *group;
    const uint32_t size = level_size(at.count, at.height);
    const char *below = at.level - (size_t)level_size(at.count, at.height - 1) * width;
    /* The upper levels are small, and one check serves all the questions. */
    if (checked && (size_t)size * width <= (end - first) * CHECKED_BLOCK)
        checked = !layer_check_at(layer, at.level, (size_t)size * width);
    for (size_t i = first; i < end; i++) {
        uint32_t rank = rank_by_node(layer, at.level, size, nodes[i],
                                     &questions->points[questions->which[i]], width, checked);
        nodes[i] = rank - (rank > 0);
        prefetch_node(below, nodes[i], width);
        if (at.height == 1)
            __builtin_prefetch(at.rows +
                               (nodes[i] * (size_t)NODE_POINTS + NODE_POINTS / 2) * row_size);
    }
    group->level = below;
    group->height--;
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
    const size_t group_count = same_name ? 1 : count;
    struct descent descents[IMAGE_WINDOW];
    uint32_t nodes[IMAGE_WINDOW] = {0};
    unsigned height = 0;
    for (size_t i = 0; i < group_count; i++) {
        descents[i] = start_descent(layer, groups[i], width, row_size);
        height = descents[i].height > height ? descents[i].height : height;
        __builtin_prefetch(descents[i].level);
    }
    for (; height; height--)
        for (size_t i = 0; i < group_count; i++)
            if (descents[i].height == height)
                descend(layer, &descents[i], questions, nodes, i, same_name ? count : i + 1, width,
                        row_size, checked);

    const char *places[IMAGE_WINDOW];
    for (size_t i = 0; i < count; i++) {
        const struct descent *at = &descents[same_name ? 0 : i];
        uint32_t rank = rank_by_node(layer, at->level, at->count, nodes[i],
                                     &questions->points[questions->which[i]], width, checked);
        places[i] = rank ? at->rows + (size_t)(rank - 1) * row_size : NULL;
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
    else if (!checked && same_name && questions->width == WIDTH_NUMBER)
        search_groups(layer, questions, groups, offsets, WIDTH_NUMBER, true, false);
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
