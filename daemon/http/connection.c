/*
 * A turn is at most one read, one round of work and one write, each of bounded size. A connection
 * with more to do goes to the back of the loop's queue. Nothing is read while an answer waits or a
 * task runs: that is the back-pressure, and it keeps a request's texts where they are.
 *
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
#include "daemon/runtime/lane.h"

enum {
    WORKER_PATIENCE_MS = 1000,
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

static void connection_set_resets(struct connection *connection, bool resets)
{
    if (connection->resets != resets)
        setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = resets},
                   sizeof(struct linger));
    connection->resets = resets;
}

static void connection_release_session(struct connection *connection)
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
    if (connection->state == CONNECTION_READY || connection->state == CONNECTION_BUFFERED)
        loop_unqueue(connection->loop, connection);
    if (connection->tls && !connection->resets)
        tls_finish(connection->tls);
    tls_free(connection->tls);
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

static void connection_queue(struct connection *connection)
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

static void connection_await_room(struct connection *connection)
{
    connection->state = CONNECTION_WRITING;
    connection->unread = unread_by_client(connection);
    watch(connection, UV_WRITABLE);
    set_wait(connection, WAIT_PROGRESS);
}

static void connection_end(struct connection *connection, enum connection_ending ending)
{
    if (connection->tls && ending != ENDING_RESET && !tls_finish(connection->tls)) {
        connection_await_room(connection);
        return;
    }
    connection_set_resets(connection, ending == ENDING_RESET);
    if (ending == ENDING_LINGER)
        linger(connection);
    else
        connection_close(connection);
}

static void watch_for_input(struct connection *connection)
{
    watch(connection,
          connection->tls && tls_has_output(connection->tls) ? UV_WRITABLE : UV_READABLE);
}

static void connection_await_input(struct connection *connection)
{
    struct request_reader *reader = &connection->session->exchange.reader;
    enum timeout_kind waiting = connection->timeout.kind;
    connection->state = CONNECTION_READING;
    watch_for_input(connection);
    if (!request_has_begun(reader)) {
        connection_release_session(connection);
        if (waiting == WAIT_NONE)
            set_wait(connection, WAIT_NEXT);
    } else if (reader->progress.head_size) {
        set_wait(connection, WAIT_PROGRESS);
    } else if (waiting != WAIT_HEAD) {
        set_wait(connection, WAIT_HEAD);
    }
    if (connection->tls && tls_has_input(connection->tls)) {
        connection->state = CONNECTION_BUFFERED;
        loop_queue(connection->loop, connection);
    }
}

static struct lane *lane_of(const struct http_task *task)
{
    return task->lanes ? &task->lanes[task->place - PLACE_WORKER] : NULL;
}

/* The lane may be gone once the connection is back on its loop, so it is left before that. */
static void run_step(struct task *pool_task)
{
    while (pool_task) {
        struct connection *connection = CONTAINER_OF(pool_task, struct connection, pool_task);
        struct http_exchange *exchange = &connection->session->exchange;
        struct lane *lane = lane_of(exchange->task);
        connection->step = exchange_run_step(exchange);
        pool_task = lane ? lane_leave(lane) : NULL;
        loop_post(connection->loop, connection);
    }
}

static void submit_to_worker(struct connection *connection)
{
    struct server_shared *shared = connection->loop->buffers.shared;
    const struct http_exchange *exchange = &connection->session->exchange;
    bool blocking = exchange->task->place == PLACE_WORKER;
    struct thread_pool *pool = blocking ? &shared->blocking : &shared->background;
    struct lane *lane = lane_of(exchange->task);
    struct error err;
    timeout_cancel(&connection->loop->timeouts, &connection->timeout);
    connection->state = CONNECTION_ON_WORKER;
    connection->pool_task.run = run_step;
    if (blocking && !exchange->writer.reply.streams &&
        thread_pool_is_behind(pool, WORKER_PATIENCE_MS))
        error_format(&err, ERROR_OVERLOADED, "too many slow requests are in progress: try again");
    else if (lane ? lane_submit(lane, pool, &connection->pool_task, &err)
                  : thread_pool_submit(pool, &connection->pool_task, &err))
        return;
    err.code = ERROR_OVERLOADED;
    if (exchange->task == &exchange->compression)
        session_after_step(connection->session, STEP_DONE); /* the answer goes out as it is */
    else
        session_fail(connection->session, &err);
    connection_queue(connection);
}

enum send_result { SENT_SLICE, SOCKET_FULL, SEND_FAILED };

static ssize_t send_parts(const struct connection *connection, struct iovec *parts, size_t count)
{
    if (connection->tls)
        return tls_send(connection->tls, parts, count);
    if (count == 1)
        return send(connection->fd, parts->iov_base, parts->iov_len, MSG_NOSIGNAL);
    return sendmsg(connection->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count},
                   MSG_NOSIGNAL);
}

