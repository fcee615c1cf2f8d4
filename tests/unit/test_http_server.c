/* The HTTP server's allocations: none for a warm request, and no harm when one fails. */
#include "tests/unit/support/unit.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/memory.h"
#include "daemon/http/server.h"
#include "tests/unit/support/fault.h"

#define HEAD_END " HTTP/1.1\r\nHost: localhost\r\n"
#define SMALL_REQUESTS                                                                             \
    "GET /" HEAD_END "\r\n"                                                                        \
    "POST /" HEAD_END "Content-Length: 2\r\n\r\nab"                                                \
    "POST /" HEAD_END "Transfer-Encoding: chunked\r\n\r\n1\r\n$\r\n0\r\n\r\n"

enum { LARGE_SIZE = 700000 };

struct running {
    struct listeners listeners;
    struct server *server;
};

static enum http_step stream_body(struct http_task *task, struct http_exchange *exchange)
{
    (void)task;
    http_start_stream(exchange, "text/plain");
    buffer_append_text(http_body(exchange), http_request(exchange)->body);
    return STEP_DONE;
}

static void release(struct http_task *task)
{
    (void)task;
}

static bool admit(void *context, struct http_exchange *exchange)
{
    (void)context, (void)exchange;
    return true;
}

static void echo(void *context, struct http_exchange *exchange)
{
    (void)context;
    static struct http_task streaming = {stream_body, release, PLACE_WORKER, NULL};
    http_add_header(exchange, "Mark", TEXT("m"));
    if (text_is(http_request(exchange)->path, "/stream")) {
        http_continue(exchange, &streaming);
        return;
    }
    buffer_append_text(http_body(exchange), http_request(exchange)->body);
    http_respond(exchange, 200, "text/plain");
}

static bool start(struct running *running)
{
    static const char *const address = "127.0.0.1:0";
    struct limits limits = DEFAULT_LIMITS;
    limits.buffered = limits.body;
    struct error err;
    *running = (struct running){0};
    if (listeners_bind(&running->listeners, (struct name_list){&address, 1}, &err))
        running->server = server_start(&running->listeners, 2, &limits,
                                       (struct http_handler){admit, echo, NULL}, &err);
    return running->server != NULL;
}

static void stop(struct running *running)
{
    if (running->server)
        server_stop(running->server);
    listeners_free(&running->listeners);
    assert_int_equal(memory_used(), 0);
}

static int dial(const struct running *running)
{
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    assert_int_equal(getsockname(running->listeners.each->fd, &address, &size), 0);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, &address, size), 0);
    return fd;
}

/* Reads until the server closes, or the answer ends in a dollar sign. */
static struct text converse(int fd, struct text requests)
{
    static char answer[2 * LARGE_SIZE];
    size_t size = 0;
    send(fd, requests.data, requests.size, MSG_NOSIGNAL);
    for (ssize_t got; (got = recv(fd, answer + size, sizeof answer - size, 0)) > 0;)
        if (answer[(size += (size_t)got) - 1] == '$')
            break;
    return (struct text){answer, size};
}

static bool holds(struct text text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part)) != NULL;
}

TEST(a_warm_request_allocates_nothing)
{
    struct running running;
    assert_true(start(&running));
    int fd = dial(&running);
    converse(fd, TEXT(SMALL_REQUESTS));
    fault_fail_allocation(1);
    for (int i = 0; i < 100; i++)
        assert_true(text_ends_with(converse(fd, TEXT(SMALL_REQUESTS)), "\r\n\r\n$"));
    assert_false(fault_stop());
    close(fd);
    stop(&running);
}

/* The whole answer, a 503, or none: never a 200 with a part missing. */
static void fail_each_allocation(const char *path, size_t body_size, const char *answer_end)
{
    struct buffer request = {0};
    buffer_printf(&request,
                  "POST %s" HEAD_END "Connection: close\r\nContent-Length: %zu\r\n\r\n%*s", path,
                  body_size, (int)body_size, "end");
    bool struck = true;
    for (unsigned nth = 1; struck; nth++) {
        struct running running;
        struct text answer = TEXT("");
        fault_fail_allocation(nth);
        if (start(&running)) {
            int fd = dial(&running);
            answer = converse(fd, buffer_text(&request));
            close(fd);
        }
        stop(&running);
        struck = fault_stop();
        if (struck && text_starts_with(answer, "HTTP/1.1 503")) {
            assert_true(holds(answer, "\"overloaded\""));
        } else if (!struck || answer.size) {
            assert_true(text_starts_with(answer, "HTTP/1.1 200") && holds(answer, "Mark: m\r\n"));
            assert_true(answer.size > body_size && text_ends_with(answer, answer_end));
        }
    }
    buffer_free(&request);
}

TEST(a_failed_allocation_never_gives_a_wrong_answer)
{
    fail_each_allocation("/", 1000, "end");
    fail_each_allocation("/", LARGE_SIZE, "end");
    fail_each_allocation("/stream", 1000, "end\r\n0\r\n\r\n");
    fail_each_allocation("/stream", LARGE_SIZE, "end\r\n0\r\n\r\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_warm_request_allocates_nothing),
        cmocka_unit_test(a_failed_allocation_never_gives_a_wrong_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
