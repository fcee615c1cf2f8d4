/* The settings that say where a table lies and how to reach it. Unset text is NULL. */
#pragma once

#include <stdint.h>

#include "proto/digest.h"
#include "proto/names.h"

/* What is unset here comes from the standard AWS variables and files. */
struct s3_options {
    const char *endpoint;
    const char *region;
    const char *profile;
    const char *role_arn;
    const char *external_id;
    bool anonymous;
    bool requester_pays;
};

enum select_mode {
    SELECT_ALL,
    SELECT_NEWEST_FILE,
    SELECT_NEWEST_FOLDER,
    SELECT_DATED_FOLDERS, /* segment tables: every finished folder, newest first */
};

struct dated_folders {
    struct name_list folders;
    uint64_t last_folders; /* 0: all */
    const char *child_folder;
    bool numeric_only;
    bool skip_compressed;
    bool sample;
};

enum { SETTLE_DEFAULT = -1, POLL_NEVER = -1, REMOTE_POLL_MS = 30000 };

struct source_options {
    const char *url;         /* a local path is absolute; NULL for a `map` or a `text` */
    const char *inline_map;  /* JSON, as the user spelled it */
    const char *inline_text; /* a file's contents, in any text format */
    /* The digest of what source_identify gave when the table was defined, or zeros. If an AWS
     * profile is later edited to name another endpoint, the source refuses to read there. */
    struct digest identity;
    /* With `confined`, the source, each file it reads and each redirect lie under an `allowed`
     * prefix, once `..` and symlinks are resolved; else ERROR_FORBIDDEN. */
    bool confined;
    struct name_list allowed;

    enum select_mode select;
    struct dated_folders dated;
    const char *match;
    int64_t settle_ms;
    bool require_success;

    int64_t connect_timeout_ms;
    int64_t stall_timeout_ms;
    const char *ca_file;

    struct s3_options s3;

    struct pair_list headers;
    struct pair_list header_files; /* a header's name, and the file that holds its value */

    const char *query;
    const char *change_query;
    int64_t reread_after_ms; /* whatever `change_query` says; negative for never */
    const char *password_file;

    struct pair_list properties;
    struct pair_list property_files;
    uint64_t max_bad_keys; /* how many keys may have a malformed last message */
};
