/* Tables built as layers on their last version, against the same rows built afresh. */
#include <stdio.h>
#include <stdlib.h>

#include <unistd.h>

#include "daemon/build/pack/merge.h"
#include "daemon/versions/losses.h"
#include "tests/unit/support/fault.h"
#include "tests/unit/support/table_asserts.h"

enum { MOST_ROWS = 4000, ROW_SIZE = 64, VALUES = 40 };

/* What the source holds: each entry is a row in the fixture's notation. */
static char source[MOST_ROWS][ROW_SIZE];
static unsigned source_rows;
static unsigned random_state;

struct trial {
    unsigned keys;
    bool has_odd_numbers;
    bool is_composite;
    struct fixture layered;
    struct fixture fresh;
};

static unsigned below(unsigned bound)
{
    return (unsigned)rand_r(&random_state) % bound;
}

static void random_row(const struct trial *trial, unsigned key, char row[ROW_SIZE])
{
    static const char *const prefixes[] = {"", "", "", "#", "#0"};
    const struct row_rules *rules = &trial->fresh.rules;
    const char *prefix = prefixes[below(trial->has_odd_numbers && !below(20) ? 5 : 3)];
    int size = sprintf(row, "id=%s%u", prefix, key);
    if (trial->is_composite)
        size += sprintf(row + size, ";part=%c", rules->ignore_case && !below(4) ? 'X' : 'x');
    if (rules->delete_when.column && !below(4))
        size += sprintf(row + size, ";op=%c", below(2) ? 'D' : 'U');
    if (rules->unique_values)
        size += sprintf(row + size, ";v=%u", below(20 * trial->keys * trial->keys));
    else if (below(8))
        size += sprintf(row + size, ";v=%s%u", below(4) ? "" : "#", below(VALUES));
    else
        size += sprintf(row + size, ";v=_");
    if (!below(3))
        sprintf(row + size, ";c%u=%u", below(50) ? 0 : below(4), below(1000));
}

/* Under `reject`, a key that is not new mostly ends the trial, so it is rare. */
static void append_rows(struct trial *trial, unsigned count)
{
    bool rejects = trial->fresh.rules.on_duplicate == DUPLICATE_REJECT;
    for (; count && source_rows < MOST_ROWS; count--) {
        bool is_new = below(rejects ? 400 : 3) > !rejects;
        unsigned key = is_new || !trial->keys ? trial->keys++ : below(trial->keys);
        random_row(trial, key, source[source_rows++]);
    }
}

static void edit_rows(struct trial *trial)
{
    for (unsigned edits = below(8) ? below(6) : below(source_rows + 1); edits && source_rows > 1;
         edits--) {
        char *row = source[below(source_rows)];
        char *other = source[below(source_rows)];
        char spare[ROW_SIZE];
        switch (below(4)) {
        case 0:
            memmove(row, row + ROW_SIZE, (size_t)(source[--source_rows] - row));
            break;
        case 1:
            memcpy(spare, row, ROW_SIZE);
            memmove(row, other, ROW_SIZE);
            memcpy(other, spare, ROW_SIZE);
            break;
        case 2:
            random_row(trial, (unsigned)strtoul(row + strcspn(row, "0123456789"), NULL, 10), row);
            break;
        default:
            append_rows(trial, 1);
        }
    }
}

static bool read_source(struct fixture *fixture, unsigned first)
{
    for (unsigned i = first; i < source_rows; i++)
        if (!fixture_add(fixture, source[i]))
            return false;
    return fixture_finish(fixture);
}

static uint64_t count_words(const char *words)
{
    uint64_t count = *words != '\0';
    while ((words = strchr(words + !!*words, ' ')))
        count++;
    return count;
}

