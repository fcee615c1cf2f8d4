/*
 * load KIND [tls:]PORT ROWS KEYS CONNECTIONS SECONDS
 *
 * Asks a server on loopback for keys drawn uniformly from the standard workload, one request at a
 * time on each connection, and compares every answer with the right one, byte for byte. Prints its
 * counts and latencies as JSON; a wrong or missing answer ends it with status 1.
 *
 * With the kind `file`, ROWS names a file of other questions. Its first line is the path to post
 * them to, and each later line has a question and its answer, as JSON with a tab between.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "tests/bench/tools/workload.h"

enum kind { GET, BATCH, BASKETS, HALF_MISSING, SAME_BATCH, MGET, FROM_FILE };
static const char *const kind_names[] = {"get",        "batch", "baskets", "half-missing",
                                         "same-batch", "mget",  "file"};

enum { MOST_CONNECTIONS = 256, LARGEST_BASKET = 7, PATIENCE_MS = 60000, READ_SIZE = 256 << 10 };

struct connection {
    int fd;
    SSL *ssl; /* or NULL */
    struct buffer request;
    struct buffer expected;
    struct buffer answer;
    uint64_t sent_at;
};

static enum kind kind;
static SSL_CTX *tls; /* or NULL */
static uint64_t rows;
static uint64_t keys;
static uint64_t random_state;
static struct buffer body;
static struct text path = {"/v1/lookup/t", sizeof "/v1/lookup/t" - 1};
static struct text questions;
static struct text unasked;
static struct buffer latencies; /* uint64_t nanoseconds */

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t random_below(uint64_t bound)
{
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (uint64_t)((unsigned __int128)random_state * bound >> 64);
}

static void append_quoted(struct buffer *out, void (*append)(struct buffer *, uint64_t),
                          uint64_t row)
{
    buffer_append_byte(out, '"');
    append(out, row);
    buffer_append_byte(out, '"');
}

static void punctuate(struct connection *connection, char mark)
{
    buffer_append_byte(&body, mark);
    buffer_append_byte(&connection->expected, mark);
}

static void add_keys(struct connection *connection, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        punctuate(connection, i ? ',' : '[');
        uint64_t row = random_below(kind == HALF_MISSING ? 2 * rows : rows);
        append_quoted(&body, append_key, row);
        if (row < rows)
            append_quoted(&connection->expected, append_value, row);
        else
            buffer_append_text(&connection->expected, TEXT("null"));
    }
    punctuate(connection, ']');
}

static void add_baskets(struct connection *connection)
{
    for (uint64_t left = keys, size; left; left -= size) {
        punctuate(connection, left < keys ? ',' : '[');
        size = 1 + random_below(left < LARGEST_BASKET ? left : LARGEST_BASKET);
        add_keys(connection, size);
    }
    punctuate(connection, ']');
}

static void read_questions(const char *name)
{
    FILE *file = fopen(name, "r");
    char *all = NULL;
    ssize_t size = file ? getdelim(&all, &(size_t){0}, 0, file) : -1;
    if (size <= 0)
        err(1, "%s", name);
    (void)fclose(file);
    questions = (struct text){all, (size_t)size};
    text_split(&questions, '\n', &path);
}

static void add_questions(struct connection *connection)
{
    for (uint64_t i = 0; i < keys; i++) {
        struct text piece;
        if (!unasked.size)
            unasked = questions;
        punctuate(connection, i ? ',' : '[');
        text_split(&unasked, '\t', &piece);
        buffer_append_text(&body, piece);
        text_split(&unasked, '\n', &piece);
        buffer_append_text(&connection->expected, piece);
    }
    punctuate(connection, ']');
}

static void make_request(struct connection *connection)
{
    struct buffer *request = &connection->request;
    request->size = connection->expected.size = body.size = 0;
    if (kind == GET) {
        uint64_t row = random_below(rows);
        buffer_append_text(request, TEXT("GET /v1/lookup/t/"));
        append_key(request, row);
        buffer_append_text(request, TEXT(" HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"));
        append_quoted(&connection->expected, append_value, row);
    } else if (kind == MGET) {
        buffer_printf(request, "*%" PRIu64 "\r\n$4\r\nMGET\r\n", keys + 1);
        buffer_printf(&connection->expected, "*%" PRIu64 "\r\n", keys);
        for (uint64_t i = 0; i < keys; i++) {
            uint64_t row = random_below(rows);
            append_bulk_key(request, row);
            append_bulk_value(&connection->expected, row);
        }
    } else {
        if (kind == FROM_FILE)
            add_questions(connection);
        else if (kind == BASKETS)
            add_baskets(connection);
        else
            add_keys(connection, keys);
        buffer_printf(request,
                      "POST %.*s HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %zu\r\n\r\n",
                      (int)path.size, path.data, body.size);
        buffer_append_text(request, buffer_text(&body));
    }
    if (request->failed || connection->expected.failed || body.failed)
        errx(1, "out of memory");
}

static void ask(struct connection *connection)
{
    if (kind != SAME_BATCH || !connection->request.size)
        make_request(connection);
    connection->answer.size = 0;
    connection->sent_at = now();
    for (size_t sent = 0; sent < connection->request.size;) {
        const char *data = connection->request.data + sent;
        size_t left = connection->request.size - sent;
        ssize_t size = tls ? SSL_write(connection->ssl, data, (int)left)
                           : send(connection->fd, data, left, MSG_NOSIGNAL);
        if (size <= 0)
            err(1, "send");
        sent += (size_t)size;
    }
}

