/* The rules for a table with a postgresql:// source. Every build has this file. */
#include "daemon/source/scheme.h"

extern const struct source_driver postgresql_driver;

const struct source_scheme postgresql_scheme = {
    .prefixes = {"postgresql://"},
    .label = "a postgresql://",
    .alias = "postgres://",
    .own_settings = {"query", "change_query", "reread_after", "password_file"},
    .format = "json",
    .needs_key = true,
    .poll_ms = REMOTE_POLL_MS,
    .build_switch = "WITH_POSTGRESQL",
#ifdef WITH_POSTGRESQL
    .driver = &postgresql_driver,
#endif
};
