/* The offers that wait to be claimed, bounded in number and in age. Any thread may call these. */
#pragma once

#include <pthread.h>

#include "proto/share/protocol.h"

struct ticket {
    struct share_secret secret;
    int64_t expires_at; /* monotonic_ms(); 0 for a free entry */
    struct share_offer offer;
    int layers[MOST_LAYERS]; /* a descriptor for each of the offer's */
};

enum { MOST_TICKETS = 1024 };

/* All zeros is empty. */
struct ticket_book {
    pthread_mutex_t lock;
    size_t next;
    struct ticket tickets[MOST_TICKETS];
};

/* Takes over the descriptors. The oldest ticket gives way if there is no room. */
void tickets_add(struct ticket_book *book, const struct ticket *ticket);

/* Removes it from the book, and hands over its descriptors. */
bool tickets_take(struct ticket_book *book, const struct share_secret *secret,
                  struct ticket *taken);

void tickets_expire(struct ticket_book *book, int64_t now);

void ticket_close(struct ticket *ticket);
