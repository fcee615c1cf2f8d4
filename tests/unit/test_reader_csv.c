#include "tests/unit/support/transcript.h"
#include "tests/unit/support/unit.h"

#define ROW(line, id, v) #line ": id=\"" id "\" v=\"" v "\"\n"

static const char *const id_and_v[] = {"id", "v"};

static struct reading csv(void)
{
    struct reading reading = reading_of("t.csv");
    reading.options.value = "v";
    return reading;
}

TEST(quoting_spaces_and_line_ends)
{
    struct reading r = csv();
    assert_reads(&r, TEXT("id,v\r\n\"a,b\",\"p\r\nq\"\r\n 2 , \" x \" \r3,say \"hi\"\n4,\"\"\"\""),
                 ROW(2, "a,b", "p\\r\\nq") ROW(4, "2", " x ") ROW(5, "3", "say \\\"hi\\\"")
                     ROW(6, "4", "\\\""));
    assert_reads(&r, TEXT("id,v\n1,\n2,\"\"\n3,C:\\a long path\\with é\n\x1A"),
                 "2: id=\"1\" v=\n" ROW(3, "2", "") ROW(4, "3", "C:\\\\a long path\\\\with é"));
}

TEST(the_key_finds_header_and_delimiter)
{
    struct reading r = csv();
    assert_reads(&r, TEXT("\uFEFFid|v\n1,5|a;b\n"), ROW(2, "1,5", "a;b"));
    assert_reads(&r, TEXT("Sales, by region\n\"Draft\n\n;;\n\"id\";\"v\"\n1;a\n"),
                 ROW(6, "1", "a"));
    assert_reads(&r, TEXT("Title\t\t\r\nv\t ID \t\r\na\t1\t\r\n"), "3: v=\"a\" ID=\"1\"\n");
    assert_reads(&r, TEXT("ID;\nBy day;id\nid;v\n1;a\n"), ROW(4, "1", "a"));
    assert_reads(&r, TEXT("sep=:\r\nid:v\r\n1:a,b\r\n"), ROW(3, "1", "a,b"));
    assert_reads(&r, TEXT("id\n1\n2;3\n"), "2: id=\"1\"\n3: id=\"2;3\"\n");
    assert_reads(&r, TEXT("id,v"), "");
}

TEST(an_empty_key_is_blank_even_in_quotes)
{
    struct reading r = csv();
    assert_reads(&r, TEXT("ID,v\n\"\",\"a\"\n"), "2: ID= v=\"a\"\n");
}

TEST(blank_rows_and_unnamed_columns_are_ignored)
{
    struct reading r = csv();
    assert_reads(&r, TEXT(",id,,v,,\n0,1,x,a,y\n,,,,,,,,\n \t \n\"\",\"\"\n0,2,,b,,,,\n"),
                 ROW(2, "1", "a") ROW(6, "2", "b"));
}

TEST(a_missing_key_column_lists_the_columns)
{
    struct reading r = csv();
    assert_refuses(&r, TEXT("Prices, net;;\nsku;name;price\n1;a;2,5\n2;b;3\n"), "line 2", "\"id\"",
                   "`header`", "\"sku\", \"name\", \"price\"");
    r.options.key.count = 0;
    assert_refuses(&r, TEXT("sku\tname\n1\ta\n"), "`key`", "\"sku\", \"name\"");
}

TEST(rows_of_the_wrong_width_are_malformed)
{
    struct reading r = csv();
    assert_refuses(&r, TEXT("id,v\n1,\"a\nb\"\n2\n"), "t.csv line 4", "1 of the header's 2");
    assert_refuses(&r, TEXT("id,v\n1,a,b\n"), "line 2", "3 cells", "quotes");
    r.options.max_bad_rows = 2;
    assert_reads(&r, TEXT("id,v\n1\n2,\"a\nb\",x\n3,c"), ROW(5, "3", "c") "bad 2\n");
}

