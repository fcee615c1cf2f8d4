/*
 * The daemon's HTTP server with routes that do on demand what the real ones do only by accident.
 *
 *     echo_server LOOPS HEAD BODY BUFFERED HEAD_TIMEOUT_MS IDLE_MS ADDRESS...
 *
 *     /echo          the body, or without one the query
 *     /fields        the request's texts, one a line
 *     /loop          the number of the loop
 *     /forbidden     403, before the body is read
 *     /empty         304
 *     /bytes?N       N bytes, made in small steps on the loop
 *     /stream?N      N pieces, streamed from a background worker
 *     /cut?N         the same, and then the task aborts
 *     /wait          blocks a worker until /open is asked for
 *     /waiting       how many do
 *     /tasks         how many tasks have not been released
 *     /memory        what is charged to the budget
 *
 * It prints its addresses, and drains when standard input ends.
 */
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/memory.h"
#include "daemon/http/server.h"

enum { PIECE_SIZE = 20000, FIRST_ADDRESS = 7 };
#define PLAIN "text/plain"

struct task {
    struct http_task http;
    uint64_t left;
    bool aborts;
    bool started;
};

static sem_t gate;
static atomic_uint waiting;
static atomic_uint tasks;

static void append_filler(struct http_exchange *exchange, size_t size)
{
    char *room = buffer_reserve(http_body(exchange), size);
    if (room) {
        memset(room, 'x', size);
        http_body(exchange)->size += size;
    }
}

static enum http_step make_bytes(struct http_task *http, struct http_exchange *exchange)
{
    struct task *task = (struct task *)http;
    size_t size = task->left < PIECE_SIZE ? task->left : PIECE_SIZE;
    append_filler(exchange, size);
    task->left -= size;
    if (task->left)
        return STEP_AGAIN;
    http_respond(exchange, 200, PLAIN);
    return STEP_DONE;
}

static enum http_step make_piece(struct http_task *http, struct http_exchange *exchange)
{
    struct task *task = (struct task *)http;
    if (!task->started)
        http_start_stream(exchange, PLAIN);
    task->started = true;
    if (!task->left)
        return task->aborts ? STEP_ABORT : STEP_DONE;
    task->left--;
    append_filler(exchange, PIECE_SIZE);
    return STEP_AGAIN;
}

static enum http_step wait_at_gate(struct http_task *http, struct http_exchange *exchange)
{
    (void)http;
    waiting++;
    sem_wait(&gate);
    waiting--;
    buffer_append_text(http_body(exchange), http_request(exchange)->query);
    http_respond(exchange, 200, PLAIN);
    return STEP_DONE;
}

static void release(struct http_task *http)
{
    tasks--;
    free(http);
}

static void start_task(struct http_exchange *exchange, struct http_task http)
{
    const struct http_request *request = http_request(exchange);
    struct task *task = malloc(sizeof *task);
    if (!task)
        return;
    /* A space follows the query. */
    uint64_t count = request->query.size ? strtoull(request->query.data, NULL, 10) : 0;
    *task = (struct task){http, count, text_is(request->path, "/cut"), false};
    tasks++;
    http_continue(exchange, &task->http);
}

static void write_fields(struct buffer *out, const struct http_request *request)
{
    const struct text fields[] = {request->path, request->query, request->host,
                                  request->authorization, request->body};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        buffer_append_text(out, fields[i].data ? fields[i] : TEXT("(absent)"));
        buffer_append_byte(out, '\n');
    }
}

static void answer_at_once(struct http_exchange *exchange)
{
    const struct http_request *request = http_request(exchange);
    struct buffer *out = http_body(exchange);
    if (text_is(request->path, "/echo"))
        buffer_append_text(out, request->body.size ? request->body : request->query);
    else if (text_is(request->path, "/loop"))
        buffer_append_number(out, request->loop);
    else if (text_is(request->path, "/waiting"))
        buffer_append_number(out, waiting);
    else if (text_is(request->path, "/tasks"))
        buffer_append_number(out, tasks);
    else if (text_is(request->path, "/memory"))
        buffer_append_number(out, memory_used());
    else if (text_is(request->path, "/open"))
        sem_post(&gate);
    else
        write_fields(out, request);
    http_respond(exchange, text_is(request->path, "/empty") ? 304 : 200, PLAIN);
}

static void handle(void *context, struct http_exchange *exchange)
{
    (void)context;
    struct text path = http_request(exchange)->path;
    if (text_is(path, "/bytes"))
        start_task(exchange, (struct http_task){make_bytes, release, PLACE_LOOP, NULL});
    else if (text_is(path, "/stream") || text_is(path, "/cut"))
        start_task(exchange, (struct http_task){make_piece, release, PLACE_BACKGROUND, NULL});
    else if (text_is(path, "/wait"))
        start_task(exchange, (struct http_task){wait_at_gate, release, PLACE_WORKER, NULL});
    else
        answer_at_once(exchange);
}

static bool admit(void *context, struct http_exchange *exchange)
{
    (void)context;
    static const struct error forbidden = {ERROR_FORBIDDEN, "not here"};
    bool admitted = !text_is(http_request(exchange)->path, "/forbidden");
    if (!admitted)
        http_respond_error(exchange, &forbidden);
    return admitted;
}

int main(int argc, char **argv)
{
    if (argc <= FIRST_ADDRESS)
        return 2;
    sem_init(&gate, 0, 0);
    struct limits limits = {.head = atoll(argv[2]),
                            .body = atoll(argv[3]),
                            .buffered = atoll(argv[4]),
                            .head_timeout_ms = atoll(argv[5]),
                            .idle_ms = atoll(argv[6])};
    struct name_list addresses = {(const char *const *)argv + FIRST_ADDRESS, argc - FIRST_ADDRESS};
    struct listeners listeners = {0};
    struct server *server = NULL;
    struct error err;
    if (listeners_bind(&listeners, addresses, &err))
        server = server_start(&listeners, atoi(argv[1]), &limits,
                              (struct http_handler){admit, handle, NULL}, &err);
    if (!server) {
        fprintf(stderr, "%s\n", err.message);
        listeners_free(&listeners);
        return 1;
    }
    for (size_t i = 0; i < listeners.count; i++)
        puts(listeners.each[i].address);
    fflush(stdout);

    while (getchar() != EOF) {
    }
    server_drain(server);
    while (!server_is_drained(server))
        usleep(1000);
    server_stop(server);
    listeners_free(&listeners);
    return tasks || memory_used();
}
