/* What makes two keys one, and what a key is found as. */
#include "proto/number.h"
#include "tests/unit/support/table_asserts.h"

static void numbers_have_one_value_however_spelled(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"001", "1"},
        {"555.0", "555"},
        {"1.50", "1.5"},
        {"-0", "0"},
        {"0.000", "0"},
        {"-007.10", "-7.1"},
        {"1e3", "1000"},
        {"12.5E-3", "0.0125"},
        {"100", "100"},
        {"00.5", "0.5"},
        {"0e9", "0"},
        {"1e999", "1e999"},
        {"true", "true"},
        {"1e", "1e"},
        {"", ""},
        {"1500e-2", "15"},
        {"098765432109876543210.0", "98765432109876543210"},
    };
    struct buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer_clear(&out);
        number_append_value(&out, text_of(cases[i][0]));
        assert_string_equal(buffer_string(&out), cases[i][1]);
    }
    buffer_free(&out);
}

static void bare_numbers_are_also_found_by_value(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v"}};
    assert_builds("id=#001;v=a", "id=#555.0;v=b", "id=007;v=c", "id=#8;v=d", "id=@true;v=e");
    assert_answer("001", "\"a\"");
    assert_answer("1", "\"a\"");
    assert_answer("01", "miss");
    assert_answer("555.0", "\"b\"");
    assert_answer("555", "\"b\"");
    assert_answer("7", "miss");
    assert_answer("08", "miss");
    assert_answer("true", "\"e\"");
    assert_string_equal(fixture_keys(&f), "001 555.0 007 8 true");
    assert_string_equal(fixture_get_columns(&f, "1", "id"), "\"001\"");
    assert_string_equal(fixture_get_columns(&f, "555", "id"), "555.0");
    assert_string_equal(fixture_get_columns(&f, "007", "id"), "\"007\"");
    assert_cleared();
}

static void an_exact_spelling_wins(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v"}};
    assert_builds("id=#001;v=bare", "id=1;v=quoted", "id=2;v=quoted", "id=#002;v=bare");
    assert_answer("1", "\"quoted\"");
    assert_answer("001", "\"bare\"");
    assert_answer("2", "\"quoted\"");
    assert_answer("002", "\"bare\"");
    assert_cleared();
}

static void bare_numbers_of_one_value_are_duplicates(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v"}};
    assert_refused(ERROR_DUPLICATE_KEY, "id=#001;v=a", "id=#1;v=b");
    assert_refused(ERROR_DUPLICATE_KEY, "id=#1;v=a", "id=#1.0;v=b");
    assert_refused(ERROR_DUPLICATE_KEY, "id=#01;v=a", "id=#001;v=b");
    assert_refused(ERROR_DUPLICATE_KEY, "id=#555;v=a", "id=555;v=b");
    assert_refused(ERROR_DUPLICATE_KEY, "id=1;v=a", "id=#001;v=b", "id=#1;v=a");
    assert_refused(ERROR_DUPLICATE_KEY, "id=1;v=a", "id=#1;v=a", "id=#001;v=b");

    f.rules.on_duplicate = DUPLICATE_LAST;
    assert_builds("id=#001;v=a", "id=#1;v=b", "id=#01;v=c");
    assert_string_equal(fixture_keys(&f), "01");
    assert_answer("001", "\"c\"");
    assert_answer("01", "\"c\"");
    assert_answer("1", "\"c\"");
    assert_answer("0001", "miss");
    assert_builds("id=1;v=a", "id=#001;v=b", "id=#1;v=c");
    assert_int_equal(f.table->rows, 1);
    assert_answer("001", "\"c\"");
    assert_cleared();
}

static void integer_keys_have_any_length(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v", .key_type = KEY_INTEGER}};
    assert_builds("id=0555;v=a", "id=#-0;v=b", "id=+98765432109876543210.00;v=c", "id=-4;v=d",
                  "id=#2e3;v=e");
    for (const char *const *key = ROWS("555", "0555", "+555", "555.0"); *key; key++)
        assert_answer(*key, "\"a\"");
    for (const char *const *key = ROWS("555.5", "", "x", "-555", "4", "+-4"); *key; key++)
        assert_answer(*key, "miss");
    assert_answer("0", "\"b\"");
    assert_answer("98765432109876543210", "\"c\"");
    assert_answer("98765432109876543211", "miss");
    assert_answer("-04", "\"d\"");
    assert_answer("2000", "\"e\"");
    assert_string_equal(fixture_keys(&f), "0555 -0 +98765432109876543210.00 -4 2e3");

    assert_refused(ERROR_DUPLICATE_KEY, "id=7;v=a", "id=007;v=b");
    assert_refused(ERROR_BAD_ROW, "id=1;v=a", "id=1.23E+11;v=b");
    assert_says("t line 2", "1.23E+11", "key_type");
    assert_cleared();
}

