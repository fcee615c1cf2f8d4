/*
 * Makes any call of liblookup: library_shell URL [TOKEN]. Each line of standard input is a JSON
 * object that names the call and its arguments, and gets one line of JSON in answer. A key is a
 * string, null, or an array of bytes.
 */
#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/lookup.h"

enum { MOST_KEYS = 4096, MOST_COLUMNS = 16, MOST_THREADS = 32, MOST_CLIENTS = 8, KEY_BYTES = 16 };

static struct lookup_options options = {.retry_ms = 200};
static struct lookup_client *clients[MOST_CLIENTS];
static size_t client_count;

struct key_column {
    struct lookup_text texts[MOST_KEYS];
    char bytes[MOST_KEYS][KEY_BYTES];
};

/* A line's arguments. */
struct shell_call {
    struct lookup_client *client;
    json_t *line;
    struct lookup_query query;
    struct lookup_keys keys;
    struct key_column texts, at;
    int64_t integers[MOST_KEYS];
    bool is_null[MOST_KEYS];
    const char *columns[MOST_COLUMNS];
    size_t column_count;
    json_t *result;
};

static const char *string_of(json_t *line, const char *name)
{
    return json_string_value(json_object_get(line, name));
}

static size_t number_of(json_t *line, const char *name)
{
    return (size_t)json_integer_value(json_object_get(line, name));
}

static const struct lookup_text *read_texts(json_t *list, struct key_column *column)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *key = json_array_get(list, i);
        for (size_t j = 0; j < json_array_size(key); j++)
            column->bytes[i][j] = (char)json_integer_value(json_array_get(key, j));
        column->texts[i] =
            json_is_array(key)
                ? (struct lookup_text){column->bytes[i], json_array_size(key)}
                : (struct lookup_text){json_string_value(key), json_string_length(key)};
    }
    return list ? column->texts : NULL;
}

static void read_arguments(struct shell_call *call)
{
    json_t *line = call->line;
    call->query = (struct lookup_query){.table = string_of(line, "table"),
                                        .column = string_of(line, "column"),
                                        .as_of = string_of(line, "as_of")};
    snprintf(call->query.version, LOOKUP_VERSION_SIZE, "%s", string_of(line, "version") ?: "");
    json_t *keys = json_object_get(line, "keys"), *integers = json_object_get(line, "integers");
    call->keys = (struct lookup_keys){json_array_size(keys ?: integers),
                                      read_texts(keys, &call->texts), call->integers, call->is_null,
                                      read_texts(json_object_get(line, "at"), &call->at)};
    for (size_t i = 0; i < json_array_size(integers); i++) {
        call->integers[i] = json_integer_value(json_array_get(integers, i));
        call->is_null[i] = json_is_null(json_array_get(integers, i));
    }
    json_t *columns = json_object_get(line, "columns");
    call->column_count = json_array_size(columns);
    for (size_t i = 0; i < call->column_count; i++)
        call->columns[i] = json_string_value(json_array_get(columns, i));
}

static void add(struct shell_call *call, json_t *item)
{
    json_array_append_new(call->result, item);
}

static json_t *pack_value(const struct lookup_value *value)
{
    if (value->text.data && value->text.data[value->text.size])
        abort();
    return json_pack("[b o s%]", value->found,
                     value->text.data ? json_stringn(value->text.data, value->text.size)
                                      : json_null(),
                     value->json.data, value->json.size);
}

static json_t *pack_cells(const struct lookup_cells *cells, size_t first, size_t end)
{
    static const char *const names[] = {"missing", "null", "string", "number", "boolean", "json"};
    json_t *list = json_array();
    for (size_t i = first; i < end; i++)
        json_array_append_new(list, json_pack("[s s%]", names[cells->types[i]],
                                              cells->data + cells->offsets[i],
                                              (size_t)(cells->offsets[i + 1] - cells->offsets[i])));
    return list;
}

static enum lookup_status call_pin(struct shell_call *call)
{
    return lookup_pin(call->client, &call->query);
}

