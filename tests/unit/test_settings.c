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

static void expect_schema_to_list(const json_t *described, const struct field *fields)
{
    const json_t *properties = json_object_get(described, "properties");
    size_t count = 0;
    for (const struct field *field = fields; field->name; field++, count++) {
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

TEST(each_allocation_may_fail)
{
    for (unsigned n = 1;; n++) {
        fault_fail_allocation(n);
        struct settings *settings =
            settings_load(&(struct invocation){.config_path = "config/lookupd.json"}, &err);
        bool struck = fault_stop();
        if (settings)
            assert_int_equal(settings->table_count, 4);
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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
