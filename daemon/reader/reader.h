/*
 * Turns the decompressed bytes of a table's files, or a stream's messages, into rows for a sink. A
 * reader belongs to one build, is used by one thread at a time, and calls the sink on that thread.
 */
#pragma once

#include "daemon/base/file_layout.h"
#include "daemon/base/row.h"
#include "proto/limits.h"
#include "proto/names.h"

enum escape_style { ESCAPE_UNSET, ESCAPE_NONE, ESCAPE_BACKSLASH };

struct read_options {
    const char *format;    /* NULL: by extension, else by first byte */
    const char *delimiter; /* NULL: detected */
    const char *encoding;  /* NULL: UTF-8 */
    struct name_list header;
    struct name_list key; /* empty: each file is one JSON object of key to value */
    const char *value;    /* or NULL */
    uint64_t max_bad_rows;

    uint64_t skip_lines; /* dropped from the start of each CSV or TSV file */
    bool quoting;        /* false: a quote is text wherever it stands */
    bool ragged_rows;    /* missing cells are absent and extra ones ignored */
    bool merges;         /* a column that a message leaves out keeps its value */
    /* From 1, or 0. If either is set, the first row is the header unless `header` is given, and
     * the column at that place goes under the name in `key` or `value`. */
    uint64_t key_position;
    uint64_t value_position;
    const char *key_separator; /* joins the parts of a message's key */
    size_t range_parts;        /* the last of `key`, which are the ends of a range */

    const char *sheet;    /* NULL: the one visible sheet that has the key column */
    const char *rows_at;  /* NULL: the one array of objects that have the key column */
    const char *comment;  /* NULL if it is not set, and "false" for none */
    uint64_t skip_footer; /* lines dropped from the end of each file */
    struct pair_list types;
    enum escape_style escape;
    bool quoting_given;    /* so no quoted cell is doubted */
    bool skip_lines_given; /* so no second header is looked for */

    /* Of the row rules, what a reader must know too. */
    struct name_list columns;
    struct name_list null_values;
    const char *delete_column;
};

/* Refuses an unknown format or encoding, or a delimiter that cannot work: ERROR_BAD_CONFIG. */
bool read_options_check(const struct read_options *options, struct error *err);

/* After a failure: if it is ERROR_BAD_ROW, counts it, and is true while `max_bad_rows` allows. */
bool read_options_skip_bad_row(const struct read_options *options, uint64_t *bad_rows,
                               struct error *err);

#define NOT_UTF8_ADVICE                                                                            \
    "the text is not UTF-8; save the file as UTF-8, or set `encoding`, such as \"windows-1252\""

struct reader;

/* The arguments outlive the reader. */
struct reader *reader_create(const struct read_options *options, const struct limits *limits,
                             struct row_sink *sink, struct error *err);

/* The load that a reader is part of. Without one, it spools in memory and cannot be cancelled. */
struct reader_host {
    const char *spool_folder; /* NULL: memory */
    /* Optional. Hears of work that reader_feed does not show, and fails to end the load. */
    bool (*advance)(struct reader_host *host, uint64_t bytes, uint64_t lines, struct error *err);

    const char *match; /* the setting, for the files in an archive; or NULL */
    bool (*fits_match)(const char *match, const char *name, bool *fits, struct error *err);

    /* Of the current file. */
    _Atomic uint64_t stored_size;      /* so far, before any inflating */
    const struct pair_list *partition; /* as JSON text; NULL: as the folders in its name say */
    const struct file_layout *layout;  /* if it is part of a Delta table */
    bool is_in_place;                  /* nothing is fed: it is read from `fd` when it is closed */
    int fd;

    uint64_t not_data; /* the reader's count of lines and files that are plainly no rows */
};

/* Before the first file. The host outlives the reader. */
void reader_set_host(struct reader *reader, struct reader_host *host);

/* Whether a file that starts so is read at any offset, and so is best read in its place. */
bool reader_needs_whole(struct text start);

enum { LINE_PADDING = 16 };

/*
 * A reader for a sink that splits lines itself, whatever the files' format. Each line that is not
 * empty is a row of one cell, after which LINE_PADDING more bytes may be read. The sink must check
 * that the text is UTF-8 and skip malformed lines itself: any error that it returns ends the load.
 */
struct reader *reader_create_lines(const struct read_options *options, const struct limits *limits,
                                   struct row_sink *sink, struct error *err);

/* Errors name file, line, cause and remedy. */
bool reader_open_file(struct reader *reader, const char *name, struct error *err);
/* The bytes may be cut anywhere. */
bool reader_feed(struct reader *reader, struct text bytes, struct error *err);
bool reader_close_file(struct reader *reader, struct error *err);

/*
 * In place of reader_feed, a keyed message of a stream. The key gives the key columns. A payload
 * that is a JSON object gives the other columns, any other is the text of the value column, as
 * every payload is under format "text". NULL removes the key, and so does a malformed payload,
 * whatever `max_bad_rows` says. A message without a key has NULL in `key.data`.
 */
bool reader_message(struct reader *reader, struct text key, const struct text *payload,
                    struct message_outcome *outcome, struct error *err);

/* What the reader has found out about the last file, even if it then refused it. */
struct reader_findings {
    const char *format;    /* NULL if the file is blank or of no known format */
    const char *delimiter; /* NULL for JSON */
    bool needs_key;        /* it was refused for holding rows while `key` is empty */
    struct text columns;   /* if so, the names that it seems to have, each ending in NUL */
};

struct reader_findings reader_findings(const struct reader *reader);

/* In all files so far. */
uint64_t reader_lines(const struct reader *reader);
uint64_t reader_bad_rows(const struct reader *reader);

void reader_free(struct reader *reader);
