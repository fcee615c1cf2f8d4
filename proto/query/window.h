/*
 * Scans a batch's input in place, a window of keys at a time, so that the image can overlap the
 * cache misses of many keys. A window reaches across nested arrays. It is a list of runs: a prefix
 * that the answer copies, then keys whose answers have only commas between them.
 *
 *     input    [["a","b"],null,"c"]
 *     runs     [[ a b      ],null, c      ] (no key)
 */
#pragma once

#include "proto/query/keys.h"

enum { PREFIX_SIZE = 8, WINDOW_RUNS = 2 * IMAGE_WINDOW };

struct key_run {
    char prefix[PREFIX_SIZE];
    uint32_t prefix_size;
    uint32_t key_count;
};

/* All zeros to begin with. Its owner frees `parts`. */
struct key_window {
    size_t run_count;
    size_t key_count;
    /* An object that the fast path cannot read ends its window and follows the last run. */
    bool has_key_by_column;
    struct scanned key_by_column;
    bool may_normalize; /* some key may be a number like 5.0 or 005, normally spelled 5 */
    uint64_t depth;     /* of open arrays; 0 once the input has ended */

    struct scanner scanner;
    uint64_t elements; /* keys and nulls so far */
    bool at_first;     /* the next element is the first of its array */
    uint64_t escaped;  /* a bit for each key that lies decoded or joined in query->text */

    /* A bit for each key that was joined from an object and could also be split in another way.
     * `parts` has those keys' parts in turn, as a struct text for each column that is asked. */
    uint64_t ambiguous;
    struct buffer parts;

    struct key_run runs[WINDOW_RUNS];
    struct text keys[IMAGE_WINDOW];
    uint64_t with_point;               /* a bit for each key that has brought its point */
    struct point points[IMAGE_WINDOW]; /* if image_takes_points */
};

/* Whether the input has this key without quotes. */
static inline bool window_key_is_bare(const struct key_window *window, size_t key)
{
    return !(window->escaped >> key & 1) && window->keys[key].data[-1] != '"';
}

/* Replaces the runs and keys by the next ones of the query's input. */
bool window_fill(struct key_window *window, struct query *query);
