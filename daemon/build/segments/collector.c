#include "daemon/build/segments/collector.h"

#include <inttypes.h>

#include "proto/image/segments/id.h"

bool collector_init(struct collector *collector, const struct segment_rules *rules,
                    const struct workspace *workspace, uint64_t memory, struct error *err)
{
    collector->rules = *rules;
    collector->sorter = sorter_create(workspace, memory, err);
    return collector->sorter && segment_names_init(&collector->names, err) &&
           region_reserve(&collector->item, MAX_ITEM_SIZE, err);
}

void collector_free(struct collector *collector)
{
    sorter_free(collector->sorter);
    segment_names_free(&collector->names);
    region_free(&collector->item);
    region_free(&collector->listed);
}

bool collector_start_line(struct collector *collector, size_t count, struct error *err)
{
    collector->listed_count = 0;
    return region_reserve(&collector->listed, count * sizeof(uint32_t), err);
}

size_t collector_longest_name(const struct collector *collector)
{
    return collector->rules.limits->key < MAX_NAME_SIZE ? collector->rules.limits->key
                                                        : MAX_NAME_SIZE;
}

bool collector_check_name(const struct collector *collector, struct text name, const char *what,
                          struct error *err)
{
    if (name.size > collector_longest_name(collector))
        return error_set(
            err, ERROR_BAD_ROW, "the %s %s has %zu bytes, and %s allows %zu", what, QUOTED(name),
            name.size, name.size > MAX_NAME_SIZE ? "a segment table" : "limits.key",
            name.size > MAX_NAME_SIZE ? MAX_NAME_SIZE : collector_longest_name(collector));
    for (size_t i = 0; i < name.size; i++)
        if ((unsigned char)name.data[i] < ' ')
            return error_set(err, ERROR_BAD_ROW, "the %s %s holds %s", what, QUOTED(name),
                             name.data[i] == '\t' ? "a tab" : "a control character");
    return true;
}

struct text collector_set_id(struct collector *collector, struct text id)
{
    struct sort_item *item = (struct sort_item *)collector->item.data;
    struct text stored = id_encode(item->bytes, id);
    item->id_size = (uint16_t)stored.size;
    return stored;
}

bool collector_add_item(struct collector *collector, const struct sort_item *item,
                        struct error *err)
{
    collector->lines += item_has_flag(item, LINE_STARTS);
    return sorter_add(collector->sorter, item, err) &&
           (!collector->tap || collector->tap(collector->tap_context, item, err));
}

bool collector_end_line(struct collector *collector, struct error *err)
{
    struct sort_item *item = (struct sort_item *)collector->item.data;
    const uint32_t *listed = (const uint32_t *)collector->listed.data;
    item->hash = id_hash(item_id(item));
    size_t done = 0;
    do {
        size_t left = collector->listed_count - done;
        size_t count = left < SEGMENTS_PER_ITEM ? left : SEGMENTS_PER_ITEM;
        item->payload_size = (uint16_t)(1 + count * SEGMENT_NUMBER_SIZE);
        item->bytes[item->id_size] =
            (char)((done == 0 ? LINE_STARTS : 0) | (collector->bare_id ? LINE_BARE_ID : 0));
        for (size_t i = 0; i < count; i++)
            item_set_segment(item, i, listed[done + i]);
        if (!collector_add_item(collector, item, err))
            return false;
        done += count;
    } while (done < collector->listed_count);
    return true;
}

bool collector_count_bad(struct collector *collector, uint64_t count, const char *file,
                         struct error *err)
{
    collector->left_out.bad += count;
    return collector->left_out.bad <= collector->rules.read->max_bad_rows ||
           error_set(err, ERROR_BAD_ROW,
                     "%s: with this file's there are more than %" PRIu64 " malformed lines; "
                     "correct them, or raise max_bad_rows",
                     file, collector->rules.read->max_bad_rows);
}
