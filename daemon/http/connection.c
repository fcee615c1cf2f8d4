/*
 * The socket is watched with uv_poll and read and written directly, since libuv's streams read and
 * write for as long as they can. Changing what is watched costs system calls, so it is put off
 * until an unwanted event would make the loop spin.
 */
#include "daemon/http/connection.h"

#include <errno.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/http/loop.h"
#include "daemon/http/turn.h"

enum {
    LONGEST_LINGER_MS = 30000,
    OVERFLOW_SILENCE_MS = 50,
    OVERFLOW_STALL_MS = 1000,
    /* libuv reports a hang-up only as one of the events that are watched. */
    ONLY_HANG_UP = UV_PRIORITIZED,
};

static void on_event(uv_poll_t *poll, int status, int events);

static void watch(struct connection *connection, int events)
{
    if (connection->events != events)
        uv_poll_start(&connection->poll, events, on_event);
    connection->events = events;
}

static void set_wait(struct connection *connection, enum timeout_kind kind)
{
    if (kind == WAIT_NONE)
        timeout_cancel(&connection->loop->timeouts, &connection->timeout);
    else
        timeout_start(&connection->loop->timeouts, &connection->timeout, kind);
}

void connection_set_resets(struct connection *connection, bool resets)
{
    if (connection->resets != resets)
        setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = resets},
                   sizeof(struct linger));
    connection->resets = resets;
}

void connection_release_session(struct connection *connection)
{
    if (connection->session)
        session_release(connection->session);
    connection->session = NULL;
    loop_schedule_sweep(connection->loop);
}

static void on_closed(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct connection, poll));
}

void connection_close(struct connection *connection)
{
    if (connection->state == CONNECTION_ON_WORKER) {
        connection->abandoned = true;
        uv_poll_stop(&connection->poll);
        return;
    }
    if (connection->state == CONNECTION_READY)
        loop_unqueue(connection->loop, connection);
    connection->state = CONNECTION_CLOSED;
    set_wait(connection, WAIT_NONE);
    connection_release_session(connection);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    close(connection->fd);
    loop_remove(connection->loop, connection);
}

/* Closing with bytes unread sends a reset, which could destroy the answer before it is read. */
static void linger(struct connection *connection)
{
    connection_release_session(connection);
    shutdown(connection->fd, SHUT_WR);
    connection->state = CONNECTION_LINGERING;
    connection->lingering_since = uv_now(connection->poll.loop);
    watch(connection, UV_READABLE);
    set_wait(connection, WAIT_LINGER);
}

static void discard_input(struct connection *connection)
{
    char discarded[TURN_BYTES];
    ssize_t size = recv(connection->fd, discarded, sizeof discarded, 0);
    if (size == 0 || (size < 0 && errno != EAGAIN) ||
        uv_now(connection->poll.loop) - connection->lingering_since > LONGEST_LINGER_MS)
        connection_close(connection);
    else if (size > 0)
        set_wait(connection, WAIT_LINGER);
}

void connection_end(struct connection *connection, enum connection_ending ending)
{
    connection_set_resets(connection, ending == ENDING_RESET);
    if (ending == ENDING_LINGER)
        linger(connection);
    else
        connection_close(connection);
}

void connection_queue(struct connection *connection)
{
    set_wait(connection, WAIT_NONE);
    connection->state = CONNECTION_READY;
    loop_queue(connection->loop, connection);
}

static int unread_by_client(const struct connection *connection)
{
    int size = 0;
    ioctl(connection->fd, SIOCOUTQ, &size);
    return size;
}

void connection_await_room(struct connection *connection)
{
    connection->state = CONNECTION_WRITING;
    connection->unread = unread_by_client(connection);
    watch(connection, UV_WRITABLE);
    set_wait(connection, WAIT_PROGRESS);
}

void connection_await_input(struct connection *connection)
{
    struct request_reader *reader = &connection->session->exchange.reader;
    enum timeout_kind waiting = connection->timeout.kind;
    connection->state = CONNECTION_READING;
    watch(connection, UV_READABLE);
    if (!request_has_begun(reader)) {
        connection_release_session(connection);
        if (waiting == WAIT_NONE)
            set_wait(connection, WAIT_NEXT);
    } else if (reader->progress.head_size) {
        set_wait(connection, WAIT_PROGRESS);
    } else if (waiting != WAIT_HEAD) {
        set_wait(connection, WAIT_HEAD);
    }
}

static void on_event(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = CONTAINER_OF(poll, struct connection, poll);
    if (status < 0 || (events & ONLY_HANG_UP))
        connection_close(connection);
    else if (connection->state == CONNECTION_READING)
        turn_receive(connection);
    else if (connection->state == CONNECTION_WRITING)
        turn_finish(connection);
    else if (connection->state == CONNECTION_LINGERING)
        discard_input(connection);
    else if (connection->state == CONNECTION_ON_WORKER)
        watch(connection, ONLY_HANG_UP);
}

void connection_arrive(struct connection *connection)
{
    bool is_new = connection->state == CONNECTION_NEW;
    connection->state = is_new ? CONNECTION_READING : CONNECTION_IN_TURN;
    if (is_new) {
        watch(connection, UV_READABLE);
        set_wait(connection, WAIT_FIRST);
    } else if (connection->abandoned) {
        connection_close(connection);
    } else {
        session_after_step(connection->session, connection->step);
        turn_finish(connection);
    }
}

void connection_resume(struct connection *connection)
{
    connection->state = CONNECTION_IN_TURN;
    turn_work(connection);
}

void connection_expire(struct timeout *timeout)
{
    struct connection *connection = CONTAINER_OF(timeout, struct connection, timeout);
    /* If bytes are waiting to be read, the client was in time and this process was slow. */
    if (connection->state == CONNECTION_READING && turn_receive(connection))
        return;
    if (connection->state == CONNECTION_WRITING) {
        /* The kernel reports a socket writable only once much of its buffer is free, so a
         * slow client may be making progress without an event. */
        if (unread_by_client(connection) < connection->unread)
            connection_await_room(connection);
        else
            connection_end(connection, ENDING_RESET);
    } else if (timeout->kind == WAIT_HEAD) {
        turn_refuse(connection, ERROR_REQUEST_TIMEOUT,
                    "the URL and headers took longer than limits.head_timeout to arrive");
    } else if (timeout->kind == WAIT_PROGRESS) {
        turn_refuse(connection, ERROR_REQUEST_TIMEOUT,
                    "no more of the body arrived within limits.idle");
    } else {
        connection_close(connection);
    }
}

void connection_evict(struct connection *connection)
{
    const struct timeout *timeout = &connection->timeout;
    uint64_t patience = timeout->kind == WAIT_PROGRESS ? OVERFLOW_STALL_MS : OVERFLOW_SILENCE_MS;
    if (timeout->kind == WAIT_NONE || uv_now(connection->poll.loop) - timeout->since < patience)
        return;
    if (connection->state == CONNECTION_READING) {
        if (turn_receive(connection))
            return;
        turn_refuse(connection, ERROR_OVERLOADED, "too many open connections: try again");
    }
    if (connection->state != CONNECTION_CLOSED)
        connection_close(connection);
}
