/* The routes on a real catalog but without sockets, where allocations can be counted and failed. */
#include <jansson.h>
#include <stdlib.h>

#include "daemon/api/actions.h"
#include "daemon/api/api.h"
#include "daemon/http/session.h"
#include "tests/unit/support/fault.h"
#include "tests/unit/support/sample_catalog.h"
#include "tests/unit/support/unit.h"

static struct catalog *catalog;
static struct api *api;
static struct http_exchange exchange;

struct asking {
    enum http_verb verb;
    const char *path;
    const char *query;
    const char *body;
};

static int open_catalog(void **state)
{
    (void)state;
    struct error err;
    catalog = sample_catalog_open();
    api = api_create(catalog, 1, &err);
    json_set_alloc_funcs(malloc, free);
    return 0;
}

static void free_answer(void)
{
    buffer_free(&exchange.writer.body);
    buffer_free(&exchange.writer.headers);
}

static int close_catalog(void **state)
{
    (void)state;
    api_free(api);
    sample_catalog_close(catalog);
    free_answer();
    return 0;
}

static unsigned steps_taken;
static enum http_place first_place;

/* Gives the status. The body stays in `exchange`. */
static int ask(const struct asking *asking)
{
    struct answer_writer *writer = &exchange.writer;
    answer_reset(writer);
    buffer_clear(&writer->body);
    exchange.task = NULL;
    exchange.reader.request = (struct http_request){
        .verb = asking->verb,
        .path = text_of(asking->path),
        .query = text_of(asking->query),
        .body = text_of(asking->body),
    };
    struct http_handler handler = api_handler(api);
    handler.handle(handler.context, &exchange);
    steps_taken = 0;
    first_place = exchange.task ? exchange.task->place : PLACE_LOOP;
    if (exchange.task) {
        do
            steps_taken++;
        while (exchange.task->step(exchange.task, &exchange) == STEP_AGAIN);
        exchange.task->release(exchange.task);
    }
    return writer->body.failed || writer->headers.failed ? 503 : writer->reply.status;
}

/* The catalog's own threads may allocate meanwhile, so one clean try out of many is the proof. */
static bool allocates(const struct asking *asking)
{
    for (unsigned tries = 0; tries < 100; tries++) {
        ask(asking);
        fault_fail_allocation(1);
        ask(asking);
        if (!fault_stop())
            return false;
    }
    return true;
}

TEST(ordinary_lookups_allocate_nothing_and_need_no_task)
{
    char *batch = sample_batch(250);
    const struct asking lookups[] = {
        {VERB_GET, "/v1/lookup/t/a", "", ""},
        {VERB_GET, "/v1/lookup/t/missing", "", ""},
        {VERB_GET, "/v1/lookup/t/%C3%A9", "columns=key,value&default=x", ""},
        {VERB_POST, "/v1/lookup/t", "keep_missing=true", batch},
    };
    for (size_t i = 0; i < COUNT_OF(lookups); i++) {
        assert_false(allocates(&lookups[i]));
        assert_int_equal(steps_taken, 0);
    }
    assert_true(allocates(&(struct asking){VERB_GET, "/v1/tables", "", ""}));
    free(batch);
}

TEST(a_long_batch_gives_way_often)
{
    char *batch = sample_batch(25000);
    assert_int_equal(ask(&(struct asking){VERB_POST, "/v1/lookup/t", "", batch}), 200);
    assert_in_range(steps_taken, 100000 / 256, 100000 / 64);
    free(batch);
}

static enum http_place place_of(enum http_verb verb, const char *path, const char *query)
{
    ask(&(struct asking){verb, path, query, ""});
    return first_place;
}

