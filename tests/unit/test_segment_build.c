/* Builds under strain: spilling, skew, colliding hashes, damaged files, failed allocations. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/build/segments/key_registry.h"
#include "proto/image/segments/audience.h"
#include "proto/image/segments/id.h"
#include "tests/unit/support/fault.h"
#include "tests/unit/support/segment_rig.h"
#include "tests/unit/support/unit.h"

static void build(struct rig *rig, struct text bytes)
{
    if (!rig_build_text(rig, bytes) ||
        !segment_image_check(segment_image_of(rig->table), &rig->err))
        fail_msg("%s", rig->err.message);
}

/* Each id is on two lines, far apart: in "all" and "d2" to "d7" where that divides its number. */
static struct buffer divisors(unsigned ids)
{
    struct buffer lines = {0};
    for (unsigned i = 0; i < ids; i++)
        buffer_printf(&lines, "%08x\tall\n", i);
    for (unsigned i = 0; i < ids; i++) {
        buffer_printf(&lines, "%08X\tall", i);
        for (unsigned divisor = 2; divisor <= 7; divisor++)
            if (i % divisor == 0)
                buffer_printf(&lines, ",d%u", divisor);
        buffer_printf(&lines, i % 1000 ? "\n" : ",rare\n");
    }
    return lines;
}

/* `rules` has a list for each of all, any and none, between semicolons. */
static bool run_audience(struct rig *rig, const char *rules, struct buffer *members,
                         uint64_t *count)
{
    struct audience *audience = audience_create(segment_image_of(rig->table), &rig->err);
    bool ok = audience != NULL;
    struct text rest = text_of(rules);
    struct text list;
    for (enum audience_rule rule = 0; text_split(&rest, ';', &list); rule++)
        for (struct text name; ok && list.size > 0 && text_split(&list, ',', &name);)
            audience_add(audience, rule, name);
    ok = ok && audience_start(audience, &rig->err);
    for (bool done = false; ok && !done; done = audience_is_done(audience)) {
        struct buffer piece = {0};
        ok = audience_step(audience, members ? &piece : NULL, &rig->err) && !piece.failed;
        if (members)
            buffer_append_text(members, buffer_text(&piece));
        buffer_free(&piece);
    }
    *count = ok ? audience_count(audience) : 0;
    audience_free(audience);
    return ok;
}

static uint64_t count_of(struct rig *rig, const char *rules)
{
    uint64_t count;
    assert_true(run_audience(rig, rules, NULL, &count));
    return count;
}

static void check_divisors(struct rig *rig, unsigned ids)
{
    assert_int_equal(count_of(rig, ";;"), ids);
    assert_int_equal(count_of(rig, "all,d2,d3,d2;;"), ids / 6);
    assert_int_equal(count_of(rig, ";d2,d3;"), ids / 6 * 4);
    assert_int_equal(count_of(rig, ";;d7"), ids / 7 * 6);
    assert_int_equal(count_of(rig, "rare;;d3"), ids / 3000 * 2);
    assert_int_equal(count_of(rig, "d4;;d2"), 0);

    struct buffer members = {0};
    uint64_t count;
    assert_true(run_audience(rig, "d5;;d2", &members, &count));
    assert_int_equal(members.size, ids / 10 * 9);
    for (size_t at = 0; at < members.size; at += 9) {
        members.data[at + 8] = '\0';
        assert_int_equal(strtoul(members.data + at, NULL, 16) % 10, 5);
        assert_non_null(strstr(rig_lookup(rig, members.data + at), "\"entries\":2,"));
    }
    buffer_free(&members);
}

static void memory_changes_neither_rows_nor_keys(void **state)
{
    enum { IDS = 21000 * 15 };
    struct rig *rig = *state;
    struct buffer lines = divisors(IDS);
    build(rig, buffer_text(&lines));
    assert_int_equal(segment_image_of(rig->table)->header->stripe_count, 2);
    check_divisors(rig, IDS);
    struct digest contents = rig->content;

    /* So little that the runs are merged in two passes. */
    rig->options.build_memory = 1;
    rig->clean = true;
    build(rig, buffer_text(&lines));
    check_divisors(rig, IDS);
    assert_true(digest_equal(rig->content, contents));
    buffer_free(&lines);
}

static void one_id_on_every_line_fits_in_little_memory(void **state)
{
    struct rig *rig = *state;
    struct buffer lines = {0};
    for (unsigned i = 0; i < 300000; i++)
        buffer_printf(&lines, "a\t%u\n", i % 3);
    memory_set_limit(2 << 20);
    build(rig, buffer_text(&lines));
    memory_set_limit(UINT64_MAX);
    assert_string_equal(rig_lookup(rig, "a"),
                        "{\"key\":0,\"segments\":[\"0\",\"1\",\"2\"],\"entries\":300000,"
                        "\"total_segments\":300000,\"unique_segments\":3}");
    buffer_free(&lines);
}

