/*
 * Finds the events in a filter's input, in the layouts that a table's JSON may have: one per line,
 * pretty-printed, with commas between them, in an array, or in an array inside a document.
 */
#pragma once

#include "client/ctl/lines.h"

/* Each function but `has_key` returns false to end the run, once it has said why. */
struct event_handler {
    /* Offers the text of one line. It clears `is_event` and does nothing if that is no object. */
    bool (*event)(void *context, const struct input_line *line, bool *is_event);
    /* A line that holds no event. A long one comes in pieces. */
    bool (*other)(void *context, const struct input_line *piece, bool starts, bool ends);
    /* This tells the events from a document around them. */
    bool (*has_key)(void *context, struct text object);
    bool (*stop)(void *context, const struct input_line *line, const char *problem);
    /* The lines so far are about to be overwritten, and the output flushed. */
    bool (*pause)(void *context);
    void *context;
};

/* `rows_at` is as a table's setting, or NULL. */
bool events_read(char *const *files, int count, const char *rows_at,
                 const struct event_handler *handler);
