/*
 * Answers for a point at which an upper layer has a record. Each layer offers its best record that
 * has not been deleted, and the best of those wins.
 */
#include "proto/image/match/intervals.h"
#include "proto/image/rows/checked.h"
#include "proto/image/rows/stack.h"

/* One question in one group. */
struct resolver {
    const struct image *image;
    size_t layer_number;
    const struct row_layout *layer;
    struct point point;
    unsigned width;
    unsigned row_size;
    struct buffer *scratch;
};

/* A damaged block counts as greater, which ends each search. */
static bool is_after(const struct resolver *resolver, const char *points, uint64_t index,
                     struct point point)
{
    const char *at = points + index * resolver->width;
    return !layer_check_at(resolver->layer, at, resolver->width) ||
           stored_is_after(at, &point, resolver->width);
}

static uint32_t rank_in(const struct resolver *resolver, const char *points, uint32_t count)
{
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = low + (count - low) / 2;
        if (is_after(resolver, points, middle, resolver->point))
            count = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The stored record, or NO_ROW. */
static row_id record_of(const struct resolver *resolver, const char *rows, uint64_t index)
{
    const struct row_layout *layer = resolver->layer;
    uint64_t offset = layer_check_at(layer, rows + index * resolver->row_size, resolver->row_size)
                          ? stored_offset(rows, index, resolver->row_size)
                          : 0;
    return offset && layer_check_record(layer, offset, &(uint64_t){0})
               ? row_in_layer(resolver->layer_number, offset)
               : NO_ROW;
}

/* The row that now has this record's key, and so its span; NO_ROW if that has been deleted. */
static row_id current_row(const struct resolver *resolver, row_id record)
{
    const struct image *image = resolver->image;
    if (!record || resolver->layer_number + 1 == image->layer_count)
        return record && !rows_is_tombstone(image, record) ? record : NO_ROW;
    struct text key = rows_unpack_key(image, record, resolver->scratch);
    row_id row;
    rows_find_keys(image, &key, 1, &row);
    return row;
}

static bool reaches_point(const struct resolver *resolver, const char *lasts, uint64_t index)
{
    return point_equal(resolver->point, width_span(resolver->width).first) ||
           is_after(resolver, lasts, index, point_before(resolver->point));
}

/* Which of the covered records under a node of the Fenwick tree ends last. */
static uint32_t farthest_under(const struct resolver *resolver, const char *reaches, uint32_t node)
{
    uint32_t farthest = node;
    if (layer_check_at(resolver->layer, reaches + node * sizeof node, sizeof node))
        memcpy(&farthest, reaches + node * sizeof node, sizeof node);
    return farthest < node ? farthest : node;
}

static row_id best_covered(const struct resolver *resolver, const char *group,
                           const struct group_layout *at, uint32_t count)
{
    const char *lasts = group + at->lasts;
    for (uint32_t left = rank_in(resolver, group + at->firsts, count); left;) {
        if (!reaches_point(resolver, lasts,
                           farthest_under(resolver, group + at->reaches, left - 1))) {
            left &= left - 1;
        } else if (reaches_point(resolver, lasts, --left)) {
            row_id row = current_row(resolver, record_of(resolver, group + at->covered_rows, left));
            if (row)
                return row;
        }
    }
    return NO_ROW;
}

static row_id best_in_group(const struct resolver *resolver, const char *group)
{
    struct group_head head = *(const struct group_head *)group;
    struct group_layout at = group_layout_of(group, head, resolver->width, resolver->row_size);
    for (uint32_t left = rank_in(resolver, group + at.starts, head.count); left--;) {
        row_id record = record_of(resolver, group + at.rows, left);
        row_id row = current_row(resolver, record);
        if (row || !record)
            return row;
        if (resolver->image->matching.range_parts != 1)
            return best_covered(resolver, group, &at, head.covered);
    }
    return NO_ROW;
}

bool intervals_split_key(const struct key_style *style, struct text key, struct text *group,
                         struct span *span)
{
    const struct match_rules *rules = &style->matching;
    if (!rules->range_parts) {
        struct ip_prefix prefix;
        *group = TEXT("");
        if (!ip_prefix_read(key, &prefix))
            return false;
        *span = span_of_prefix(prefix);
        return true;
    }
    struct text ends[2];
    *group = key_split_range(style, key, ends);
    return range_read(rules, ends[0], ends[1], span, NULL) == RANGE_FINE;
}

static struct span span_of_row(const struct image *image, row_id row, struct buffer *scratch)
{
    struct span span = {POINT_LEAST, POINT_GREATEST};
    intervals_split_key(&row_top_layer(image)->style, rows_unpack_key(image, row, scratch),
                        &(struct text){0}, &span);
    return span;
}

row_id intervals_resolve(const struct image *image, const char *const *groups, struct point point,
                         unsigned width, struct buffer *scratch)
{
    row_id best = NO_ROW;
    for (size_t number = 0; number < image->layer_count; number++) {
        const struct row_layout *layer = &row_image_of(image)->layers[number];
        struct resolver resolver = {
            image, number, layer, point, width, intervals_row_size(layer->header), scratch};
        row_id row = groups[number] ? best_in_group(&resolver, groups[number]) : NO_ROW;
        if (row && best && row != best) {
            struct span own = span_of_row(image, row, scratch);
            struct span other = span_of_row(image, best, scratch);
            best = span_wins(&own, &other) ? row : best;
        }
        best = best ?: row;
    }
    return best;
}
