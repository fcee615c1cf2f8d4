/* Segment files as people write them, and the refusals of those that cannot be read. */
#include <stdio.h>

#include "tests/unit/support/segment_rig.h"
#include "tests/unit/support/unit.h"

#define HASH "00112233445566778899aabbccddeeff"
#define UPPER_HASH "00112233445566778899AABBCCDDEEFF"
#define BOM "\xEF\xBB\xBF"
#define CLEAN HASH "\t40,12\nal ice\t7\n" HASH "\t12\n"

static const char *const id_column[] = {"id"};

/* However the bytes are cut, they give the table that CLEAN gives. */
static void assert_reads_as_clean(struct rig *rig, struct text bytes)
{
    struct rig *saved = &(struct rig){.options = rig->options, .read = rig->read};
    rig->options.id_separator = "\t";
    rig->options.segment_separator = ",";
    rig->read = (struct read_options){0};
    assert_true(rig_build_text(rig, TEXT(CLEAN)));
    struct digest expected = rig->content;
    rig->options = saved->options;
    rig->read = saved->read;
    for (rig->cut = 1; rig->cut < 300; rig->cut = rig->cut * 2 + 1) {
        if (!rig_build_text(rig, bytes))
            fail_msg("%s", rig->err.message);
        if (!digest_equal(rig->content, expected))
            fail_msg("misread: %s", QUOTED(bytes));
    }
}

static void assert_refused(struct rig *rig, struct text bytes, const char *place, const char *hint)
{
    assert_false(rig_build_text(rig, bytes));
    if (!strstr(rig->err.message, place) || !strstr(rig->err.message, hint))
        fail_msg("%s", rig->err.message);
}

static void assert_row(struct rig *rig, const char *id, const char *after_key)
{
    const char *row = rig_lookup(rig, id);
    assert_non_null(strchr(row, ','));
    assert_string_equal(strchr(row, ',') + 1, after_key);
}

static void a_row_counts_lines_and_mentions(void **state)
{
    struct rig *rig = *state;
    assert_true(rig_build_text(rig, TEXT(CLEAN "abc\t\n")));
    assert_row(rig, UPPER_HASH,
               "\"segments\":[\"12\",\"40\"],\"entries\":2,\"total_segments\":3,"
               "\"unique_segments\":2}");
    assert_row(rig, "ABC",
               "\"segments\":[],\"entries\":1,\"total_segments\":0,"
               "\"unique_segments\":0}");
    const char *const misses[] = {"abc0", "0abc", "ab", "", "AL ICE", (HASH "0")};
    for (size_t i = 0; i < COUNT_OF(misses); i++)
        assert_string_equal(rig_lookup(rig, misses[i]), "null");
}

static void ordinary_variants_read_the_same(void **state)
{
    struct rig *rig = *state;
    assert_reads_as_clean(rig, TEXT(UPPER_HASH "\t40,12\r\nal ice\t7\r\n" HASH "\t12"));
    assert_reads_as_clean(rig, TEXT(HASH "\t40,12\ral ice\t7\r" HASH "\t12\r"));
    assert_reads_as_clean(rig,
                          TEXT(BOM HASH "\t40,12\n\n \t \n" BOM "al ice\t7\n" HASH "\t12\n\n"));
    assert_reads_as_clean(rig, TEXT("  " HASH " \t 40 , 12 \t\nal ice\t,7,,\n" HASH "\t\t12\n"));
    assert_reads_as_clean(rig, TEXT("\n\"ID\"\t\"Segment IDs\"\n\"" HASH
                                    "\"\t\"40,12\"\nal ice\t\"7\"\n" HASH "\t12\n"));
    assert_reads_as_clean(
        rig, TEXT("sha256\tcodes\n" HASH "\t40,12\nsha256\tcodes\nal ice\t7\n" HASH "\t12\n"));
    assert_reads_as_clean(rig, TEXT("visitor\tsegments\n" CLEAN));
    assert_reads_as_clean(rig, TEXT("visitor\tSegment Codes\n" CLEAN));
    assert_reads_as_clean(rig, TEXT("sha256_lc\tcategories\n" CLEAN));
    assert_reads_as_clean(rig, TEXT("hashedEmailSha256\tinterests\n" CLEAN));
}

