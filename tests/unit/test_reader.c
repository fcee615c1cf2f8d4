/* What all formats share: encodings, foreign files, messages, memory. */
#include <stdlib.h>

#include "daemon/base/memory.h"
#include "daemon/reader/signature.h"
#include "tests/unit/support/fault.h"
#include "tests/unit/support/transcript.h"
#include "tests/unit/support/unit.h"

static void assert_whole_refusal(const char *name, struct text bytes, const char *part)
{
    struct reading reading = reading_of(name);
    char *text = transcript_of(&reading, bytes, 1, 1);
    if (!strstr(text, part) || !strstr(text, name))
        fail_msg("no '%s' in: %s", part, text);
    free(text);
}

TEST(foreign_files_are_named)
{
    assert_whole_refusal("t.zip", TEXT("PK\3\4\x14\0"), "zip archive");
    assert_whole_refusal("t.xlsx", TEXT("PK\3\4\x14\0"), "xlsx");
    assert_whole_refusal("t.csv", TEXT("PK\3\4\x14\0[Content_Types].xml"), "xlsx");
    assert_whole_refusal("t.csv", TEXT("\xD0\xCF\x11\xE0\xA1\xB1"), "(xls)");
    assert_whole_refusal("t.json", TEXT("PAR1\x15\4"), "Parquet");
    assert_whole_refusal("t.csv", TEXT("BZh91AY&SY"), "twice");
    assert_whole_refusal("t.csv", TEXT("\3757zXZ\0\0"), "twice");
    assert_whole_refusal("t.csv", TEXT("\n<!DOCTYPE HTML>\nid\n"), "HTML");
    struct reading reading = reading_of("t.csv");
    assert_reads(&reading, TEXT("ORCID,id\n1,2\n"), "2: ORCID=\"1\" id=\"2\"\n");
}

TEST(no_encoding_is_guessed)
{
    assert_whole_refusal("t.csv", TEXT("\xFF\xFEi\0d\0"), "`encoding` to \"UTF-16\"");
    assert_whole_refusal("t.csv", TEXT("i\0d\0"), "`encoding` to \"UTF-16LE\"");
    assert_whole_refusal("t.csv", TEXT("id,v\n1,\"a\ncaf\xE9\"\n"),
                         "line 3: the text is not UTF-8");
    assert_whole_refusal("t.csv", TEXT("id,ann\xE9\n"), "`encoding`");
    assert_whole_refusal("t.csv", TEXT("cl\xE9,v\n"), "`encoding`");
}

TEST(a_named_encoding_is_converted)
{
    struct reading reading = reading_of("t.csv");
    reading.options.encoding = "windows-1252";
    assert_reads(&reading, TEXT("id\ncaf\xE9 \x80"), "2: id=\"café €\"\n");
    assert_refuses(&reading, TEXT("id\n1\n\x81\n"), "line 3", "windows-1252", "`encoding`");
    assert_refuses(&reading, TEXT("\uFEFFid\n"), "marked as UTF-8");

    struct buffer wide = {0};
    buffer_append_text(&wide, TEXT("\xFF\xFEi\0d\0\n\0"));
    while (wide.size < SIGNATURE_SIZE)
        buffer_append_text(&wide, TEXT(" \0"));
    buffer_append_text(&wide, TEXT("\x3D\xD8\0\xDE\xE9\0"));
    reading.options.encoding = "UTF-16";
    assert_reads(&reading, buffer_text(&wide), "2: id=\"😀é\"\n");
    wide.size--;
    assert_refuses(&reading, buffer_text(&wide), "line 2", "`encoding`");
    buffer_free(&wide);
}

TEST(format_goes_by_setting_then_extension_then_first_byte)
{
    struct reading reading = reading_of("T.CSV.GZ");
    assert_reads(&reading, TEXT("[a],id\n1,2\n"), "2: [a]=\"1\" id=\"2\"\n");
    reading.options.format = "json";
    assert_reads(&reading, TEXT("{\"id\":1}"), "1: id=1\n");
    reading = reading_of("part-0000");
    assert_reads(&reading, TEXT(" \r\n\tid\n1\t2\n"), "3: id=\"2\"\n");
}

TEST(options_that_cannot_work_are_refused)
{
    static const struct read_options wrong[] = {
        {.format = "xml"},    {.encoding = "klingon"}, {.encoding = ""},
        {.delimiter = "\\t"}, {.delimiter = "\n"},     {.delimiter = "\"", .quoting = true},
        {.key_position = 1},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct error err;
        assert_false(read_options_check(&wrong[i], &err));
        assert_int_equal(err.code, ERROR_BAD_CONFIG);
    }
}

static bool feed_messages(struct transcript *transcript, const char *format, struct error *err)
{
    const struct text payloads[] = {
        TEXT("text"),
        TEXT(" {\"a\":[1, 2],\"id\":9}\n"),
        TEXT("{\"a\":1} or so"),
        TEXT("{}"),
        TEXT("\xE9"),
        TEXT("{\"b\":\"\\n\"}"),
    };
    struct reading reading = reading_of("topic");
    struct message_outcome outcome;
    reading.options.format = format;
    struct reader *reader =
        reader_create(&reading.options, &reading.limits, &transcript->sink, err);
    bool going = reader && reader_open_file(reader, reading.name, err);
    for (size_t i = 0; i < COUNT_OF(payloads); i++)
        going = going && reader_message(reader, TEXT("k"), &payloads[i], &outcome, err);
    going = going && reader_message(reader, (struct text){0}, &payloads[0], &outcome, err) &&
            reader_message(reader, (struct text){0}, NULL, &outcome, err);
    going = going && reader_message(reader, TEXT("k"), NULL, &outcome, err) &&
            reader_close_file(reader, err);
    reader_free(reader);
    return going;
}

