/* The catalog with real files and threads, while each of its allocations fails in turn. */
#include "tests/unit/support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/catalog/catalog.h"
#include "daemon/state/ledger.h"
#include "proto/timestamp.h"
#include "tests/unit/support/fault.h"

#define CONFIG                                                                                     \
    "{\"threads\": 1, \"state_dir\": \"state\", \"tables\": {\"t\": {\"source\": \"t.csv\","       \
    "\"key\": \"id\", \"value\": \"v\", \"reverse\": true, \"poll\": \"never\", \"settle\": "      \
    "\"0s\"}}}"

static char folder[PATH_MAX];
static struct settings *settings;
static struct catalog *catalog;
static struct error err;

static void upload(unsigned edition)
{
    char contents[64];
    snprintf(contents, sizeof contents, "id,v\nk,%u\nother,row\n", edition);
    assert_true(file_replace(IN_FOLDER(folder, "t.csv"), text_of(contents), &err));
}

static struct table *table(void)
{
    return catalog_find(catalog, TEXT("t"));
}

static void reload(void)
{
    assert_true(table_reload(table(), &(struct reload_request){0}, &err));
}

static unsigned edition_in(const struct version *version)
{
    assert_non_null(version);
    const struct image *rows = version->image;
    struct buffer out = {0};
    row_id row;
    rows->ops->find(rows, &TEXT("k"), 1, &row, &out);
    buffer_clear(&out);
    assert_true(
        rows->ops->write_cell(rows, row, rows->value_column, &(struct cell_cursor){0}, &out));
    unsigned edition = (unsigned)strtoul(buffer_string(&out) + 1, NULL, 10);
    buffer_free(&out);
    return edition;
}

static unsigned served(void)
{
    catalog_enter(catalog, 0);
    unsigned edition = edition_in(versions_serving(table_versions(table())));
    catalog_leave(catalog, 0);
    return edition;
}

static enum error_code status_error(void)
{
    struct table_status status;
    assert_true(table_status(table(), &status, &err));
    table_status_release(&status);
    return status.error.code;
}

