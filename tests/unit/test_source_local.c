/* Local files under a sink that records what it gets, and can meddle at just the wrong moment. */
#include "tests/unit/support/unit.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/base/memory.h"
#include "daemon/source/local/writer.h"
#include "daemon/source/source.h"
#include "tests/unit/support/fault.h"

static struct rig {
    struct source_sink sink;
    char folder[64];
    char url[128];
    struct source_options options;
    struct source *source;
    char *cursor;
    struct fetch fetch;
    struct error err;

    char seen[512];
    unsigned begun;
    void (*meddle)(void); /* once, at the first bytes */
    const char *refused_bytes;
    const char *cached_name;
} rig;

static void put(const char *name, const char *contents)
{
    int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_true(file_write_at(fd, text_of(contents), 0, &rig.err));
    close(fd);
}

static void note(struct text text)
{
    assert_true(strlen(rig.seen) + text.size < sizeof(rig.seen));
    strncat(rig.seen, text.data, text.size);
}

static bool begin(struct source_sink *sink, const struct source_plan *plan, struct error *err)
{
    (void)sink, (void)plan, (void)err;
    rig.seen[0] = '\0';
    rig.begun++;
    return true;
}

static bool already_has(struct source_sink *sink, const struct source_file *file)
{
    (void)sink;
    return rig.cached_name && strcmp(file->name, rig.cached_name) == 0;
}

static bool open_file(struct source_sink *sink, const struct source_file *file, struct error *err)
{
    (void)sink, (void)err;
    note(text_of(file->name));
    note(TEXT("="));
    return true;
}

static enum source_flow take_bytes(struct source_sink *sink, struct text bytes, struct error *err)
{
    (void)sink;
    note(bytes);
    if (rig.meddle)
        rig.meddle();
    rig.meddle = NULL;
    if (!rig.refused_bytes || !text_is(bytes, rig.refused_bytes))
        return FLOW_MORE;
    error_format(err, ERROR_BAD_DATA, "refused");
    return FLOW_FAILED;
}

static enum source_flow close_file(struct source_sink *sink, struct error *err)
{
    (void)sink, (void)err;
    note(TEXT(";"));
    return FLOW_MORE;
}

static int set_up(void **state)
{
    (void)state;
    rig = (struct rig){.sink = {.begin = begin,
                                .already_has = already_has,
                                .open_file = open_file,
                                .bytes = take_bytes,
                                .close_file = close_file},
                       .folder = "/tmp/lookupd-source-XXXXXX"};
    return !mkdtemp(rig.folder) || chdir(rig.folder) || mkdir("t", 0700);
}

static int tear_down(void **state)
{
    (void)state;
    source_close(rig.source);
    free(rig.cursor);
    return !directory_remove(rig.folder, &rig.err) || memory_used() != 0;
}

static enum fetch_result poll_source(const char *name)
{
    (void)snprintf(rig.url, sizeof(rig.url), "%s/%s", rig.folder, name);
    rig.options.url = rig.url;
    if (!rig.source && !(rig.source = source_open(&rig.options, &rig.err)))
        return FETCH_FAILED;
    rig.fetch =
        (struct fetch){.sink = &rig.sink, .known_cursor = rig.cursor, .replacing = rig.cursor};
    enum fetch_result result = source_fetch(rig.source, &rig.fetch, &rig.err);
    if (rig.fetch.cursor) {
        free(rig.cursor);
        rig.cursor = rig.fetch.cursor;
    }
    return result;
}

static void expect_load(const char *name, const char *seen)
{
    assert_int_equal(poll_source(name), FETCH_DONE);
    assert_string_equal(rig.seen, seen);
}

static void expect_failure(const char *name, enum error_code code, const char *part)
{
    assert_int_equal(poll_source(name), FETCH_FAILED);
    assert_int_equal(rig.err.code, code);
    assert_non_null(strstr(rig.err.message, part));
}

TEST(a_rewrite_right_after_a_load_with_size_and_mtime_kept_is_seen)
{
    for (int i = 0; i < 10; i++) {
        put("_a", i % 2 ? "1" : "2");
        assert_int_equal(utimensat(AT_FDCWD, "_a", (struct timespec[2]){{1, 0}, {1, 0}}, 0), 0);
        expect_load("_a", i % 2 ? "_a=1;" : "_a=2;");
    }
    assert_int_equal(poll_source("_a"), FETCH_UNCHANGED);
    assert_int_equal(rig.fetch.modified_at, 1000);
}

