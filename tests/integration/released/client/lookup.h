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
 */
#ifndef LOOKUP_H
#define LOOKUP_H

#include <stdbool.h>
#include <stddef.h>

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