static void case_is_folded_beyond_ascii(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v", .ignore_case = true}};
    assert_builds("id=Straße;v=a", "id=ΣΟΦΟΣ;v=b");
    assert_answer("STRASSE", "\"a\"");
    assert_answer("σοφος", "\"b\"");
    assert_string_equal(fixture_keys(&f), "Straße ΣΟΦΟΣ");
    assert_refused(ERROR_DUPLICATE_KEY, "id=a;v=1", "id=A;v=2");
    assert_cleared();
}

static void composite_keys_never_answer_for_each_other(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("a", "b"), .value = "v"}};
    assert_builds("a=x-y;b=z;v=1", "b=#6;a=2057;v=2", "a=p;b=q-r;v=3");
    assert_answer("x-y-z", "\"1\"");
    assert_answer("2057-6", "\"2\"");
    assert_answer("2057", "miss");
    assert_string_equal(fixture_get_parts(&f, "x-y", "z"), "\"1\"");
    assert_string_equal(fixture_get_parts(&f, "x", "y-z"), "miss");
    assert_string_equal(fixture_get_parts(&f, "p-q", "r"), "miss");
    assert_string_equal(fixture_get_columns(&f, "x-y-z", "b,a"), "{\"b\":\"z\",\"a\":\"x-y\"}");
    assert_string_equal(fixture_get_columns(&f, "2057-6", "a,b"), "{\"a\":\"2057\",\"b\":6}");

    for (int rule = DUPLICATE_REJECT; rule <= DUPLICATE_COLLECT; rule++) {
        f.rules.on_duplicate = rule;
        assert_refused(ERROR_DUPLICATE_KEY, "a=x-y;b=z;v=1", "a=x;b=y-z;v=1");
        assert_says("t line 1", "t line 2", "x-y-z", "key_separator");
    }
    f.rules.key_separator = "";
    assert_refused(ERROR_DUPLICATE_KEY, "a=0;b=01;v=1", "a=00;b=1;v=1");
    f.rules.key_separator = "::";
    assert_refused(ERROR_DUPLICATE_KEY, "a=x:;b=y;v=1", "a=x;b=:y;v=1");
    f.rules.ignore_case = true;
    assert_refused(ERROR_DUPLICATE_KEY, "a=X::y;b=z;v=1", "a=x;b=Y::z;v=1");
    assert_cleared();
}

static void numbers_inside_composite_keys(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("a", "b"), .value = "v"}};
    assert_builds("a=#001;b=#02;v=x", "a=#003;b=04;v=y", "a=3;b=04;v=z");
    for (const char *const *key = ROWS("001-02", "1-2", "001-2", "1-02"); *key; key++)
        assert_answer(*key, "\"x\"");
    assert_string_equal(fixture_get_parts(&f, "1", "02"), "\"x\"");
    assert_answer("003-04", "\"y\"");
    assert_answer("3-04", "\"z\"");
    assert_answer("3-4", "miss");
    assert_refused(ERROR_DUPLICATE_KEY, "a=#001;b=k;v=x", "a=#1;b=k;v=y");
    assert_says("on_duplicate");

    f.rules.key_type = KEY_INTEGER;
    assert_builds("a=-5;b=-03;v=x", "a=5;b=3;v=y");
    assert_answer("-05--3.0", "\"x\"");
    assert_answer("+5-003", "\"y\"");
    assert_answer("5", "miss");
    assert_string_equal(fixture_get_parts(&f, "05", "3.0"), "\"y\"");
    assert_string_equal(fixture_get_parts(&f, "5", "x"), "miss");
    assert_cleared();
}

static void rows_without_a_key_are_counted(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .null_values = NAMES("NULL")}};
    assert_builds("v=a", "id=~;v=b", "id=_;v=c", "id=NULL;v=d", "id=;v=e");
    assert_int_equal(f.counts.without_key, 4);
    assert_answer("", "{\"v\":\"e\"}");
    assert_refused(ERROR_BAD_ROW, "id=@[1];v=a");

    f.rules.key = NAMES("a", "b");
    assert_builds("a=1;b=_", "a=1", "a=1;b=2", "a=2;b=~", "a=_;b=", "a=;b=3");
    assert_int_equal(f.counts.without_key, 3);
    assert_answer("1-", "{}");
    assert_answer("-3", "{}");
    assert_answer("1-2", "{}");
    assert_cleared();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_have_one_value_however_spelled),
        cmocka_unit_test(bare_numbers_are_also_found_by_value),
        cmocka_unit_test(an_exact_spelling_wins),
        cmocka_unit_test(bare_numbers_of_one_value_are_duplicates),
        cmocka_unit_test(integer_keys_have_any_length),
        cmocka_unit_test(case_is_folded_beyond_ascii),
        cmocka_unit_test(composite_keys_never_answer_for_each_other),
        cmocka_unit_test(numbers_inside_composite_keys),
        cmocka_unit_test(rows_without_a_key_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