TEST(a_stray_quote_never_swallows_rows)
{
    struct reading r = csv();
    assert_refuses(&r, TEXT("id,v\n1,\"a\n2,b\n"), "line 2", "not closed", "`quoting`");
    assert_refuses(&r, TEXT("id,v\n1,\"a\n2,b\n3,\"c\"\n"), "line 2", "not closed");
    assert_refuses(&r, TEXT("id,v\n1,\"a\"b\n"), "line 2", "follows the closing quote");
    assert_refuses(&r, TEXT("id,v\n1,\"say \\\"hi\\\"\"\n"), "line 2", "backslash", "Spark");
    assert_refuses(&r, TEXT("id\tv\n1\t\"\n2\tb\n"), "line 2", "`quoting`");
    assert_reads(&r, TEXT("id\tv\n1\t\"Al\" Y\n"), ROW(2, "1", "\\\"Al\\\" Y"));
    r.options.max_bad_rows = 2;
    assert_reads(&r, TEXT("id,v\n1,\"a\n2,b\n3,\"c\"\n4,\"d\n5,e"),
                 ROW(3, "2", "b") ROW(4, "3", "c") ROW(6, "5", "e") "bad 2\n");
    assert_reads(&r, TEXT("id,v,w\n1,\"a,x\n2,b,y\n3,c,12\"\n"), "bad 2\n");
    r.options.quoting = false;
    assert_reads(&r, TEXT("id\tv\n1\t\"\n2\t\"\n"), ROW(2, "1", "\\\"") ROW(3, "2", "\\\""));
}

TEST(columns_of_one_name_must_agree)
{
    struct reading r = csv();
    assert_reads(&r, TEXT("id,v,id,_x,_x\n1,a,\"1\",2,3\n"), ROW(2, "1", "a"));
    assert_refuses(&r, TEXT("id,v,v\n1,a,a\n2,b,c\n"), "line 3", "\"v\"", "`columns`");
}

TEST(concatenated_files_repeat_their_header)
{
    struct reading r = csv();
    assert_reads(&r, TEXT("id,v\n1,a\n\"id\",\"v\"\n2,b\n\uFEFFid,v\n\uFEFF3,c\n"),
                 ROW(2, "1", "a") ROW(4, "2", "b") ROW(6, "\uFEFF3", "c"));
    assert_refuses(&r, TEXT("id,v\n1,a\nv,id\nb,2\n"), "line 3", "another order");
    assert_reads(&r, TEXT("id,v\n1,a\nID,V\n"), ROW(2, "1", "a") ROW(3, "ID", "V"));
    assert_reads(&r, TEXT("id\nID\n"), "2: id=\"ID\"\n");
}

TEST(a_file_without_a_header)
{
    struct reading r = csv();
    r.options.header = (struct name_list){id_and_v, 2};
    assert_reads(&r, TEXT("1;a,b\n2;c\n\uFEFF3;d"),
                 ROW(1, "1", "a,b") ROW(2, "2", "c") ROW(3, "3", "d"));
    assert_reads(&r, TEXT("1\ta,b\n"), ROW(1, "1", "a,b"));
    assert_reads(&r, TEXT("ID, V\n1,a\n"), ROW(2, "1", "a"));
    assert_refuses(&r, TEXT("1;2,5\n2;3,5\n"), "`delimiter`");
    assert_refuses(&r, TEXT("1;a;b\n"), "line 1", "3 cells");
    r.options.key.count = 0;
    assert_refuses(&r, TEXT("1,a\n"), "`key`", "\"id\", \"v\"");
}

TEST(a_delimiter_may_be_any_text)
{
    struct reading r = csv();
    r.options.delimiter = "::";
    assert_reads(&r, TEXT("id::v\n\"1\"::a:b\n"), ROW(2, "1", "a:b"));
    r.options.delimiter = "§";
    assert_reads(&r, TEXT("id§v\n©§\"b\"\n"), ROW(2, "©", "b"));
    r.options.delimiter = " ";
    assert_reads(&r, TEXT("id x v\n1  a\n"), "2: id=\"1\" x= v=\"a\"\n");
}

TEST(columns_by_position_and_ragged_rows)
{
    struct reading r = csv();
    r.options.key_position = 1;
    r.options.value_position = 2;
    r.options.ragged_rows = true;
    assert_reads(&r, TEXT("code;name;id;w\n1;a;x;y;z\n2\n"),
                 "2: id=\"1\" v=\"a\" w=\"y\"\n3: id=\"2\"\n");
    assert_refuses(&r, TEXT("code\n1\n"), "\"v\" is to be column 2");
}

