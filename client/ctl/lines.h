/* Reading a filter's input as bytes or as lines, in constant memory. */
#pragma once

#include "client/ctl/verb.h"

enum { LONGEST_LINE = 64 << 20 };

struct input_line {
    struct text text; /* without its LF, but with the CR before it */
    const char *file;
    uint64_t number;
};

/* Each function returns false to end the run, once it has said why. */
struct line_handler {
    bool (*line)(void *context, const struct input_line *line);
    /* Gets a line past LONGEST_LINE in pieces, its LF included. */
    bool (*overlong)(void *context, const struct input_line *piece, bool first);
    void *context;
};

struct byte_handler {
    void (*open)(void *context, const char *file);
    /* No bytes mean the end of the file. False ends the run, once it has said why. */
    bool (*bytes)(void *context, struct text bytes);
    void *context;
};

/* Read the files, or standard input for none and for "-", and unpack gzip and zstd. */
bool files_read(char *const *files, int count, const struct byte_handler *handler);
bool lines_read(char *const *files, int count, const struct line_handler *handler);

static inline bool line_is_blank(const struct input_line *line)
{
    struct text text = text_trim(line->text);
    return text.size == 0 || text_is(text, "\r");
}
