/*
 * library_load batch|vector|get|valkey ADDRESS ROWS COUNT: looks up COUNT random keys of the
 * standard workload on one thread, and prints keys a second. Every answer's size is checked while
 * it is timed, and a sample of the values before. ADDRESS is lookupd's URL or Valkey's socket file.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/lookup.h"
#include "proto/timestamp.h"
#include "tests/bench/tools/workload.h"

enum { BATCH = 1000, VALUE_SIZE = 24, VERIFIED = 10 * BATCH };

static struct lookup_client *client;
static struct lookup_query query = {.table = "t"};
static int valkey;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "library_load: %s\n", what);
    exit(EXIT_FAILURE);
}

static void check(enum lookup_status status)
{
    require(!status, status ? lookup_error(client) : "");
}

/* Each of these looks up BATCH keys. `expected` has their values end to end, or is NULL. */
static inline void check_value(const char *data, size_t size, const char *expected, size_t index)
{
    require(size == VALUE_SIZE && (!expected || !memcmp(data, expected + index * size, size)),
            "a wrong answer");
}

static void ask_batch(const struct lookup_text *keys, const char *expected)
{
    static struct lookup_value values[BATCH];
    check(lookup_batch(client, &query, keys, BATCH, values));
    for (size_t i = 0; i < BATCH; i++)
        check_value(values[i].text.data, values[i].text.size, expected, i);
}

static void ask_vector(const struct lookup_text *keys, const char *expected)
{
    struct lookup_cells cells;
    check(lookup_vector(client, &query, &(struct lookup_keys){BATCH, .texts = keys}, NULL, 0,
                        &cells));
    for (size_t i = 0; i < BATCH; i++)
        check_value(cells.data + cells.offsets[i],
                    (size_t)(cells.offsets[i + 1] - cells.offsets[i]), expected, i);
}

static void ask_singly(const struct lookup_text *keys, const char *expected)
{
    struct lookup_value value;
    for (size_t i = 0; i < BATCH; i++) {
        check(lookup_get(client, &query, keys[i].data, &value));
        check_value(value.text.data, value.text.size, expected, i);
    }
}

static void ask_valkey(const struct lookup_text *keys, const char *expected)
{
    static struct buffer command;
    const size_t head = strlen("$24\r\n");
    char reply[64];
    for (size_t i = 0; i < BATCH; i++) {
        buffer_clear(&command);
        buffer_append_string(&command, "*2\r\n$3\r\nGET\r\n$");
        buffer_append_number(&command, keys[i].size);
        buffer_append_string(&command, "\r\n");
        buffer_append(&command, keys[i].data, keys[i].size);
        buffer_append_string(&command, "\r\n");
        require(write(valkey, command.data, command.size) == (ssize_t)command.size, "cannot send");
        ssize_t size = read(valkey, reply, sizeof reply);
        check_value(reply + head, (size_t)size - head - 2, expected, i);
    }
}

static void connect_to_valkey(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    valkey = socket(AF_UNIX, SOCK_STREAM, 0);
    require(valkey >= 0 && !connect(valkey, (struct sockaddr *)&address, sizeof address),
            "cannot connect");
}

static void connect_to_lookupd(const char *url)
{
    enum { ATTEMPTS = 100 };
    struct lookup_value value;
    client = lookup_open(&(struct lookup_options){.url = url});
    /* The first calls go over HTTP if the table takes long to move into shared memory. */
    for (int i = 0; i < ATTEMPTS && !lookup_is_local(client); i++)
        check(lookup_get(client, &query, "", &value));
    require(lookup_is_local(client), "the table is not read in process");
}

/* The keys lie end to end in `spellings`, each with a NUL. */
static struct lookup_text *draw_keys(uint64_t rows, size_t count, struct buffer *spellings,
                                     struct buffer *first_values)
{
    struct lookup_text *keys = calloc(count, sizeof *keys);
    require(keys, "out of memory");
    uint64_t random = 1;
    for (size_t i = 0; i < count; i++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        size_t start = spellings->size;
        append_key(spellings, (random >> 24) % rows);
        keys[i].size = spellings->size - start;
        buffer_append_byte(spellings, '\0');
        if (i < VERIFIED)
            append_value(first_values, (random >> 24) % rows);
    }
    require(!spellings->failed && !first_values->failed, "out of memory");
    const char *at = spellings->data;
    for (size_t i = 0; i < count; at += keys[i++].size + 1)
        keys[i].data = at;
    return keys;
}

int main(int argc, char **argv)
{
    require(argc == 5, "usage: library_load batch|vector|get|valkey ADDRESS ROWS COUNT");
    void (*ask)(const struct lookup_text *, const char *) = !strcmp(argv[1], "batch") ? ask_batch
                                                            : !strcmp(argv[1], "vector")
                                                                ? ask_vector
                                                            : !strcmp(argv[1], "get") ? ask_singly
                                                                                      : ask_valkey;
    size_t count = strtoull(argv[4], NULL, 10) / BATCH * BATCH;
    struct buffer spellings = {0}, values = {0};
    struct lookup_text *keys =
        draw_keys(strtoull(argv[3], NULL, 10), VERIFIED + count, &spellings, &values);
    (ask == ask_valkey ? connect_to_valkey : connect_to_lookupd)(argv[2]);
    for (size_t i = 0; i < VERIFIED; i += BATCH)
        ask(keys + i, values.data + i * VALUE_SIZE);

    int64_t start = monotonic_ns();
    for (size_t i = 0; i < count; i += BATCH)
        ask(keys + VERIFIED + i, NULL);
    printf("%.0f\n", (double)count * 1e9 / (double)(monotonic_ns() - start));
    lookup_close(client);
    free(keys);
    buffer_free(&spellings);
    buffer_free(&values);
    return EXIT_SUCCESS;
}
