#include "daemon/share/tickets.h"

#include <openssl/crypto.h>
#include <unistd.h>

#include "proto/timestamp.h"

enum { TICKET_MS = 5000 };

void ticket_close(struct ticket *ticket)
{
    while (ticket->offer.layer_count)
        close(ticket->layers[--ticket->offer.layer_count]);
    ticket->expires_at = 0;
}

void tickets_add(struct ticket_book *book, const struct ticket *ticket)
{
    pthread_mutex_lock(&book->lock);
    struct ticket *entry = &book->tickets[book->next++ % MOST_TICKETS];
    ticket_close(entry);
    *entry = *ticket;
    entry->expires_at = monotonic_ms() + TICKET_MS;
    pthread_mutex_unlock(&book->lock);
}

bool tickets_take(struct ticket_book *book, const struct share_secret *secret, struct ticket *taken)
{
    bool found = false;
    pthread_mutex_lock(&book->lock);
    for (size_t age = 1; age <= MOST_TICKETS && !found; age++) {
        struct ticket *ticket = &book->tickets[(book->next - age) % MOST_TICKETS];
        found = ticket->expires_at && !CRYPTO_memcmp(&ticket->secret, secret, sizeof *secret);
        if (found) {
            *taken = *ticket;
            *ticket = (struct ticket){0};
        }
    }
    pthread_mutex_unlock(&book->lock);
    return found;
}

void tickets_expire(struct ticket_book *book, int64_t now)
{
    pthread_mutex_lock(&book->lock);
    for (struct ticket *ticket = book->tickets; ticket < book->tickets + MOST_TICKETS; ticket++)
        if (ticket->expires_at && ticket->expires_at <= now)
            ticket_close(ticket);
    pthread_mutex_unlock(&book->lock);
}
