#include "tests/unit/support/transcript.h"
#include "tests/unit/support/unit.h"

/* JSON with ' for each quote, which keeps the cases legible. */
static struct text json(const char *spelling)
{
    static char texts[2][1024];
    static unsigned turn;
    char *text = texts[turn++ % 2];
    size_t size = 0;
    for (; spelling[size]; size++)
        text[size] = (char)(spelling[size] == '\'' ? '"' : spelling[size]);
    text[size] = '\0';
    return (struct text){text, size};
}

static void reads(const struct reading *reading, const char *file, const char *rows)
{
    assert_reads(reading, json(file), json(rows).data);
}

static struct reading keyless(void)
{
    struct reading reading = reading_of("t.json");
    reading.options.key.count = 0;
    return reading;
}

TEST(rows_in_every_arrangement)
{
    struct reading r = reading_of("t");
    reads(&r, "{'id':1}\n{'id':2}", "1: id=1\n2: id=2\n");
    reads(&r, "{'id':1},\r\n\r\n{'id':2},\r{'id':3}{'id':4,}",
          "1: id=1\n3: id=2\n4: id=3\n4: id=4\n");
    reads(&r, " [{'id':1},{'id':2},]", "1: id=1\n1: id=2\n");
    reads(&r, "[\r\n {\r\n  'id' :\r\n 1\r\n },\r\n {\r\n  'id' :\r\n 2\r\n }\r\n]\r\n[{'id':3}][]",
          "2: id=1\n6: id=2\n11: id=3\n");
    reads(&r, "\uFEFF{'id':1}\n\uFEFF{'id':2}\n", "1: id=1\n2: id=2\n");
    reads(&r, "[]", "");
    reads(&r, " \n\t", "");
}

TEST(values_keep_type_and_spelling)
{
    struct reading r = reading_of("t.json");
    reads(&r, "{'id':001,'a':1.10,'b':true,'c':null,'d':[ 1, {'e':\n007,} ],'f':''}\n{}",
          "1: id=001 a=1.10 b=true c=null d=[1,{'e':'007'}] f=''\n3:\n");
    reads(&r, "{'\\u0069d':'\\u00e9\\ud83d\\ude00\\/','v':'語\\n\\'x\\''}",
          "1: id='é😀/' v='語\\n\\'x\\''\n");
}

TEST(rows_may_change_shape)
{
    struct reading r = reading_of("t.json");
    reads(&r,
          "{'id':1,'a':2,'_x':3}\n{'id':4,'a':5,'_x':6}\n{'a':7,'id':8}\n{'a':9}\n"
          "{'a':1, 'ab':2,'id': 3}\n{'a':1, 'ab':2,'id':  'x'}\n{'a':1, 'ab':2,'id':4}",
          "1: id=1 a=2\n2: id=4 a=5\n3: a=7 id=8\n4: a=9\n"
          "5: a=1 ab=2 id=3\n6: a=1 ab=2 id='x'\n7: a=1 ab=2 id=4\n");
}

/* Such rows go out in batches, which each kind of odd row has to end at the right line. */
TEST(long_runs_of_rows_with_the_same_members)
{
    static const char *const odd_rows[][2] = {
        {"{'id':0,'v':1}", "id=0 v=1"},    {"{'id':0,'_x':0,'v':1,'w':2}", "id=0 v=1 w=2"},
        {"{'id':0,'_x':0}", "id=0"},       {"{'id':x,'_x':0,'v':1}", NULL},
        {"{'id':0,'_x':0,'v':'cut", NULL},
    };
    static const char *const values[][2] = {
        {"'a'", "'a'"},   {"-1.5", "-1.5"},   {"[1, 02]", "[1,'02']"},  {"'\\u00e9'", "'é'"},
        {"null", "null"}, {"'\\n'", "'\\n'"}, {"{'b':[]}", "{'b':[]}"},
    };
    static const char *const layouts[][3] = {{"", "\n", ""}, {"[", ",\r\n  ", "]"}};
    for (size_t layout = 0; layout < COUNT_OF(layouts); layout++) {
        struct reading r = reading_of("t.json");
        struct buffer file = {0};
        struct buffer rows = {0};
        r.options.max_bad_rows = 2;
        buffer_append_string(&file, layouts[layout][0]);
        for (unsigned line = 1, odd = 0; line < 500; line++) {
            const char *const *value = values[line % COUNT_OF(values)];
            if (line > 150 && line % 60 == 0 && odd < COUNT_OF(odd_rows)) {
                buffer_append_text(&file, json(odd_rows[odd][0]));
                if (odd_rows[odd++][1])
                    buffer_printf(&rows, "%u: %s\n", line, odd_rows[odd - 1][1]);
            } else {
                buffer_printf(&file, "{\"id\":%u,\"_x\":0,\"v\":%s}", line, json(value[0]).data);
                buffer_printf(&rows, "%u: id=%u v=%s\n", line, line, json(value[1]).data);
            }
            buffer_append_string(&file, layouts[layout][1]);
        }
        buffer_append_string(&file, layouts[layout][2]);
        buffer_append_string(&rows, "bad 2\n");
        assert_reads(&r, buffer_text(&file), buffer_string(&rows));
        buffer_free(&file);
        buffer_free(&rows);
    }
}

