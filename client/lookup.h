/*
 * liblookup, the C client of lookupd. Link with -llookup.
 *
 *     struct lookup_client *client = lookup_open(&(struct lookup_options){0});
 *     struct lookup_query skus = {.table = "eshop_sku"};
 *     struct lookup_text keys[] = {{"0001", 4}, {"0002", 4}};
 *     struct lookup_value values[2];
 *
 *     if (lookup_pin(client, &skus) || lookup_batch(client, &skus, keys, 2, values))
 *         fprintf(stderr, "%s\n", lookup_error(client));
 *     else
 *         puts(values[0].found ? values[0].text.data : "no such SKU");
 *     lookup_close(client);
 *
 * A miss is an answer: LOOKUP_OK, with `found` false. Any other status means that nothing is known.
 * A client keeps its connection between calls, and belongs to one thread at a time. It owns what
 * a call hands back, until its next call. Text is UTF-8. A field left zero takes its default.
 *
 * With a daemon on the same host, tables are mapped and read in the caller's process. The answers
 * are the same as over HTTP. Clients share the mappings, which last until the last one is closed.
 */
#ifndef LOOKUP_H
#define LOOKUP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum lookup_status {
    LOOKUP_OK,
    LOOKUP_BAD_REQUEST,  /* a wrong option, column or key */
    LOOKUP_DENIED,       /* the token is missing or wrong */
    LOOKUP_NO_TABLE,     /* the daemon has no table of that name */
    LOOKUP_VERSION_GONE, /* the daemon does not have that version or moment */
    LOOKUP_TOO_LARGE,    /* past one of the daemon's limits */
    LOOKUP_UNAVAILABLE,  /* still loading or overloaded after the retries */
    LOOKUP_UNREACHABLE,  /* no connection, or a broken one */
    LOOKUP_TIMED_OUT,
    LOOKUP_CANCELLED,
    LOOKUP_BAD_ANSWER, /* what came back was not what lookupd sends */
    LOOKUP_NO_MEMORY,
};

#define LOOKUP_DEFAULT_URL "http://127.0.0.1:7070"

struct lookup_options {
    const char *url;        /* http://, https:// or unix:PATH; never through a proxy */
    const char *token;      /* the bearer token, or */
    const char *token_file; /* the file that holds it */
    int timeout_ms;         /* 30000: how long the daemon may stay silent; negative for ever */
    int retry_ms;           /* 10000: how long to retry a 503 or a restart; negative for never */
    bool (*cancelled)(void *context); /* asked at least every 100 ms while a call waits */
    void *context;
};

struct lookup_text {
    const char *data;
    size_t size;
};

enum { LOOKUP_VERSION_SIZE = 64 };

struct lookup_query {
    const char *table;
    const char *column;                /* the table's `value`, else the whole row */
    const char *as_of;                 /* RFC 3339: the version that was served at that moment */
    char version[LOOKUP_VERSION_SIZE]; /* empty: whichever is being served */
};

struct lookup_value {
    bool found;
    struct lookup_text text; /* a string's text, another value's JSON; ends in NUL. NULL for null */
    struct lookup_text json; /* as the daemon sent it; `null` for a miss */
};

/* Connects on first use, which also reports bad options. Without memory it gives NULL, for which
 * every call answers LOOKUP_NO_MEMORY. */
struct lookup_client *lookup_open(const struct lookup_options *options);
void lookup_close(struct lookup_client *client);

/* For an https:// URL. Each names a file in PEM, or is NULL or empty. */
struct lookup_tls {
    const char *ca_file;          /* the certificates to trust, in place of the system's */
    const char *certificate_file; /* the client's own, for a daemon that asks for one */
    const char *key_file;         /* its key, unless that is in the same file */
};

/* Call it right after lookup_open. If it fails, so does every later call. */
enum lookup_status lookup_use_tls(struct lookup_client *client, const struct lookup_tls *tls);

/* Why the last call failed. */
const char *lookup_error(const struct lookup_client *client);

/* The version that gave the last answer. */
const char *lookup_version(const struct lookup_client *client);

/* Fills in `query->version`. From then on the query gets that version or fails, on any daemon. */
enum lookup_status lookup_pin(struct lookup_client *client, struct lookup_query *query);

enum lookup_status lookup_get(struct lookup_client *client, const struct lookup_query *query,
                              const char *key, struct lookup_value *value);