static void one_line_holds_many_segments_and_a_long_id(void **state)
{
    static char id[MAX_NAME_SIZE + 1];
    struct rig *rig = *state;
    struct buffer lines = {0};
    struct buffer expected = {0};
    memset(id, 'z', MAX_NAME_SIZE);
    buffer_printf(&lines, "b\t00007\n%s\t", id);
    for (unsigned i = 0; i < 70000; i++) {
        buffer_printf(&lines, "%05u,", 69999 - i);
        buffer_printf(&expected, "%c\"%05u\"", i ? ',' : '[', i);
    }
    buffer_printf(&expected, "],\"entries\":1,");
    rig->limits.key = 1 << 20;
    rig->options = (struct segment_options){"\t", ",", .max_lines = 3, .cache_parsed = true};
    for (size_t cached = 0; cached < 2; cached++) {
        build(rig, buffer_text(&lines));
        assert_int_equal(rig->files_parsed, !cached);
        assert_non_null(strstr(rig_lookup(rig, id), buffer_string(&expected)));
        assert_int_equal(count_of(rig, "00007;;"), 2);
        rig->options.max_lines = 2;
    }
    buffer_free(&lines);
    buffer_free(&expected);
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void ids_of_one_hash_stay_apart(void **state)
{
    enum { TRIED = 400000 };
    static uint64_t hashed[TRIED];
    char id[16];
    char stored[16];
    for (uint32_t i = 0; i < TRIED; i++) {
        snprintf(id, sizeof id, "u%u", i);
        hashed[i] = (uint64_t)id_hash(id_encode(stored, text_of(id))) << 32 | i;
    }
    qsort(hashed, TRIED, sizeof *hashed, compare_numbers);
    size_t at = 1;
    while (hashed[at] >> 32 != hashed[at - 1] >> 32)
        assert_true(++at < TRIED);

    /* So many segments that, with little memory, a stripe ends between the two. */
    struct rig *rig = *state;
    struct buffer lines = {0};
    for (unsigned i = 0; i < 30000; i++)
        buffer_printf(&lines, "u%u\t%u\n", (uint32_t)hashed[at - (i % 3 == 0)], i);
    for (uint64_t stripes = 1; stripes <= 2; stripes++) {
        build(rig, buffer_text(&lines));
        assert_int_equal(segment_image_of(rig->table)->header->stripe_count, stripes);
        snprintf(id, sizeof id, "u%u", (uint32_t)hashed[at - 1]);
        assert_non_null(strstr(rig_lookup(rig, id), "\"entries\":10000,"));
        snprintf(id, sizeof id, "u%u", (uint32_t)hashed[at]);
        assert_non_null(strstr(rig_lookup(rig, id), "\"entries\":20000,"));
        rig->options.build_memory = 1;
    }
    buffer_free(&lines);
}

static void ids_past_the_limit_are_refused(void **state)
{
    struct rig *rig = *state;
    struct workspace workspace = {rig->directory, &rig->cancelled};
    struct key_registry registry = {0};
    assert_true(key_registry_open(&registry, &workspace, REGISTRY_AFRESH, &rig->err));
    registry.key_count = MAX_IDS - 1;
    assert_true(key_registry_commit(&registry, &rig->err));
    key_registry_close(&registry);

    assert_false(rig_build_text(rig, TEXT("a\t1\nb\t1\n")));
    assert_non_null(strstr(rig->err.message, "more than 1099511627776 different ids"));
    build(rig, TEXT("a\t1\n"));
    assert_non_null(strstr(rig_lookup(rig, "a"), "{\"key\":1099511627775,"));
}

static void any_damage_to_the_registry_is_refused(void **state)
{
    struct rig *rig = *state;
    struct buffer keys = {0};
    char *path = path_join(rig->directory, "keys");
    build(rig, TEXT("a\t1\nb\t1\n"));
    assert_true(file_read(path, 1000, &keys, &rig->err));
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_true(fd >= 0);
    for (size_t at = 0; at < 2 * keys.size; at++) {
        keys.data[at / 2] ^= 1;
        assert_true(file_write_at(fd, buffer_text(&keys), 0, &rig->err));
        assert_int_equal(ftruncate(fd, (off_t)(at % 2 ? at / 2 : keys.size)), 0);
        keys.data[at / 2] ^= 1;
        assert_false(rig_build_text(rig, TEXT("c\t1\n")));
        assert_non_null(strstr(rig->err.message, "reload?clean=true"));
    }
    rig->clean = true;
    build(rig, TEXT("c\t1\n"));
    assert_non_null(strstr(rig_lookup(rig, "c"), "{\"key\":0,"));
    close(fd);
    free(path);
    buffer_free(&keys);
}

static void a_newer_registry_is_never_replaced(void **state)
{
    struct rig *rig = *state;
    struct buffer newer = {0};
    char *path = path_join(rig->directory, "keys");
    checksummed_begin(&newer,
                      &(struct file_type){.magic = "LKPDKEYS", .format = 2, .short_format = true});
    pack_text(&newer, TEXT("what a later release keeps here"));
    assert_true(checksummed_end(&newer, &rig->err));
    assert_true(file_replace(path, buffer_text(&newer), &rig->err));
    for (int clean = 0; clean < 2; clean++) {
        struct buffer found = {0};
        rig->clean = clean;
        assert_false(rig_build_text(rig, TEXT("a\t1\n")));
        assert_non_null(strstr(rig->err.message, "in format 2, from a newer lookupd"));
        assert_null(strstr(rig->err.message, "clean=true"));
        assert_true(file_read(path, 1000, &found, &rig->err));
        assert_true(text_equal(buffer_text(&found), buffer_text(&newer)));
        buffer_free(&found);
    }
    free(path);
    buffer_free(&newer);
}

static void a_cancelled_build_stops(void **state)
{
    struct rig *rig = *state;
    rig->cancelled = true;
    assert_false(rig_build_text(rig, TEXT("a\t1\n")));
    assert_int_equal(rig->err.code, ERROR_CANCELLED);
}

static size_t open_files(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    assert_non_null(folder);
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

/* Builds on the first file's keys and cache. Whatever survives a failure must be right. */
static void fail_each_allocation(struct rig *rig, const struct rig_file files[2])
{
    rig->options.cache_parsed = true;
    rig->options.build_memory = 1;
    size_t files_before = open_files() + 1; /* the rig's layer keeps its file open, to lend it */
    struct digest expected = {0};
    bool struck = true;
    for (unsigned n = 0; struck; n++) {
        rig->clean = true;
        assert_true(rig_build(rig, files, 1));
        rig->clean = false;
        fault_fail_allocation(n ? n : UINT32_MAX);
        bool built = rig_build(rig, files, 2);
        struck = fault_stop() || n == 0;
        if (!built) {
            assert_true(struck);
            assert_int_equal(rig->err.code, ERROR_OUT_OF_MEMORY);
            assert_true(rig_build(rig, files, 2));
        }
        if (n == 0)
            expected = rig->content;
        assert_true(digest_equal(rig->content, expected));
        assert_int_equal(memory_used(), 0);
        assert_int_equal(open_files(), files_before);
    }
}

static void each_allocation_of_a_text_build_can_fail(void **state)
{
    struct buffer lines = divisors(3000);
    for (unsigned i = 0; i < 100; i++)
        buffer_printf(&lines, "x\tsegment %u\n", i);
    fail_each_allocation(
        *state, (struct rig_file[]){{"2/a", TEXT("b\t1,2\nc\t3\n")}, {"1/a", buffer_text(&lines)}});
    buffer_free(&lines);
}

static void each_allocation_of_a_json_build_can_fail(void **state)
{
    struct rig *rig = *state;
    rig->read.key = (struct name_list){(const char *const[]){"id"}, 1};
    rig->read.value = "in";
    fail_each_allocation(rig, (struct rig_file[]){{"2/a", TEXT("{\"id\":1,\"in\":[2]}")},
                                                  {"1/a", TEXT("{\"id\":2,\"in\":[\"\\/\"]}")}});
}

static void each_allocation_of_an_audience_can_fail(void **state)
{
    struct rig *rig = *state;
    build(rig, TEXT("a\t1,2\nb\t1,3\nc\t1,2,4\n"));
    bool struck = true;
    for (unsigned n = 1; struck; n++) {
        uint64_t count;
        fault_fail_allocation(n);
        bool done = run_audience(rig, "1;2,3;4", NULL, &count);
        struck = fault_stop();
        assert_int_equal(done, !struck);
        assert_int_equal(count, done ? 2 : 0);
    }
}

/* All that the image can be asked. False if it says that it is damaged. */
static bool read_everything(struct rig *rig, struct image_bytes *layer, struct buffer *out)
{
    struct image *built = rig->table;
    struct image *image = rig->table = segment_image_open(layer, &rig->err);
    bool ok = image && run_audience(rig, "all;d2,d3,d4,d5;d6,d7,rare", out, &(uint64_t){0});
    struct row_cursor cursor = {0};
    struct buffer key = {0};
    for (row_id row; ok && (row = image->ops->next(image, &cursor, &rig->answer));) {
        buffer_clear(&key);
        image->ops->write_key(image, row, &key);
        buffer_append_string(out, rig_lookup(rig, buffer_string(&key)));
        ok = image_check_intact(image, &rig->err);
    }
    if (image) {
        buffer_append_text(out, segment_image_report(segment_image_of(image)));
        ok = ok && image_check_intact(image, &rig->err);
        image->ops->close(image);
    }
    buffer_free(&key);
    rig->table = built;
    return ok;
}

/* A lookup checks fewer blocks for a long id than for a short one, or for a miss. */
static void each_lookup_notices_the_damage_that_concerns_it(void **state)
{
    enum { IDS = 120, ASKED = 130 };
    struct rig *rig = *state;
    struct buffer lines = {0};
    char ids[ASKED][20];
    for (int i = 0; i < ASKED; i++) {
        snprintf(ids[i], sizeof ids[i], "%0*x", i % 2 ? 16 : 2, i);
        if (i < IDS)
            buffer_printf(&lines, "%s\tall,d%d\n", ids[i], i % 7);
    }
    build(rig, buffer_text(&lines));
    char right[ASKED][120];
    for (int i = 0; i < ASKED; i++)
        snprintf(right[i], sizeof right[i], "%s", rig_lookup(rig, ids[i]));
    struct buffer copy = {0};
    buffer_append_text(&copy, rig->table->layers[0]->text);
    uint32_t checksums[8];
    assert_in_range(image_block_count(copy.size), 4, COUNT_OF(checksums));
    for (size_t block = 0; block < image_block_count(copy.size); block++)
        checksums[block] = image_block_checksum(buffer_text(&copy), block, 0);
    struct image_bytes layer = {.text = buffer_text(&copy), .checksums = checksums};
    struct image *built = rig->table;
    rig->table = segment_image_open(&layer, &rig->err);
    for (size_t at = 0; at < copy.size; at += 3) {
        copy.data[at] ^= 1;
        for (int i = 0; i < ASKED; i++) {
            layer.damaged = false;
            const char *answer = rig_lookup(rig, ids[i]);
            assert_string_equal(answer, layer.damaged ? "null" : right[i]);
        }
        copy.data[at] ^= 1;
    }
    rig->table->ops->close(rig->table);
    rig->table = built;
    buffer_free(&copy);
    buffer_free(&lines);
}

static void damage_to_any_block_is_noticed_as_it_is_read(void **state)
{
    struct rig *rig = *state;
    struct buffer lines = divisors(1500);
    build(rig, buffer_text(&lines));
    struct buffer copy = {0};
    buffer_append_text(&copy, rig->table->layers[0]->text);
    uint32_t checksums[128];
    assert_in_range(image_block_count(copy.size), 40, COUNT_OF(checksums));
    for (size_t block = 0; block < image_block_count(copy.size); block++)
        checksums[block] = image_block_checksum(buffer_text(&copy), block, 0);
    struct buffer right = {0};
    struct buffer got = {0};
    assert_true(read_everything(rig, &(struct image_bytes){.text = buffer_text(&copy)}, &right));
    for (size_t at = 0; at < copy.size; at += 509) {
        struct image_bytes layer = {.text = buffer_text(&copy), .checksums = checksums};
        copy.data[at] ^= 1;
        buffer_clear(&got);
        assert_true(!read_everything(rig, &layer, &got) ||
                    text_equal(buffer_text(&got), buffer_text(&right)));
        copy.data[at] ^= 1;
    }
    /* A file that is cut short turns to zeros, and may do so after its blocks were checked. */
    for (size_t at = copy.size; at > CHECKED_BLOCK; at -= CHECKED_BLOCK) {
        memset(copy.data + at - CHECKED_BLOCK, 0, CHECKED_BLOCK);
        read_everything(rig, &(struct image_bytes){.text = buffer_text(&copy)}, &got);
    }
    buffer_free(&got);
    buffer_free(&right);
    buffer_free(&copy);
    buffer_free(&lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(memory_changes_neither_rows_nor_keys),
        RIG_TEST(one_id_on_every_line_fits_in_little_memory),
        RIG_TEST(one_line_holds_many_segments_and_a_long_id),
        RIG_TEST(ids_of_one_hash_stay_apart),
        RIG_TEST(ids_past_the_limit_are_refused),
        RIG_TEST(any_damage_to_the_registry_is_refused),
        RIG_TEST(a_newer_registry_is_never_replaced),
        RIG_TEST(each_lookup_notices_the_damage_that_concerns_it),
        RIG_TEST(damage_to_any_block_is_noticed_as_it_is_read),
        RIG_TEST(a_cancelled_build_stops),
        RIG_TEST(each_allocation_of_a_text_build_can_fail),
        RIG_TEST(each_allocation_of_a_json_build_can_fail),
        RIG_TEST(each_allocation_of_an_audience_can_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
