/*
 * A scheme is a kind of source. It states its own defaults and rules, which daemon/settings
 * applies, and has a driver that fetches. A new one needs a folder and a line in SCHEMES.
 */
#pragma once

#include "daemon/source/source.h"

struct source_driver {
    /* Of the driver's own struct, which starts with a `struct source` and is allocated zeroed. */
    size_t size;
    /* Optional. Refuses what can never work, as ERROR_BAD_CONFIG, and touches no network. */
    bool (*check)(const struct source_options *options, struct error *err);
    /* See source_identify. */
    bool (*identify)(const struct source_options *options, struct buffer *identity,
                     struct error *err);
    /* `open` and `close` are optional. `open` does no I/O; `close` is called even if it fails. */
    bool (*open)(struct source *source, struct error *err);
    enum fetch_result (*fetch)(struct source *source, struct fetch *fetch, struct error *err);
    void (*close)(struct source *source);
};

struct source_scheme {
    const char *prefixes[2];     /* how its URLs start; none for a table without a URL */
    const char *alias;           /* a further prefix, which messages do not advertise */
    const char *label;           /* stands before "source" in messages: "a kafka://" */
    const char *own_settings[4]; /* refused for a table of any other scheme */
    int64_t poll_ms;             /* the default of `poll` */
    const char *format;          /* the one that it delivers, in UTF-8; NULL if that varies */
    bool needs_key;              /* no column is the key by default */
    bool is_stream;              /* it delivers messages, of which the last for a key wins */
    bool confines_each_fetch;    /* so `allow_sources` is not checked when it is opened */

    const struct source_driver *driver; /* NULL if this build leaves it out */
    const char *build_switch;           /* the make variable that decides that */
};

// clang-format off
#define SCHEMES(X)       \
    X(inline_scheme)     \
    X(local_scheme)      \
    X(s3_scheme)         \
    X(http_scheme)       \
    X(postgresql_scheme) \
    X(kafka_scheme)
// clang-format on

#define X(scheme) extern const struct source_scheme scheme;
SCHEMES(X)
#undef X

/* `url` is NULL for an inline map. An unknown scheme gives NULL, and source_check refuses it. */
const struct source_scheme *scheme_of_url(const char *url);

/* The scheme that has this among its `own_settings`, or NULL. */
const struct source_scheme *scheme_of_setting(const char *name);