/* Any number of keys, from one version, in requests that fit the daemon's limits. */
enum lookup_status lookup_batch(struct lookup_client *client, const struct lookup_query *query,
                                const struct lookup_text *keys, size_t count,
                                struct lookup_value *values);

/* What a miss gives in place of null: one of the two. */
struct lookup_fallback {
    const char *text;
    bool key;
};

/* The same in JSON, for multi-value keys (arrays) and composite keys (objects). `fallback` may be
 * NULL. */
enum lookup_status lookup_batch_json(struct lookup_client *client, const struct lookup_query *query,
                                     const struct lookup_fallback *fallback,
                                     const struct lookup_text *keys, size_t count,
                                     struct lookup_text *answers);

/* Streams the whole table. `visit` returns false to cancel, and must not use the client. */
typedef bool lookup_visitor(void *context, struct lookup_text key,
                            const struct lookup_value *value);
enum lookup_status lookup_rows(struct lookup_client *client, const struct lookup_query *query,
                               lookup_visitor *visit, void *context);

/* Whether the last answer was read in this process, and not over HTTP. */
bool lookup_is_local(const struct lookup_client *client);

enum lookup_type {
    LOOKUP_MISSING, /* no such key */
    LOOKUP_NULL,    /* a null key, a null cell, or a column that the row lacks */
    LOOKUP_STRING,
    LOOKUP_NUMBER,
    LOOKUP_BOOLEAN,
    LOOKUP_JSON, /* an array or an object */
};

/* A column of keys: either `texts` or `integers`. */
struct lookup_keys {
    size_t count;
    const struct lookup_text *texts; /* NULL in `data` is a null key */
    const int64_t *integers;
    const bool *is_null; /* optional, beside `integers` */
    const struct lookup_text
        *at; /* optional: a point for each key, for a table with `key` and `range` */
};

/* A column of results, laid out as Arrow's large strings. Cell i is data[offsets[i]..offsets[i+1]]:
 * a string's text, another value's JSON, or nothing. */
struct lookup_cells {
    const uint8_t *types; /* enum lookup_type */
    const int64_t *offsets;
    const char *data;
};

/* The fastest way for an engine. Finds each key once, and fills one `cells` for each of `columns`;
 * with none, one for what `query` asks. */
enum lookup_status lookup_vector(struct lookup_client *client, const struct lookup_query *query,
                                 const struct lookup_keys *keys, const char *const *columns,
                                 size_t column_count, struct lookup_cells *cells);

/* The keys that have each value. Those of value i are cells firsts[i] up to firsts[i + 1]. */
enum lookup_status lookup_reverse(struct lookup_client *client, const struct lookup_query *query,
                                  const struct lookup_keys *values, const int64_t **firsts,
                                  struct lookup_cells *keys);

/* The narrowest type that holds all of a column's values exactly. */
enum lookup_column_type {
    LOOKUP_AS_TEXT,
    LOOKUP_AS_INT64,
    LOOKUP_AS_DOUBLE,
    LOOKUP_AS_BOOLEAN,
    LOOKUP_AS_JSON
};

/* It lasts until the client's next lookup_describe. */
struct lookup_shape {
    uint64_t rows;
    size_t column_count;
    size_t key_count;    /* the key columns come first */
    size_t value_column; /* or column_count, if a lookup gives the row */
    const char *const *names;
    const enum lookup_column_type
        *types; /* only if asked for: they take a pass over a version, once */
};

enum lookup_status lookup_describe(struct lookup_client *client, const struct lookup_query *query,
                                   bool with_types, struct lookup_shape *shape);

/* Reads a whole version in pieces, for engines that pull their rows. A client has one scan at a
 * time. Each lookup_scan_next fills one `cells` for each of `columns` with up to `most` rows;
 * `*count` is 0 at the end. A `most` of 0 ends the scan early. */
enum lookup_status lookup_scan(struct lookup_client *client, const struct lookup_query *query,
                               const char *const *columns, size_t column_count);
enum lookup_status lookup_scan_next(struct lookup_client *client, size_t most,
                                    struct lookup_cells *cells, size_t *count);

/* Any other route. */
struct lookup_request {
    const char *method; /* GET */
    const char *target; /* path and query, percent-encoded */
    struct lookup_text body;
    bool (*sink)(void *context, struct lookup_text bytes); /* streams a 2xx body; false cancels */
    void *context;
};

/* `answer` gets the body that no sink took, also that of an error. It may be NULL. */
enum lookup_status lookup_send(struct lookup_client *client, const struct lookup_request *request,
                               struct lookup_text *answer);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
