#include <jansson.h>
#include <stdlib.h>

#include "proto/json_scan.h"
#include "proto/utf8.h"
#include "tests/unit/support/unit.h"

static unsigned draw(unsigned bound)
{
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(seed >> 33) % bound;
}

static json_t *random_string(void)
{
    static const char *const pieces[] = {"a",  "plain text of some length",
                                         "\"", "\\",
                                         "/",  "\n",
                                         "\1", "\x7f",
                                         "é",  "語",
                                         "😀",  "{",
                                         "],", " "};
    struct buffer text = {0};
    for (unsigned left = draw(6); left; left--)
        buffer_append_string(&text, pieces[draw(COUNT_OF(pieces))]);
    json_t *string = json_string(buffer_string(&text));
    buffer_free(&text);
    return string;
}

/* Each step wraps what there is so far, or adds to it. */
static json_t *random_value(void)
{
    json_t *value = random_string();
    for (unsigned left = draw(12); left; left--) {
        json_t *scalars = json_pack("[oifbn]", random_string(), (int)draw(2000) - 1000,
                                    draw(1000) / 7e-20, draw(2));
        json_t *scalar = json_array_get(scalars, draw(5));
        json_t *name = random_string();
        if (json_is_array(value) && draw(2))
            json_array_append(value, scalar);
        else if (json_is_object(value) && draw(2))
            json_object_set(value, json_string_value(name), scalar);
        else if (draw(2))
            value = json_pack("[o[]O]", value, scalar);
        else
            value = json_pack("{so s{}}", json_string_value(name), value, "empty");
        json_decref(name);
        json_decref(scalars);
    }
    return value;
}

static void assert_scans_as(const char *document, const json_t *expected)
{
    struct scanner scanner = scanner_over(text_of(document));
    struct scanned value;
    struct buffer out = {0};
    assert_int_equal(scan_value(&scanner, &value), SCAN_OK);
    assert_int_equal(scan_peek(&scanner), -1);
    scanned_append_json(&out, &value);
    assert_true(scanner.saw_loose || text_is(buffer_text(&out), document));
    json_t *again = json_loads(buffer_string(&out), JSON_DECODE_ANY, NULL);
    assert_true(json_equal(again, expected));
    if (json_is_string(expected))
        assert_true(text_is(scanned_text(&value, &out), json_string_value(expected)));
    json_decref(again);
    buffer_free(&out);
}

static void assert_every_start_is_incomplete(const char *document)
{
    for (size_t size = 1; size < strlen(document); size++) {
        char *start = memcpy(test_malloc(size), document, size);
        struct scanner scanner = scanner_over((struct text){start, size});
        struct scanned value;
        scanner.more_follows = true;
        assert_int_equal(scan_value(&scanner, &value), SCAN_INCOMPLETE);
        test_free(start);
    }
}

TEST(agrees_with_jansson_on_valid_input)
{
    static const size_t styles[] = {JSON_COMPACT, JSON_INDENT(2),
                                    JSON_ENSURE_ASCII | JSON_ESCAPE_SLASH};
    for (unsigned round = 0; round < 900; round++) {
        json_t *value = random_value();
        char *document = json_dumps(value, JSON_ENCODE_ANY | styles[round % COUNT_OF(styles)]);
        assert_scans_as(document, value);
        assert_every_start_is_incomplete(document);
        free(document);
        json_decref(value);
    }
}

TEST(keeps_spellings_and_takes_what_real_files_hold)
{
    struct scanner scanner =
        scanner_over(TEXT("[1.10, 001, -0, 1E+5, 98765432109876543210, {\"a\" : [1,] , } , ]"));
    struct scanned value;
    struct buffer out = {0};
    assert_int_equal(scan_value(&scanner, &value), SCAN_OK);
    scanned_append_json(&out, &value);
    assert_string_equal(buffer_string(&out),
                        "[1.10,\"001\",-0,1E+5,98765432109876543210,{\"a\":[1]}]");
    buffer_free(&out);
}

