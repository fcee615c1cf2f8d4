/* A request whose answer is read only as fast as its caller asks for it. */
#pragma once

#include "client/lib/client.h"

struct send_attempt {
    struct lookup_client *client;
    const struct lookup_request *request;
    bool pulls;       /* the two calls below return as soon as the sink has had bytes */
    bool in_progress; /* then more of the answer is to come */

    /* The rest is private to send.c. */
    int64_t heard_at;
    uint64_t streamed; /* bytes that the sink has had; after one the request cannot be retried */
    enum lookup_status stopped;
};

/* With retries. */
enum lookup_status send_begin(struct send_attempt *attempt);
enum lookup_status send_continue(struct send_attempt *attempt);
void send_abandon(struct send_attempt *attempt);
