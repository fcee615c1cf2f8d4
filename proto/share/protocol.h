/*
 * How the daemon shares tables with liblookup on its own host.
 *
 * The client asks POST /v1/tables/{table}/share, which passes the checks of any other request, and
 * gets the name of a unix socket and a ticket. For the ticket, the socket gives an offer with
 * read-only descriptors: the control page, then each layer. Later the client sends its counts there
 * in reports. A connection carries one message, and at most one in return.
 *
 * Both ends run on one machine, so the messages are plain structs. A change to any of them, or to
 * the page, needs a new SHARE_PROTOCOL; a client that does not know the number keeps to HTTP.
 */
#pragma once

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "proto/image/image.h"
#include "proto/limits.h"
#include "proto/query/misses.h"

enum {
    SHARE_PROTOCOL = 1,
    SHARE_SLOTS = 2046,
    SHARE_NAME_SIZE = 136,
    SHARE_VERSION_SIZE = 64,
    SHARE_SECRET_SIZE = 32, /* hex digits */
    SHARE_DESCRIPTORS = 1 + MOST_LAYERS,
};

/* Beside a socket file PATH lies PATH.share, for clients in another network namespace. */
#define SHARE_FILE_SUFFIX ".share"

/*
 * Tells a client, with no system call, whether what it was last told still holds. It reads the
 * counters before it asks, and relies on the answer for as long as they stay the same.
 */
struct share_page {
    /* A robust futex that a thread of the daemon owns, so the kernel marks it if that is killed. */
    _Atomic uint32_t owner;
    /* Moves after a change to the config, the tokens or the set of tables, and after an erasure. */
    _Atomic uint64_t rules;
    /* A table's slot moves before its swap and again after it, so it is odd in between. */
    _Atomic uint64_t swaps[SHARE_SLOTS];
};

static inline bool share_page_is_alive(const struct share_page *page)
{
    uint32_t owner = page->owner;
    return owner && !(owner & FUTEX_OWNER_DIED);
}

static inline size_t share_slot(struct text table)
{
    return digest_of(table).low % SHARE_SLOTS;
}

struct share_secret {
    char hex[SHARE_SECRET_SIZE];
};

enum share_message { SHARE_CLAIM = 1, SHARE_REPORT };

struct share_claim {
    uint64_t message;
    struct share_secret ticket;
};

struct share_layer {
    uint64_t size;
    uint64_t checksums_at; /* in its file; 0 if reads need no check */
    uint32_t salt;
    uint32_t on_disk;
};

struct share_offer {
    /* The HTTP answer has the proof too, so nobody else can pose as the daemon. */
    struct share_secret proof;
    struct share_secret receipt; /* entitles its holder to report on this table */
    char version[SHARE_VERSION_SIZE];
    struct limits limits;
    uint32_t is_serving;
    uint32_t is_segments;
    uint64_t layer_count;
    struct share_layer layers[MOST_LAYERS];
};

enum share_count { COUNT_KEYS, COUNT_MISSES, COUNT_UNREADABLE_KEYS, SHARE_COUNTS };

/* It is sent without the part of `missed` that is not in use. */
struct share_report {
    uint64_t message;
    struct share_secret receipt;
    char table[SHARE_NAME_SIZE];
    char pinned[SHARE_VERSION_SIZE]; /* the version, if it was asked for by its id */
    uint64_t counts[SHARE_COUNTS];
    struct missed_key missed[MISSED_KEYS];
};

struct share_address {
    struct sockaddr_un socket;
    socklen_t size;
};

/* These fail if the name is too long. */
static inline bool share_address_abstract(struct share_address *address, struct text name)
{
    *address = (struct share_address){
        {AF_UNIX, ""}, (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + name.size)};
    return name.size < sizeof address->socket.sun_path &&
           memcpy(address->socket.sun_path + 1, name.data, name.size);
}

static inline bool share_address_beside(struct share_address *address, const char *socket_file)
{
    *address = (struct share_address){{AF_UNIX, ""}, sizeof address->socket};
    return strlen(socket_file) + sizeof SHARE_FILE_SUFFIX <= sizeof address->socket.sun_path &&
           stpcpy(stpcpy(address->socket.sun_path, socket_file), SHARE_FILE_SUFFIX);
}
