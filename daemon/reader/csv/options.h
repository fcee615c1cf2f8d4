/* The settings of delimited text: their check, and what follows from them. */
#pragma once

#include "daemon/reader/reader.h"

/* Checks `comment`, `escape` and `types`: ERROR_BAD_CONFIG. */
bool text_options_check(const struct read_options *options, struct error *err);

/* What `comment` says starts a comment line. Empty if it is false or not set. */
static inline struct text comment_mark(const struct read_options *options)
{
    return options->comment && strcmp(options->comment, "false") != 0 ? text_of(options->comment)
                                                                      : TEXT("");
}

static inline bool is_declared_comment(const struct read_options *options, struct text line)
{
    return comment_mark(options).size && text_starts_with(line, options->comment);
}