static void assert_same_answers(struct trial *trial)
{
    struct fixture *layered = &trial->layered;
    struct fixture *fresh = &trial->fresh;
    assert_true(digest_equal(row_image_digest(layered->table), row_image_digest(fresh->table)));
    assert_string_equal(fixture_columns(layered), fixture_columns(fresh));
    assert_int_equal(count_words(fixture_keys(layered)), fresh->table->rows);
    char text[32];
    for (unsigned key = 0; key < 2 * trial->keys; key++) {
        sprintf(text, "%s%u%s", key % 2 ? "0" : "", key / 2, trial->is_composite ? "-x" : "");
        assert_string_equal(fixture_get(layered, text), fixture_get(fresh, text));
        assert_string_equal(fixture_get_columns(layered, text, "id,v"),
                            fixture_get_columns(fresh, text, "id,v"));
    }
    for (unsigned value = 0; fresh->table->reversible && value < VALUES; value++) {
        sprintf(text, "%u", value);
        assert_string_equal(fixture_reverse(layered, text), fixture_reverse(fresh, text));
    }
}

static void assert_same_losses(struct trial *trial)
{
    const struct fixture *layered = &trial->layered;
    struct loss found;
    struct loss expected;
    struct error err;
    double share = below(2) ? 0.002 : 0.5;
    const struct image *last = layered->base.image;
    assert_true(loss_find(last, layered->table, &layered->rules, share, &found, &err));
    assert_true(loss_find(last, trial->fresh.table, &layered->rules, share, &expected, &err));
    assert_int_equal(found.kind, expected.kind);
    assert_int_equal(found.lost, expected.lost);
    assert_int_equal(found.out_of, expected.out_of);
}

static struct row_rules random_rules(struct trial *trial)
{
    static const char *const key[] = {"id", "part"};
    static const char *const deleting[] = {"D"};
    trial->is_composite = !below(3);
    trial->has_odd_numbers = !below(5);
    struct row_rules rules = {
        .key = {key, 1 + trial->is_composite},
        .value = below(2) ? "v" : NULL,
        .key_type = !trial->is_composite && !below(3) ? KEY_INTEGER : KEY_TEXT,
        .ignore_case = below(2),
        .on_duplicate = below(DUPLICATE_COLLECT + 1),
    };
    rules.reverse = rules.value && below(2);
    rules.unique_values = rules.reverse && !below(5);
    if (rules.on_duplicate == DUPLICATE_LAST || rules.on_duplicate == DUPLICATE_MERGE)
        rules.delete_when = (struct delete_rule){below(3) ? "op" : NULL, {deleting, 1}};
    return rules;
}

static void merge_some_layers(struct fixture *fixture)
{
    struct merge_request request = {&fixture->stack, below((unsigned)fixture->stack.count),
                                    .folder = fixture->folder};
    struct layer_stack merged = {0};
    stack_share(&merged, &fixture->stack, 0, request.first);
    assert_true(stack_push(&merged, layers_merge(&request, &fixture->err)) &&
                stack_open(&merged, &fixture->err));
    stack_free(&fixture->stack);
    fixture->stack = merged;
    fixture->table = merged.image;
}

/* False if both builds refuse the source, which ends the trial. */
static bool take_step(struct trial *trial, unsigned *layered_versions)
{
    struct fixture *layered = &trial->layered;
    struct fixture *fresh = &trial->fresh;
    unsigned first = below(2) ? source_rows : 0;
    if (first)
        append_rows(trial, 1 + below(20));
    else
        edit_rows(trial);
    assert_true(first ? fixture_reseed(layered) : fixture_replace(layered));
    fixture_clear(fresh);
    bool is_built = read_source(fresh, 0);
    assert_int_equal(read_source(layered, first), is_built);
    if (!is_built) {
        assert_int_equal(layered->err.code, fresh->err.code);
        if (!first)
            assert_string_equal(layered->err.message, fresh->err.message);
        return false;
    }
    assert_same_answers(trial);
    if (!trial->has_odd_numbers)
        assert_same_losses(trial);
    if (!first && !fresh->rules.delete_when.column)
        assert_int_equal(layered->counts.duplicates, fresh->counts.duplicates);
    *layered_versions += layered->stack.count > 1;
    if (!below(4)) {
        merge_some_layers(layered);
        assert_same_answers(trial);
    }
    return true;
}

