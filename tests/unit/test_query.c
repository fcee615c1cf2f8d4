/* Queries on a real catalog, without HTTP. */
#include <stdlib.h>

#include "daemon/query/query.h"
#include "tests/unit/support/sample_catalog.h"
#include "tests/unit/support/unit.h"

static struct catalog *catalog;
static struct buffer out;
static struct buffer values;
static struct error err;
static struct query query = {.out = &out, .err = &err};

static int open_catalog(void **state)
{
    (void)state;
    catalog = sample_catalog_open();
    return buffer_reserve(&values, 1024) ? 0 : -1;
}

static int close_catalog(void **state)
{
    (void)state;
    query_free(&query);
    buffer_free(&out);
    buffer_free(&values);
    sample_catalog_close(catalog);
    return 0;
}

/* Leaves the query planned and held. */
static void plan(struct query *planned, const struct query_operation *operation, const char *table,
                 const char *options, const char *input)
{
    assert_true(
        options_parse(&planned->options, text_of(options), operation->options, &values, &err));
    planned->input = text_of(input);
    catalog_enter(catalog, 0);
    assert_true(query_open(planned, catalog, text_of(table)) && query_plan(planned, operation));
    query_hold(planned);
    catalog_leave(catalog, 0);
}

/* Appends the answer, in steps of at most `work` keys or rows, and closes the query. */
static bool run(struct query *planned, size_t work)
{
    enum query_step step = query_begin(planned) ? QUERY_AGAIN : QUERY_FAILED;
    while (step == QUERY_AGAIN)
        step = query_step(planned, (struct step_budget){work, out.size + 8 * work});
    query_close(planned, 0);
    return step == QUERY_DONE;
}

/* The answer or the error's name. It must be the same in the smallest steps as in one. */
static const char *ask(const struct query_operation *operation, const char *table,
                       const char *options, const char *input)
{
    char *first = NULL;
    for (size_t work = 1; work <= 1 << 20; work <<= 20) {
        buffer_clear(&out);
        buffer_clear(&values);
        plan(&query, operation, table, options, input);
        if (!run(&query, work)) {
            buffer_clear(&out);
            buffer_append_string(&out, error_name(err.code));
        }
        if (!first)
            first = buffer_detach(&out);
    }
    assert_string_equal(buffer_string(&out), first);
    free(first);
    return out.data;
}

TEST(a_miss_is_an_error_a_null_or_the_default)
{
    assert_string_equal(ask(&lookup_operation, "t", "", "A"), "\"x\\ty\"");
    assert_string_equal(ask(&lookup_operation, "t", "", "b"), "key_not_found");
    assert_string_equal(ask(&lookup_operation, "t", "default=d", "b"), "\"d\"");
    assert_string_equal(ask(&batch_operation, "u", "", "[\"a\",\"b\"]"), "[1,null]");
    assert_string_equal(ask(&batch_operation, "u", "keep_missing=true", "[\"b\",null]"),
                        "[\"b\",null]");
}

TEST(a_batch_keeps_its_shape_and_normalizes_only_unquoted_numbers)
{
    assert_string_equal(
        ask(&batch_operation, "u", "", "[[5.0,\"5.0\",6.0,6],[],{\"key\":005},[[\"\"]]]"),
        "[[2,null,null,null],[],2,[[3]]]");
    assert_string_equal(ask(&batch_operation, "u", "", "[1] 2"), "bad_request");
    char *batch = sample_batch(100);
    assert_int_equal(strlen(ask(&batch_operation, "t", "", batch)),
                     1 + 100 * strlen("[\"x\\ty\",[1],\"=1\",null],"));
    free(batch);
}

TEST(rows_reverse_lookups_and_diffs_resume_between_steps)
{
    assert_string_equal(ask(&fetch_operation, "t", "format=csv", "key\n7\nb\nA\n"),
                        "key,value\r\n7,'=1\r\nA,\"x\ty\"\r\n");
    assert_int_equal(strlen(ask(&export_operation, "u", "format=tsv", "")),
                     strlen("a\t1\n5\t2\n\t3\n"));
    assert_string_equal(ask(&reverse_operation, "t", "", "[\"=1\",\"none\"]"), "[[\"7\"],[]]");
    assert_non_null(
        strstr(ask(&diff_operation, "t", "", ""),
               "{\"key\":\"gone\",\"change\":\"removed\",\"before\":1,\"after\":null}\n"));
    assert_string_equal(ask(&diff_operation, "u", "", ""), "version_gone");
}

TEST(several_tables_write_one_answer)
{
    struct query other = {.out = &out, .err = &err};
    buffer_clear(&out);
    plan(&query, &batch_operation, "t", "", "[7,8]");
    plan(&other, &batch_operation, "u", "default=d", "[5,8]");
    assert_true(run(&query, 1) && run(&other, 1));
    assert_string_equal(buffer_string(&out), "[\"=1\",null][2,\"d\"]");
    query_free(&other);
}

static enum query_cost cost_of(const struct query_operation *operation, const char *options)
{
    plan(&query, operation, "t", options, "");
    query_close(&query, 0);
    return query.cost;
}

TEST(what_may_block_raises_the_cost_and_never_lowers_it)
{
    assert_int_equal(cost_of(&batch_operation, ""), COST_BRIEF);
    assert_int_equal(cost_of(&batch_operation, "as_of=2020-01-01T00:00:00Z"), COST_MAY_BLOCK);
    assert_int_equal(cost_of(&fetch_operation, "format=tsv&column=value"), COST_BRIEF);
    assert_int_equal(cost_of(&fetch_operation, "format=tsv"), COST_MAY_BLOCK);
    assert_int_equal(cost_of(&audience_operation, "version=0123456789abcdef"), COST_HEAVY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_miss_is_an_error_a_null_or_the_default),
        cmocka_unit_test(a_batch_keeps_its_shape_and_normalizes_only_unquoted_numbers),
        cmocka_unit_test(rows_reverse_lookups_and_diffs_resume_between_steps),
        cmocka_unit_test(several_tables_write_one_answer),
        cmocka_unit_test(what_may_block_raises_the_cost_and_never_lowers_it),
    };
    return cmocka_run_group_tests(tests, open_catalog, close_catalog);
}