static void rewrite_a(void)
{
    put("t/a", "new");
}

static void remove_b(void)
{
    assert_int_equal(unlink("t/b"), 0);
}

static void add_c(void)
{
    put("t/c", "3");
}

static void remove_marker(void)
{
    assert_int_equal(unlink("t/_SUCCESS"), 0);
}

TEST(a_file_that_changes_or_vanishes_in_mid_read_starts_the_load_over)
{
    put("t/a", "1");
    put("t/b", "2");
    rig.meddle = rewrite_a;
    expect_load("t", "a=new;b=2;");
    put("t/a", "1");
    rig.meddle = remove_b;
    expect_load("t", "a=1;");
    assert_int_equal(rig.begun, 4);
}

TEST(a_file_that_arrives_in_mid_read_is_left_to_the_next_poll)
{
    put("t/a", "1");
    rig.meddle = add_c;
    expect_load("t/", "a=1;");
    expect_load("t/", "a=1;c=3;");
}

TEST(a_marker_that_vanishes_in_mid_read_holds_the_version_back)
{
    put("t/a", "1");
    put("t/_SUCCESS", "");
    rig.options.require_success = true;
    rig.meddle = remove_marker;
    assert_int_equal(poll_source("t"), FETCH_WAITING);
}

TEST(a_refusal_stands_only_if_the_file_held_still)
{
    rig.refused_bytes = "half";
    put("t/a", "half");
    expect_failure("t/a", ERROR_BAD_DATA, "refused");
    assert_int_equal(poll_source("t/a"), FETCH_UNCHANGED);
    put("t/a", "half");
    rig.meddle = rewrite_a;
    expect_load("t/a", "a=new;");
}

TEST(a_lone_file_has_to_settle_only_as_a_replacement)
{
    rig.options.settle_ms = 3600000;
    put("t/a", "1");
    expect_load("t/a", "a=1;");
    put("t/a", "2");
    assert_int_equal(poll_source("t/a"), FETCH_WAITING);
    assert_in_range(rig.fetch.look_again_ms, 3000000, 3600000);
    assert_non_null(strstr(rig.fetch.waiting, "settle"));
}

TEST(the_first_load_of_a_folder_has_to_settle)
{
    rig.options.settle_ms = 3600000;
    put("t/a", "1");
    assert_int_equal(poll_source("t"), FETCH_WAITING);
    rig.options.select = SELECT_NEWEST_FILE;
    expect_load("t", "a=1;");
}

static int begin_writing(const char *name)
{
    int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_int_equal(write(fd, "1", 1), 1);
    return fd;
}

TEST(a_file_that_was_opened_before_the_first_poll_waits_for_its_close)
{
    int fd = begin_writing("t/a");
    rig.options.settle_ms = 3600000;
    assert_int_equal(poll_source("t/a"), FETCH_WAITING);
    rig.options.settle_ms = SETTLE_DEFAULT;
    assert_int_equal(poll_source("t/a"), FETCH_WAITING);
    assert_non_null(strstr(rig.fetch.waiting, "a writer still has \"a\" open"));
    close(fd);
    expect_load("t/a", "a=1;");
}

/* As a user who may take no lease sees it. The pause lets the files' coarse clock move on. */
static enum writer_state watched_writer(const char *name, struct watches *watches)
{
    enum writer_state writer = writer_of(name, false, watches);
    usleep(20000);
    return writer;
}