TEST(messages_become_rows_and_each_allocation_may_fail)
{
    for (unsigned n = 1;; n++) {
        struct transcript transcript;
        struct error err;
        transcript_init(&transcript);
        fault_fail_allocation(n);
        bool done = feed_messages(&transcript, NULL, &err);
        assert_int_equal(done, !fault_stop());
        if (done)
            assert_string_equal(
                buffer_string(&transcript.text),
                "1: id=\"k\" value=\"text\"\n2: id=\"k\" a=[1,2]\n"
                "3: id=\"k\" value=\"{\\\"a\\\":1} or so\"\n4: id=\"k\"\nremove \"k\"\n"
                "6: id=\"k\" b=\"\\n\"\n7: id=null value=\"text\"\nremove \"k\"\n");
        transcript_free(&transcript);
        if (done)
            break;
        assert_int_equal(err.code, ERROR_OUT_OF_MEMORY);
    }
}

TEST(format_text_keeps_every_payload_whole_and_reads_no_file)
{
    struct transcript transcript;
    struct error err;
    transcript_init(&transcript);
    assert_true(feed_messages(&transcript, "text", &err));
    assert_non_null(strstr(buffer_string(&transcript.text), "4: id=\"k\" value=\"{}\""));
    transcript_free(&transcript);

    struct reading reading = reading_of("t.csv");
    reading.options.format = "text";
    assert_refuses(&reading, TEXT("id\n1\n"), "stream", "`format`");
}

static void assert_allocations_may_fail(const struct reading *reading, const char *file)
{
    char *expected = transcript_of(reading, text_of(file), SIZE_MAX, SIZE_MAX);
    for (unsigned n = 1, struck = true; struck; n++) {
        fault_fail_allocation(n);
        char *text = transcript_of(reading, text_of(file), 7, 7);
        struck = fault_stop();
        if (text && !text_starts_with(text_of(text), "out_of_memory"))
            assert_string_equal(text, expected);
        assert_int_equal(memory_used(), 0);
        free(text);
    }
    free(expected);
}

TEST(each_allocation_of_a_file_may_fail)
{
    struct reading reading = reading_of("t");
    assert_allocations_may_fail(&reading, "{\"id\":\"\\n\",\"v\":[1]}\n{\"w\":1,\"id\":2}");
    assert_allocations_may_fail(&reading, "a,b\n1,2\n");
    assert_allocations_may_fail(&reading, "{\"x\":[{}],\"d\":[{\"id\":1}],\"e\":[{\"id\":1}]}");
    reading.options.value = "j.a";
    reading.options.types = (struct pair_list){&(struct string_pair){"j", "json"}, 1};
    assert_allocations_may_fail(&reading, "id,j\nint,json\n1,{\"a\":2}\n");
    reading.options.encoding = "latin1";
    assert_allocations_may_fail(&reading, "Title\nid,\"v\"\"\",id\n1,\"\"\"\xE9\",1\n");
    reading.options.key.count = 0;
    assert_allocations_may_fail(&reading, "{\"a\":\"\\n\"}");
    assert_allocations_may_fail(&reading, "{\"a\":1}{}");
}

/* Reads `start`, then megabytes of `filler` in small pieces, then `end`, in a small budget. */
static void assert_flood(const char *start, char filler, const char *end, const char *outcome)
{
    enum { FLOOD = 3 << 20 };
    struct reading reading = reading_of("t");
    struct buffer file = {0};
    reading.limits.row = 1 << 20;
    buffer_append_string(&file, start);
    memset(buffer_reserve(&file, FLOOD), filler, FLOOD);
    file.size += FLOOD;
    buffer_append_string(&file, end);
    memory_set_limit(FLOOD - (1 << 19));
    char *text = transcript_of(&reading, buffer_text(&file), 16, 16);
    memory_set_limit(UINT64_MAX);
    if (!strstr(text, outcome))
        fail_msg("no '%s' in: %s", outcome, text);
    free(text);
    buffer_free(&file);
}

/* Scanning a held row anew for each piece would take hours here. */
TEST(floods_take_bounded_memory_and_linear_time)
{
    assert_flood("", '\n', "id\n1", "3145730: id=\"1\"");
    assert_flood("id\n", '\r', "1", "3145730: id=\"1\"");
    assert_flood("[", ' ', "{\"id\":1}]", "1: id=1");
    assert_flood("Title", '\n', "id\n1", "no header");
    assert_flood("", ' ', "", "limits.row");
    assert_flood("{\"id\":\"", 'x', "\"}", "limits.row");
    assert_flood("id\n\"", '\n', "\"", "limits.row");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(foreign_files_are_named),
        cmocka_unit_test(no_encoding_is_guessed),
        cmocka_unit_test(a_named_encoding_is_converted),
        cmocka_unit_test(format_goes_by_setting_then_extension_then_first_byte),
        cmocka_unit_test(options_that_cannot_work_are_refused),
        cmocka_unit_test(messages_become_rows_and_each_allocation_may_fail),
        cmocka_unit_test(format_text_keeps_every_payload_whole_and_reads_no_file),
        cmocka_unit_test(each_allocation_of_a_file_may_fail),
        cmocka_unit_test(floods_take_bounded_memory_and_linear_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