static enum lookup_status call_batch(struct shell_call *call)
{
    static struct lookup_value values[MOST_KEYS];
    enum lookup_status status =
        lookup_batch(call->client, &call->query, call->keys.texts, call->keys.count, values);
    for (size_t i = 0; !status && i < call->keys.count; i++)
        add(call, pack_value(&values[i]));
    return status;
}

static enum lookup_status call_json(struct shell_call *call)
{
    static struct lookup_text answers[MOST_KEYS];
    struct lookup_fallback fallback = {string_of(call->line, "default"),
                                       json_is_true(json_object_get(call->line, "keep_missing"))};
    enum lookup_status status = lookup_batch_json(call->client, &call->query, &fallback,
                                                  call->keys.texts, call->keys.count, answers);
    for (size_t i = 0; !status && i < call->keys.count; i++)
        add(call, json_stringn(answers[i].data, answers[i].size));
    return status;
}

static enum lookup_status call_vector(struct shell_call *call)
{
    struct lookup_cells cells[MOST_COLUMNS];
    enum lookup_status status = lookup_vector(call->client, &call->query, &call->keys,
                                              call->columns, call->column_count, cells);
    for (size_t i = 0; !status && i < (call->column_count ?: 1); i++)
        add(call, pack_cells(&cells[i], 0, call->keys.count));
    return status;
}

static enum lookup_status call_reverse(struct shell_call *call)
{
    const int64_t *firsts;
    struct lookup_cells keys;
    enum lookup_status status =
        lookup_reverse(call->client, &call->query, &call->keys, &firsts, &keys);
    for (size_t i = 0; !status && i < call->keys.count; i++)
        add(call, pack_cells(&keys, (size_t)firsts[i], (size_t)firsts[i + 1]));
    return status;
}

static enum lookup_status call_describe(struct shell_call *call)
{
    static const char *const names[] = {"text", "int64", "double", "boolean", "json"};
    struct lookup_shape shape;
    enum lookup_status status = lookup_describe(
        call->client, &call->query, json_is_true(json_object_get(call->line, "types")), &shape);
    if (status)
        return status;
    add(call, json_pack("[I I I]", (json_int_t)shape.rows, (json_int_t)shape.key_count,
                        (json_int_t)shape.value_column));
    for (size_t i = 0; i < shape.column_count; i++)
        add(call, json_pack("[s s?]", shape.names[i], shape.types ? names[shape.types[i]] : NULL));
    return LOOKUP_OK;
}

static bool add_row(void *context, struct lookup_text key, const struct lookup_value *value)
{
    add(context, json_pack("[s% o]", key.data, key.size, pack_value(value)));
    return true;
}

static enum lookup_status call_rows(struct shell_call *call)
{
    return lookup_rows(call->client, &call->query, add_row, call);
}

static enum lookup_status call_scan(struct shell_call *call)
{
    return lookup_scan(call->client, &call->query, call->columns, call->column_count);
}

static enum lookup_status call_next(struct shell_call *call)
{
    struct lookup_cells cells[MOST_COLUMNS];
    size_t count;
    enum lookup_status status =
        lookup_scan_next(call->client, number_of(call->line, "most"), cells, &count);
    add(call, json_integer((json_int_t)count));
    for (size_t i = 0; count && i < call->column_count; i++)
        add(call, pack_cells(&cells[i], 0, count));
    return status;
}

/* Threads that watch the number under one key grow. */
struct race {
    const struct shell_call *call;
    long goal;
    atomic_long highest; /* that any thread has seen */
    atomic_long backwards, local, failures;
};

static long read_number(struct race *race, struct lookup_client *client, bool over_http)
{
    const struct lookup_query *query = &race->call->query;
    const char *key = race->call->keys.texts[0].data;
    struct lookup_value value;
    char target[256];
    snprintf(target, sizeof target, "/v1/lookup/%s/%s", query->table, key);
    if (over_http ? lookup_send(client, &(struct lookup_request){.target = target}, &value.json)
                  : lookup_get(client, query, key, &value))
        return -1;
    race->local += lookup_is_local(client);
    snprintf(target, sizeof target, "%.*s", (int)value.json.size, value.json.data);
    return strtol(target, NULL, 10);
}

