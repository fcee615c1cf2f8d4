/* Downloads one body in as many requests as it takes: retries, redirects and resumption. */
#pragma once

#include "daemon/source/web/reply.h"

enum reply_verdict {
    VERDICT_FAIL,
    VERDICT_RETRY,     /* after a pause */
    VERDICT_ASK_AGAIN, /* at once: the next request will be a different one */
};

struct download;

/* A server's Retry-After, which outlasts the fetch. All zeros is none. */
struct retry_after {
    int64_t until; /* monotonic */
    struct error cause;
};

/* What differs between kinds of server. It is a member of that kind's own struct. */
struct remote {
    /* Writes the next request. */
    bool (*prepare)(struct download *download, struct web_request *request, struct error *err);
    /* For a reply that is no success, whose body is in `reply`. It always fills `err`. */
    enum reply_verdict (*judge)(struct download *download, struct error *err);
    struct web_route route;
    bool no_retries;
    struct retry_after *pause; /* or NULL */
    uint64_t fetched_size;     /* by this fetch; the more, the longer it keeps trying */
};

enum download_state { DOWNLOAD_RUNNING, DOWNLOAD_DONE, DOWNLOAD_NOT_MODIFIED, DOWNLOAD_FAILED };

/* How the server is asked whether the known version still stands. */
enum download_probe { PROBE_CONDITION, PROBE_HEAD, PROBE_NONE };

struct download {
    struct remote *remote;
    const void *subject; /* tells `prepare` what to ask for */
    /* Optional: the version at this URL that need not be sent again, or NULL. */
    const struct validators *(*known_at)(struct download *download, struct buffer *url);
    /* The body begins; a second call starts it over. Without these two it goes to `reply`. */
    bool (*on_start)(struct download *download, struct error *err);
    bool (*on_bytes)(struct download *download, struct text bytes, struct error *err);
    bool keeps_size;   /* the bytes must be as many as are stored, so they cannot be inflated */
    bool may_be_empty; /* a 204 is success */

    enum download_state state;
    struct error error;
    long status; /* of the last reply, or 0 */
    struct validators found;
    bool trusted; /* the body cannot change and keep its validators */
    bool is_page;
    struct buffer next; /* the link to the next page, ending in NUL; or empty */
    struct buffer reply;
    struct transfer transfer;

    const struct validators *known;
    enum download_probe probe;
    struct decompressor *inflater; /* for Content-Encoding: deflate */
    uint64_t received;
    uint64_t position; /* of the current exchange in the body */
    bool resuming;
    bool unconfirmed; /* the body had no length, so a second download must confirm it */
    unsigned failures;
    unsigned repeats;
    int64_t retry_at;
};

/* Call it before and after each step of the session, for as long as the download is running. */
void download_advance(struct download *download, struct web_session *session);

/* Runs it to its end, alone. True when done or not modified. */
bool download_run(struct download *download, const atomic_bool *cancelled, struct error *err);

/* Also stops the download if it is running. */
void download_free(struct download *download);

/* Whether a server that sent this status may do better in a moment. */
bool status_is_transient(long status);
