/* Finding out what a file holds by reading it several times, as the daemon would. */
#pragma once

#include "daemon/inspect/survey.h"
#include "daemon/reader/reader.h"
#include "daemon/settings/row_rules.h"

struct inspection {
    const char *path;
    struct read_options options; /* the user's */

    char *full_path;
    const char *format;
    char delimiter[QUOTED_SIZE]; /* quoted, or empty */
    bool has_rows;               /* rather than one object of key to value */
    uint64_t bad_rows;
    struct survey survey;

    /* The table that is proposed, and how a trial load of it went. */
    const char *key[2];
    struct row_rules rules;
    size_t table_size;
    struct error trial; /* ERROR_NONE if it loaded */
};

/* `path` and `options` are set, and the rest is zeros. Free `survey` and `full_path` afterwards. */
bool inspection_run(struct inspection *inspection, struct error *err);

/* Appends the findings for a person to read. */
void inspection_report(const struct inspection *inspection, struct buffer *out);
