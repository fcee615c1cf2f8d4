/* Values, columns, duplicates, limits and the reverse index. */
#include "tests/unit/support/table_asserts.h"

static void values_keep_their_type_and_spelling(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .null_values = NAMES("NULL", "1")}};
    assert_builds("id=k;a=#1.10;b=#001;c=@[1,{\"x\":2}];d=~;e=_;f=q\"\\\n;g=NULL;h=#1;i=\t",
                  "id=l;h=@true;b=x");
    assert_answer("k", "{\"a\":1.10,\"b\":\"001\",\"c\":[1,{\"x\":2}],\"d\":null,\"e\":\"\","
                       "\"f\":\"q\\\"\\\\\\n\",\"g\":null,\"h\":1,\"i\":\"\\t\"}");
    assert_answer("l", "{\"b\":\"x\",\"h\":true}");
    assert_string_equal(fixture_get_columns(&f, "l", "a"), "null");
    assert_string_equal(fixture_get_columns(&f, "l", "a,b,h,b,id,i"),
                        "{\"a\":null,\"b\":\"x\",\"h\":true,\"b\":\"x\",\"id\":\"l\",\"i\":null}");
    assert_cleared();
}

static void values_can_be_required_and_made_text(void **state)
{
    (void)state;
    struct fixture f = {
        .rules = {.key = NAMES("id"), .value = "v", .require_value = true, .values_as_text = true}};
    assert_builds("id=a", "id=b;v=~", "id=c;v=_", "id=d;v=#1.0", "id=e;v=@[\"x\"]", "id=f;v=y");
    assert_int_equal(f.counts.without_key, 3);
    assert_answer("d", "\"1.0\"");
    assert_answer("e", "\"[\\\"x\\\"]\"");
    assert_answer("f", "\"y\"");
    assert_cleared();
}

static void names_match_exactly_or_else_loosely(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "name"}};
    assert_builds("Tier=1;ID =a;NAME=x", "> second", "name=y;tier =2;Id=b");
    assert_string_equal(fixture_columns(&f), "ID  Tier NAME");
    assert_answer("a", "\"x\"");
    assert_answer("b", "\"y\"");
    assert_string_equal(fixture_get_columns(&f, "b", " TIER"), "\"2\"");

    assert_builds("ID=other;id=a;Name=no;name=yes", "> second", "id=b;ID=more;name=too;Name=nor");
    assert_string_equal(fixture_columns(&f), "id ID Name name");
    assert_answer("a", "\"yes\"");
    assert_answer("b", "\"too\"");
    assert_string_equal(fixture_get_columns(&f, "b", "ID"), "\"more\"");
    assert_string_equal(fixture_get_columns(&f, "b", "NAME"), "no such column");

    assert_refused(ERROR_BAD_DATA, "ID=a;Id=b;name=x");
    assert_says("t line 1", "\"ID\"", "\"Id\"");

    f.rules.value = "ID";
    assert_builds("id=a;ID=b");
    assert_answer("a", "\"b\"");
    assert_builds("id=a;x=b");
    assert_answer("a", "\"a\"");

    f.rules.value = NULL;
    assert_builds("id=a;x=1", "id=b;X=2");
    assert_answer("b", "{\"X\":\"2\"}");
    assert_cleared();
}

static void only_the_named_columns_are_kept(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .columns = NAMES("b", "C")}};
    assert_builds("id=k;a=1;B=0;b=2;c=3");
    assert_answer("k", "{\"b\":\"2\",\"c\":\"3\"}");
    assert_builds("id=k;a=1;b=2", "id=k;a=other;b=2", "> more", "id=l;c=3");
    assert_refused(ERROR_BAD_DATA, "id=k;a=1;b=2");
    assert_says("\"C\"", "`columns`", "\"id\", \"a\"");
    f.rules.value = "a";
    f.rules.from_stream = true;
    assert_builds("id=k;a=1;z=2");
    assert_string_equal(fixture_columns(&f), "id a");
    assert_cleared();
}

static void a_missing_column_lists_those_there_are(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v", .columns = NAMES("v")}};
    assert_refused(ERROR_BAD_DATA, "id=1;v=a", "> two.csv", "code=2;label=b");
    assert_says("two.csv", "`key`", "\"code\", \"label\"");
    assert_refused(ERROR_BAD_DATA, "id=1;label=a");
    assert_says("`value`", "\"id\", \"label\"");
    assert_refused(ERROR_BAD_DATA, "id=1;v=a", "> two.csv", "id=2;label=b");
    assert_says("two.csv", "`value`", "\"id\", \"label\"");

    assert_builds("> empty");
    assert_int_equal(f.table->rows, 0);
    assert_answer("x", "miss");
    assert_string_equal(fixture_columns(&f), "id v");
    f.rules.value_optional = true;
    assert_builds("id=1;label=a");
    assert_answer("1", "{}");
    assert_cleared();
}

