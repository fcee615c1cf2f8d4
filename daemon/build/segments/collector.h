/*
 * The collector takes parsed lines, whatever their format: it numbers their segments, counts them
 * and adds them to the sorter as items. For each line a parser calls collector_set_id,
 * collector_start_line, collector_list for each segment, and collector_end_line.
 */
#pragma once

#include "daemon/build/segments/segment_names.h"
#include "daemon/build/segments/sort/sorter.h"
#include "daemon/reader/reader.h"
#include "daemon/settings/segment_options.h"

/* The table's settings, which outlive the build. */
struct segment_rules {
    const struct segment_options *options;
    const struct read_options *read;
    const struct limits *limits;
};

/* Counts of the lines that were skipped. */
struct left_out {
    uint64_t without_id;
    uint64_t bad;
};

struct collector {
    struct segment_rules rules;
    struct segment_names names;
    struct sorter *sorter;
    uint64_t lines; /* that gave an id */
    struct left_out left_out;

    item_visitor *tap; /* also sees each item; may be NULL */
    void *tap_context;

    struct region item;   /* room for any item */
    struct region listed; /* uint32_t: the segments of the current line */
    size_t listed_count;
    bool bare_id; /* LINE_BARE_ID, for the current line */
};

/* `collector` starts as all zeros, and is to be freed in any case. */
bool collector_init(struct collector *collector, const struct segment_rules *rules,
                    const struct workspace *workspace, uint64_t memory, struct error *err);
void collector_free(struct collector *collector);

/* Empties the list of segments, and makes room for `count`. */
bool collector_start_line(struct collector *collector, size_t count, struct error *err);

static inline void collector_list(struct collector *collector, uint32_t segment)
{
    ((uint32_t *)collector->listed.data)[collector->listed_count++] = segment;
}

/*
 * Whether text can be an id or a segment's name, which `what` calls it. A length past the limit
 * or a control character is ERROR_BAD_ROW.
 */
bool collector_check_name(const struct collector *collector, struct text name, const char *what,
                          struct error *err);

size_t collector_longest_name(const struct collector *collector);

/* Sets the current line's id, which must not be too long, and returns its stored form. */
struct text collector_set_id(struct collector *collector, struct text id);

bool collector_end_line(struct collector *collector, struct error *err);

/* Adds a line's item that is already made, such as one from the cache. */
bool collector_add_item(struct collector *collector, const struct sort_item *item,
                        struct error *err);

/* Whether max_lines is reached. */
static inline bool collector_is_full(const struct collector *collector)
{
    return collector->rules.options->max_lines &&
           collector->lines == collector->rules.options->max_lines;
}

/* Counts malformed lines that were left out earlier. Fails if that is too many in all. */
bool collector_count_bad(struct collector *collector, uint64_t count, const char *file,
                         struct error *err);
