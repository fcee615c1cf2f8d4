/* The library's end of the protocol in proto/share/protocol.h. */
#pragma once

#include "client/lookup.h"
#include "proto/share/protocol.h"

struct received_offer {
    struct share_offer offer;
    struct share_address address; /* where it came from */
    int descriptors[SHARE_DESCRIPTORS];
    size_t descriptor_count; /* 0: there is no offer */
    int retry_ms;            /* then: for how long it is no use to ask again */
};

/* Asks for the query's version. A status other than LOOKUP_OK is that of the HTTP request. Without
 * `patience` it makes one brief attempt. */
enum lookup_status offer_fetch(struct lookup_client *client, const struct lookup_query *query,
                               bool patience, struct received_offer *received);

void offer_close(struct received_offer *received);

/* Sends the first `size` bytes, and waits a little for the daemon to have read them. */
void report_send(const struct share_address *address, const void *report, size_t size);