TEST(a_repeated_name_must_agree)
{
    struct reading r = reading_of("t.json");
    reads(&r, "{'id':1,'v':'a','v':'\\u0061','_x':1,'_x':2}", "1: id=1 v='a'\n");
    assert_refuses(&r, json("{'id':1,'v':2,'v':2}\n{'id':1,'v':2,'v':3}"), "line 2", "\"v\" twice");
    assert_refuses(&r, json("{'id':1,'v':2}\n{'id':1,'v':2,'id':'1'}"), "line 2", "\"id\" twice");
}

TEST(refusals_name_line_and_cause)
{
    struct reading r = reading_of("t.json");
    assert_refuses(&r, json("{'id':1}\n{'id':x}"), "bad_row: t.json line 2", "quotes",
                   "max_bad_rows");
    assert_refuses(&r, json("{'id':1}\n{'id':2\n{'id':3}"), "line 2:", "comma", "on line 3");
    assert_refuses(&r, json("{'id':1}\n{'id':"), "line 2", "ends too early");
    assert_refuses(&r, json("{'id':1,\n'v':'caf\xe9'}"), "line 2", "`encoding`");
    assert_refuses(&r, json("[{'id':1},\n7]"), "line 2", "object");
    assert_refuses(&r, TEXT("id,v\n1,a\n"), "line 1", "`format`");
    assert_refuses(&r, json("// exported\n{'id':1}"), "line 1", "comments");
    assert_refuses(&r, json("{'id':1,'v':-Infinity}"), "write null");
    assert_refuses(&r, TEXT("{'id':1}"), "straight double quotes");
}

TEST(bad_lines_are_skipped_one_by_one)
{
    struct reading r = reading_of("t.json");
    r.options.max_bad_rows = 7;
    reads(&r,
          "{'id':1}\n{'id':2,'v':'cut\nnot json {'id':9}\n{'id':3}\n{'id':4,'v':\n{'id':5}\n"
          "[INFO] x\n[1,2]\n{'id':x} {'id':6}\n{'id':",
          "1: id=1\n4: id=3\n6: id=5\n9: id=6\nbad 7\n");
    r.options.max_bad_rows = 1;
    reads(&r, "{'id':1,'v':'[{'id':8},{'id':9}]'}\n{'id':2}", "2: id=2\nbad 1\n");
    assert_refuses(&r, json("x\n{'id':1}\ny\n"), "line 3", "the 1 of `max_bad_rows`");
}

TEST(a_bad_element_takes_no_neighbour_along)
{
    struct reading r = reading_of("t.json");
    r.options.max_bad_rows = 4;
    reads(&r, "[{'id':1},{'id':x},null,{'id':2},{'id':'cut},{'id':3},{'id':4,,}]",
          "1: id=1\n1: id=2\n1: id=3\nbad 4\n");
    reads(&r, "[\n  {\n    'id': x,\n    'parts': [\n      {'id': 9}\n    ]\n  },\n  {'id': 2}\n]",
          "8: id=2\nbad 1\n");
    reads(&r, "[\n  {\n    'id': 'cut,\n  {'id': 2},\n  {'id': 3\n]", "4: id=2\nbad 2\n");
    assert_refuses(&r, json("[{'id':1},\n{'id':2}"), "bad_data", "cut short");
}

