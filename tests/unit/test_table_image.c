/* The image itself: its index, its size, its frame, and builds that run out of memory. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/build/rows/encode.h"
#include "daemon/build/rows/pairs.h"
#include "tests/unit/support/fault.h"
#include "tests/unit/support/table_asserts.h"

static uint64_t mixed(uint64_t number)
{
    number = (number + 1) * 0x9e3779b97f4a7c15;
    return (number ^ number >> 29) * 0xbf58476d1ce4e5b9;
}

static uint32_t bucket_match_scalar(const struct index_bucket *bucket, uint8_t tag)
{
    uint32_t matches = 0;
    for (unsigned slot = 0; slot < NARROW_SLOTS; slot++)
        matches |= (uint32_t)(bucket->tags[slot] == tag) << slot;
    return matches;
}

static void vector_and_scalar_matches_agree(void **state)
{
    (void)state;
    _Alignas(CACHE_LINE) struct index_bucket bucket;
    for (uint64_t round = 0; round < 2000; round++) {
        for (size_t i = 0; i < sizeof bucket; i++)
            ((uint8_t *)&bucket)[i] = (uint8_t)(mixed(round * 64 + i) >> 62) * 85;
        for (unsigned tag = 0; tag < 256; tag += 17)
            assert_int_equal(bucket_match(&bucket, tag), bucket_match_scalar(&bucket, tag));
    }
}

static void a_wide_index_holds_offsets_past_4_gib(void **state)
{
    (void)state;
    enum { NAMES = 5000 };
    assert_true(index_is_wide(UINT64_C(1) << 32));
    struct hash_index index = {.count = index_bucket_count(NAMES, true), .wide = true};
    index.buckets = aligned_alloc(CACHE_LINE, index.count * sizeof(struct index_bucket));
    memset(index.buckets, 0, index.count * sizeof(struct index_bucket));
    for (uint64_t i = 0; i < NAMES; i++)
        index_insert(&index, mixed(i), mixed(~i - 1) >> (64 - OFFSET_BITS));
    for (uint64_t i = 0; i < NAMES; i++) {
        struct index_probe probe = probe_start(&index, mixed(i));
        uint64_t offset;
        do
            assert_int_not_equal(offset = probe_next(&index, &probe), 0);
        while (offset != mixed(~i - 1) >> (64 - OFFSET_BITS));
    }
    free(index.buckets);
}

static void pairs_come_out_sorted(void **state)
{
    (void)state;
    static struct sort_pair pairs[20000];
    for (unsigned shift = 0; shift < 64; shift += 9) {
        uint64_t sum = 0;
        for (size_t i = 0; i < COUNT_OF(pairs); i++) {
            pairs[i] = (struct sort_pair){mixed(i) >> shift, mixed(i / 2) >> (63 - shift)};
            sum += pairs[i].major ^ pairs[i].minor;
        }
        pairs_sort(pairs, COUNT_OF(pairs));
        for (size_t i = 0; i < COUNT_OF(pairs); i++) {
            sum -= pairs[i].major ^ pairs[i].minor;
            assert_true(
                i == 0 || pairs[i - 1].major < pairs[i].major ||
                (pairs[i - 1].major == pairs[i].major && pairs[i - 1].minor <= pairs[i].minor));
        }
        assert_int_equal(sum, 0);
    }
}

static void whole_windows_find_hits_and_misses(void **state)
{
    (void)state;
    enum { ROWS = 64000 };
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v"}};
    for (unsigned i = 0; i < ROWS; i++)
        assert_done(fixture_addf(&f, "id=k%011u;v=%024u", 2 * i, i));
    assert_done(fixture_finish(&f));
    assert_in_range(f.size, 1, 45 * ROWS);

    for (unsigned first = 0; first < 2 * ROWS; first += IMAGE_WINDOW) {
        char names[IMAGE_WINDOW][16];
        struct text keys[IMAGE_WINDOW];
        row_id rows[IMAGE_WINDOW];
        for (unsigned i = 0; i < IMAGE_WINDOW; i++)
            keys[i] = (struct text){names[i], (size_t)sprintf(names[i], "k%011u", first + i)};
        f.table->ops->find(f.table, keys, IMAGE_WINDOW, rows, &f.scratch);
        for (unsigned i = 0; i < IMAGE_WINDOW; i += 2) {
            buffer_clear(&f.out);
            struct cell_cursor cursor = {0};
            assert_true(f.table->ops->write_cell(f.table, rows[i], 1, &cursor, &f.out));
            assert_int_equal(strtoul(buffer_string(&f.out) + 1, NULL, 10), (first + i) / 2);
            assert_int_equal(rows[i + 1], NO_ROW);
        }
    }
    assert_cleared();
}

static void several_cores_index_like_one(void **state)
{
    (void)state;
    enum { COUNT = 70000 };
    for (unsigned cores = 2; cores <= 5; cores++) {
        for (unsigned repeats = 0; repeats <= 1; repeats++) {
            struct fixture fixture = {
                .rules = {.key = NAMES("id"), .value = "v", .on_duplicate = DUPLICATE_LAST},
                .cores = cores};
            for (unsigned i = 0; i < COUNT; i++)
                assert_true(fixture_addf(&fixture, "id=%u;v=#%u", i, i));
            if (repeats)
                assert_true(fixture_add(&fixture, "id=0;v=#0"));
            assert_true(fixture_finish(&fixture));
            assert_int_equal(fixture.table->rows, COUNT);
            assert_int_equal(fixture.counts.duplicates, repeats);
            for (unsigned i = 0; i < COUNT + 1000; i++) {
                char key[16];
                snprintf(key, sizeof key, "%u", i);
                assert_string_equal(fixture_get(&fixture, key), i < COUNT ? key : "miss");
            }
            fixture_clear(&fixture);
        }
    }
}

static void cells_of_every_size_come_back(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id")}};
    static const char row[] = "id=%0*d;s=%0*d;n=#1%0*d";
    for (int size = 1; size < 300; size++)
        assert_done(fixture_addf(&f, row, size, 7, size * 16, 8, size, 9));
    assert_done(fixture_finish(&f));
    for (int size = 1; size < 300; size++) {
        char key[300];
        char expected[6000];
        sprintf(key, "%0*d", size, 7);
        sprintf(expected, "{\"s\":\"%0*d\",\"n\":1%0*d}", size * 16, 8, size, 9);
        assert_answer(key, expected);
    }
    assert_cleared();
}

static void repeated_values_are_stored_once(void **state)
{
    (void)state;
    enum { ROWS = 100000 };
    struct fixture f = {.rules = {.key = NAMES("id")}};
    for (unsigned i = 0; i < ROWS; i++)
        assert_done(fixture_addf(&f, "id=%06u;tier=tier-%u;country=country-%u;owner=owner-name-%u",
                                 i, i % 3, i % 250, (unsigned)(mixed(i) % 5000)));
    assert_done(fixture_finish(&f));
    assert_in_range(f.size, 1, 22 * ROWS);
    for (unsigned i = 0; i < ROWS; i += 7) {
        char key[16];
        char expected[100];
        sprintf(key, "%06u", i);
        sprintf(expected,
                "{\"tier\":\"tier-%u\",\"country\":\"country-%u\",\"owner\":\"owner-name-%u\"}",
                i % 3, i % 250, (unsigned)(mixed(i) % 5000));
        assert_answer(key, expected);
    }
    assert_cleared();
}

static void overwritten_rows_cost_nothing(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v"}};
    memory_set_limit(2 << 20);
    for (int rule = DUPLICATE_LAST; rule <= DUPLICATE_MERGE; rule++) {
        f.rules.on_duplicate = rule;
        assert_builds("id=k;v=value number 299999");
        size_t size_of_one = f.size;
        assert_in_range(size_of_one, 1, 512);
        fixture_clear(&f);
        for (int i = 0; i < 300000; i++)
            assert_done(fixture_addf(&f, "id=k;v=value number %d", i));
        assert_done(fixture_finish(&f));
        assert_answer("k", "\"value number 299999\"");
        assert_int_equal(f.size, size_of_one);
        assert_int_equal(f.counts.duplicates, 299999);
    }
    fixture_clear(&f);
    for (int i = 0; i < 200000; i++)
        assert_done(fixture_addf(&f, "id=key-%d;v=x", i) && fixture_addf(&f, "- key-%d", i));
    assert_done(fixture_finish(&f));
    assert_int_equal(f.table->rows, 0);
    memory_set_limit(UINT64_MAX);
    assert_cleared();
}

static void one_large_row_updated_among_small_ones(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .on_duplicate = DUPLICATE_LAST}};
    memory_set_limit(6 << 20);
    for (int i = 0; i < 100000; i++)
        assert_done(fixture_addf(&f, "id=%d", i));
    for (int i = 0; i < 3000; i++)
        assert_done(fixture_addf(&f, "id=large;v=%08000d", i));
    assert_done(fixture_finish(&f));
    memory_set_limit(UINT64_MAX);
    assert_cleared();
}

static void collecting_one_key_keeps_every_row(void **state)
{
    (void)state;
    enum { ROWS = 500000 };
    struct fixture f = {
        .rules = {.key = NAMES("id"), .value = "v", .on_duplicate = DUPLICATE_COLLECT}};
    for (int i = 0; i < ROWS; i++)
        assert_done(fixture_addf(&f, "id=a rather long key;v=#%d", i));
    assert_done(fixture_finish(&f));
    char *at = (char *)fixture_get(&f, "a rather long key");
    for (int i = 0; i < ROWS; i++)
        assert_int_equal(strtol(at + 1, &at, 10), i);
    assert_string_equal(at, "]");
    assert_cleared();
}

static void a_part_of_an_integer_key_may_be_empty_but_not_missing(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("a", "b"), .value = "v", .key_type = KEY_INTEGER}};
    assert_builds("a=5;b=;v=last", "a=;b=5;v=first", "a=-5;b=;v=signed", "a=-5;b=-5;v=both");
    assert_answer("05-", "\"last\"");
    assert_answer("-05", "\"first\"");
    assert_answer("-5-", "\"signed\"");
    assert_answer("-5--5", "\"both\"");
    assert_answer("5", "miss");
    assert_cleared();
}

static bool opens(const char *image, size_t size, struct error *err)
{
    struct image_bytes *bytes = &(struct image_bytes){.text = {image, size}};
    struct image *opened = row_image_open(&bytes, 1, err);
    if (opened)
        opened->ops->close(opened);
    return opened;
}

static void a_damaged_frame_is_refused(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v", .reverse = true}};
    assert_builds("id=a;v=1", "id=b;v=2");
    char *image = (char *)f.stack.layers[0]->bytes.text.data;
    for (size_t size = 0; size < f.size; size++)
        assert_false(opens(image, size, &f.err));

    struct row_header *header = (struct row_header *)image;
    header->format++;
    assert_false(opens(image, f.size, &f.err));
    assert_says("format");
    header->format--;
    for (size_t at = offsetof(struct row_header, column_count);
         at < offsetof(struct row_header, sum); at++) {
        if (at % 4 == 0)
            continue;
        image[at] ^= 0x40;
        assert_false(opens(image, f.size, &f.err));
        image[at] ^= 0x40;
    }
    assert_cleared();
}

static bool build_with_everything(struct fixture *fixture)
{
    return fixture_build(fixture, ROWS("a=#01;b=X-y;V=q\"", "a=#1;b=x-Y;w=1", "> second",
                                       "A=2;B=z;v=@[\"\\n\"];V=3")) &&
           fixture_reseed(fixture) && fixture_add(fixture, "a=3;b=z;v=last") &&
           (fixture->rules.on_duplicate == DUPLICATE_COLLECT || fixture_add(fixture, "- 2-z")) &&
           fixture_finish(fixture);
}

static void each_allocation_may_fail(void **state)
{
    (void)state;
    struct fixture f = {
        .rules = {.key = NAMES("a", "b"), .value = "v", .ignore_case = true, .reverse = true}};
    for (int rule = DUPLICATE_MERGE; rule <= DUPLICATE_COLLECT; rule++) {
        f.rules.on_duplicate = rule;
        for (unsigned nth = 1, struck = true; struck; nth++) {
            fault_fail_allocation(nth);
            bool built = build_with_everything(&f);
            struck = fault_stop();
            if (built) {
                assert_string_equal(fixture_reverse(&f, "q\""), "01-X-y");
                assert_string_equal(fixture_reverse(&f, "last"), "3-z");
                assert_string_not_equal(fixture_get(&f, "1-x-y"), "miss");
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
        cmocka_unit_test(vector_and_scalar_matches_agree),
        cmocka_unit_test(a_wide_index_holds_offsets_past_4_gib),
        cmocka_unit_test(pairs_come_out_sorted),
        cmocka_unit_test(whole_windows_find_hits_and_misses),
        cmocka_unit_test(several_cores_index_like_one),
        cmocka_unit_test(cells_of_every_size_come_back),
        cmocka_unit_test(repeated_values_are_stored_once),
        cmocka_unit_test(overwritten_rows_cost_nothing),
        cmocka_unit_test(one_large_row_updated_among_small_ones),
        cmocka_unit_test(collecting_one_key_keeps_every_row),
        cmocka_unit_test(a_part_of_an_integer_key_may_be_empty_but_not_missing),
        cmocka_unit_test(a_damaged_frame_is_refused),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
