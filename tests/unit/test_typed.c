#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "daemon/reader/typed.h"
#include "proto/text.h"
#include "tests/unit/support/unit.h"

static char text[TYPED_SIZE + 1];

static const char *ended(char *end)
{
    *end = '\0';
    return text;
}

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state ^ *state >> 29;
}

TEST(integers_are_spelled_as_printf_does)
{
    uint64_t seed = 1;
    char expected[TYPED_SIZE];
    for (int i = 0; i < 20000; i++) {
        uint64_t number = next_random(&seed) >> i % 64;
        (void)snprintf(expected, sizeof expected, "%ju", (uintmax_t)number);
        assert_string_equal(ended(typed_put_unsigned(text, number)), expected);
    }
    assert_string_equal(ended(typed_put_integer(text, INT64_MIN)), "-9223372036854775808");
}

TEST(floats_have_their_usual_spellings)
{
    static const struct {
        double number;
        enum float_precision precision;
        const char *spelling;
    } cases[] = {
        {0.1F, FLOAT_SINGLE, "0.1"},
        {0.1 + 0.2, FLOAT_DOUBLE, "0.30000000000000004"},
        {-0.0, FLOAT_DOUBLE, "-0.0"},
        {1e15, FLOAT_DOUBLE, "1000000000000000.0"},
        {1e16, FLOAT_DOUBLE, "1e+16"},
        {0.00012345678901234567, FLOAT_DOUBLE, "0.00012345678901234567"},
        {0.00001, FLOAT_DOUBLE, "1e-05"},
        {5e-324, FLOAT_DOUBLE, "5e-324"},
        {0x1p-1017, FLOAT_DOUBLE, "7.120236347223045e-307"},
        {0x1p-24, FLOAT_HALF, "6e-08"},
        {65504, FLOAT_HALF, "65500.0"},
        {-INFINITY, FLOAT_DOUBLE, "-Infinity"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(ended(typed_put_real(text, cases[i].number, cases[i].precision)),
                            cases[i].spelling);
}

static int significant_digits(const char *spelling)
{
    int count = 0;
    int zeros = 0;
    for (const char *at = spelling; *at && *at != 'e'; at++) {
        if (*at > '0')
            count += 1 + (count ? zeros : 0);
        zeros = *at > '0' ? 0 : zeros + (*at == '0');
    }
    return count;
}

TEST(a_double_reads_back_and_no_shorter_one_does)
{
    uint64_t seed = 1;
    for (int i = 0; i < 30000; i++) {
        double number = (double)(next_random(&seed) >> i % 61 | 1) / pow(10, i % 37);
        assert_true(strtod(ended(typed_put_float(text, number, FLOAT_DOUBLE)), NULL) == number);
        int digits = significant_digits(text);
        (void)snprintf(text, sizeof text, "%.*e", digits - 2, number);
        assert_true(digits == 1 || strtod(text, NULL) != number);
    }
}

TEST(timestamps_are_those_of_the_c_library)
{
    char expected[TYPED_SIZE];
    for (time_t seconds = -30000000000; seconds < 250000000000; seconds += 9999991) {
        struct tm parts;
        (void)strftime(expected, sizeof expected, "%FT%T", gmtime_r(&seconds, &parts));
        assert_string_equal(
            ended(typed_put_timestamp(text, seconds / 86400, seconds % 86400 * 1000000000)),
            expected);
    }
    assert_string_equal(ended(typed_put_date(text, -719529)), "-0001-12-31");
    assert_string_equal(ended(typed_put_timestamp(text, 0, -1)), "1969-12-31T23:59:59.999999999");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_spelled_as_printf_does),
        cmocka_unit_test(floats_have_their_usual_spellings),
        cmocka_unit_test(a_double_reads_back_and_no_shorter_one_does),
        cmocka_unit_test(timestamps_are_those_of_the_c_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
