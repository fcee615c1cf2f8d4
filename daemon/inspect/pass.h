/* One reading of a source by the daemon's own build, under the settings proposed so far. */
#pragma once

#include "daemon/inspect/inspection.h"
#include "daemon/inspect/survey.h"

/* Starts as zeros. Each pass replaces what the last one found. */
struct pass {
    bool done;
    struct error failure; /* unless it is done */

    const char *format; /* of the last file, or NULL */
    struct buffer delimiter;
    bool needs_key;
    struct buffer names; /* if so, the columns that it seems to have, each ending in NUL */
    uint64_t files;
    struct skipped skipped;

    /* After a trial load. */
    uint64_t keys;
    uint64_t table_size;
};

/* With `any_key`, a missing `key` is no fault. One reference. */
struct table_settings *pass_settings(const struct inspection_request *request, json_t *definition,
                                     bool any_key, struct error *err);

/* Into the survey or, if that is NULL, into an image that is thrown away. */
void pass_run(struct pass *pass, const struct inspection_request *request,
              const struct table_settings *settings, struct survey *survey);

void pass_free(struct pass *pass);

/* A new folder in TMPDIR, to be removed and freed. */
char *scratch_folder_create(struct error *err);