TEST(tells_whether_a_value_is_strict_already)
{
    static const char *const documents[] = {
        "[1,-0,0.5,\"a b\\\"\\\\é\",{\"\":null},[]]",
        "[1, 2]",
        "[\n]",
        "[1,]",
        "{\"a\":1,}",
        "[01]",
        "[-00.5]",
        "[\"\\/\"]",
        "{\"\\u0041\":true}",
    };
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        struct scanner scanner = scanner_over(text_of(documents[i]));
        struct scanned value;
        struct buffer out = {0};
        assert_int_equal(scan_value(&scanner, &value), SCAN_OK);
        scanned_append_json(&out, &value);
        assert_int_equal(scanner.saw_loose, i > 0);
        assert_int_equal(text_is(buffer_text(&out), documents[i]), i == 0);
        buffer_free(&out);
    }
}

TEST(refuses_invalid_json)
{
    static const char *const documents[] = {
        "",
        "[",
        "[,]",
        "[1,,2]",
        "[1 2]",
        "[1}",
        "{\"a\"}",
        "{\"a\":}",
        "{a:1}",
        "{\"a\":1]",
        "'a'",
        "\"a",
        "\"a\nb\"",
        "\"a\tb\"",
        "\"\\x\"",
        "\"\\u12\"",
        "\"\\ud800\"",
        "\"\\udc00\"",
        "\"\xe9\"",
        "\"\xc0\x80\"",
        "-",
        "1.",
        ".5",
        "+1",
        "1e",
        "tru",
        "True",
        "\"\\ud800\\u0041\"",
        "NaN",
        "\"\xed\xa0\x80\"",
    };
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        struct scanner scanner = scanner_over(text_of(documents[i]));
        struct scanned value;
        if (scan_value(&scanner, &value) != SCAN_INVALID || !scanner.problem)
            fail_msg("took %s", documents[i]);
    }
}

TEST(limits_nesting_whatever_the_setting)
{
    static char deep[2 * SCAN_DEEPEST];
    struct scanned value;
    struct scanner scanner = scanner_over(TEXT("[{\"a\":[]}]"));
    scanner.max_nesting = 3;
    struct scanner shallower = scanner;
    shallower.max_nesting = 2;
    assert_int_equal(scan_value(&scanner, &value), SCAN_OK);
    assert_int_equal(scan_value(&shallower, &value), SCAN_INVALID);

    scanner = scanner_over((struct text){memset(deep, '[', sizeof deep), sizeof deep});
    scanner.max_nesting = UINT32_MAX;
    assert_int_equal(scan_value(&scanner, &value), SCAN_INVALID);
    assert_ptr_equal(scanner.problem, scan_too_deep);
}

static size_t valid_prefix_by_characters(struct text text)
{
    size_t at = 0;
    for (size_t size; (size = utf8_character_size((struct text){text.data + at, text.size - at}));)
        at += size;
    return at;
}

/* The four bytes stand anywhere in a vector, across two, and at either end of the text. */
TEST(utf8_check_agrees_with_jansson)
{
    static const char edges[] =
        "A\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf4\xf5";
    const unsigned base = sizeof edges - 1;
    for (unsigned n = 0; n < 3 * base * base * base * base; n++) {
        char text[] = "...é and then enough bytes for a wide vector and a narrow one: é.......";
        size_t place = draw(sizeof text - 4);
        for (unsigned i = 0, digits = n; i < 4; i++, digits /= base)
            text[place + i] = edges[digits % base];
        json_t *string = json_string(text);
        size_t valid = utf8_valid_prefix(text_of(text));
        assert_int_equal(valid == strlen(text), string != NULL);
        assert_int_equal(valid, valid_prefix_by_characters(text_of(text)));
        json_decref(string);
    }
}

TEST(utf8_repair_replaces_each_bad_byte)
{
    struct buffer out = {0};
    utf8_append_repaired(&out, TEXT("é\xe9 \xe8\xaa"));
    assert_string_equal(buffer_string(&out), "é\uFFFD \uFFFD\uFFFD");
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_jansson_on_valid_input),
        cmocka_unit_test(keeps_spellings_and_takes_what_real_files_hold),
        cmocka_unit_test(tells_whether_a_value_is_strict_already),
        cmocka_unit_test(refuses_invalid_json),
        cmocka_unit_test(limits_nesting_whatever_the_setting),
        cmocka_unit_test(utf8_check_agrees_with_jansson),
        cmocka_unit_test(utf8_repair_replaces_each_bad_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
