/* What all formats' parsers share: the current file, its errors, and the calls to the sink. */
#pragma once

#include <inttypes.h>

#include "daemon/base/memory.h"
#include "daemon/reader/reader.h"

struct input {
    const struct read_options *options;
    const struct limits *limits;
    struct row_sink *sink;

    char *name;
    const struct format *format; /* NULL until it is known */
    uint64_t line;               /* of the first byte not yet consumed */
    uint64_t bad_rows;
    uint64_t not_data; /* lines passed over because they are plainly no rows, in all files */

    const char *delimiter;
    struct buffer columns_seen; /* names for a message, each ending in NUL */
    bool needs_key;
    struct region scratch; /* decoded text of one row */
    struct region places;  /* for input_drop_repeats */
};

/* Bytes to parse. A parser moves `at` past whole rows; the rest comes again with more behind it. */
struct input_window {
    const char *at;
    const char *end;
    bool last; /* the file ends at `end` */
};

/* After its step, a parser can go on, waits for more bytes, or has filled `err`. */
enum parse_step { STEP_ON, STEP_WAIT, STEP_FAILED };

static inline enum parse_step step_if(bool ok)
{
    return ok ? STEP_ON : STEP_FAILED;
}

/* The first `size` bytes. Rows are parsed within limits.row, so that cuts change no outcome. */
static inline struct input_window window_clamp(const struct input_window *window, uint64_t size)
{
    if ((uint64_t)(window->end - window->at) <= size)
        return *window;
    return (struct input_window){window->at, window->at + size, false};
}

enum { BYTE_ORDER_MARK_SIZE = 3 };

static inline bool window_take_byte_order_mark(struct input_window *window)
{
    bool marked = window->end - window->at >= BYTE_ORDER_MARK_SIZE &&
                  memcmp(window->at, "\xEF\xBB\xBF", BYTE_ORDER_MARK_SIZE) == 0;
    window->at += marked ? BYTE_ORDER_MARK_SIZE : 0;
    return marked;
}

/* Consumes the line break that the window starts with. False for a CR whose LF may yet come. */
static inline bool input_take_line_break(struct input *input, struct input_window *window)
{
    if (*window->at == '\r') {
        if (window->at + 1 == window->end && !window->last)
            return false;
        window->at += window->at + 1 < window->end && window->at[1] == '\n';
    }
    window->at++;
    input->line++;
    return true;
}

static inline bool is_line_break(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* LF, CRLF and CR count once each. */
uint64_t count_line_breaks(struct text text);

/* The first CR or LF, or `end`. */
const char *find_line_break(const char *at, const char *end);

/* Consumes the window up to `at`, which is not within a CRLF. */
void input_advance(struct input *input, struct input_window *window, const char *at);

/* Like error_set, with the file and the line in front. */
#define input_refuse(input, line, err, code, ...)                                                  \
    (error_format(err, code, __VA_ARGS__),                                                         \
     error_wrap(err, "%s line %" PRIu64, (input)->name, (uint64_t)(line)))

/* For a row that does not end within `clamped`: it waits, unless it is past limits.row. */
enum parse_step input_await_row(const struct input *input, const struct input_window *window,
                                const struct input_window *clamped, struct error *err);

/* A file that was cut short by a crash, or made at its full size and not yet filled, ends so. */
bool input_refuse_nul(const struct input *input, struct error *err);

bool input_refuse_length(const struct input *input, uint64_t line, struct error *err);
bool input_refuse_width(const struct input *input, uint64_t line, struct error *err);

static inline bool input_skip_bad_row(struct input *input, struct error *err)
{
    return read_options_skip_bad_row(input->options, &input->bad_rows, err);
}

/* Counts a malformed row, or ends the load if there are too many. */
#define input_bad_row(input, line, err, ...)                                                       \
    (input_refuse(input, line, err, ERROR_BAD_ROW, __VA_ARGS__) || input_skip_bad_row(input, err))

static inline bool input_emit(struct input *input, const struct cell *cells, size_t count,
                              struct error *err)
{
    return input->sink->row(input->sink, cells, count, input->line, err) ||
           input_skip_bad_row(input, err);
}

/* Emits rows from the current line on, and moves past them. `row` has room for one. */
bool input_emit_batch(struct input *input, const struct row_batch *batch, struct cell *row,
                      struct error *err);

/* An empty buffer over `scratch` that takes `size` bytes without moving. Never free it. */
bool input_scratch(struct input *input, size_t size, struct buffer *out, struct error *err);

/* Keeps the first cell of each column. `*conflict` is a column whose cells differ, if any does,
 * else COLUMN_IGNORED. */
bool input_drop_repeats(struct input *input, struct cell *cells, size_t *count, uint32_t *conflict,
                        struct error *err);

/* Remembers a column's name for the messages below. */
void input_note_column(struct input *input, struct text name);

enum { NAME_LIST_SIZE = 520 };

/* Names that each end in NUL, such as the columns seen: quoted, as many as fit. */
const char *names_listed(const struct buffer *names, char out[NAME_LIST_SIZE]);

static inline const char *input_columns_seen(const struct input *input, char out[NAME_LIST_SIZE])
{
    return names_listed(&input->columns_seen, out);
}

/* For a file of rows that is read without `key`. */
bool input_refuse_keyless(struct input *input, uint64_t line, struct error *err);