static void a_duplicate_names_both_places_and_the_ways_out(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id")}};
    assert_refused(ERROR_DUPLICATE_KEY, "> a.csv", "id=x;v=0", "", "", "id=k;v=1", "id=y;v=0",
                   "> none.csv", "> b.csv", "id=k;v=1", "", "id=k;v=2");
    assert_says("\"k\"", "a.csv line 4", "b.csv line 3", "on_duplicate", "merge", "`key`");
    assert_refused(ERROR_DUPLICATE_KEY, "id=k;v=1", "id=k;v=#1");
    assert_refused(ERROR_DUPLICATE_KEY, "id=k;v=1", "id=k;v=1;w=~");

    assert_builds("id=k;a=1;b=2", "b=2;id=k;a=1", "> other", "B=2;A=1;ID=k");
    assert_int_equal(f.table->rows, 1);
    assert_int_equal(f.counts.duplicates, 2);
    assert_cleared();
}

static void places_survive_folding(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id")}};
    for (int i = 0; i < 60000; i++)
        assert_done(fixture_addf(&f, i % 7 ? "id=key-number-%d;v=same" : "", i % 5000));
    assert_done(fixture_add(&f, "id=key-number-14;v=other"));
    assert_false(fixture_finish(&f));
    assert_says("t line 60001:", "t line 5015,");
    assert_cleared();
}

static void each_rule_for_duplicates(void **state)
{
    (void)state;
    static const char *const expected[] = {
        [DUPLICATE_FIRST] = "{\"a\":\"1\",\"b\":\"2\",\"c\":\"3\"}",
        [DUPLICATE_LAST] = "{\"a\":\"\",\"b\":null,\"d\":\"4\"}",
        [DUPLICATE_MERGE] = "{\"a\":\"1\",\"b\":null,\"c\":\"3\",\"d\":\"4\"}",
        [DUPLICATE_COLLECT] =
            "[{\"a\":\"1\",\"b\":\"2\",\"c\":\"3\"},{\"a\":\"\",\"b\":null,\"d\":\"4\"}]",
    };
    struct fixture f = {.rules = {.key = NAMES("id")}};
    for (int rule = DUPLICATE_FIRST; rule <= DUPLICATE_COLLECT; rule++) {
        f.rules.on_duplicate = rule;
        assert_builds("id=k;a=1;b=2;c=3", "id=j", "id=k;d=4;a=_;b=~");
        assert_answer("k", expected[rule]);
        assert_string_equal(fixture_keys(&f), "k j");
        assert_int_equal(f.counts.duplicates, 1);
    }
    assert_string_equal(fixture_get_columns(&f, "k", "c"), "[\"3\",null]");
    assert_answer("j", "[{}]");
    assert_cleared();
}

static void a_table_carries_on_from_another(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"),
                                  .value = "v",
                                  .on_duplicate = DUPLICATE_MERGE,
                                  .ignore_case = true}};
    assert_builds("id=A;w=0;v=1", "id=b;v=2;w=2", "id=c;v=3");
    assert_done(fixture_reseed(&f));
    for (const char *const *row = ROWS("- B", "- none", "id=a;x=9", "id=b;v=5", "- c"); *row; row++)
        assert_done(fixture_add(&f, *row));
    assert_done(fixture_finish(&f));
    assert_string_equal(fixture_keys(&f), "A b");
    assert_string_equal(fixture_get_columns(&f, "a", "v,x"), "{\"v\":\"1\",\"x\":\"9\"}");
    assert_string_equal(fixture_get_columns(&f, "b", "v,w"), "{\"v\":\"5\",\"w\":null}");

    assert_builds("id=a;V=loose;v=exact");
    assert_done(fixture_reseed(&f) && fixture_add(&f, "id=b;v=new") && fixture_finish(&f));
    assert_answer("a", "\"exact\"");
    assert_answer("b", "\"new\"");
    assert_cleared();
}