static enum send_result send_slice(struct connection *connection)
{
    struct http_session *session = connection->session;
    size_t unsent = answer_unsent(&session->exchange.writer);
    if (session->exchange.writer.output.failed)
        return SEND_FAILED;
    if (!unsent)
        return SENT_SLICE;
    /* Set before the first byte, so that the client sees a reset even if the process is killed. */
    connection_set_resets(connection, session->close_delimited);
    timeout_cancel(&connection->loop->timeouts, &connection->timeout);

    struct iovec parts[ANSWER_PARTS];
    size_t count = answer_next_slice(&session->exchange.writer, parts);
    ssize_t size = send_parts(connection, parts, count);
    if (size < 0)
        return errno == EAGAIN ? SOCKET_FULL : SEND_FAILED;
    session_mark_sent(session, (size_t)size);
    return (size_t)size == unsent || size == TURN_BYTES ? SENT_SLICE : SOCKET_FULL;
}

/* Sends what waits, and settles what the connection waits for next. */
static void turn_finish(struct connection *connection)
{
    struct http_session *session = connection->session;
    const struct http_task *task = session->exchange.task;
    enum send_result sending = send_slice(connection);
    bool unsent = answer_unsent(&session->exchange.writer) > 0;
    struct error err;
    bool charged = session_charge(session, &err);
    loop_schedule_sweep(connection->loop);

    if (sending == SEND_FAILED || (!charged && unsent)) {
        connection_end(connection, ENDING_RESET);
    } else if (!unsent && session->ending) {
        connection_end(connection, session->ending);
    } else if (!charged) {
        session_fail(session, &err);
        connection_queue(connection);
    } else if (sending == SOCKET_FULL) {
        connection_await_room(connection);
    } else if (!unsent && task && task->place != PLACE_LOOP) {
        submit_to_worker(connection);
    } else if (!unsent && session->needs_input) {
        connection_await_input(connection);
    } else {
        connection_queue(connection);
    }
}

/* Works, unless an answer is still waiting, and sends. */
static void turn_work(struct connection *connection)
{
    if (!answer_unsent(&connection->session->exchange.writer))
        session_advance(connection->session);
    turn_finish(connection);
}

static bool begin_session(struct connection *connection)
{
    if (connection->session)
        return true;
    struct http_session *session = buffer_pool_take_session(&connection->loop->buffers);
    if (!session)
        return false;
    session->exchange.socket = connection->fd;
    session->over_tcp = connection->over_tcp;
    session->over_tls = connection->tls;
    session->loop = connection->loop->number;
    session->closes_early = connection->is_overflow;
    connection->session = session;
    return true;
}

/* Stops reading the request, and sends this error as the connection's last answer. */
static void turn_refuse(struct connection *connection, enum error_code code, const char *message)
{
    if (!begin_session(connection)) {
        connection_close(connection);
        return;
    }
    struct error err;
    error_format(&err, code, "%s", message);
    session_fail(connection->session, &err);
    turn_finish(connection);
}

/* Every whole request is answered before the next read, so a half-closed client loses none.
 * Reads, works and sends. False if there was nothing to read: then the connection is as it was. */
static bool turn_receive(struct connection *connection)
{
    if (!begin_session(connection)) {
        connection_close(connection);
        return true;
    }
    struct request_reader *reader = &connection->session->exchange.reader;
    size_t room_size;
    char *room = request_make_room(reader, &room_size);
    if (!room) {
        turn_refuse(connection, ERROR_OVERLOADED, "out of memory");
        return true;
    }
    ssize_t size = connection->tls ? tls_receive(connection->tls, room, room_size)
                                   : recv(connection->fd, room, room_size, 0);
    if (size > 0) {
        reader->input.size += (size_t)size;
        connection->session->needs_input = false;
        turn_work(connection);
    } else if (size < 0 && errno == EAGAIN) {
        if (!request_has_begun(reader))
            connection_release_session(connection);
        watch_for_input(connection);
        return false;
    } else if (size < 0 && errno == EPROTO) {
        linger(connection);
    } else if (size == 0 && request_has_begun(reader)) {
        turn_refuse(connection, ERROR_BAD_REQUEST, "the client stopped sending in mid-request");
    } else {
        connection_close(connection);
    }
    return true;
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
    bool reads = connection->state == CONNECTION_BUFFERED;
    connection->state = reads ? CONNECTION_READING : CONNECTION_IN_TURN;
    if (reads)
        turn_receive(connection);
    else
        turn_work(connection);
}

void connection_expire(struct timeout *timeout)
{
    struct connection *connection = CONTAINER_OF(timeout, struct connection, timeout);
    if (connection->state == CONNECTION_BUFFERED) {
        loop_unqueue(connection->loop, connection);
        connection->state = CONNECTION_READING;
    }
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
    if (timeout->kind == WAIT_NONE || connection->state == CONNECTION_BUFFERED ||
        uv_now(connection->poll.loop) - timeout->since < patience)
        return;
    if (connection->state == CONNECTION_READING) {
        if (turn_receive(connection))
            return;
        turn_refuse(connection, ERROR_OVERLOADED, "too many open connections: try again");
    }
    if (connection->state != CONNECTION_CLOSED)
        connection_close(connection);
}