static void a_header_out_of_place_is_no_data(void **state)
{
    struct rig *rig = *state;
    struct text reversed = TEXT("segments\tid\n40,12\t" HASH "\n7\tal ice\n12\t" HASH "\n");
    struct text titled = TEXT("July\t\n\nid\tsegments\n" CLEAN);
    assert_refused(rig, reversed, "line 1", "`key` to \"id\"");
    assert_refused(rig, titled, "line 3", "`value` to \"segments\"");
    rig->read.max_bad_rows = 1;
    assert_reads_as_clean(rig, TEXT("# July\nid\tsegments\n" CLEAN));
    rig->read = (struct read_options){.key = {id_column, 1}, .value = "segments"};
    assert_reads_as_clean(rig, reversed);
    assert_reads_as_clean(rig, titled);
}

static void a_first_line_of_words_is_data(void **state)
{
    struct rig *rig = *state;
    assert_true(rig_build_text(rig, TEXT("alice\tsegment_a,sports\n" CLEAN)));
    assert_int_equal(rig->table->rows, 3);
    assert_true(rig_build_text(rig, TEXT("user\tseg\n" CLEAN)));
    assert_int_equal(rig->table->rows, 3);
    assert_true(rig_build_text(rig, TEXT("id\t1,2\n" CLEAN)));
    assert_int_equal(rig->table->rows, 3);
    assert_true(rig_build_text(rig, TEXT(HASH "|web\t1\n" CLEAN)));
    assert_int_equal(rig->table->rows, 3);
}

static void other_separators_and_encodings(void **state)
{
    struct rig *rig = *state;
    rig->options.id_separator = rig->options.segment_separator = "|";
    assert_reads_as_clean(rig, TEXT("id|segments\n" HASH "|40|12\nal ice|7|\n" HASH "|12\n"));
    assert_true(rig_build_text(rig, TEXT("alone\n")));
    assert_refused(rig, TEXT(CLEAN), "part line 1", "id_separator");

    rig->options.id_separator = rig->options.segment_separator = ",";
    assert_refused(rig, TEXT(HASH "|1,2\n"), "part line 1", "id_separator");

    rig->options.id_separator = " -> ";
    rig->options.segment_separator = "::";
    assert_reads_as_clean(rig, TEXT(HASH " -> 40::12\nal ice -> 7\n" HASH " -> 12::\n"));

    rig->read.encoding = "windows-1252";
    assert_true(rig_build_text(rig, TEXT("Zo\xEB -> caf\xE9\n")));
    assert_non_null(strstr(rig_lookup(rig, "Zoë"), "[\"café\"]"));
    assert_refused(rig, TEXT("a -> 1\nb -> \x81\n"), "part line 2", "encoding");
}

static void refusals_name_the_place_and_the_way_out(void **state)
{
    struct rig *rig = *state;
    assert_refused(rig, TEXT(CLEAN HASH " 1,2\n"), "20240707/part line 4", "\" \" does");
    assert_refused(rig, TEXT("a\t1\r\n\r\nb\r\n"), "line 3", "max_bad_rows");
    assert_refused(rig, TEXT("a\t1\nb\t1|2\n"), "line 2", "segment_separator");
    assert_refused(rig, TEXT("a\t1,2\t2024-07-07\n"), "line 1", "a tab");
    assert_refused(rig, TEXT("a\t1\nb\tcaf\xE9\n"), "line 2", "encoding");
    assert_refused(rig, TEXT("{\"id\":\"a\",\"segments\":[1]}\n"), "line 1", "`key` and `value`");
    assert_refused(rig, TEXT("PK\3\4...."), "part", "zip");
    rig->options.ids_only = true;
    assert_refused(rig, TEXT(HASH "\n" HASH ",1,2\n"), "line 2", "id_separator");
    rig->limits.key = 8;
    assert_refused(rig, TEXT(HASH "\t1\n"), "line 1", "limits.key");
    assert_refused(rig, TEXT("a\t123456789\n"), "line 1", "limits.key");
    rig->limits.row = 10;
    assert_refused(rig, TEXT("a\t1\nb\t1,2,3,4,5,6"), "line 2", "limits.row");
}

static void a_list_is_not_cut_inside_brackets_or_quotes(void **state)
{
    struct rig *rig = *state;
    assert_refused(rig, TEXT(CLEAN "a\t[12,40]\n"), "line 4", "[12,40]");
    assert_refused(rig, TEXT("a\t['12', '40']\n"), "line 1", "brackets");
    assert_refused(rig, TEXT("a\t{12,7,40}\n"), "line 1", "{12,7,40}");
    assert_refused(rig, TEXT("a\t\"[\"\"12\"\",\"\"40\"\"]\"\n"), "line 1", "brackets");
    assert_refused(rig, TEXT(CLEAN "a\t12,\"Autos, used\",7\n"), "line 4", "Autos, used");
    assert_true(rig_build_text(rig, TEXT("a\t[US] Autos,{b},\"c\",17\",[d,e\n")));
    assert_non_null(
        strstr(rig_lookup(rig, "a"), "[\"17\\\"\",\"[US] Autos\",\"[d\",\"c\",\"e\",\"{b}\"]"));
    rig->read.key = (struct name_list){id_column, 1};
    rig->read.value = "in";
    assert_refused(rig, TEXT("{\"id\":1,\"in\":\"[12,40]\"}"), "line 1", "[12,40]");
}