TEST(a_watch_follows_a_writer)
{
    struct watches watches = {0};
    put("t/a", "1");
    assert_int_equal(watched_writer("t/a", &watches), WRITER_UNKNOWN);
    int fd = begin_writing("t/a");
    assert_int_equal(watched_writer("t/a", &watches), WRITER_OPEN);
    watches_free(&watches);
    assert_int_equal(watched_writer("t/a", &watches), WRITER_OPEN);
    assert_int_equal(rename("t/a", "t/b"), 0);
    assert_int_not_equal(watched_writer("t/b", &watches), WRITER_NONE);

    put("t/a", "2");
    assert_int_equal(rename("t/a", "t/b"), 0);
    assert_int_equal(write(fd, "1", 1), 1);
    assert_int_equal(watched_writer("t/b", &watches), WRITER_NONE);
    close(fd);

    fd = open("t/empty", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(watched_writer("t/empty", &watches), WRITER_OPEN);
    close(fd);
    assert_int_equal(watched_writer("t/empty", &watches), WRITER_NONE);
    watches_free(&watches);
}

TEST(a_watch_awaits_no_close_where_nothing_was_opened)
{
    struct watches watches = {0};
    put("t/a", "1");
    put("elsewhere", "1");
    watched_writer("t/a", &watches);
    struct timespec only_mtime[2] = {{.tv_nsec = UTIME_OMIT}, {1, 0}};
    assert_int_equal(utimensat(AT_FDCWD, "t/a", only_mtime, 0), 0);
    assert_int_equal(watched_writer("t/a", &watches), WRITER_UNKNOWN);
    assert_false(link("elsewhere", "t/b") || unlink("elsewhere"));
    assert_int_equal(watched_writer("t/b", &watches), WRITER_UNKNOWN);
    assert_false(unlink("t/a") || unlink("t/b"));
    watches_free(&watches);
}

TEST(a_watch_sees_a_write_through_another_name)
{
    struct watches watches = {0};
    put("elsewhere", "1");
    assert_false(link("elsewhere", "t/hard") || symlink("../elsewhere", "t/soft"));
    watched_writer("t/hard", &watches);
    int fd = begin_writing("elsewhere");
    assert_int_equal(watched_writer("t/hard", &watches), WRITER_OPEN);
    assert_int_equal(watched_writer("t/soft", &watches), WRITER_OPEN);
    close(fd);
    assert_int_equal(watched_writer("t/hard", &watches), WRITER_NONE);
    watches_free(&watches);
}

static void *keep_opening(void *stop)
{
    while (!atomic_load((atomic_bool *)stop))
        close(open("t/a", O_WRONLY | O_CLOEXEC));
    return NULL;
}

TEST(a_writer_that_runs_into_the_lease_harms_nobody)
{
    struct watches watches = {0};
    atomic_bool stop = false;
    pthread_t thread;
    put("t/a", "1");
    assert_int_equal(pthread_create(&thread, NULL, keep_opening, &stop), 0);
    for (int i = 0; i < 5000; i++)
        assert_int_not_equal(writer_of("t/a", true, &watches), WRITER_UNKNOWN);
    stop = true;
    pthread_join(thread, NULL);
    int fd = open("t/a", O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    assert_true(fd >= 0);
    close(fd);
    watches_free(&watches);
}

static void expect_identity(struct source_options options, const char *expected)
{
    struct buffer identity = {0};
    assert_true(source_identify(&options, &identity, &rig.err));
    assert_string_equal(buffer_string(&identity), expected);
    buffer_free(&identity);
}

TEST(every_spelling_of_a_path_is_one_identity)
{
    const char *spellings[] = {"/a/b", "/a/b/", "//a///b", "/./a/b/.", "/a/c/../b", "/../a/b"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        expect_identity((struct source_options){.url = spellings[i]}, "/a/b");
    expect_identity((struct source_options){.url = "/a/.."}, "/");
    expect_identity((struct source_options){.url = "/a/..b/c?d"}, "/a/..b/c?d");
    expect_identity((struct source_options){.inline_map = "{}"}, "{}");

    assert_int_equal(symlink("t", "current"), 0);
    (void)snprintf(rig.url, sizeof(rig.url), "%s/current", rig.folder);
    expect_identity((struct source_options){.url = rig.url}, rig.url);
}

TEST(a_file_that_the_sink_has_is_not_read)
{
    put("t/a", "1");
    put("t/b", "2");
    rig.cached_name = "a";
    expect_load("t", "a=;b=2;");
}

TEST(pipes_and_loops_never_hang)
{
    assert_false(mkdir("t/v1", 0700) || mkdir("beside", 0700) || mkfifo("t/pipe", 0600) ||
                 symlink("loop", "t/loop") || symlink(".", "t/here") || symlink("..", "t/up") ||
                 symlink("v1", "t/latest") || symlink("/dev/zero", "t/zeros") ||
                 symlink("../beside", "t/other") || symlink(".", "beside/again"));
    put("t/v1/a", "1");
    put("beside/b", "2");
    expect_load("t", "other/b=2;v1/a=1;");
    expect_failure("t/pipe", ERROR_SOURCE_UNAVAILABLE, "is a pipe");
    expect_failure("t/zeros", ERROR_SOURCE_UNAVAILABLE, "device");
    expect_failure("t/loop", ERROR_SOURCE_UNAVAILABLE, "symbolic links");
}

TEST(a_broken_link_is_a_missing_file)
{
    put("t/a", "1");
    assert_int_equal(symlink("gone", "t/b"), 0);
    expect_failure("t", ERROR_SOURCE_MISSING, "t/b is a link to nothing");
}

TEST(a_kubernetes_volume_swaps_as_one)
{
    assert_false(mkdir("t/..1", 0700) || mkdir("t/..2", 0700) || symlink("..1", "t/..data") ||
                 symlink("..data/a", "t/a"));
    put("t/..1/a", "1");
    expect_load("t", "a=1;");
    put("t/..2/b", "2");
    assert_false(symlink("..2", "t/..data_tmp") || rename("t/..data_tmp", "t/..data"));
    expect_load("t", "b=2;");
}

TEST(no_link_leads_a_confined_source_out)
{
    char allowed[PATH_MAX];
    (void)snprintf(allowed, sizeof(allowed), "%s/alias", rig.folder);
    const char *names[] = {allowed};
    rig.options = (struct source_options){.confined = true, .allowed = {names, 1}};
    put("private", "x");
    put("t/a", "1");
    assert_false(symlink("t", "alias") || symlink("a", "t/b"));
    expect_load("t", "a=1;b=1;");
    assert_false(symlink("../private", "t/c") || symlink("../absent", "t/d"));
    expect_failure("t", ERROR_FORBIDDEN, "allow_sources");
    expect_failure("t/c", ERROR_FORBIDDEN, "allow_sources");
    expect_failure("t/d", ERROR_FORBIDDEN, "allow_sources");
    expect_failure("t/../private", ERROR_FORBIDDEN, "allow_sources");
    expect_failure("t/absent", ERROR_SOURCE_MISSING, "does not exist");
}

TEST(each_allocation_may_fail)
{
    assert_int_equal(mkdir("t/1", 0700), 0);
    put("t/1/a", "1");
    put("t/1/_SUCCESS", "");
    rig.options = (struct source_options){.select = SELECT_NEWEST_FOLDER, .match = ".*"};
    for (unsigned n = 1;; n++) {
        fault_fail_allocation(n);
        enum fetch_result result = poll_source("t");
        if (!fault_stop()) {
            assert_int_equal(result, FETCH_DONE);
            break;
        }
        assert_int_equal(result, FETCH_FAILED);
        assert_int_equal(rig.err.code, ERROR_OUT_OF_MEMORY);
    }
    assert_string_equal(rig.seen, "1/a=1;");
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_rewrite_right_after_a_load_with_size_and_mtime_kept_is_seen),
        IN_FOLDER(a_file_that_changes_or_vanishes_in_mid_read_starts_the_load_over),
        IN_FOLDER(a_file_that_arrives_in_mid_read_is_left_to_the_next_poll),
        IN_FOLDER(a_marker_that_vanishes_in_mid_read_holds_the_version_back),
        IN_FOLDER(a_refusal_stands_only_if_the_file_held_still),
        IN_FOLDER(a_lone_file_has_to_settle_only_as_a_replacement),
        IN_FOLDER(the_first_load_of_a_folder_has_to_settle),
        IN_FOLDER(a_file_that_was_opened_before_the_first_poll_waits_for_its_close),
        IN_FOLDER(a_watch_follows_a_writer),
        IN_FOLDER(a_watch_awaits_no_close_where_nothing_was_opened),
        IN_FOLDER(a_watch_sees_a_write_through_another_name),
        IN_FOLDER(a_writer_that_runs_into_the_lease_harms_nobody),
        IN_FOLDER(every_spelling_of_a_path_is_one_identity),
        IN_FOLDER(a_file_that_the_sink_has_is_not_read),
        IN_FOLDER(pipes_and_loops_never_hang),
        IN_FOLDER(a_broken_link_is_a_missing_file),
        IN_FOLDER(a_kubernetes_volume_swaps_as_one),
        IN_FOLDER(no_link_leads_a_confined_source_out),
        IN_FOLDER(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
