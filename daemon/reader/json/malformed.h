/* What lies between JSON rows, and the malformed ones: their messages, and where they end. */
#pragma once

#include "daemon/reader/input.h"
#include "proto/json_scan.h"

/* A row's surroundings, which help to find its end if it is malformed. */
struct json_place {
    char closer;      /* the bracket that ends what holds the rows, or NUL at the top */
    size_t indent;    /* of its line */
    bool shares_line; /* something stands before it on that line */
};

/* Consumes white space, commas and the byte order marks of concatenated files. */
static inline enum parse_step json_skip_gap(struct input *input, struct input_window *window,
                                            struct json_place *place)
{
    while (window->at < window->end) {
        char byte = *window->at;
        if (byte == '{')
            return STEP_ON;
        if (byte == '\n' || byte == '\r') {
            if (!input_take_line_break(input, window))
                return STEP_WAIT;
            place->indent = 0;
            place->shares_line = false;
        } else if (byte == ' ' || byte == '\t' || byte == ',') {
            place->indent += !place->shares_line;
            window->at++;
        } else if (byte == '\xEF' && window->end - window->at < BYTE_ORDER_MARK_SIZE) {
            return window->last ? STEP_ON : STEP_WAIT;
        } else if (!window_take_byte_order_mark(window)) {
            return STEP_ON;
        }
    }
    return STEP_WAIT;
}

/* Skips the row at the window's start for the scanner's problem, if `max_bad_rows` allows. */
enum parse_step json_skip_malformed(struct input *input, struct input_window *window,
                                    const struct json_place *place, const struct scanner *scanner,
                                    struct error *err);

/* Refuses the file for the scanner's problem, which is in no row. `start` is on the input's line.
 */
bool json_refuse_malformed(struct input *input, const char *start, const struct scanner *scanner,
                           struct error *err);

/* Refuses a file that ends before `closer`. */
bool json_refuse_unclosed(const struct input *input, char closer, struct error *err);
