/* Which files of a listing are read, and in what order. */
#include "tests/unit/support/unit.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/files/selection.h"

static char last_cursor[512];
static char outcome[ERROR_MESSAGE_SIZE];

/*
 * `names` are joined by spaces, oldest first; NAME@STAMP gives another stamp, and + lets a day
 * pass. Gives the plan likewise, then "| what waits".
 */
static const char *choose(struct source_options options, const char *names,
                          const char *known_cursor)
{
    struct listing listing = {0};
    struct selection selection = {0};
    struct error err;
    struct text rest = text_of(names);
    int64_t moment = 0;
    for (struct text name; text_split(&rest, ' ', &name);) {
        moment += text_is(name, "+") ? 86400000 : 1;
        if (text_is(name, "+"))
            continue;
        char *copy = strndup(name.data, name.size);
        char *stamp = copy;
        strsep(&stamp, "@");
        struct source_file file = {
            .name = copy, .stamp = stamp ?: "s", .size = 1, .modified_at = moment};
        assert_true(listing_add(&listing, &file, &err));
        free(copy);
    }
    listing_finish(&listing);

    struct buffer out = {0};
    if (selection_make(&selection, &options, &listing, known_cursor, &err)) {
        for (size_t i = 0; i < selection.plan.count; i++)
            buffer_printf(&out, "%s%s", i ? " " : "", selection.plan.files[i].name);
        const char *end =
            strstr(selection.waiting, " is un") ?: strstr(selection.waiting, " was wr");
        if (end)
            buffer_printf(&out, "| %.*s", (int)(end - selection.waiting), selection.waiting);
        if (selection.plan.count > 0)
            (void)snprintf(last_cursor, sizeof(last_cursor), "%s", selection.cursor.data);
    } else {
        buffer_printf(&out, "%s: %s", error_name(err.code), err.message);
    }
    (void)snprintf(outcome, sizeof(outcome), "%s", buffer_string(&out));
    buffer_free(&out);
    selection_free(&selection);
    listing_free(&listing);
    return outcome;
}

#define ALL(...) ((struct source_options){.select = SELECT_ALL, __VA_ARGS__})
#define NEWEST_FILE ((struct source_options){.select = SELECT_NEWEST_FILE})
#define NEWEST_FOLDER ((struct source_options){.select = SELECT_NEWEST_FOLDER})
#define DATED(...) ((struct source_options){.select = SELECT_DATED_FOLDERS, .dated = {__VA_ARGS__}})
#define EXPECT(options, names, plan) assert_string_equal(choose(options, names, NULL), plan)
#define EXPECT_NEXT(options, names, plan)                                                          \
    assert_string_equal(choose(options, names, last_cursor), plan)
#define EXPECT_ERROR(options, names, part)                                                         \
    assert_non_null(strstr(choose(options, names, NULL), part))

TEST(all_is_in_natural_order_without_hidden_names)
{
    EXPECT(ALL(), "p10 p9 a/x .p1.crc _meta a/.git/x _old/_SUCCESS b/ c_$folder$", "a/x p9 p10");
}

TEST(nothing_to_read_is_an_error)
{
    EXPECT_ERROR(ALL(), "", "source_missing: it holds no data files");
    EXPECT_ERROR(ALL(), "_SUCCESS a/", "source_missing: it holds no data files");
    EXPECT_ERROR(ALL(.match = "csv"), "a.csv", "whole name such as \"a.csv\"");
    EXPECT_ERROR(NEWEST_FOLDER, "a.csv", "set `select`");
    EXPECT_ERROR(DATED(.numeric_only = true), "dt=1/a", "numeric_folders_only");
}

TEST(match_covers_the_whole_name)
{
    EXPECT(ALL(.match = "p\\d+|p\\d+\\.csv"), "p1 p1.csv p1.csv.bak xp1 d/p2", "p1 p1.csv");
    EXPECT_ERROR(ALL(.match = "(a+)+b?[cd]"), "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
                 "takes too long");
}

