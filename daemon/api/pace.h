/*
 * How much of a batch one step answers. A batch of ordinary size ends in its first step. A larger
 * one goes on in steps of a few tens of microseconds, between which the loop serves the others.
 */
#pragma once

#include "daemon/api/call.h"

struct pace {
    size_t keys; /* the step ends after this many */
    size_t size; /* or when the answer has this size */
};

static inline struct pace pace_of_step(const struct call *call)
{
    enum { ORDINARY_BODY = 64 << 10, LONG_KEYS = 4096, SHORT_KEYS = 2 * IMAGE_WINDOW };
    enum { LONG_SIZE = 256 << 10, SHORT_SIZE = 32 << 10 };
    bool first_of_ordinary = !call->holding && call->request->body.size <= ORDINARY_BODY;
    if (first_of_ordinary || call->task.place != PLACE_LOOP)
        return (struct pace){LONG_KEYS, call->out->size + LONG_SIZE};
    return (struct pace){SHORT_KEYS, call->out->size + SHORT_SIZE};
}

static inline bool pace_allows(struct pace pace, size_t keys, const struct buffer *out)
{
    return keys < pace.keys && out->size < pace.size && !out->failed;
}
