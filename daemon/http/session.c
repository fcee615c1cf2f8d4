#include "daemon/http/session.h"

/* Pipelined requests are answered until this much waits; with one more it still fits a write. */
enum { BATCH_BYTES = 32 << 10 };

static void release_task(struct http_exchange *exchange)
{
    struct http_task *task = exchange->task;
    exchange->task = NULL;
    if (task && task->release)
        task->release(task);
}

static void drop_input(struct http_session *session)
{
    struct request_reader *reader = &session->exchange.reader;
    buffer_pool_clear(session->buffers, &reader->input);
    reader->start = 0;
    reader->progress = (struct request_progress){0};
}

/* Frees a large body's memory now, without waiting until its answer has been sent. */
static void finish_request(struct http_session *session)
{
    struct request_reader *reader = &session->exchange.reader;
    release_task(&session->exchange);
    request_finish(reader);
    session->needs_input = reader->input.size == 0;
    if (reader->input.capacity <= 2 * TURN_BYTES)
        return;
    struct buffer rest = {0};
    buffer_append(&rest, reader->input.data + reader->start, reader->input.size - reader->start);
    if (rest.failed)
        return;
    drop_input(session);
    buffer_free(&reader->input);
    reader->input = rest;
}

static bool closes_early(const struct http_session *session)
{
    return session->closes_early || session->buffers->shared->draining;
}

static void finish_answer(struct http_session *session)
{
    struct answer_writer *writer = &session->exchange.writer;
    answer_reset(writer);
    exchange_reset_coding(&session->exchange);
    if (!writer->body_follows)
        buffer_pool_clear(session->buffers, &writer->body);
    if (session->collected.capacity)
        buffer_pool_clear(session->buffers, &session->collected);
}

static bool check_buffers(const struct http_session *session, struct error *err)
{
    const struct answer_writer *writer = &session->exchange.writer;
    return !(writer->body.failed || writer->headers.failed || session->collected.failed) ||
           error_set(err, ERROR_OVERLOADED, "out of memory");
}

static void replace_by_error(struct http_session *session, const struct error *err)
{
    finish_answer(session);
    http_respond_error(&session->exchange, err);
}

/* Queues the handler's answer, once the request is out of the way. */
static void queue_answer(struct http_session *session)
{
    struct request_reader *reader = &session->exchange.reader;
    struct answer_writer *writer = &session->exchange.writer;
    struct error err;
    if (!writer->reply.status) {
        error_format(&err, ERROR_INTERNAL, "the request was left without an answer");
        replace_by_error(session, &err);
    } else if (!check_buffers(session, &err) ||
               (writer->output.size + writer->body.size > TURN_BYTES &&
                !session_charge(session, &err))) {
        replace_by_error(session, &err);
    }
    if (writer->body.failed)
        buffer_clear(&writer->body);

    if (!session->ending && !reader->terms.keep_alive)
        session->ending = session->needs_input ? ENDING_CLOSE : ENDING_LINGER;
    else if (session->needs_input && closes_early(session))
        session->ending = ENDING_LINGER;
    reader->terms.keep_alive = !session->ending;
    answer_queue_whole(writer, reader);
    finish_answer(session);
}

static void answer_whole_request(struct http_session *session)
{
    struct http_exchange *exchange = &session->exchange;
    if (exchange_plan_compression(exchange)) {
        release_task(exchange);
        exchange->task = &exchange->compression;
        return;
    }
    finish_request(session);
    queue_answer(session);
}

/* Where the next request starts is not known, so this answer is the last. */
static void answer_partial_request(struct http_session *session)
{
    drop_input(session);
    session->ending = ENDING_LINGER;
    queue_answer(session);
}

static void abort_answer(struct http_session *session)
{
    release_task(&session->exchange);
    drop_input(session);
    finish_answer(session);
    session->ending = session->close_delimited ? ENDING_RESET : ENDING_LINGER;
}

void session_fail(struct http_session *session, const struct error *err)
{
    struct http_exchange *exchange = &session->exchange;
    if (exchange->writer.reply.head_is_out) {
        abort_answer(session);
        return;
    }
    replace_by_error(session, err);
    if (exchange->task) {
        answer_whole_request(session);
        return;
    }
    if (!exchange->reader.progress.parsed)
        exchange->reader.request.verb = VERB_OTHER;
    answer_partial_request(session);
}

/*
 * HTTP/1.0 has no chunks: a stream ends with its connection, and only a reset tells a cut one from
 * a whole one. A unix socket has no reset, so there the stream is collected and sent with a length.
 */
static void collect_piece(struct http_session *session, bool last)
{
    struct buffer *body = &session->exchange.writer.body;
    buffer_append_text(&session->collected, buffer_text(body));
    buffer_clear(body);
    if (!last)
        return;
    struct buffer emptied = *body;
    *body = session->collected;
    session->collected = emptied;
    answer_whole_request(session);
}