TEST(an_old_version_takes_work_off_the_loop_but_not_out_of_the_background)
{
    static const char *const older[] = {"as_of=2020-01-01T00:00:00Z", "version=0123456789abcdef"};
    assert_int_equal(place_of(VERB_GET, "/v1/lookup/t/a", ""), PLACE_LOOP);
    assert_int_equal(place_of(VERB_POST, "/v1/tables/t/audience", ""), PLACE_BACKGROUND);
    for (size_t i = 0; i < COUNT_OF(older); i++) {
        assert_int_equal(place_of(VERB_GET, "/v1/lookup/t/a", older[i]), PLACE_WORKER);
        assert_int_equal(place_of(VERB_POST, "/v1/tables/t/audience", older[i]), PLACE_BACKGROUND);
    }
    /* The unknown version has started a poll, which must not run into the next test. */
    struct error err;
    assert_true(table_reload(catalog_find(catalog, TEXT("t")), &(struct reload_request){0}, &err));
}

/* With buffers that are all still to be allocated. */
static void start_afresh(void)
{
    struct error err;
    api_free(api);
    api = api_create(catalog, 1, &err);
    free_answer();
}

static void fail_each_allocation(const struct asking *asking)
{
    assert_int_equal(ask(asking), 200);
    char *right = buffer_detach(&exchange.writer.body);
    for (unsigned n = 1;; n++) {
        start_afresh();
        fault_fail_allocation(n);
        int status = ask(asking);
        bool struck = fault_stop();
        if (!struck || status != 503) {
            assert_int_equal(status, 200);
            assert_string_equal(buffer_string(&exchange.writer.body), right);
        }
        if (!struck)
            break;
    }
    free(right);
}

TEST(without_memory_an_answer_is_right_or_503)
{
    static const struct asking askings[] = {
        {VERB_GET, "/v1/lookup/t/%C3%89", "columns=key,value", ""},
        {VERB_POST, "/v1/lookup/t", "default=d", "[[\"A\",\"\\u00e9\"],{\"k\\u0065y\":7},8]"},
        {VERB_POST, "/v1/lookup/t", "", "[7.0,8.0,{\"key\":007}]"},
        {VERB_POST, "/v1/reverse/t", "", "[\"x\\ty\",\"=1\",[1],1.0]"},
        {VERB_GET, "/v1/tables/t/rows", "", ""},
        {VERB_GET, "/v1/tables/t/rows", "format=map", ""},
        {VERB_GET, "/v1/tables/t/rows", "format=csv", ""},
        {VERB_POST, "/v1/tables/t/rows", "format=tsv", "A\n7\n"},
        {VERB_POST, "/v1/tables/t/rows", "format=csv&default=d", "key\nA\n8\n"},
        {VERB_POST, "/v1/tables/t/rows", "", "{\"key\":\"A\"}\n7\n"},
        {VERB_GET, "/v1/tables/t/diff", "", ""},
        {VERB_GET, "/v1/tables/t/diff", "columns=value", ""},
        {VERB_GET, "/v1/tables/t/versions", "", ""},
        {VERB_GET, "/v1/tables", "", ""},
        {VERB_GET, "/v1/health", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(askings); i++)
        fail_each_allocation(&askings[i]);
}

TEST(waiting_degrades_health_after_an_hour)
{
    const int64_t minute = 60000;
    struct table_settings settings = {0};
    struct table_status status = {.settings = &settings};
    assert_false(health_is_degraded(&status, 100 * minute));
    status.waiting_since = 40 * minute;
    assert_false(health_is_degraded(&status, 99 * minute));
    assert_true(health_is_degraded(&status, 100 * minute));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_lookups_allocate_nothing_and_need_no_task),
        cmocka_unit_test(a_long_batch_gives_way_often),
        cmocka_unit_test(an_old_version_takes_work_off_the_loop_but_not_out_of_the_background),
        cmocka_unit_test(without_memory_an_answer_is_right_or_503),
        cmocka_unit_test(waiting_degrades_health_after_an_hour),
    };
    return cmocka_run_group_tests(tests, open_catalog, close_catalog);
}
