/*
 * Connections must not use up the process's descriptors, and those that sit idle must not lock new
 * clients out. So the limit is divided:
 *
 *   | regular connections          | overflow | left to sources and the state directory |
 *
 * An overflow connection gets its answers and is then closed. When that share is full too,
 * accepting pauses, and the overflow connections that are sending nothing are closed.
 */
#include "daemon/http/acceptor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "daemon/base/log.h"

enum {
    ACCEPTS_PER_TURN = 8,
    MOST_LEFT_TO_OTHERS = 1024,
    MOST_OVERFLOW = 256,
    PAUSE_MS = 10,
    WARNING_INTERVAL_MS = 60000,
};

struct watched_listener {
    uv_poll_t poll;
    struct listener *listener;
    struct acceptor *acceptor;
};

struct acceptor {
    struct event_loop **loops;
    unsigned loop_count;
    unsigned last_chosen;
    uint64_t open_at_start;
    uint64_t quiet_until;
    uv_timer_t pause;
    atomic_bool stopped;
    size_t watched_count;
    struct watched_listener watched[];
};

struct descriptor_shares {
    uint64_t limit;
    uint64_t regular;
    uint64_t overflow;
};

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The limit is read each time, since prlimit can change the limit of a running process. */
static struct descriptor_shares current_shares(const struct acceptor *acceptor)
{
    struct rlimit limit = {.rlim_cur = INT_MAX};
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t spare = limit.rlim_cur - least(acceptor->open_at_start, limit.rlim_cur);
    spare -= least(spare / 4, MOST_LEFT_TO_OTHERS);
    uint64_t overflow = least(spare / 4, MOST_OVERFLOW);
    return (struct descriptor_shares){limit.rlim_cur, spare - overflow, overflow ? overflow : 1};
}

/* The loop with the fewest connections; loops with equally few take turns. */
static unsigned choose_loop(const struct acceptor *acceptor, uint64_t *total)
{
    unsigned chosen = 0;
    unsigned fewest = UINT_MAX;
    *total = 0;
    for (unsigned i = 1; i <= acceptor->loop_count; i++) {
        unsigned number = (acceptor->last_chosen + i) % acceptor->loop_count;
        unsigned count = acceptor->loops[number]->connection_count;
        *total += count;
        if (count < fewest) {
            fewest = count;
            chosen = number;
        }
    }
    return chosen;
}

static void warn_of_shortage(struct acceptor *acceptor, struct descriptor_shares shares)
{
    uint64_t now = uv_now(acceptor->pause.loop);
    if (now < acceptor->quiet_until)
        return;
    acceptor->quiet_until = now + WARNING_INTERVAL_MS;
    log_event(LEVEL_WARNING, NULL,
              "short of file descriptors, so new connections are not kept alive; raise the limit "
              "of %" PRIu64 " (ulimit -n, LimitNOFILE=)",
              shares.limit);
}

/* False if there is no room for a connection that may be waiting. */
static bool accept_some(struct watched_listener *watched, unsigned most)
{
    struct acceptor *acceptor = watched->acceptor;
    struct descriptor_shares shares = current_shares(acceptor);
    while (most-- > 0) {
        uint64_t total;
        unsigned chosen = choose_loop(acceptor, &total);
        if (total >= shares.regular + shares.overflow)
            return false;
        int fd = accept4(watched->listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && errno == ECONNABORTED)
            continue;
        if (fd < 0 && errno == EAGAIN)
            return true;
        if (fd < 0 ? errno == EMFILE || errno == ENFILE : total >= shares.regular)
            warn_of_shortage(acceptor, shares);
        if (fd < 0)
            return false;
        if (watched->listener->over_tcp)
            setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        acceptor->last_chosen = chosen;
        loop_adopt(acceptor->loops[chosen], fd, watched->listener, total >= shares.regular);
    }
    return true;
}

static void on_pending_connection(uv_poll_t *poll, int status, int events);

static void start_accepting(uv_timer_t *pause)
{
    struct acceptor *acceptor = CONTAINER_OF(pause, struct acceptor, pause);
    for (size_t i = 0; i < acceptor->watched_count; i++)
        uv_poll_start(&acceptor->watched[i].poll, UV_READABLE, on_pending_connection);
}

static void on_pending_connection(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct watched_listener *watched = CONTAINER_OF(poll, struct watched_listener, poll);
    struct acceptor *acceptor = watched->acceptor;
    if (status == 0 && accept_some(watched, ACCEPTS_PER_TURN))
        return;
    uv_poll_stop(poll);
    uv_timer_start(&acceptor->pause, start_accepting, PAUSE_MS, 0);
    for (unsigned i = 0; i < acceptor->loop_count; i++)
        loop_signal(acceptor->loops[i], LOOP_EVICT);
}

bool acceptor_start(struct listeners *listeners, struct event_loop **loops, unsigned count,
                    struct error *err)
{
    struct acceptor *acceptor =
        calloc(1, sizeof *acceptor + listeners->count * sizeof(struct watched_listener));
    if (!acceptor)
        return error_no_memory(err);
    acceptor->loops = loops;
    acceptor->loop_count = count;
    /* Descriptors are numbered from 0, so the newest one tells roughly how many are open. */
    acceptor->open_at_start = (uint64_t)loops[count - 1]->wakeup_fd + 1;
    uv_timer_init(&loops[0]->uv, &acceptor->pause);
    loops[0]->acceptor = acceptor;
    for (; acceptor->watched_count < listeners->count; acceptor->watched_count++) {
        struct listener *listener = &listeners->each[acceptor->watched_count];
        struct watched_listener *watched = &acceptor->watched[acceptor->watched_count];
        *watched = (struct watched_listener){.listener = listener, .acceptor = acceptor};
        int failure = uv_poll_init(&loops[0]->uv, &watched->poll, listener->fd);
        if (failure)
            return error_set(err, ERROR_INTERNAL, "cannot watch %s: %s", listener->address,
                             uv_strerror(failure));
    }
    start_accepting(&acceptor->pause);
    return true;
}

void acceptor_stop(struct acceptor *acceptor)
{
    if (acceptor->stopped)
        return;
    uv_timer_stop(&acceptor->pause);
    for (size_t i = 0; i < acceptor->watched_count; i++) {
        struct watched_listener *watched = &acceptor->watched[i];
        /* Clients in the backlog of an inherited socket are left for the next daemon. */
        if (!watched->listener->inherited)
            accept_some(watched, SOMAXCONN);
        uv_close((uv_handle_t *)&watched->poll, NULL);
        listener_close(watched->listener);
    }
    acceptor->stopped = true;
}

bool acceptor_has_stopped(const struct acceptor *acceptor)
{
    return acceptor->stopped;
}