static void a_skipped_line_leaves_nothing_behind(void **state)
{
    struct rig *rig = *state;
    rig->read.max_bad_rows = 2;
    assert_reads_as_clean(rig, TEXT("{cut\n" CLEAN "bob\tnew,12\tmore\n\t5\n"));
    assert_int_equal(rig->built.skipped.bad, 2);
    assert_int_equal(rig->built.skipped.without_key, 1);
    assert_refused(rig, TEXT("x\ny\nz\n"), "line 3", "max_bad_rows");
}

static void json_lines_read_the_same(void **state)
{
    struct rig *rig = *state;
    rig->read.key = (struct name_list){id_column, 1};
    rig->read.value = "in";
    assert_reads_as_clean(rig, TEXT("{\"ID\":\"" UPPER_HASH "\",\"in\":[40,\"1\\u0032\",null]},\n"
                                    "{\"in\":7,\"ID\":\"al ice\",\"more\":{}}\n{\"in\":[9]}\n"
                                    "{\"ID\":\"" HASH "\",\"in\":\"12, \"}"));
    assert_int_equal(rig->built.skipped.without_key, 1);
    assert_refused(rig, TEXT("{\"id\":1}\n{\"id\":2,\"in\":[[1]]}"), "line 2", "max_bad_rows");
    assert_refused(rig, TEXT("{\"id\":\"a\\nb\",\"in\":[]}"), "line 1", "control character");
    assert_refused(rig, TEXT("{\"user\":1,\"in\":[1]}"), "`key`", "\"user\"");
    rig->options.cache_parsed = true;
    for (int again = 0; again < 2; again++)
        assert_refused(rig, TEXT("{\"id\":1,\"segs\":[1]}"), "`value`", "\"segs\"");
}

static void the_outcome_is_the_same_for_any_cuts(void **state)
{
    struct rig *rig = *state;
    /* The long line leaves the lines after it pending in the reader for some of the cuts. */
    char file[1024];
    snprintf(file, sizeof file, "a\t1%700s\r\nb\t2\r\nc\r\nd\t\x81\r\n", "");
    rig->read.encoding = "windows-1252";
    for (rig->cut = 1; rig->cut < 800; rig->cut += 37) {
        rig->options.max_lines = 0;
        assert_refused(rig, TEXT("PK\3\4...."), "part", "zip");
        assert_refused(rig, text_of(file), "line 3", "id_separator");
        rig->options.max_lines = 2;
        assert_true(rig_build_text(rig, text_of(file)));
        assert_int_equal(rig->table->rows, 2);
    }
}

static void nothing_past_max_lines_is_looked_at(void **state)
{
    struct rig *rig = *state;
    rig->options.max_lines = 3;
    assert_reads_as_clean(rig, TEXT("id\tsegments\n\n" CLEAN "broken \xFF\nbob\tnew\n"));
    rig->read.key = (struct name_list){id_column, 1};
    rig->read.value = "in";
    assert_reads_as_clean(rig, TEXT("{\"id\":\"" HASH "\",\"in\":[40,12]}{\"id\":\"al ice\",\"in\":"
                                    "[7]}{\"id\":\"" HASH "\",\"in\":[12]}{broken"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_row_counts_lines_and_mentions),
        RIG_TEST(ordinary_variants_read_the_same),
        RIG_TEST(a_header_out_of_place_is_no_data),
        RIG_TEST(a_first_line_of_words_is_data),
        RIG_TEST(other_separators_and_encodings),
        RIG_TEST(refusals_name_the_place_and_the_way_out),
        RIG_TEST(a_list_is_not_cut_inside_brackets_or_quotes),
        RIG_TEST(a_skipped_line_leaves_nothing_behind),
        RIG_TEST(json_lines_read_the_same),
        RIG_TEST(the_outcome_is_the_same_for_any_cuts),
        RIG_TEST(nothing_past_max_lines_is_looked_at),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