static int set_up(void **state)
{
    (void)state;
    snprintf(folder, sizeof folder, "%s/lookupd-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    assert_non_null(mkdtemp(folder));
    const char *config = IN_FOLDER(folder, "config.json");
    assert_true(file_replace(config, TEXT(CONFIG), &err));
    upload(0);
    settings = settings_load(&(struct invocation){.config_path = config}, &err);
    assert_non_null(settings);
    catalog = catalog_open(settings, &err);
    assert_non_null(catalog);
    reload();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    catalog_close(catalog);
    settings_release(settings);
    assert_int_equal(memory_used(), 0);
    return !directory_remove(folder, &err);
}

TEST(a_load_that_fails_leaves_the_old_version_answering)
{
    unsigned refusals = 0;
    for (unsigned n = 1;; n++) {
        upload(n);
        fault_fail_allocation(n);
        reload();
        bool struck = fault_stop();
        if (served() != n) {
            assert_true(struck);
            assert_int_equal(served(), n - 1);
            refusals++;
        }
        reload();
        assert_int_equal(served(), n);
        if (!struck)
            break;
    }
    assert_true(refusals > 10);
}

TEST(a_start_that_fails_loses_nothing)
{
    upload(1);
    reload();
    unlink(IN_FOLDER(folder, "t.csv"));
    for (unsigned n = 1;; n++) {
        catalog_close(catalog);
        fault_fail_allocation(n);
        catalog = catalog_open(settings, &err);
        bool struck = fault_stop();
        if (catalog)
            catalog_close(catalog);
        catalog = catalog_open(settings, &err);
        assert_non_null(catalog);
        assert_int_equal(served(), 1);
        if (!struck)
            break;
    }
}

TEST(a_pin_is_made_whole_or_not_at_all)
{
    char first[VERSION_ID_SIZE];
    memcpy(first, versions_serving(table_versions(table()))->id, sizeof first);
    upload(1);
    reload();
    for (unsigned n = 1;; n++) {
        fault_fail_allocation(n);
        bool pinned = table_pin(table(), text_of(first), &err);
        bool struck = fault_stop();
        assert_true(pinned || struck);
        assert_int_equal(served(), pinned ? 0 : 1);
        assert_true(table_unpin(table(), &err));
        if (!struck)
            break;
    }
    assert_int_equal(status_error(), ERROR_NONE);
}

TEST(a_definition_is_made_whole_or_not_at_all)
{
    for (unsigned n = 1;; n++) {
        bool created;
        fault_fail_allocation(n);
        struct table *entry = catalog_define(
            catalog,
            &(struct definition_request){.name = "u", .json = TEXT("{\"map\": {\"k\": \"5\"}}")},
            &created, &err);
        bool struck = fault_stop();
        assert_true(entry || struck);
        assert_ptr_equal(catalog_find(catalog, TEXT("u")), entry);
        if (entry) {
            assert_true(catalog_drop(catalog, TEXT("u"), &err));
            table_release(entry);
        }
        assert_int_not_equal(access(IN_FOLDER(folder, "state/tables/u/definition"), F_OK), 0);
        if (!struck)
            break;
    }
}

TEST(a_held_version_outlasts_its_replacement_and_erasure)
{
    struct version *held = version_hold(versions_serving(table_versions(table())));
    upload(1);
    reload();
    assert_true(table_erase_history(table(), &err));
    assert_null(table_version_by_id(table(), text_of(held->id), &err));
    assert_int_equal(err.code, ERROR_VERSION_GONE);
    assert_int_equal(edition_in(held), 0);
    version_release(held);
}

TEST(the_heartbeat_outlasts_a_crash_and_rests_while_a_ledger_is_behind)
{
    const char *path = IN_FOLDER(folder, "other");
    struct state_dir directory;
    assert_true(state_dir_open(&directory, path, false, &err));
    state_dir_heartbeat(&directory, (struct clock_reading){.now = 1000});
    directory.ledgers_behind++;
    state_dir_heartbeat(&directory, (struct clock_reading){.now = 2000});
    state_dir_close(&directory, false);
    assert_true(state_dir_open(&directory, path, false, &err));
    assert_int_equal(directory.ran_until, 1000);
    state_dir_close(&directory, false);
}

TEST(a_ledger_that_is_on_disk_counts_as_written_without_its_previous_one)
{
    assert_true(directory_create(IN_FOLDER(folder, "ledger.previous"), &err));
    struct ledger_state files = {0};
    struct buffer encoded = {0};
    ledger_encode(&(struct history){0}, &files, 1, &encoded);
    assert_true(ledger_write(folder, &encoded, &files, &err));
    assert_false(files.previous_agrees);
    assert_int_equal(access(IN_FOLDER(folder, "ledger"), F_OK), 0);
}

TEST(an_old_folder_is_emptied_only_if_it_has_no_definition)
{
    const char *orphan = IN_FOLDER(folder, "orphan");
    struct buffer encoded = {0};
    struct ledger_state files = {0};
    struct clock_reading late = {.now = timestamp_now(), .trusted = timestamp_now()};
    ledger_encode(&(struct history){0}, &files, 1, &encoded);
    assert_true(ledger_write(orphan, &encoded, &files, &err));
    assert_true(file_replace(IN_FOLDER(orphan, "definition"), TEXT("damaged"), &err));
    assert_true(ledger_close_orphan(orphan, 0, late));
    assert_int_equal(access(IN_FOLDER(orphan, "ledger"), F_OK), 0);
    unlink(IN_FOLDER(orphan, "definition"));
    assert_true(ledger_close_orphan(orphan, 0, (struct clock_reading){late.now, .trusted = 2}));
    assert_int_equal(access(IN_FOLDER(orphan, "ledger"), F_OK), 0);
    assert_true(ledger_close_orphan(orphan, 0, late));
    assert_int_not_equal(access(orphan, F_OK), 0);
}

TEST(a_step_of_the_clock_is_believed_once_it_has_lasted)
{
    const int64_t hour = 3600000;
    const int64_t start = 1000 * hour;
    for (int64_t step = -400 * hour; step <= 400 * hour; step += 800 * hour) {
        struct history_clock clock = {.trusted_offset = start, .now_offset = start};
        struct clock_reading time = clock_read_at(&clock, start + step + 1, 1);
        assert_int_equal(time.trusted, start + 1);
        assert_int_equal(time.now, step > 0 ? time.system : time.trusted);
        time = clock_read_at(&clock, start + step + hour, hour);
        assert_int_equal(time.trusted, start + hour);
        time = clock_read_at(&clock, start + step + hour + 1, hour + 1);
        assert_int_equal(time.trusted, time.system);
        assert_int_equal(time.now, time.system);
        assert_int_equal(time.set_back, step > 0 ? 0 : -step);
    }
}

int main(void)
{
#define WITH_CATALOG(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_CATALOG(a_load_that_fails_leaves_the_old_version_answering),
        WITH_CATALOG(a_start_that_fails_loses_nothing),
        WITH_CATALOG(the_heartbeat_outlasts_a_crash_and_rests_while_a_ledger_is_behind),
        WITH_CATALOG(a_ledger_that_is_on_disk_counts_as_written_without_its_previous_one),
        WITH_CATALOG(an_old_folder_is_emptied_only_if_it_has_no_definition),
        WITH_CATALOG(a_pin_is_made_whole_or_not_at_all),
        WITH_CATALOG(a_definition_is_made_whole_or_not_at_all),
        WITH_CATALOG(a_held_version_outlasts_its_replacement_and_erasure),
        cmocka_unit_test(a_step_of_the_clock_is_believed_once_it_has_lasted),
    };
    if (!sources_start(&err))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sources_stop();
    return failures;
}
