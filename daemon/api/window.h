/*
 * A batch's body, scanned in place a window at a time, so that the table can overlap the cache
 * misses of many keys. A window reaches across nested arrays. It is a list of runs: the text that
 * the answer has before the run, then keys whose answers have only commas between them.
 *
 *     body     [["a","b"],null,"c"]
 *     runs     [[ a b      ],null, c      ] (no key)
 */
#pragma once

#include "daemon/api/keys.h"

enum { LEAD_SIZE = 8, WINDOW_RUNS = 2 * IMAGE_WINDOW };

struct run {
    char lead[LEAD_SIZE];
    uint32_t lead_size;
    uint32_t key_count;
};

/* All zeros to begin with. */
struct window {
    size_t run_count;
    size_t key_count;
    /* If so, this object follows the last run. Such a key ends its window. */
    bool has_key_by_column;
    struct scanned key_by_column;
    bool may_respell; /* some key may be a bare number like 5.0 or 005, whose value is spelled 5 */
    uint64_t depth;   /* 0 once the body has ended */

    struct scanner scanner;
    uint64_t elements; /* keys and nulls so far */
    bool at_first;     /* of an array's elements */
    uint64_t escaped;  /* a bit for each key that lies decoded in call->text */

    struct run runs[WINDOW_RUNS];
    struct text keys[IMAGE_WINDOW];
};

/* Whether the body has this key without quotes. */
static inline bool window_key_is_bare(const struct window *window, size_t key)
{
    return !(window->escaped >> key & 1) && window->keys[key].data[-1] != '"';
}

/* Replaces the runs and keys by the next ones of the call's body. Fails with `call->err` set. */
bool window_fill(struct window *window, struct call *call);
