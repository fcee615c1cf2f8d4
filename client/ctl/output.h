/*
 * All that lookupctl prints goes through here. On a terminal, and in messages, control characters
 * are spelled out as \u001b, so that data cannot drive the terminal.
 */
#pragma once

#include "proto/buffer.h"

/* Standard output. Append to it; main flushes what is left. */
extern struct buffer output;

/* False once anything was lost, which is reported here. */
bool output_flush(void);

/* Flushes if much has gathered. */
static inline bool output_flush_if_full(void)
{
    return (output.size < (64 << 10) && !output.failed) || output_flush();
}

bool output_close(void);

/* Appends `text` as valid UTF-8 on one line, without control characters. */
void append_printable(struct buffer *out, struct text text);

/* Appends `text`, writing those of tab, CR, LF and backslash that are in `special` as escapes. */
void append_escaped(struct buffer *out, struct text text, const char *special);

/* One line on standard error. Returns the exit status of a failure. */
int complain(const char *format, ...) PRINTF_LIKE(1, 2);

/* "lookupctl: 3 lines are not JSON, the first at FILE:7", unless the count is 0. */
struct line_tally {
    uint64_t count;
    const char *file;
    uint64_t line;
};
void tally_add(struct line_tally *tally, const char *file, uint64_t line);
void tally_report(const struct line_tally *tally, const char *noun, const char *what);

/* Keeps a count of lines on a terminal's last row while the output goes elsewhere. */
void progress_show(uint64_t lines);