static void layers_answer_like_a_fresh_build(void **state)
{
    (void)state;
    char folder[] = P_tmpdir "/lookupd-delta-XXXXXX";
    unsigned layered_versions = 0;
    assert_non_null(mkdtemp(folder));
    for (unsigned seed = 0; seed < 300; seed++) {
        random_state = seed;
        source_rows = 0;
        struct trial trial = {.layered.folder = seed % 10 ? NULL : folder};
        trial.layered.rules = trial.fresh.rules = random_rules(&trial);
        append_rows(&trial, 30 + below(seed % 50 == 1 ? 3000 : 200));
        bool goes_on = read_source(&trial.layered, 0);
        for (unsigned step = 0; goes_on && step < 12; step++)
            goes_on = take_step(&trial, &layered_versions);
        fixture_clear(&trial.layered);
        fixture_clear(&trial.fresh);
        assert_int_equal(memory_used(), 0);
    }
    assert_in_range(layered_versions, 1000, 3600);
    assert_int_equal(rmdir(folder), 0);
}

static bool add_numbered(struct fixture *fixture, unsigned rows, unsigned changed_every)
{
    for (unsigned i = 0; i < rows; i++)
        if (!fixture_addf(fixture, "id=key-%u;v=name %u%s", i, i, i % changed_every ? "" : "!"))
            return false;
    return fixture_finish(fixture);
}

static void a_small_change_takes_little_memory(void **state)
{
    (void)state;
    enum { ROWS = 200000 };
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v"}};
    assert_done(add_numbered(&f, ROWS, ROWS));
    size_t base_size = f.size;
    memory_set_limit(memory_used() * 14 / 10);
    assert_done(fixture_replace(&f) && add_numbered(&f, ROWS - 100, 1000));
    memory_set_limit(UINT64_MAX);
    assert_int_equal(f.stack.count, 2);
    assert_int_equal(f.table->rows, ROWS - 100);
    assert_in_range(f.size - base_size, 1, base_size / 200);
    assert_answer("key-1000", "\"name 1000!\"");
    assert_answer("key-1001", "\"name 1001\"");
    assert_answer("key-199999", "miss");

    assert_done(fixture_replace(&f) && add_numbered(&f, ROWS - 100, 1000));
    assert_int_equal(f.stack.count, 2);
    assert_done(fixture_replace(&f) && add_numbered(&f, ROWS, 1));
    assert_int_equal(f.stack.count, 1);
    assert_done(fixture_replace(&f) && add_numbered(&f, ROWS / 10, 1));
    assert_int_equal(f.stack.count, 1);
    assert_cleared();
}

static void a_row_after_a_removal_starts_afresh_under_any_name(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .on_duplicate = DUPLICATE_MERGE}};
    assert_builds("id=#001;a=old", "- 001", "id=#1;b=new");
    assert_answer("1", "{\"b\":\"new\"}");
    assert_cleared();
}

static void each_allocation_may_fail(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v", .reverse = true}};
    for (unsigned rows = 10; rows <= 90; rows += 80) {
        for (unsigned nth = 1, struck = true; struck; nth++) {
            assert_done(add_numbered(&f, 100, 100));
            fault_fail_allocation(nth);
            bool built = fixture_replace(&f) && add_numbered(&f, rows, 7);
            struck = fault_stop();
            if (built) {
                assert_int_equal(f.table->rows, rows);
                assert_string_equal(fixture_reverse(&f, "name 7!"), "key-7");
            } else {
                assert_true(struck);
                assert_int_equal(f.err.code, ERROR_OUT_OF_MEMORY);
            }
            assert_cleared();
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_answer_like_a_fresh_build),
        cmocka_unit_test(a_small_change_takes_little_memory),
        cmocka_unit_test(a_row_after_a_removal_starts_afresh_under_any_name),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