TEST(all_waits_for_an_unfinished_folder)
{
    EXPECT(ALL(), "a/p a/_SUCCESS b/p", "| the folder \"b/\"");
    EXPECT(ALL(), "a/p a/_SUCCESS a2/p", "| the folder \"a2/\"");
    EXPECT(ALL(), "a/p a/_SUCCESS b/_temporary/0/p", "| the folder \"b/\"");
    EXPECT(ALL(), "p _temporary/", "| the folder");
    EXPECT(ALL(), "_temporary/0/p", "| the folder");
    EXPECT(ALL(.require_success = true), "p", "| the folder");
    EXPECT(ALL(.match = "a/.*"), "a/p a/_SUCCESS b/p c/_temporary/", "a/p");
}

TEST(a_marker_covers_all_beneath_it)
{
    EXPECT(ALL(.require_success = true), "0/p _SUCCESS z/y/p", "0/p z/y/p");
}

TEST(the_serving_version_shows_that_markers_are_used)
{
    EXPECT(ALL(), "p _SUCCESS", "p");
    EXPECT_NEXT(ALL(), "q", "| the folder");

    EXPECT(ALL(), "fixes a/p a/_SUCCESS", "a/p fixes");
    EXPECT_NEXT(ALL(), "fixes more a/p a/_SUCCESS", "a/p fixes more");
    EXPECT_NEXT(ALL(), "fixes a/q", "| the folder \"a/\"");
}

#define MISSING(marker) "| files are missing since \"" marker "\""

TEST(no_part_may_go_while_its_marker_stays)
{
    EXPECT(ALL(), "a b x/c _SUCCESS", "a b x/c");
    EXPECT_NEXT(ALL(), "a x/c _SUCCESS", MISSING("_SUCCESS"));
    EXPECT_NEXT(ALL(), "a b _SUCCESS", MISSING("_SUCCESS"));
    EXPECT_NEXT(ALL(), "a b _SUCCESS d e", MISSING("_SUCCESS"));
    EXPECT_NEXT(ALL(), "a b _SUCCESS x/c@2", "a b x/c");
    EXPECT_NEXT(ALL(), "a b _SUCCESS x/c@2 d", "a b d x/c");
    EXPECT_NEXT(ALL(), "a b _SUCCESS x/c@2", MISSING("_SUCCESS"));
    EXPECT_NEXT(ALL(), "a b _SUCCESS@2", "a b");
    EXPECT_NEXT(ALL(.match = "a"), "a b _SUCCESS@2", "a");
}

TEST(a_folder_may_go_with_its_marker)
{
    EXPECT(ALL(), "1/a 1/_SUCCESS 2/a 2/_SUCCESS _SUCCESS", "1/a 2/a");
    EXPECT_NEXT(ALL(), "1/_SUCCESS 2/a 2/_SUCCESS _SUCCESS", MISSING("1/_SUCCESS"));
    EXPECT_NEXT(ALL(), "2/a 2/_SUCCESS _SUCCESS", "2/a");
}

TEST(a_chosen_folder_that_loses_parts_is_waited_for)
{
    EXPECT(NEWEST_FOLDER, "1/a 1/b 1/_SUCCESS 2/a 2/_SUCCESS", "2/a");
    EXPECT_NEXT(NEWEST_FOLDER, "1/a 1/b 1/_SUCCESS 2/_SUCCESS", MISSING("2/_SUCCESS"));
    EXPECT_NEXT(NEWEST_FOLDER, "1/a 1/_SUCCESS 2/a 2/_SUCCESS", "2/a");
    EXPECT_NEXT(NEWEST_FOLDER, "2/_SUCCESS 3/a 3/_SUCCESS", "3/a");

    EXPECT(DATED(), "1/a 2/a 2/b _SUCCESS", "2/a 2/b 1/a");
    EXPECT_NEXT(DATED(), "1/a 2/a _SUCCESS", MISSING("_SUCCESS"));
    EXPECT_NEXT(DATED(), "2/a 2/b _SUCCESS", "2/a 2/b");
}

TEST(a_marker_that_its_writer_has_abandoned_holds_nothing)
{
    EXPECT(ALL(), "a _SUCCESS + b", "a b");
    EXPECT_NEXT(ALL(), "_SUCCESS + b", "b");
}

TEST(an_earlier_marker_does_not_cover_a_job_that_appends)
{
    EXPECT(ALL(), "a _SUCCESS _temporary/0/b", "a");
    EXPECT(ALL(), "a _SUCCESS b _temporary/0/c", "| the folder");
    EXPECT(ALL(), "_temporary/0/left a _SUCCESS b", "a b");
    EXPECT(NEWEST_FOLDER, "1/a _SUCCESS 2/a 2/_temporary/", "1/a| the folder \"2/\"");
    EXPECT(NEWEST_FOLDER, "_SUCCESS 1/_temporary/ 2/a", "2/a");
}