static void queue_piece(struct http_session *session, bool last)
{
    struct request_reader *reader = &session->exchange.reader;
    struct answer_writer *writer = &session->exchange.writer;
    bool head_only = reader->request.verb == VERB_HEAD;
    if (reader->terms.is_http_1_0 && !head_only && !session->over_tcp) {
        collect_piece(session, last);
        return;
    }
    session->close_delimited = reader->terms.is_http_1_0 && !head_only;
    if (!writer->reply.head_is_out && (session->close_delimited || closes_early(session)))
        reader->terms.keep_alive = false;
    answer_queue_piece(writer, reader, last);
    if (!last && !head_only)
        return;
    finish_request(session);
    finish_answer(session);
    if (!reader->terms.keep_alive)
        session->ending = ENDING_LINGER;
}

void session_after_step(struct http_session *session, enum http_step step)
{
    struct http_exchange *exchange = &session->exchange;
    bool streams = exchange->writer.reply.streams;
    struct error err;
    if (step == STEP_ABORT || exchange->broken) {
        session->close_delimited = exchange->reader.terms.is_http_1_0 && session->over_tcp;
        abort_answer(session);
    } else if (step == STEP_DONE && !streams) {
        answer_whole_request(session);
    } else if (!check_buffers(session, &err) || !session_charge(session, &err)) {
        session_fail(session, &err);
    } else if (streams) {
        queue_piece(session, step == STEP_DONE);
    }
}

static struct http_exchange *exchange_for_handler(struct http_session *session)
{
    session->exchange.reader.request.over_tcp = session->over_tcp;
    session->exchange.reader.request.over_tls = session->over_tls;
    session->exchange.reader.request.loop = session->loop;
    return &session->exchange;
}

/* A body is charged as it arrives, or a mere announcement could use up the budget. But one that
 * cannot fit is turned away before the client has sent it. */
static bool has_room_for_body(const struct http_session *session, struct error *err)
{
    return buffer_pool_has_room(session->buffers, session->exchange.reader.progress.body_size, err);
}

/* Continues after the head of a request that has a body. `*admitted` is what the handler decided.
 */
static enum request_state begin_body(struct http_session *session, bool *admitted,
                                     struct error *err)
{
    const struct http_handler *handler = &session->buffers->shared->handler;
    struct http_exchange *exchange = exchange_for_handler(session);
    *admitted = handler->admit(handler->context, exchange);
    enum request_state state = request_read(&exchange->reader, err);
    if (state != REQUEST_PARTIAL)
        return state;
    if (!*admitted || !has_room_for_body(session, err))
        return REQUEST_REFUSED;
    if (exchange->reader.terms.expects_continue)
        answer_queue_continue(&exchange->writer);
    return REQUEST_PARTIAL;
}

static void serve_next(struct http_session *session)
{
    const struct http_handler *handler = &session->buffers->shared->handler;
    struct request_reader *reader = &session->exchange.reader;
    struct error err;
    bool admitted = true;
    enum request_state state =
        request_has_begun(reader) ? request_read(reader, &err) : REQUEST_PARTIAL;
    if (state == REQUEST_HEAD)
        state = begin_body(session, &admitted, &err);

    if (state == REQUEST_PARTIAL) {
        session->needs_input = true;
    } else if (state == REQUEST_REFUSED) {
        if (admitted)
            replace_by_error(session, &err);
        answer_partial_request(session);
    } else {
        if (admitted)
            handler->handle(handler->context, exchange_for_handler(session));
        if (!session->exchange.task)
            answer_whole_request(session);
    }
}

void session_advance(struct http_session *session)
{
    struct http_exchange *exchange = &session->exchange;
    if (exchange->task) {
        if (exchange->task->place == PLACE_LOOP)
            session_after_step(session, exchange_run_step(exchange));
        return;
    }
    while (!session->needs_input && !session->ending && !exchange->task &&
           !exchange->writer.body_follows && exchange->writer.output.size < BATCH_BYTES)
        serve_next(session);
}

void session_mark_sent(struct http_session *session, size_t size)
{
    struct answer_writer *writer = &session->exchange.writer;
    bool had_body = writer->body_follows;
    answer_mark_sent(writer, size);
    if (had_body && !writer->body_follows && !session->exchange.task)
        buffer_pool_clear(session->buffers, &writer->body);
}

bool session_charge(struct http_session *session, struct error *err)
{
    const struct http_exchange *exchange = &session->exchange;
    uint64_t held = exchange->reader.input.size + exchange->writer.output.size +
                    exchange->writer.body.size + session->collected.size +
                    encoder_size(exchange->encoder);
    return buffer_pool_charge(session->buffers, &session->charged, held, err);
}

void session_release(struct http_session *session)
{
    struct answer_writer *writer = &session->exchange.writer;
    release_task(&session->exchange);
    drop_input(session);
    writer->body_follows = false;
    writer->sent = 0;
    buffer_clear(&writer->output);
    buffer_clear(&session->collected);
    finish_answer(session);
    session->exchange.broken = session->close_delimited = false;
    session->ending = ENDING_NONE;
    struct error never;
    session_charge(session, &never);
    buffer_pool_return_session(session->buffers, session);
}
