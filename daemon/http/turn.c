/*
 * A turn is at most one read, one round of work and one write, each of bounded size. A connection
 * with more to do goes to the back of the loop's queue. Nothing is read while an answer waits or a
 * task runs: that is the back-pressure, and it keeps a request's texts where they are.
 */
#include "daemon/http/turn.h"

#include <errno.h>

#include "daemon/http/loop.h"

enum { WORKER_PATIENCE_MS = 1000 };

static void run_step(struct task *pool_task)
{
    struct connection *connection = CONTAINER_OF(pool_task, struct connection, pool_task);
    struct http_exchange *exchange = &connection->session->exchange;
    connection->step = exchange->task->step(exchange->task, exchange);
    loop_post(connection->loop, connection);
}

static void submit_to_worker(struct connection *connection)
{
    struct server_shared *shared = connection->loop->buffers.shared;
    const struct http_exchange *exchange = &connection->session->exchange;
    bool blocking = exchange->task->place == PLACE_WORKER;
    struct thread_pool *pool = blocking ? &shared->blocking : &shared->background;
    struct error err;
    timeout_cancel(&connection->loop->timeouts, &connection->timeout);
    connection->state = CONNECTION_ON_WORKER;
    connection->pool_task.run = run_step;
    if (blocking && !exchange->writer.reply.streams &&
        thread_pool_is_behind(pool, WORKER_PATIENCE_MS))
        error_format(&err, ERROR_OVERLOADED, "too many slow requests are in progress: try again");
    else if (thread_pool_submit(pool, &connection->pool_task, &err))
        return;
    err.code = ERROR_OVERLOADED;
    session_fail(connection->session, &err);
    connection_queue(connection);
}

enum send_result { SENT_SLICE, SOCKET_FULL, SEND_FAILED };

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
    ssize_t size =
        count == 1 ? send(connection->fd, parts->iov_base, parts->iov_len, MSG_NOSIGNAL)
                   : sendmsg(connection->fd,
                             &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, MSG_NOSIGNAL);
    if (size < 0)
        return errno == EAGAIN ? SOCKET_FULL : SEND_FAILED;
    session_mark_sent(session, (size_t)size);
    return (size_t)size == unsent || size == TURN_BYTES ? SENT_SLICE : SOCKET_FULL;
}

void turn_finish(struct connection *connection)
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

void turn_work(struct connection *connection)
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
    session->over_tcp = connection->over_tcp;
    session->loop = connection->loop->number;
    session->closes_early = connection->is_overflow;
    connection->session = session;
    return true;
}

void turn_refuse(struct connection *connection, enum error_code code, const char *message)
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

/* Every whole request is answered before the next read, so a half-closed client loses none. */
bool turn_receive(struct connection *connection)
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
    ssize_t size = recv(connection->fd, room, room_size, 0);
    if (size > 0) {
        reader->input.size += (size_t)size;
        connection->session->needs_input = false;
        turn_work(connection);
    } else if (size < 0 && errno == EAGAIN) {
        if (!request_has_begun(reader))
            connection_release_session(connection);
        return false;
    } else if (size == 0 && request_has_begun(reader)) {
        turn_refuse(connection, ERROR_BAD_REQUEST, "the client stopped sending in mid-request");
    } else {
        connection_close(connection);
    }
    return true;
}