TEST(newest_file_goes_by_time)
{
    EXPECT(NEWEST_FILE, "z a _later", "a");
    EXPECT(NEWEST_FILE, "1/p 1/_SUCCESS 2/p", "1/p| the folder \"2/\"");
}

TEST(newest_file_does_not_go_back_while_a_job_runs_again)
{
    EXPECT(NEWEST_FILE, "1/p 1/_SUCCESS 2/p 2/_SUCCESS", "2/p");
    EXPECT_NEXT(NEWEST_FILE, "1/p 1/_SUCCESS 2/_temporary/", "| the folder \"2/\"");
    EXPECT_NEXT(NEWEST_FILE, "1/p 1/_SUCCESS 2/q", "| the folder \"2/\"");
    EXPECT_NEXT(NEWEST_FILE, "1/p 1/_SUCCESS 2/q 3/p 3/_SUCCESS", "3/p");
}

TEST(newest_folder_has_the_greatest_name)
{
    EXPECT(NEWEST_FOLDER, "v10/b v10/a/x v9/a zzz", "v10/a/x v10/b");
    EXPECT(NEWEST_FOLDER, "7-fix/a 7/a", "7-fix/a");
    EXPECT(NEWEST_FOLDER, "1/a 1/_SUCCESS 2/a", "1/a| the folder \"2/\"");
    EXPECT(NEWEST_FOLDER, "1/a 2/a 2/_SUCCESS", "2/a");
}

TEST(a_serving_folder_that_is_rewritten_is_waited_for)
{
    EXPECT(NEWEST_FOLDER, "1/a 1/_SUCCESS 2/a 2/_SUCCESS", "2/a");
    EXPECT_NEXT(NEWEST_FOLDER, "1/a 1/_SUCCESS 2/_temporary/", "| the folder \"2/\"");
    EXPECT(NEWEST_FOLDER, "1/a 1/_SUCCESS 2/a 2/_SUCCESS", "2/a");
    EXPECT_NEXT(NEWEST_FOLDER, "1/a 1/_SUCCESS", "1/a");
}

TEST(the_newest_folder_is_a_whole_date)
{
    EXPECT(NEWEST_FOLDER, "2025/12/31/a 2026/9/30/a 2026/10/01/a 2026/10/02/00/a 2026/10/02/01/a",
           "2026/10/02/00/a 2026/10/02/01/a");
    EXPECT(NEWEST_FOLDER, "y=2026/m=1/d=2/a y=2026/m=1/d=3/a y=2026/m=1/old/a", "y=2026/m=1/d=3/a");
    EXPECT(NEWEST_FOLDER, "2026-11/30/a 2026-12/01/a 2026-12/02/a", "2026-12/02/a");
    EXPECT(NEWEST_FOLDER, "2026/2026-12-30/a 2026/2026-12-31/a", "2026/2026-12-31/a");
    EXPECT(NEWEST_FOLDER, "2026/11/a 2026/12/a 2026/12/b", "2026/12/a 2026/12/b");
    EXPECT(NEWEST_FOLDER, "2026/12/31/a 2026/12/31/_SUCCESS 2027/01/01/a",
           "2026/12/31/a| the folder \"2027/01/01/\"");
}

TEST(levels_that_spell_no_date_are_all_read)
{
    EXPECT(NEWEST_FOLDER, "20261231/01/a 20261231/02/a", "20261231/01/a 20261231/02/a");
    EXPECT(NEWEST_FOLDER, "2026/0/a 2026/1/a", "2026/0/a 2026/1/a");
    EXPECT(NEWEST_FOLDER, "2026/101/a 2026/102/a", "2026/101/a 2026/102/a");
    EXPECT(NEWEST_FOLDER, "2026/eu/a 2026/us/a", "2026/eu/a 2026/us/a");
    EXPECT(NEWEST_FOLDER, "y=2026/part=1/a y=2026/part=2/a", "y=2026/part=1/a y=2026/part=2/a");
    EXPECT(NEWEST_FOLDER, "7/1/a 7/2/a", "7/1/a 7/2/a");
}

