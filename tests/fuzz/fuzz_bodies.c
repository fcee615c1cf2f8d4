/* A byte chooses the route and the table; then come a query string, a line break and the body. */
#include <stdlib.h>

#include "daemon/api/actions.h"
#include "daemon/api/columns.h"
#include "tests/fuzz/fuzz.h"

REPLACEMENT(enum call_step, call_respond, (struct call * call, int status, const char *type))
{
    REQUIRE(status == 200);
    REQUIRE(strcmp(type, JSON_TYPE) != 0 || fuzz_is_json(buffer_text(call->out)));
    return CALL_DONE;
}

static const struct image *table_with_key_columns(size_t count)
{
    static const char *const names[] = {"id", "part"};
    static struct fuzz_table tables[COUNT_OF(names)];
    struct fuzz_table *loaded = &tables[count - 1];
    if (loaded->table)
        return loaded->table;
    *loaded = (struct fuzz_table){
        .options = {.key = {names, count}},
        .rules = {.key = {names, count}, .value = "v", .key_separator = "-", .reverse = true},
        .limits = DEFAULT_LIMITS,
    };
    fuzz_table_load(loaded,
                    TEXT("{\"id\":\"a\",\"part\":1,\"v\":\"x\\t\\\"\",\"w\":[1]}\n"
                         "{\"id\":007,\"part\":\"b\",\"v\":\"=x\"}"),
                    SIZE_MAX);
    REQUIRE(loaded->table);
    return loaded->table;
}

static void run(struct call *call, struct text query)
{
    const struct action *action = call->action;
    buffer_reserve(&call->decoded, query.size + 1);
    call->state =
        memset(buffer_reserve(&call->state_store, action->state_size), 0, action->state_size);
    if (options_parse(&call->options, query, action->options, &call->decoded, &call->err) &&
        columns_project(call->image, &call->options, &call->columns, &call->projection,
                        &call->err)) {
        enum call_step step = CALL_AGAIN;
        while (step == CALL_AGAIN)
            step = action->step(call);
        REQUIRE(step == CALL_DONE || error_http_status(call->err.code) / 100 == 4);
    }
    if (action->release)
        action->release(call);
}

void fuzz(struct text input)
{
    static const struct action *const actions[] = {&batch_action, &reverse_action, &fetch_action};
    unsigned choice = fuzz_take_byte(&input);
    const char *end = input.data + input.size;
    const char *line_break = memchr(input.data, '\n', input.size);
    if (!line_break)
        return;
    struct http_request request = {.verb = VERB_POST, .body = text_between(line_break + 1, end)};
    struct buffer out = {0};
    struct call *call = calloc(1, sizeof *call);
    REQUIRE(call);
    call->action = actions[choice % COUNT_OF(actions)];
    call->image = table_with_key_columns(1 + choice / COUNT_OF(actions) % 2);
    call->request = &request;
    call->out = &out;
    call->limits = DEFAULT_LIMITS;
    run(call, text_between(input.data, line_break));
    call_free(call);
    buffer_free(&out);
}
