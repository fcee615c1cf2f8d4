/*
 * An audience: the ids that are in all of some segments, in any of others, and in none of a third
 * list. An empty list sets no condition. It is worked out a stripe at a time, so it can pause
 * between steps and takes the same memory on any image. One thread at a time may use it.
 */
#pragma once

#include "proto/image/segments/segment_image.h"

enum audience_rule { AUDIENCE_ALL, AUDIENCE_ANY, AUDIENCE_NONE, AUDIENCE_RULES };

struct audience;

/* `image` outlives the audience. */
struct audience *audience_create(const struct segment_image *image, struct error *err);
void audience_free(struct audience *audience);

/* A segment's name is only looked up by audience_start. */
void audience_add(struct audience *audience, enum audience_rule rule, struct text segment);

/* After the last segment, and before the first step. An unknown one is ERROR_BAD_REQUEST. */
bool audience_start(struct audience *audience, struct error *err);

/* Does a few milliseconds' work. With `members`, it appends ids there, one a line. */
bool audience_step(struct audience *audience, struct buffer *members, struct error *err);

bool audience_is_done(const struct audience *audience);

/* Once it is done. */
uint64_t audience_count(const struct audience *audience);
