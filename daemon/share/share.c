#include "daemon/share/share.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#include "daemon/base/control_page.h"
#include "daemon/base/log.h"
#include "daemon/share/share_socket.h"
#include "proto/timestamp.h"

#define NAME_PREFIX "lookupd-"

enum {
    RETRY_SOON_MS = 50,
    RETRY_LATER_MS = 10000,
    WARNING_INTERVAL_MS = 10 * 60 * 1000,
};

struct share {
    pthread_mutex_t lock;
    bool is_stopped;
    int64_t may_warn_at;
    struct share_socket *socket;
    struct buffer addresses; /* of struct share_address; the abstract one comes first */
    char name[sizeof NAME_PREFIX + SHARE_SECRET_SIZE];
    struct share_desk desk;
};

static bool draw_secret(struct share_secret *secret, struct error *err)
{
    struct digest random;
    char hex[DIGEST_HEX_SIZE];
    if (getentropy(&random, sizeof random) != 0)
        return error_set(err, ERROR_INTERNAL, "no random bytes: %s", strerror(errno));
    memcpy(secret->hex, digest_hex(hex, random), sizeof secret->hex);
    return true;
}

struct share *share_create(struct catalog *catalog, struct error *err)
{
    struct share *share = allocate(sizeof *share, err);
    struct share_secret name;
    if (!share || !draw_secret(&name, err) || !draw_secret(&share->desk.key, err)) {
        free(share);
        return NULL;
    }
    pthread_mutex_init(&share->lock, NULL);
    pthread_mutex_init(&share->desk.book.lock, NULL);
    share->desk.catalog = catalog;
    memcpy(stpcpy(share->name, NAME_PREFIX), name.hex, sizeof name.hex);
    struct share_address address;
    share_address_abstract(&address, text_of(share->name));
    buffer_append(&share->addresses, &address, sizeof address);
    return share;
}

void share_add_socket_file(struct share *share, const char *path)
{
    struct share_address address;
    if (share_address_beside(&address, path))
        buffer_append(&share->addresses, &address, sizeof address);
}

void share_stop(struct share *share)
{
    pthread_mutex_lock(&share->lock);
    share->is_stopped = true;
    share_socket_close(share->socket);
    share->socket = NULL;
    pthread_mutex_unlock(&share->lock);
}

void share_free(struct share *share)
{
    if (!share)
        return;
    share_stop(share);
    tickets_expire(&share->desk.book, INT64_MAX);
    buffer_free(&share->addresses);
    free(share);
}

static bool open_socket(struct share *share, struct error *err)
{
    struct share_page *page;
    pthread_mutex_lock(&share->lock);
    if (share->is_stopped)
        error_format(err, ERROR_CANCELLED, "the daemon is stopping");
    else if (!share->socket && (!share->addresses.failed || error_no_memory(err)) &&
             (page = control_page_open(&share->desk.page_fd, err)))
        share->socket =
            share_socket_open(&share->desk, page, (struct share_address *)share->addresses.data,
                              share->addresses.size / sizeof(struct share_address), err);
    bool is_open = share->socket;
    pthread_mutex_unlock(&share->lock);
    return is_open;
}

static bool fill_ticket(struct share *share, const struct query *query, struct ticket *ticket,
                        struct error *err)
{
    const struct version *version = query->version;
    struct share_offer *offer = &ticket->offer;
    if (!draw_secret(&ticket->secret, err) || !draw_secret(&offer->proof, err) ||
        !(desk_receipt(&share->desk, query->name, &offer->receipt) || error_no_memory(err)))
        return false;
    memcpy(offer->version, version->id, sizeof version->id);
    offer->limits = query->limits;
    offer->is_serving = version == versions_serving(table_versions(query->table));
    offer->is_segments = version->stack.layers[0]->kind == KIND_SEGMENTS;
    for (size_t i = 0; i < version->stack.count; i++, offer->layer_count++) {
        ticket->layers[i] = layer_lend(version->stack.layers[i], &offer->layers[i], err);
        if (ticket->layers[i] < 0)
            return false;
    }
    return true;
}

static void warn(struct share *share, const struct error *err)
{
    int64_t now = monotonic_ms();
    pthread_mutex_lock(&share->lock);
    if (now >= share->may_warn_at) {
        share->may_warn_at = now + WARNING_INTERVAL_MS;
        log_event(LEVEL_WARNING, NULL, "clients on this host keep to HTTP: %s", err->message);
    }
    pthread_mutex_unlock(&share->lock);
}

void share_answer(struct share *share, struct query *query, bool is_allowed)
{
    struct ticket ticket = {0};
    struct error err = {.code = ERROR_FORBIDDEN};
    buffer_printf(query->out, "{\"protocol\":%d,", SHARE_PROTOCOL);
    if (is_allowed && open_socket(share, &err) && fill_ticket(share, query, &ticket, &err)) {
        tickets_add(&share->desk.book, &ticket);
        buffer_printf(query->out, "\"socket\":\"%s\",\"ticket\":\"%.*s\",\"proof\":\"%.*s\"}",
                      share->name, SHARE_SECRET_SIZE, ticket.secret.hex, SHARE_SECRET_SIZE,
                      ticket.offer.proof.hex);
        return;
    }
    ticket_close(&ticket);
    bool is_passing = err.code == ERROR_TABLE_NOT_READY || err.code == ERROR_CANCELLED;
    if (!is_passing && err.code != ERROR_FORBIDDEN)
        warn(share, &err);
    buffer_printf(query->out, "\"retry_ms\":%d}", is_passing ? RETRY_SOON_MS : RETRY_LATER_MS);
}
