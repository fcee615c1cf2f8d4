/* What the library's files share. */
#pragma once

#include <curl/curl.h>

#include "client/lib/cells.h"
#include "client/lib/describe.h"
#include "client/lib/local/views.h"
#include "client/lib/span.h"
#include "client/lib/target.h"
#include "client/lib/unquote.h"
#include "proto/query/operation.h"

struct lookup_client {
    struct lookup_options options; /* with defaults filled in, and without its strings */
    enum lookup_status unusable;   /* what was wrong with the options */
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    struct buffer base; /* what precedes a target in a URL */
    struct buffer name; /* of the daemon, for messages */
    bool has_answered;  /* so a refused connection may be a restart, and worth retrying */
    size_t batch_keys;  /* shrinks to what the daemon takes */
    char miss_mark[17];

    char version[LOOKUP_VERSION_SIZE];
    struct error error;
    char curl_error[CURL_ERROR_SIZE];

    struct buffer url, target, body, response;
    struct buffer answers, texts; /* what the caller's values point into */
    struct buffer spare;          /* takes turns with `answers` */

    struct buffer gathered, spans; /* JSON answers on their way into cells */
    struct cell_columns cells[2];  /* these take turns too */
    unsigned turn;
    struct buffer firsts;
    struct description described;
    struct scan *scan;

    pid_t process;          /* that `multi` and its connections belong to */
    bool is_remote;         /* the daemon is probably across a network */
    bool may_share;         /* the daemon may be on this host */
    bool is_local;          /* the last answer, or the call in progress, is read in this process */
    struct buffer identity; /* the daemon and the credentials */
    struct query local;
    struct view_user user;
};

#define client_fail(client, status, ...)                                                           \
    (error_format(&(client)->error, ERROR_INTERNAL, __VA_ARGS__), (status))
#define client_no_memory(client) client_fail(client, LOOKUP_NO_MEMORY, "out of memory")
#define client_forked(client)                                                                      \
    client_fail(client, LOOKUP_BAD_REQUEST,                                                        \
                "this read began before a fork, and only the parent can go on with it")
#define client_bad_answer(client)                                                                  \
    client_fail(client, LOOKUP_BAD_ANSWER, "%s: the answer is not one that lookupd sends",         \
                (client)->name.data)

/* The status that a call must return at once, or LOOKUP_OK. */
static inline enum lookup_status client_check(const struct lookup_client *client)
{
    return client ? client->unusable : LOOKUP_NO_MEMORY;
}

/* These surround a call that reads one table. If the first fails, the second is not called. */
enum lookup_status client_enter(struct lookup_client *client, const struct lookup_query *query);
enum lookup_status client_leave(struct lookup_client *client, enum lookup_status status);

/* Between those two: takes over the counts of `local`. */
void client_count(struct lookup_client *client);

enum lookup_status client_check_cancelled(struct lookup_client *client);

/* After a fork, the client's connections are still the parent's. */
bool client_is_inherited(const struct lookup_client *client);
bool client_own_connection(struct lookup_client *client);

/* Puts into `response` what the route in `target` answers, whose work is this operation. It is a
 * GET unless `body` has data. */
enum lookup_status client_ask(struct lookup_client *client, const struct query_operation *operation,
                              struct text body);

/* A client for a second connection, which `client` must outlive. */
struct lookup_client *client_copy(const struct lookup_client *client);

void scan_end(struct lookup_client *client);

/* Reports an error of this process as if the daemon had sent it. */
enum lookup_status refusal_of(struct lookup_client *client, const struct error *err);

bool answer_member(struct text object, const char *wanted, struct scanned *value);

/* Names an HTTP error from its status and the body in `response`. */
enum lookup_status refusal_read(struct lookup_client *client, long http_status);

/* `texts` must have room for the value's JSON and a NUL, so that it does not move. */
struct lookup_value value_decode(const struct scanned *scanned, struct buffer *texts);

/* A scanner for answers, whose nesting the daemon's own limit has bounded. */
static inline struct scanner answer_scanner(struct text json)
{
    struct scanner scanner = scanner_over(json);
    scanner.max_nesting *= 4;
    return scanner;
}
