#include "proto/image/match/groups.h"

static const char *group_at(const struct row_layout *layer, uint64_t offset)
{
    return layer->base + layer->intervals.offset + offset;
}

static bool locate(const struct row_layout *layer, uint64_t offset, struct group_head *head,
                   unsigned *width, struct group_layout *at)
{
    const struct match_rules *rules = &layer->style.matching;
    uint64_t room = layer->intervals.size - INTERVALS_SLACK - offset;
    if (room < sizeof *head)
        return false;
    *head = *(const struct group_head *)group_at(layer, offset);
    if (head->name_size > room - sizeof *head)
        return false;
    *width = intervals_width(rules);
    if (intervals_are_of_addresses(rules) && head->name_size &&
        group_at(layer, offset)[sizeof *head + head->name_size - 1] == WIDTH_IPV4)
        *width = WIDTH_IPV4;
    *at =
        group_layout_of(group_at(layer, offset), *head, *width, intervals_row_size(layer->header));
    return at->end <= room;
}

bool groups_next(const struct row_layout *layer, struct group_walk *walk)
{
    struct group_head head;
    unsigned width;
    struct group_layout at;
    walk->offset = walk->end ?: FIRST_GROUP;
    if (!match_has_intervals(&layer->style.matching) ||
        !locate(layer, walk->offset, &head, &width, &at))
        return false;
    const char *group = group_at(layer, walk->offset);
    walk->end = walk->offset + at.end;
    walk->lists[0] = (struct stored_rows){group + at.rows, head.count};
    walk->lists[1] = (struct stored_rows){group + at.covered_rows, head.covered};
    return true;
}

bool groups_are_done(const struct row_layout *layer, const struct group_walk *walk)
{
    return walk->offset + INTERVALS_SLACK == layer->intervals.size;
}

bool group_directory_is_valid(const struct row_layout *layer, const struct group_walk *walk)
{
    struct group_head head;
    unsigned width;
    struct group_layout at;
    if (!locate(layer, walk->offset, &head, &width, &at))
        return false;
    const char *level = group_at(layer, walk->offset) + at.starts;
    for (unsigned number = 0; number < at.height; number++) {
        const char *above = level + (size_t)level_size(head.count, number) * width;
        for (size_t i = 0; i < level_size(head.count, number + 1); i++)
            if (memcmp(above + i * width, level + i * NODE_POINTS * width, width) != 0)
                return false;
        level = above;
    }
    return true;
}