static void limits_are_named(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id")}, .limits = DEFAULT_LIMITS};
    f.limits.key = 4;
    f.limits.row = 10;
    f.limits.columns = 3;
    assert_builds("id=1234;a=123;b=456");
    assert_refused(ERROR_BAD_ROW, "id=12345");
    assert_says("t line 1", "limits.key");
    assert_done(fixture_add(&f, "id=ok") && fixture_finish(&f));
    assert_string_equal(fixture_keys(&f), "ok");
    assert_refused(ERROR_BAD_ROW, "id=1;a=1234567890");
    assert_says("t line 1", "limits.row");
    assert_refused(ERROR_BAD_DATA, "id=1;a=1;b=1;c=1");
    assert_says("t: ", "limits.columns");
    assert_refused(ERROR_BAD_DATA, "id=1;a=1;b=1", "> u", "id=2;c=1");
    assert_says("u line 1", "limits.columns");
    assert_cleared();
}

static void values_lead_back_to_their_keys(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v", .reverse = true}};
    assert_builds("id=c;v=x", "id=a;v=x", "id=b;v=@[\"x\",\"x\",7,null,\"q\\u0022\"]", "id=d;v=#7",
                  "id=e;v=q\"", "id=f;v=~", "id=g", "id=h;v=null", "id=i;v=@{\"k\":1}", "id=j;v=");
    assert_string_equal(fixture_reverse(&f, "x"), "a b c");
    assert_string_equal(fixture_reverse(&f, "7"), "b d");
    assert_string_equal(fixture_reverse(&f, "q\""), "b e");
    assert_string_equal(fixture_reverse(&f, "null"), "h");
    assert_string_equal(fixture_reverse(&f, "{\"k\":1}"), "i");
    assert_string_equal(fixture_reverse(&f, ""), "j");
    assert_string_equal(fixture_reverse(&f, "y"), "");

    f.rules.on_duplicate = DUPLICATE_COLLECT;
    assert_builds("id=b;v=x", "id=b;v=y", "id=a;v=y", "id=b;v=y");
    assert_string_equal(fixture_reverse(&f, "y"), "a b");
    f.rules.key = NAMES("id", "v");
    assert_builds("id=b;v=x", "id=a;v=x");
    assert_string_equal(fixture_reverse(&f, "x"), "a-x b-x");
    assert_cleared();
}

static void many_keys_of_a_value_come_in_byte_order(void **state)
{
    (void)state;
    enum { ROWS = 9000 };
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v", .reverse = true}};
    for (int i = 0; i < ROWS; i++)
        assert_done(fixture_addf(&f, "id=%.*s%d%s;v=%d", i % 23, "a-long-and-common-start",
                                 i * 7 % ROWS, i % 5 ? "" : "é", i % 2));
    assert_done(fixture_finish(&f));
    for (const char *const *value = ROWS("0", "1"); *value; value++) {
        struct text rest = text_of(fixture_reverse(&f, *value));
        struct text previous = TEXT("");
        int count = 0;
        for (struct text key; text_split(&rest, ' ', &key); previous = key, count++)
            assert_true(text_compare(previous, key) < 0);
        assert_int_equal(count, ROWS / 2);
    }

    f.rules.key = NAMES("a", "b");
    f.rules.key_separator = "";
    f.rules.key_type = KEY_INTEGER;
    assert_builds("a=1;b=01;v=x", "a=10;b=1;v=x");
    assert_string_equal(fixture_reverse(&f, "x"), "101 101");
    assert_cleared();
}

static void unique_values_judges_the_finished_table(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"),
                                  .value = "v",
                                  .unique_values = true,
                                  .on_duplicate = DUPLICATE_LAST}};
    assert_refused(ERROR_BAD_DATA, "id=a;v=same", "id=b;v=x", "id=c;v=same");
    assert_says("\"a\"", "\"c\"", "\"same\"", "t line 1", "t line 3", "unique_values");
    assert_builds("id=a;v=same", "id=c;v=same", "id=a;v=moved", "id=n;v=~", "id=m;v=~");
    assert_string_equal(fixture_reverse(&f, "same"), "c");
    assert_cleared();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_keep_their_type_and_spelling),
        cmocka_unit_test(values_can_be_required_and_made_text),
        cmocka_unit_test(names_match_exactly_or_else_loosely),
        cmocka_unit_test(only_the_named_columns_are_kept),
        cmocka_unit_test(a_missing_column_lists_those_there_are),
        cmocka_unit_test(a_duplicate_names_both_places_and_the_ways_out),
        cmocka_unit_test(places_survive_folding),
        cmocka_unit_test(each_rule_for_duplicates),
        cmocka_unit_test(a_table_carries_on_from_another),
        cmocka_unit_test(limits_are_named),
        cmocka_unit_test(values_lead_back_to_their_keys),
        cmocka_unit_test(many_keys_of_a_value_come_in_byte_order),
        cmocka_unit_test(unique_values_judges_the_finished_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
