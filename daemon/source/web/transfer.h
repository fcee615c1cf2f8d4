/* Single HTTP exchanges over libcurl, several at a time on the calling thread. */
#pragma once

#include <curl/curl.h>
#include <stdatomic.h>

#include "daemon/source/options.h"

bool web_start(struct error *err);
void web_stop(void);

enum { WEB_MAX_TRANSFERS = 8 };

/* A set of open connections, which one thread uses from acquiring to releasing it. */
struct web_session;
struct web_session *web_session_acquire(const atomic_bool *cancelled, struct error *err);
/* Its transfers must have been cleared. `session` may be NULL. */
void web_session_release(struct web_session *session);

/* Waits a moment for the network and moves every transfer on. Fails if cancelled. */
bool web_session_step(struct web_session *session, struct error *err);

/* How to reach a server. */
struct web_route {
    int64_t connect_timeout_ms;
    int64_t stall_timeout_ms;
    const char *ca_file;
    bool direct;        /* never through a proxy */
    const char *advice; /* for when the server does not answer at all, or NULL */
};

struct web_route web_route_of(const struct source_options *options);

/* All zeros is an empty GET. */
struct web_request {
    struct buffer url; /* sent as it stands */
    const char *method;
    struct text body; /* borrowed; makes it a POST, unless it has another method */
    struct curl_slist *headers;
    bool failed; /* out of memory */
};

/* False for a name or value that would not stay one header. The message leaves out the value. */
bool web_header_check(const char *name, const char *value, struct error *err);
void web_request_add_header(struct web_request *request, const char *name, const char *value);

struct transfer {
    struct web_request request;
    /* Called once, when the reply's head is complete, then for each piece of its body. False ends
     * the transfer as `stopped`. */
    bool (*on_head)(struct transfer *transfer);
    bool (*on_body)(struct transfer *transfer, struct text bytes);

    long status; /* 0 until the head has come */
    bool ended;
    bool stopped;
    CURLcode result;
    char cause[CURL_ERROR_SIZE]; /* of a bad result */

    struct web_session *session;
    CURL *easy;
    int64_t stall_timeout_ms;
    int64_t stalled_ms;    /* since the last progress */
    uint64_t stalled_size; /* what has come or gone since then */
    curl_off_t sent;
};

/* Sends `request`. The transfer stays where it is until it is cleared. */
bool transfer_start(struct transfer *transfer, struct web_session *session,
                    const struct web_route *route, struct error *err);

/* A header of the reply, or NULL. It lasts until the transfer is cleared. */
const char *transfer_header(const struct transfer *transfer, const char *name);
/* The same for one that may be repeated, counted from 0. */
const char *transfer_nth_header(const struct transfer *transfer, const char *name, size_t index);
/* The same for a date, in milliseconds; or 0. */
int64_t transfer_date(const struct transfer *transfer, const char *name);

/* Stops the transfer if it is running, frees what it holds and leaves all zeros. */
void transfer_clear(struct transfer *transfer);
