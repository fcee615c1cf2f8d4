/* The config, checked and with every default filled in. Immutable once read, so for any thread. */
#pragma once

#include "daemon/base/layer.h"
#include "daemon/base/tls_context.h"
#include "daemon/reader/reader.h"
#include "daemon/settings/grant.h"
#include "daemon/settings/row_rules.h"
#include "daemon/settings/segment_options.h"
#include "daemon/source/options.h"
#include "proto/digest.h"
#include "proto/limits.h"

/* Where a table's serving version lies. */
enum residence { RESIDENCE_MEMORY, RESIDENCE_DISK };

enum { MAX_TABLE_NAME = 128 };

/* Digests of parts of a table's settings. Each says what stays valid for as long as it is equal. */
struct settings_digests {
    struct digest lineage; /* the source and the key: pins and guards apply. Zeros: unknown */
    struct digest binding; /* also which bytes, and their shape: a snapshot may serve */
    struct digest shape;   /* how bytes become a table; part of a segment table's version id */
    struct digest reading; /* the shape, the allowances and the release: no file is read again */
    struct digest whole;   /* all settings */
    struct digest format_1_binding; /* what a ledger of format 1 holds for these settings */
};

/* Reference-counted and self-contained, so a load may outlive the config that started it. */
struct table_settings {
    const char *name;        /* any UTF-8 without control characters or a slash; not "." or ".." */
    const char *description; /* or NULL */
    enum image_kind kind;
    enum residence residence; /* `serve_from`; always the disk for a segment table */
    struct source_options source;
    struct read_options read;
    struct row_rules rules;
    struct segment_options segments;
    struct limits limits;

    int64_t poll_ms;
    int64_t max_age_ms; /* 0: none */
    int64_t history_ms;
    double max_shrink;
    uint64_t min_rows;
    bool required;
    const char *publish; /* the place to which its versions are written, or NULL */
    const char *follow;  /* the place from which they come, or NULL */
    int64_t publish_grace_ms;

    struct settings_digests digests;
};

struct settings {
    struct name_list listen;
    bool listen_is_default;
    SSL_CTX *tls; /* or NULL */
    bool checks_client_certificates;
    uint64_t threads;
    const char *state_dir; /* NULL if there is no home to default to */
    bool state_dir_is_default;
    struct grant_list grants;
    bool public;
    bool share_tables;
    bool json_logs;
    struct name_list allow_sources;
    uint64_t history_bytes;
    int64_t drain_timeout_ms;
    struct s3_options s3;
    struct limits limits;
    struct table_settings **tables;
    size_t table_count;
};

/* The command line. Unset text is NULL. */
struct invocation {
    const char *config_path;
    struct name_list listen;
    const char *state_dir;
    const char *threads;
    const char *log_format;
    /* One table, in place of a config file. */
    const char *source;
    const char *name;
    struct name_list key;
    const char *value;

    /* May be NULL. Of several mistakes, the error is the last, and this is told of the others. */
    void (*report_earlier)(const struct error *mistake);
};

/* Reads the config and the files that it names. Failures are ERROR_BAD_CONFIG. One reference. */
struct settings *settings_load(const struct invocation *invocation, struct error *err);
struct settings *settings_hold(struct settings *settings);
void settings_release(struct settings *settings);

/* Those of `model`, but with other tables and another state directory, and with nobody to serve. */
struct settings *settings_for_trial(const struct settings *model, struct table_settings **tables,
                                    size_t count, const char *state_dir, struct error *err);

/* What a table's `source` comes to: a relative path is made absolute. To be freed. */
char *settings_locate_source(const struct settings *settings, const char *source,
                             struct error *err);

/* Whether a socket that other machines can reach would give any of them the tables unasked. */
bool settings_leave_exposed(const struct settings *settings, bool over_tls);

/* A table defined over HTTP, confined to `allow_sources`: ERROR_BAD_REQUEST or ERROR_FORBIDDEN. */
struct table_settings *table_settings_from_request(const struct settings *settings,
                                                   const char *name, struct text definition,
                                                   struct error *err);
struct table_settings *table_settings_hold(struct table_settings *table);
void table_settings_release(struct table_settings *table);
