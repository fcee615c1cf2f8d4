/* The fast path for JSON: rows that have the same members and a line each go out in batches. */
#pragma once

#include "daemon/reader/json/malformed.h"
#include "daemon/reader/json/row.h"

/* Starts as zeros. */
struct json_batch {
    struct region room;
    unsigned pause; /* how many rows are to be read singly before the next attempt */
};

/* Takes such rows, if the window starts with any, and leaves it right after the last one's brace.
 * STEP_WAIT if it took none. */
enum parse_step json_batch_take(struct json_batch *state, struct json_row *row,
                                struct input_window *window, struct json_place *place,
                                struct error *err);

void json_batch_free(struct json_batch *state);
