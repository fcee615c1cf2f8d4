#include <stdio.h>
#include <stdlib.h>

#include "daemon/settings/document.h"
#include "daemon/settings/table.h"
#include "daemon/settings/units.h"
#include "tests/unit/support/fault.h"
#include "tests/unit/support/unit.h"

static struct error err;

TEST(durations_and_sizes)
{
    static const struct {
        const char *text;
        int64_t ms;
    } durations[] = {
        {"250ms", 250},    {"1.5s", 1500},   {"1h30m", 5400000},     {"14d", 1209600000},
        {"5 min", 300000}, {"PT5M", 300000}, {"P1DT0.5S", 86400500}, {"0s", 0},
    };
    static const char *const wrong[] = {"",   "30",  "-1s",     "1e3s",   "P",
                                        "PT", "P1M", "1 month", "999999d"};
    int64_t ms;
    for (size_t i = 0; i < COUNT_OF(durations); i++) {
        assert_true(duration_parse(durations[i].text, &ms));
        assert_int_equal(ms, durations[i].ms);
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(duration_parse(wrong[i], &ms));
    uint64_t bytes;
    assert_true(size_parse("64MiB", &bytes) && bytes == 64 << 20);
    assert_true(size_parse("1.5 GB", &bytes) && bytes == 1500000000);
    assert_true(size_parse("512", &bytes) && bytes == 512);
    assert_false(size_parse("64M", &bytes) || size_parse("0x10", &bytes));
}

static struct settings_digests identity_of(const char *definition)
{
    struct config config = {.settings = settings_defaults(), .base = "/etc"};
    json_t *document = document_parse_table(text_of(definition), &err);
    struct table_settings *table = table_settings_read(&config, "t", document, false, &err);
    assert_non_null(table);
    struct settings_digests digests = table->digests;
    table_settings_release(table);
    json_decref(document);
    return digests;
}

#define TABLE(...) identity_of("{" #__VA_ARGS__ "}")
#define SAME(part, a, b) digest_equal((a).part, (b).part)

// clang-format off
TEST(digests_follow_meaning_not_spelling)
{
    struct settings_digests plain = TABLE("source": "t.csv", "key": "id");
    assert_true(SAME(whole, plain, TABLE("key": ["id"], "source": "/etc/t.csv", "poll": "PT1S", "on_duplicate": "reject")));
    struct settings_digests slower = TABLE("source": "t.csv", "key": "id", "poll": "1h");
    assert_true(SAME(shape, plain, slower) && SAME(lineage, plain, slower));
    assert_false(SAME(whole, plain, slower));
    struct settings_digests moved = TABLE("source": "u.csv", "key": "id");
    assert_true(SAME(shape, plain, moved));
    assert_false(SAME(lineage, plain, moved));
    assert_false(SAME(shape, plain, TABLE("source": "t.csv", "key": "id", "ignore_case": true)));
    struct settings_digests lenient = TABLE("source": "t.csv", "key": "id", "max_bad_rows": 5);
    assert_true(SAME(binding, plain, lenient));
    assert_false(SAME(reading, plain, lenient));
    struct settings_digests narrower = TABLE("source": "t.csv", "key": "id", "value": "v");
    assert_true(SAME(lineage, plain, narrower));
    assert_false(SAME(binding, plain, narrower));
    assert_false(SAME(lineage, plain, TABLE("source": "t.csv", "key": "sku")));
    assert_false(SAME(shape, TABLE("source": "t", "key": ["a", "bc"]), TABLE("source": "t", "key": ["ab", "c"])));

    assert_false(SAME(lineage, TABLE("source": "http://h/t?v=1"), TABLE("source": "http://h/t?v=2")));
    assert_true(SAME(lineage, TABLE("source": "http://u:old@h/t"), TABLE("source": "http://u:new@h/t")));
    assert_false(SAME(lineage, TABLE("source": "s3://bucket/t", "s3": {"endpoint": "http://a"}),
                              TABLE("source": "s3://bucket/t", "s3": {"endpoint": "http://b"})));
}
// clang-format on

static void expect_schema_to_list(const json_t *described, const struct config_field *fields)
{
    const json_t *properties = json_object_get(described, "properties");
    size_t count = 0;
    for (const struct config_field *field = fields; field->name; field++, count++) {
        const json_t *property = json_object_get(properties, field->name);
        if (!property)
            fail_msg("the schema lacks %s", field->name);
        if (!field->choices)
            continue;
        const json_t *choices = json_object_get(property, "enum");
        size_t i = 0;
        for (; field->choices[i]; i++)
            assert_string_equal(json_string_value(json_array_get(choices, i)), field->choices[i]);
        assert_int_equal(json_array_size(choices), i);
    }
    assert_int_equal(json_object_size(properties), count);
}

TEST(the_schema_lists_every_setting)
{
    json_t *schema = json_load_file("config/lookupd.schema.json", 0, NULL);
    const json_t *parts = json_object_get(schema, "$defs");
    expect_schema_to_list(schema, config_fields);
    expect_schema_to_list(json_object_get(parts, "table"), table_fields);
    expect_schema_to_list(json_object_get(parts, "s3"), s3_fields);
    expect_schema_to_list(json_object_get(parts, "limits"), limit_fields);
    json_decref(schema);
}

static void assert_digests(const char *definition, const char *expected)
{
    struct settings_digests all = identity_of(definition);
    /* `reading` is left out, because it changes with every release. */
    struct digest stored[] = {all.lineage, all.binding, all.shape, all.whole, all.format_1_binding};
    struct buffer found = {0};
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        buffer_printf(&found, "%s%s", i ? " " : "",
                      digest_hex((char[DIGEST_HEX_SIZE]){0}, stored[i]));
    assert_string_equal(buffer_string(&found), expected);
    buffer_free(&found);
}

/* State directories hold these values, so a table whose digests change loses its history. */
TEST(digests_never_change)
{
    clearenv();
    assert_digests("{\"map\": {\"a\": 1.10}}",
                   "f059cd5f0b06ee6f83a295ec5994e5a9 c6fe911f18a17adcb709bc4618b1a534 "
                   "9770fb821ab9a74f3444f124c03ef1ae 26bce04b06b9cf2893587f59d36fea90 "
                   "6ef1b7342bfa4cf2da3f7f3d748cc2bd");
    assert_digests("{\"source\": \"/a/./b/../t.csv\", \"key\": \"id\", \"max_bad_rows\": 3}",
                   "f862c5d9cae24f1c7294152037c9f494 52bb7bbde667bb026f689c8ec5eba97d "
                   "1d8bc970fb91bad782e78c6809a3ad83 ae8058b06a015eef740e23e102f14f32 "
                   "5cc8b42f135fd3a8350d263df915c2d4");
    assert_digests("{\"source\": \"/a/\", \"kind\": \"segments\", \"last_folders\": 2}",
                   "1943970412196b12ef8efd436af8513b 0cc5ba4df9e8a0e89784d7806c20c1d2 "
                   "a2a8eb53448c605789623f96bbdcf939 a2e9f29bcaa3c23342b5bee05d5296db "
                   "78d1cd3a50e0396fb3d77f86f920e65a");
    assert_digests("{\"source\": \"s3://b/k?#/\", \"match\": \".*csv\"}",
                   "acb29549b48953a7e6c481345786d16f b02abc8b3a64e2312aee1b1e3d33ba77 "
                   "00000000000000000000000000000000 ca3eacaeafa480b2753d6c2fe3b1b10b "
                   "2b90a8f73a5e0fdd862c4905ae69092a");
    assert_digests("{\"source\": \"s3://b/k\", \"s3\": {\"endpoint\": \"http://LOCALHOST:9/\"}}",
                   "083f125aa0dbd8308afd78a491229876 30d57d7f5e4d1226f68f1a8e9793e2fc "
                   "00000000000000000000000000000000 4de8bced984c7a4fa1495cf59bdd4081 "
                   "912ab37831180b57755a954e715307c0");
    assert_digests("{\"source\": \"HTTPS://u:p@Host:443/t.csv?a=1&token=x&X-Amz-Date=2#f\"}",
                   "566fd451cade28df7445b536cec75152 31d19f75f9990466bdae4ee6750b2623 "
                   "00000000000000000000000000000000 49998d69dfec2aacace686f0cf0ae6bd "
                   "33df6db2d9afc36ffec4cabd4b8e20d6");
#ifdef WITH_POSTGRESQL
    assert_digests("{\"source\": \"postgres://u:p@B:1,a:2/d?password=x&options=-ca%3Db\", "
                   "\"query\": \"q\", \"key\": \"id\", \"encoding\": \"latin1\"}",
                   "80a56aa8cdd537778e1ce0b9964dfe36 0f72839a3c7a1ef6c46b8b6a1e63385f "
                   "2319d375c1af878d558bb3661455e469 fd665f50e7b61a4788b729c221f4102a "
                   "14d94aaf0053d255047b9685ba5fdba9");
#endif
#ifdef WITH_KAFKA
    assert_digests("{\"source\": \"kafka://B,a:1/t\", \"max_bad_rows\": 2}",
                   "0a59b87f626ce9c7c4f21b94bfc0aa44 9676aee8736c1e1bc9e64e2af73bc81b "
                   "0ecc8d5f4dee6d8049b663487146ba7d d23948f206b7102e3bd34937e267e8b6 "
                   "51eedb0b24f6362c82b6af4c96d84a07");
    assert_digests("{\"source\": \"kafka://a/t\", \"key\": \"id\", \"value\": \"v\", "
                   "\"on_duplicate\": \"merge\"}",
                   "e3d353e140353ba25ec37b86721f5dfc 19f0d255d146aa98ea899f554e9d8dd1 "
                   "c07a3477c8ae665aada298cddcccd32c 727514370149126503d025d5fa2b4175 "
                   "654909ef26875684370ba0e81c333950");
#endif
}

TEST(each_allocation_may_fail)
{
    for (unsigned n = 1;; n++) {
        fault_fail_allocation(n);
        struct settings *settings =
            settings_load(&(struct invocation){.config_path = "config/lookupd.json"}, &err);
        bool struck = fault_stop();
        if (settings)
            assert_int_equal(settings->table_count, 6);
        else
            assert_non_null(strstr(err.message, "memory"));
        settings_release(settings);
        if (!struck)
            break;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_and_sizes),
        cmocka_unit_test(digests_follow_meaning_not_spelling),
        cmocka_unit_test(the_schema_lists_every_setting),
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(digests_never_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
