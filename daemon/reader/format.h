/* The formats. A new one defines a `struct format`, and is listed in the table in format.c. */
#pragma once

#include "daemon/reader/whole_file.h"

struct format {
    const char *name;
    const char *extensions[4]; /* ends in NULL */

    /* For each file the reader allocates a parser of this size, as zeros. */
    size_t parser_size;
    /* Consumes what it can, and is called again after STEP_ON. The window is empty only at the end
     * of the file. A `last` window must be consumed whole. */
    enum parse_step (*step)(void *parser, struct input *input, struct input_window *window,
                            struct error *err);
    void (*clear)(void *parser); /* frees what the parser points to; may be NULL */

    /* In place of those three, for a format that reads at any offset. Its errors name the file. */
    bool (*read_whole)(struct input *input, struct whole_file *file, struct error *err);
    /* With `read_whole`: whether the first SIGNATURE_SIZE bytes, or all there are, are its own. */
    bool (*recognises)(struct text start);
};

extern const struct format format_json;
extern const struct format format_json_pairs;
extern const struct format format_csv;
extern const struct format format_tsv;
extern const struct format format_text;
extern const struct format format_parquet;
extern const struct format format_delta;
extern const struct format format_xlsx;
extern const struct format format_archive; /* no setting names it: `format` is its members' */
extern const struct format format_lines;   /* no setting names it; see reader_create_lines */

/* The format with `read_whole` that recognises these first bytes, or NULL. */
const struct format *format_for_content(struct text start);

/* By the settings, else by the file's extension, else NULL. */
const struct format *format_for_file(const struct read_options *options, const char *name);

/* For format_archive: each member goes through reader_feed between these two. */
bool reader_open_member(struct reader *reader, const char *archive, const char *member,
                        struct error *err);
bool reader_end_member(struct reader *reader, struct error *err);
bool reader_is_in_archive(const struct reader *reader);