static void *run_racer(void *context)
{
    struct race *race = context;
    while (race->highest < race->goal && !race->failures) {
        struct lookup_client *client = lookup_open(&options);
        for (int turn = 1; turn < 2000 && race->highest < race->goal; turn++) {
            long before = race->highest, seen = read_number(race, client, turn % 100 == 0);
            race->failures += seen < 0;
            race->backwards += seen < before;
            while (seen > before && !atomic_compare_exchange_weak(&race->highest, &before, seen))
                ;
        }
        lookup_close(client);
    }
    return NULL;
}

static enum lookup_status call_race(struct shell_call *call)
{
    struct race race = {call, .goal = (long)number_of(call->line, "goal")};
    pthread_t threads[MOST_THREADS];
    size_t count = number_of(call->line, "threads");
    for (size_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, run_racer, &race))
            abort();
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    add(call, json_pack("{sI sI sI}", "backwards", (json_int_t)race.backwards, "local",
                        (json_int_t)race.local, "failures", (json_int_t)race.failures));
    return LOOKUP_OK;
}

/* The child goes on with the same client, and answers until `exit`. Then the parent does. */
static enum lookup_status call_fork(struct shell_call *call)
{
    int status = 0;
    pid_t child = fork();
    if (child < 0 || (child && waitpid(child, &status, 0) != child))
        abort();
    add(call, json_integer(child ? status : getpid()));
    return LOOKUP_OK;
}

/* Without lookup_close. */
static enum lookup_status call_exit(struct shell_call *call)
{
    (void)call;
    exit(EXIT_SUCCESS);
}

/* The clients so far stay open, and the calls go to the new one. */
static enum lookup_status call_open(struct shell_call *call)
{
    struct lookup_options other = options;
    other.token = string_of(call->line, "token") ?: options.token;
    if (client_count == MOST_CLIENTS)
        abort();
    call->client = clients[client_count++] = lookup_open(&other);
    return LOOKUP_OK;
}

static enum lookup_status call_close(struct shell_call *call)
{
    while (client_count)
        lookup_close(clients[--client_count]);
    call->client = NULL;
    return LOOKUP_OK;
}

static enum lookup_status run(struct shell_call *call)
{
    static const struct {
        const char *name;
        enum lookup_status (*run)(struct shell_call *call);
    } calls[] = {
        {"pin", call_pin},       {"batch", call_batch},     {"json", call_json},
        {"vector", call_vector}, {"reverse", call_reverse}, {"describe", call_describe},
        {"rows", call_rows},     {"scan", call_scan},       {"next", call_next},
        {"race", call_race},     {"fork", call_fork},       {"exit", call_exit},
        {"open", call_open},     {"close", call_close},
    };
    read_arguments(call);
    for (size_t i = 0; i < sizeof calls / sizeof calls[0]; i++)
        if (!strcmp(calls[i].name, string_of(call->line, "call")))
            return calls[i].run(call);
    abort();
}

int main(int count, char **arguments)
{
    static const char *const statuses[] = {
        "ok",          "bad_request", "denied",    "no_table",  "version_gone", "too_large",
        "unavailable", "unreachable", "timed_out", "cancelled", "bad_answer",   "no_memory"};
    static struct shell_call call;
    if (count < 2)
        return EXIT_FAILURE;
    options.url = arguments[1];
    options.token = arguments[2];
    call_open(&call);
    static char *line;
    for (size_t size; getline(&line, &size, stdin) > 0;) {
        call.line = json_loads(line, JSON_ALLOW_NUL, NULL);
        call.result = json_array();
        enum lookup_status status = run(&call);
        json_t *answer = json_pack("{ss ss ss sb so}", "status", statuses[status], "error",
                                   status ? lookup_error(call.client) : "", "version",
                                   lookup_version(call.client), "local",
                                   lookup_is_local(call.client), "result", call.result);
        json_dumpf(answer, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        puts("");
        fflush(stdout);
        json_decref(answer);
        json_decref(call.line);
    }
    free(line);
    call_close(&call);
    return EXIT_SUCCESS;
}
