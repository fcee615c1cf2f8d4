/* Every setting there is, and its default. config/lookupd.schema.json says the same. */
#pragma once

#include "daemon/settings/fields.h"
#include "daemon/settings/settings.h"

enum log_format { LOG_FORMAT_TEXT, LOG_FORMAT_JSON };

/* The top-level settings, and what is needed only to read them and the tables. */
struct config {
    struct settings settings;
    const char *token_file;
    const char *admin_token_file;
    enum log_format log_format;
    struct name_list include;
    struct tls_options tls;

    const char *base; /* the folder that relative paths start at */
    json_t *s3;       /* what each table's own `s3` starts from, or NULL */
    struct settings_arena arena;
    _Atomic unsigned references;
};

extern const struct config_field config_fields[];
extern const struct config_field table_fields[];
extern const struct config_field grant_fields[];
extern const struct config_field s3_fields[];
extern const struct config_field limit_fields[];

struct settings settings_defaults(void);
struct table_settings table_defaults(void);
