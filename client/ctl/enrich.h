/*
 * What the parts of `enrich` share. Lines gather in a batch, still lying in the input's buffer.
 * When the batch is full or the input pauses, their keys are looked up and they are written out
 * in order, with the answers spliced in. Under --then they are written to a buffer instead, from
 * which the next lookup takes them as its input.
 */
#pragma once

#include "client/ctl/event.h"
#include "client/ctl/lines.h"
#include "client/ctl/remote.h"
#include "client/ctl/timeline.h"

enum { BATCH_LINES = 2048, MAX_KEY_FIELDS = 32 };

/* The key fields come first in `fields`, then those of these that are in use. */
enum { MAX_FIELDS = MAX_KEY_FIELDS + 3 };

struct pending_event {
    struct input_line line;
    struct event_end end;  /* no brace: the line is no event, and passes through */
    struct text old_value; /* what --as and --stamp replace, if the event has them */
    struct text old_stamp;
    struct text basket;            /* the array in a multi-value key */
    size_t key_at, key_size;       /* in `keys` */
    int64_t moment;                /* with --at */
    const char *version;           /* NULL until it is answered */
    size_t answer_at, answer_size; /* in `answers` */
};

struct enrichment {
    struct ctl_remote *remote;
    struct verb_call call; /* its part of the command line */
    struct lookup_query query;
    struct lookup_fallback fallback;
    bool explode;

    struct event_field fields[MAX_FIELDS];
    size_t field_count, key_count;
    struct event_field *as, *stamp, *at;   /* the last two may be NULL */
    struct buffer as_member, stamp_member; /* ,"name": */
    json_t *status;
    const json_t *key_columns;
    struct ctl_timeline timeline;

    struct pending_event batch[BATCH_LINES];
    size_t batch_size;
    struct buffer keys, answers;
    bool has_events, has_keys; /* any so far */
    struct line_tally not_json, without_key, bad_key, empty_basket;

    struct enrichment *next;
    struct buffer *out;
    struct buffer written; /* for `next`: events, each after its struct input_line */
};

/* Appends the scanned event's key to `keys` as JSON, null if it has none. */
void enrich_key(struct enrichment *enrichment, struct pending_event *event);

/* Answers the batch. After a failure, which it reports, some events have no version. */
bool enrich_ask(struct enrichment *enrichment);

/* Gives the next lookup all that has been written for it, and has that finish its batch. */
bool enrich_pass_on(struct enrichment *enrichment);

bool enrich_write(struct enrichment *enrichment, const struct pending_event *event);
