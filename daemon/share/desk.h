/* What the socket's messages mean: a claim gets its offer, and a report goes into the metrics. */
#pragma once

#include "daemon/catalog/catalog.h"
#include "daemon/share/tickets.h"

struct share_desk {
    struct catalog *catalog;
    struct share_secret key; /* of the receipts */
    int page_fd;
    struct ticket_book book;
};

union share_received {
    uint64_t message;
    struct share_claim claim;
    struct share_report report;
};

/* False if it cannot be computed. */
bool desk_receipt(const struct share_desk *desk, struct text table, struct share_secret *receipt);

/* Takes any `size` bytes, and never waits for the client. */
void desk_serve(struct share_desk *desk, int client, const union share_received *received,
                size_t size);