static _Noreturn void wrong(struct text answer)
{
    errx(1, "wrong answer: %.*s", answer.size < 400 ? (int)answer.size : 400, answer.data);
}

/* Joins the chunks where they lie. False until the last has come. */
static bool join_chunks(struct text *content)
{
    if (!text_ends_with(*content, "\r\n0\r\n\r\n"))
        return false;
    char *joined = (char *)content->data;
    char *at = joined;
    for (size_t size; (size = strtoull(at, &at, 16)); at += size + 4, joined += size) {
        if (size + 4 > (size_t)(content->data + content->size - at))
            wrong(*content);
        memmove(joined, at + 2, size);
    }
    *content = text_between(content->data, joined);
    return true;
}

/* Cuts a whole answer down to its body. False if more is to come. */
static bool take_http_body(struct text *answer)
{
    const char *head_end = memmem(answer->data, answer->size, "\r\n\r\n", 4);
    if (!head_end)
        return false;
    if (!text_starts_with(*answer, "HTTP/1.1 200"))
        wrong(*answer);
    const char *length = memmem(answer->data, (size_t)(head_end - answer->data), "-Length:", 8);
    *answer = text_between(head_end + 4, answer->data + answer->size);
    return length ? answer->size >= strtoull(length + 8, NULL, 10) : join_chunks(answer);
}

/* True once the whole answer has come. */
static bool receive(struct connection *connection)
{
    char *room = buffer_reserve(&connection->answer, READ_SIZE);
    if (!room)
        errx(1, "out of memory");
    /* OpenSSL reads one record at a time, so the socket announces the next. */
    ssize_t size =
        tls ? SSL_read(connection->ssl, room, READ_SIZE) : recv(connection->fd, room, READ_SIZE, 0);
    if (size <= 0)
        errx(1, "recv: %s", size ? strerror(errno) : "the server closed the connection");
    connection->answer.size += (size_t)size;
    struct text answer = buffer_text(&connection->answer);
    struct text expected = buffer_text(&connection->expected);
    if (kind == MGET ? answer.size < expected.size : !take_http_body(&answer))
        return false;
    buffer_append(&latencies, &(uint64_t){now() - connection->sent_at}, sizeof(uint64_t));
    if (!text_equal(answer, expected))
        wrong(answer);
    return true;
}

static void open_connection(struct connection *connection, int poller, uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = connection->fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) ||
        epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {connection}}))
        err(1, "connect");
    if (tls && (!(connection->ssl = SSL_new(tls)) || !SSL_set_fd(connection->ssl, fd) ||
                SSL_connect(connection->ssl) != 1))
        errx(1, "the TLS handshake failed");
}

static void run(uint16_t port, int count, double seconds)
{
    static struct connection connections[MOST_CONNECTIONS];
    int poller = epoll_create1(0);
    for (int i = 0; i < count; i++)
        open_connection(&connections[i], poller, port);
    uint64_t deadline = now() + (uint64_t)(seconds * 1e9);
    for (int i = 0; i < count; i++)
        ask(&connections[i]);
    while (count > 0) {
        struct epoll_event events[MOST_CONNECTIONS];
        int ready = epoll_wait(poller, events, MOST_CONNECTIONS, PATIENCE_MS);
        if (ready == 0)
            errx(1, "no answer came");
        for (int i = 0; i < ready; i++) {
            if (!receive(events[i].data.ptr))
                continue;
            if (now() < deadline)
                ask(events[i].data.ptr);
            else
                count--;
        }
    }
}

static int compare_times(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void print_counts(void)
{
    uint64_t *times = (uint64_t *)latencies.data;
    size_t count = latencies.size / sizeof *times;
    if (latencies.failed || !count)
        errx(1, "no latencies were kept");
    qsort(times, count, sizeof *times, compare_times);
    size_t p99 = count * 99 / 100;
    printf("{\"requests\": %zu, \"keys\": %" PRIu64 ", \"p99\": %g, \"slowest\": %g}\n", count,
           count * keys, (double)times[p99] / 1e9, (double)times[count - 1] / 1e9);
}

int main(int argc, char **argv)
{
    while (argc == 7 && kind < COUNT_OF(kind_names) && strcmp(argv[1], kind_names[kind]) != 0)
        kind++;
    if (argc != 7 || kind == COUNT_OF(kind_names) || atoi(argv[5]) > MOST_CONNECTIONS)
        errx(2, "usage: load KIND [tls:]PORT ROWS KEYS CONNECTIONS SECONDS");
    if (kind == FROM_FILE)
        read_questions(argv[3]);
    else
        rows = strtoull(argv[3], NULL, 10);
    keys = strtoull(argv[4], NULL, 10);
    random_state = now();
    const char *colon = strchr(argv[2], ':');
    if (colon && !(tls = SSL_CTX_new(TLS_client_method())))
        errx(1, "out of memory");
    run((uint16_t)atoi(colon ? colon + 1 : argv[2]), atoi(argv[5]), atof(argv[6]));
    print_counts();
    return 0;
}
