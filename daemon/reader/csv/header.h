/* The first lines of a CSV or TSV file, split on trial to find its delimiter and header. */
#pragma once

#include "daemon/reader/csv/split.h"

enum { CSV_DELIMITERS = 4 };

struct csv_head {
    struct input *input;
    struct window window;
    bool starved; /* an answer depended on bytes that have yet to come */
    bool failed;  /* `err` is set */
    struct error *err;

    const char *delimiters[CSV_DELIMITERS]; /* the likeliest first */
    size_t delimiter_count;
    struct csv_record record; /* the last one split */
};

/* Where the header is and how it splits. */
struct csv_choice {
    const char *line; /* NULL: there is none */
    const char *delimiter;
};

/* The start of the next line with text on it after the line at `at`, or NULL. */
const char *csv_head_next_line(struct csv_head *head, const char *at);

/* False if the record at `line` is malformed or not all there. */
bool csv_head_split(struct csv_head *head, const char *line, const char *delimiter);

/* How many fields of the last record split hold text. */
size_t csv_head_filled(const struct csv_head *head);

/* The header that the shape of the rows suggests, whatever its names. */
struct csv_choice csv_head_guess(struct csv_head *head);

/* The header that the settings ask for, or a refusal. With `header` set, its line is NULL. */
bool csv_head_choose(struct csv_head *head, struct csv_choice *choice);