TEST(skip_lines_drops_whatever_they_hold)
{
    struct reading r = csv();
    r.options.encoding = "UTF-8"; /* so that no blank lines are put in front */
    r.options.skip_lines = 3;
    assert_reads(&r, TEXT("id,v\r\n\r\n\"x\r\nid,v\n1,a\n"), ROW(5, "1", "a"));
}

#define ENOUGH "5,a row that is long enough for the vectors to reach those before it\n"
#define ENOUGH_AT(line)                                                                            \
    ROW(line, "5", "a row that is long enough for the vectors to reach those before it")

TEST(the_fast_path_leaves_what_may_be_no_data)
{
    struct reading r = csv();
    assert_reads(&r, TEXT("id,v\n#1,a\n#2,b\n# c\n" ENOUGH "(3 rows),\n"),
                 ROW(2, "#1", "a") ROW(3, "#2", "b") ENOUGH_AT(5));
    assert_refuses(&r, TEXT("id,v\n#1,a\n# c,d\n" ENOUGH), "line 3", "`comment`");
    assert_refuses(&r, TEXT("id,v\n1,a\n(1 row)\n" ENOUGH ENOUGH), "line 3", "count");
    assert_reads(&r, TEXT("id,v\n--,-\nint,text\n" ENOUGH ENOUGH), ENOUGH_AT(4) ENOUGH_AT(5));
    r.options.comment = "//";
    assert_reads(&r, TEXT("//id,v\nid,v\n1,a\n//2,\"b\n/3,c\n//4,d\n" ENOUGH),
                 ROW(3, "1", "a") ROW(5, "/3", "c") ENOUGH_AT(7));
}

TEST(a_footer_is_held_back)
{
    struct reading r = csv();
    r.options.skip_footer = 3;
    assert_reads(&r, TEXT("id,v\r\n1,\"a\r\nb\"\r\n2,c\r\n\r\n\"x\r\n"), ROW(2, "1", "a\\r\\nb"));
    assert_reads(&r, TEXT("id,v\n1,a"), "");
}

TEST(backslashes_escape_once_declared)
{
    struct reading r = csv();
    r.options.escape = ESCAPE_BACKSLASH;
    assert_reads(&r, TEXT("id,v\n1\\,, a\\\nb \n2,\"\\\"\"\"\\\\\"\n3,\\N\n4, x \n" ENOUGH),
                 ROW(2, "1,", " a\\nb ")
                     ROW(4, "2", "\\\"\\\"\\\\") "5: id=\"3\" v=null\n" ROW(6, "4", " x ")
                         ENOUGH_AT(7));
}

TEST(limits_hold_whatever_max_bad_rows_says)
{
    struct reading r = csv();
    r.options.max_bad_rows = 9;
    r.limits.row = 10;
    r.limits.columns = 2;
    assert_reads(&r, TEXT("id,v,,,\r\n1,34567890\r\n"), ROW(2, "1", "34567890"));
    assert_refuses(&r, TEXT("id,v\n1,345678901\n"), "too_large", "line 2", "limits.row");
    assert_refuses(&r, TEXT("id,v\n1,\"a\n2,b\n3,c\n4,d\n"), "line 2", "quote");
    assert_refuses(&r, TEXT("id,v,w\n"), "too_large", "limits.columns");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quoting_spaces_and_line_ends),
        cmocka_unit_test(the_key_finds_header_and_delimiter),
        cmocka_unit_test(an_empty_key_is_blank_even_in_quotes),
        cmocka_unit_test(blank_rows_and_unnamed_columns_are_ignored),
        cmocka_unit_test(a_missing_key_column_lists_the_columns),
        cmocka_unit_test(rows_of_the_wrong_width_are_malformed),
        cmocka_unit_test(a_stray_quote_never_swallows_rows),
        cmocka_unit_test(columns_of_one_name_must_agree),
        cmocka_unit_test(concatenated_files_repeat_their_header),
        cmocka_unit_test(a_file_without_a_header),
        cmocka_unit_test(a_delimiter_may_be_any_text),
        cmocka_unit_test(columns_by_position_and_ragged_rows),
        cmocka_unit_test(skip_lines_drops_whatever_they_hold),
        cmocka_unit_test(the_fast_path_leaves_what_may_be_no_data),
        cmocka_unit_test(a_footer_is_held_back),
        cmocka_unit_test(backslashes_escape_once_declared),
        cmocka_unit_test(limits_hold_whatever_max_bad_rows_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