TEST(only_dated_folders_count_where_there_are_some)
{
    EXPECT(NEWEST_FOLDER, "2026-12-31/a backup/a old-2026-01-01/a", "2026-12-31/a");
    EXPECT(NEWEST_FOLDER, "dt=20261231/a latest/a", "dt=20261231/a");
    EXPECT(NEWEST_FOLDER, "export_2026-12-31/a tmp/a", "export_2026-12-31/a");
    EXPECT(NEWEST_FOLDER, "2026/a 3000/a", "3000/a");
    EXPECT(NEWEST_FOLDER, "v1/a v2/a", "v2/a");
}

TEST(side_files_are_no_data_unless_match_spells_them_out)
{
    EXPECT(ALL(), "a a.tmp a.part a._COPYING_ a~ ~$a a.metadata a.crc a.md5 x/manifest README.md",
           "a");
    EXPECT(ALL(), "manifest.csv a.partial readme_views", "a.partial manifest.csv readme_views");
    EXPECT(NEWEST_FILE, "a b.tmp", "a");
    EXPECT(NEWEST_FOLDER, "1/a 2/a.tmp", "1/a");
    EXPECT_ERROR(ALL(.match = "a.*"), "a.tmp", "only side files");
    EXPECT(ALL(.match = ".*\\.part"), "0.part 1.part", "0.part 1.part");
}

TEST(dated_folders_come_newest_first)
{
    const char *names = "9/b 9/a 10/p2 10/p10 11/a.gz old/a README";
    EXPECT(DATED(.numeric_only = true), names, "11/a.gz 10/p2 10/p10 9/a 9/b");
    EXPECT(DATED(.sample = true), names, "old/a 11/a.gz 10/p2 9/a");
    EXPECT(DATED(.numeric_only = true, .skip_compressed = true, .last_folders = 1), names,
           "10/p2 10/p10");
    EXPECT(DATED(.last_folders = 1), "1/a 1/_SUCCESS 2/a", "1/a| the folder \"2/\"");
    EXPECT(DATED(.numeric_only = true), "b a", "a b");
}

TEST(dated_folders_can_be_named_and_entered)
{
    const char *const named[] = {"1/", "old"};
    EXPECT(DATED(.folders = {named, 2}, .numeric_only = true), "1/a 2/a old/a", "old/a 1/a");
    EXPECT_ERROR(DATED(.folders = {named, 2}), "1/a", "`folders` names \"old\"");
    EXPECT(DATED(.child_folder = "H"), "1/H/a 1/H2/a 1/a 2/G/a 3/H/b", "3/H/b 1/H/a");
    EXPECT(DATED(.child_folder = "H/"), "1/H/a 1/H/_SUCCESS 1/G/a", "1/H/a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_is_in_natural_order_without_hidden_names),
        cmocka_unit_test(nothing_to_read_is_an_error),
        cmocka_unit_test(match_covers_the_whole_name),
        cmocka_unit_test(all_waits_for_an_unfinished_folder),
        cmocka_unit_test(a_marker_covers_all_beneath_it),
        cmocka_unit_test(the_serving_version_shows_that_markers_are_used),
        cmocka_unit_test(no_part_may_go_while_its_marker_stays),
        cmocka_unit_test(a_folder_may_go_with_its_marker),
        cmocka_unit_test(a_chosen_folder_that_loses_parts_is_waited_for),
        cmocka_unit_test(a_marker_that_its_writer_has_abandoned_holds_nothing),
        cmocka_unit_test(an_earlier_marker_does_not_cover_a_job_that_appends),
        cmocka_unit_test(newest_file_goes_by_time),
        cmocka_unit_test(newest_file_does_not_go_back_while_a_job_runs_again),
        cmocka_unit_test(newest_folder_has_the_greatest_name),
        cmocka_unit_test(a_serving_folder_that_is_rewritten_is_waited_for),
        cmocka_unit_test(the_newest_folder_is_a_whole_date),
        cmocka_unit_test(levels_that_spell_no_date_are_all_read),
        cmocka_unit_test(only_dated_folders_count_where_there_are_some),
        cmocka_unit_test(side_files_are_no_data_unless_match_spells_them_out),
        cmocka_unit_test(dated_folders_come_newest_first),
        cmocka_unit_test(dated_folders_can_be_named_and_entered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
