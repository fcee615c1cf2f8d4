/*
 * Other threads reach a loop through a lock-free list and an eventfd. uv_async would do, but a loop
 * that it wakes spins until the sender has run again, and a background worker may not run for long.
 */
#include "daemon/http/loop.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/http/acceptor.h"

static void on_idle(uv_idle_t *idle)
{
    struct event_loop *loop = CONTAINER_OF(idle, struct event_loop, idle);
    for (size_t turns = loop->ready_count; turns > 0; turns--) {
        struct connection *connection = TAILQ_FIRST(&loop->ready);
        loop_unqueue(loop, connection);
        connection_resume(connection);
    }
    buffer_pool_sweep(&loop->buffers);
    if (!loop->ready_count && !loop->buffers.retired)
        uv_idle_stop(idle);
}

void loop_queue(struct event_loop *loop, struct connection *connection)
{
    TAILQ_INSERT_TAIL(&loop->ready, connection, ready);
    loop->ready_count++;
    uv_idle_start(&loop->idle, on_idle);
}

void loop_unqueue(struct event_loop *loop, struct connection *connection)
{
    TAILQ_REMOVE(&loop->ready, connection, ready);
    loop->ready_count--;
}

void loop_schedule_sweep(struct event_loop *loop)
{
    if (loop->buffers.retired)
        uv_idle_start(&loop->idle, on_idle);
}

static struct connections *list_of(struct event_loop *loop, const struct connection *connection)
{
    return connection->is_overflow ? &loop->overflow : &loop->regular;
}

static void stop_if_empty(struct event_loop *loop)
{
    if (loop->stopping && loop->connection_count == 0)
        uv_stop(&loop->uv);
}

void loop_remove(struct event_loop *loop, struct connection *connection)
{
    TAILQ_REMOVE(list_of(loop, connection), connection, member);
    loop->connection_count--;
    stop_if_empty(loop);
}

static void open_connection(struct event_loop *loop, struct connection *connection)
{
    if (loop->stopping || uv_poll_init(&loop->uv, &connection->poll, connection->fd) != 0) {
        tls_free(connection->tls);
        close(connection->fd);
        free(connection);
        loop->connection_count--;
        return;
    }
    TAILQ_INSERT_TAIL(list_of(loop, connection), connection, member);
    connection_arrive(connection);
}

static struct tls_stream *open_tls(struct server_shared *shared, int fd)
{
    pthread_mutex_lock(&shared->tls_lock);
    struct tls_stream *tls = tls_open(shared->tls, fd);
    pthread_mutex_unlock(&shared->tls_lock);
    return tls;
}

void loop_adopt(struct event_loop *loop, int fd, const struct listener *listener, bool is_overflow)
{
    struct connection *connection = malloc(sizeof *connection);
    struct tls_stream *tls =
        connection && listener->over_tls ? open_tls(loop->buffers.shared, fd) : NULL;
    if (!connection || (listener->over_tls && !tls)) {
        free(connection);
        close(fd);
        return;
    }
    *connection = (struct connection){.tls = tls,
                                      .fd = fd,
                                      .over_tcp = listener->over_tcp,
                                      .is_overflow = is_overflow,
                                      .loop = loop};
    loop->connection_count++;
    if (loop->acceptor)
        open_connection(loop, connection);
    else
        loop_post(loop, connection);
}

void loop_post(struct event_loop *loop, struct connection *connection)
{
    struct connection *earlier = loop->inbox;
    do
        connection->next_in_inbox = earlier;
    while (!atomic_compare_exchange_weak(&loop->inbox, &earlier, connection));
    if (!earlier)
        eventfd_write(loop->wakeup_fd, 1);
}

void loop_signal(struct event_loop *loop, enum loop_signal what)
{
    loop->signals |= what;
    eventfd_write(loop->wakeup_fd, 1);
}

/* `visit` may close the connection. */
static void visit_each(struct connections *list, void (*visit)(struct connection *connection))
{
    for (struct connection *at = TAILQ_FIRST(list), *next; at; at = next) {
        next = TAILQ_NEXT(at, member);
        visit(at);
    }
}

static void handle_signals(struct event_loop *loop, unsigned signals)
{
    if (loop->acceptor && (loop->buffers.shared->draining || (signals & LOOP_STOP)))
        acceptor_stop(loop->acceptor);
    if (signals & LOOP_RECONFIGURE)
        timeouts_rearm(&loop->timeouts);
    if (signals & LOOP_EVICT)
        visit_each(&loop->overflow, connection_evict);
    if (signals & LOOP_STOP) {
        loop->stopping = true;
        visit_each(&loop->overflow, connection_close);
        visit_each(&loop->regular, connection_close);
    }
}

static void on_wakeup(uv_poll_t *wakeup, int status, int events)
{
    (void)status, (void)events;
    struct event_loop *loop = CONTAINER_OF(wakeup, struct event_loop, wakeup);
    eventfd_read(loop->wakeup_fd, &(eventfd_t){0});
    handle_signals(loop, atomic_exchange(&loop->signals, 0));
    for (struct connection *at = atomic_exchange(&loop->inbox, NULL), *next; at; at = next) {
        next = at->next_in_inbox;
        if (at->state == CONNECTION_NEW)
            open_connection(loop, at);
        else
            connection_arrive(at);
    }
    stop_if_empty(loop);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void loop_free(struct event_loop *loop)
{
    uv_walk(&loop->uv, close_handle, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_loop_close(&loop->uv);
    if (loop->wakeup_fd >= 0)
        close(loop->wakeup_fd);
    buffer_pool_free(&loop->buffers);
    free(loop->acceptor);
    free(loop);
}

static struct event_loop *fail(int cause, struct error *err)
{
    error_format(err, ERROR_INTERNAL, "cannot start an event loop: %s", uv_strerror(cause));
    return NULL;
}

struct event_loop *loop_create(struct server_shared *shared, unsigned number, struct error *err)
{
    struct event_loop *loop = calloc(1, sizeof *loop);
    int failure = loop ? uv_loop_init(&loop->uv) : UV_ENOMEM;
    if (failure) {
        free(loop);
        return fail(failure, err);
    }
    loop->number = number;
    loop->buffers.shared = shared;
    TAILQ_INIT(&loop->regular);
    TAILQ_INIT(&loop->overflow);
    TAILQ_INIT(&loop->ready);
    timeouts_init(&loop->timeouts, &loop->uv, shared, connection_expire);
    uv_idle_init(&loop->uv, &loop->idle);
    loop->wakeup_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    failure = loop->wakeup_fd < 0 ? uv_translate_sys_error(errno)
                                  : uv_poll_init(&loop->uv, &loop->wakeup, loop->wakeup_fd);
    if (failure) {
        loop_free(loop);
        return fail(failure, err);
    }
    uv_poll_start(&loop->wakeup, UV_READABLE, on_wakeup);
    return loop;
}

void loop_run(void *loop)
{
    uv_run(&((struct event_loop *)loop)->uv, UV_RUN_DEFAULT);
}
