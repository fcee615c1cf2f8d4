/* A byte chooses the operation and the table; then come options, a line break and the input. */
#include "daemon/query/query.h"
#include "tests/fuzz/fuzz.h"

/* There is no catalog here, so format=tsv is given a table without a `columns` setting. */
REPLACEMENT(bool, table_status,
            (struct table * table, struct table_status *status, struct error *err))
{
    static struct table_settings settings;
    (void)table, (void)err;
    status->settings = &settings;
    return true;
}

REPLACEMENT(void, table_status_release, (struct table_status * status))
{
    (void)status;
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

/* The steps are tiny, so that every operation has to resume at every point. */
static bool run(struct query *query)
{
    enum query_step step = query_begin(query) ? QUERY_AGAIN : QUERY_FAILED;
    while (step == QUERY_AGAIN)
        step = query_step(query, (struct step_budget){1, query->out->size + 8});
    return step == QUERY_DONE;
}

void fuzz(struct text input)
{
    static const struct query_operation *const operations[] = {&batch_operation, &reverse_operation,
                                                               &fetch_operation};
    static struct miss_sample missed;
    unsigned choice = fuzz_take_byte(&input);
    struct text options;
    if (!text_split(&input, '\n', &options))
        return;
    struct buffer out = {0};
    struct buffer values = {0};
    struct error err;
    struct query query = {
        .input = input,
        .out = &out,
        .err = &err,
        .name = TEXT("t"),
        .limits = DEFAULT_LIMITS,
        .missed = &missed,
        .operation = operations[choice % COUNT_OF(operations)],
        .image = table_with_key_columns(1 + choice / COUNT_OF(operations) % 2),
    };
    REQUIRE(buffer_reserve(&values, options.size + 1));
    if (options_parse(&query.options, options, query.operation->options, &values, &err) &&
        run(&query))
        REQUIRE(strcmp(query.media_type, JSON_TYPE) != 0 || fuzz_is_json(buffer_text(&out)));
    else
        REQUIRE(error_http_status(err.code) / 100 == 4);
    query.keys = 0; /* There is no table to count them for. */
    query_close(&query, 0);
    query_free(&query);
    buffer_free(&values);
    buffer_free(&out);
}