TEST(one_object_of_key_to_value)
{
    struct reading r = keyless();
    reads(&r, "{\n'a':'x',\n'b\\n' : {'c': [1]} ,'':null,\n}\n",
          "2: key='a' value='x'\n3: key='b\\n' value={'c':[1]}\n3: key='' value=null\n");
    reads(&r, "{}", "");
    assert_refuses(&r, json("{'a':1,\n'b':2"), "cut short");
    assert_refuses(&r, json("{'a':1\n'b':2}"), "line 1", "comma");
    r.options.max_bad_rows = 2;
    reads(&r, "{\n 'a':'say 'no'',\n 'b':2,\n 'c':12x,'d':4\n}",
          "3: key='b' value=2\n4: key='d' value=4\nbad 2\n");
}

TEST(rows_without_key_are_refused_with_their_columns)
{
    struct reading r = keyless();
    r.options.max_bad_rows = 9;
    assert_refuses(&r, json("{'id':1,'v':2}\n{'id':3,'v':4}"), "`key`", "\"id\", \"v\"");
    assert_refuses(&r, json("[{'id':1,'v':2}]"), "`key`", "\"id\", \"v\"");
    assert_refuses(&r, json("[1]"), "`key`");
}

TEST(json_pairs_takes_every_object)
{
    struct reading r = keyless();
    r.options.format = "json_pairs";
    reads(&r, "{'a':1,'b':2}\n[{'c':3}]",
          "1: key='a' value=1\n1: key='b' value=2\n2: key='c' value=3\n");
    r.options.max_bad_rows = 1;
    reads(&r, "{'a':'cut\n{'c':3}", "2: key='c' value=3\nbad 1\n");
}

TEST(rows_inside_a_document)
{
    struct reading r = reading_of("t.json");
    reads(&r,
          "{'n':12,'x':[[1],{'a':'}'}],\n'a':{'d':[{'v':0},\n{'id':1}]},'z':{}}\n{'a':{'d':[{'id':"
          "2}]}}",
          "3:\n3: id=1\n4: id=2\n");
    assert_refuses(&r, json("{'d':[{'id':1}],\n'n':oops}"), "bad_data", "line 2");
    r.limits.row = 12;
    reads(&r, "{'x':{'a':[1,2,3,4,5,6,7]},'d':[{'id':1},{'id':2}]}", "1: id=1\n1: id=2\n");
}

TEST(limits_hold_whatever_max_bad_rows_says)
{
    struct reading r = reading_of("t.json");
    r.options.max_bad_rows = 9;
    r.limits.row = 24;
    r.limits.nesting = 3;
    r.limits.columns = 2;
    reads(&r, "[{'id':'at the','v':[[]]},{'id':1}]", "1: id='at the' v=[[]]\n1: id=1\n");
    assert_refuses(&r, json("{'id':'one more','v':123}"), "too_large", "limits.row");
    assert_refuses(&r, json("{'id':[[[]]]}"), "too_large", "limits.nesting");
    assert_refuses(&r, json("{'id':1,'a':2,'b':3}"), "too_large", "limits.columns", "`key` out");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_in_every_arrangement),
        cmocka_unit_test(values_keep_type_and_spelling),
        cmocka_unit_test(rows_may_change_shape),
        cmocka_unit_test(long_runs_of_rows_with_the_same_members),
        cmocka_unit_test(a_repeated_name_must_agree),
        cmocka_unit_test(refusals_name_line_and_cause),
        cmocka_unit_test(bad_lines_are_skipped_one_by_one),
        cmocka_unit_test(a_bad_element_takes_no_neighbour_along),
        cmocka_unit_test(one_object_of_key_to_value),
        cmocka_unit_test(rows_without_key_are_refused_with_their_columns),
        cmocka_unit_test(json_pairs_takes_every_object),
        cmocka_unit_test(rows_inside_a_document),
        cmocka_unit_test(limits_hold_whatever_max_bad_rows_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
