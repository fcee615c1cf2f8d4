/* The functions that handlers call. They only describe the answer, so they are safe on a worker.
 * The loop frames it afterwards. */
#include "daemon/http/session.h"

#include <poll.h>

#include "proto/json_write.h"

const struct http_request *http_request(const struct http_exchange *exchange)
{
    return &exchange->reader.request;
}

bool http_client_has_left(const struct http_exchange *exchange)
{
    return poll(&(struct pollfd){.fd = exchange->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

struct buffer *http_body(struct http_exchange *exchange)
{
    return &exchange->writer.body;
}

void http_add_header(struct http_exchange *exchange, const char *name, struct text value)
{
    struct buffer *headers = &exchange->writer.headers;
    buffer_append_string(headers, name);
    buffer_append_text(headers, TEXT(": "));
    buffer_append_text(headers, value);
    buffer_append_text(headers, TEXT("\r\n"));
}

void http_respond(struct http_exchange *exchange, int status, const char *content_type)
{
    struct http_reply *reply = &exchange->writer.reply;
    if (reply->head_is_out)
        exchange->broken = true;
    else
        *reply = (struct http_reply){.status = status, .content_type = content_type};
}

void http_respond_error(struct http_exchange *exchange, const struct error *err)
{
    buffer_clear(&exchange->writer.body);
    json_write_error(&exchange->writer.body, err);
    http_respond(exchange, error_http_status(err->code), "application/json");
}

void http_start_stream(struct http_exchange *exchange, const char *content_type)
{
    http_respond(exchange, 200, content_type);
    exchange->writer.reply.streams = true;
}

void http_continue(struct http_exchange *exchange, struct http_task *task)
{
    exchange->task = task;
}
