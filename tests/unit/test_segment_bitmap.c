/* The stored bitmaps, against CRoaring's own. */
#include <roaring/roaring.h>
#include <stdlib.h>

#include "daemon/build/segments/write/bitmap_writer.h"
#include "tests/unit/support/unit.h"

/* How likely a row is to be in, in 65536ths, after one that is out and after one that is in. */
static const struct texture {
    long after_out;
    long after_in;
} textures[] = {
    {0, 0},         {2, 0},       {300, 300},    {4090, 4090},  {30000, 30000},
    {65536, 65536}, {100, 65000}, {2000, 32768}, {4096, 61440}, {63500, 63500},
};

static size_t make_rows(uint32_t *rows, unsigned short seed[3])
{
    size_t count = 0;
    for (uint32_t start = 0; start < BITMAP_ROWS; start += CONTAINER_ROWS) {
        struct texture texture = textures[(size_t)nrand48(seed) % COUNT_OF(textures)];
        bool in = false;
        for (uint32_t row = start; row < start + CONTAINER_ROWS; row++) {
            in = nrand48(seed) >> 15 < (in ? texture.after_in : texture.after_out);
            if (in)
                rows[count++] = row;
        }
    }
    return count;
}

static void check(const uint32_t *rows, size_t count)
{
    struct error err;
    struct output out;
    assert_true(output_open(&out, -1, 0, &err));
    struct bitmap_shape shape = bitmap_write(&out, rows, count);

    static char expected[1 << 16];
    roaring_bitmap_t *reference = roaring_bitmap_of_ptr(count, rows);
    roaring_bitmap_run_optimize(reference);
    const roaring_bitmap_t *view = roaring_bitmap_frozen_view(out.buffer.data, shape.size);
    assert_non_null(view);
    assert_true(roaring_bitmap_equals(view, reference));
    assert_int_equal(shape.size, roaring_bitmap_frozen_size_in_bytes(reference));
    roaring_bitmap_frozen_serialize(reference, expected);
    assert_memory_equal(out.buffer.data, expected, shape.size);

    uint64_t words[BITMAP_WORDS] = {0};
    assert_true(bitmap_add_to(words, out.buffer.data, shape));
    for (size_t i = 0; i < count; i++)
        words[rows[i] / 64] ^= (uint64_t)1 << rows[i] % 64;
    assert_memory_equal(words, (uint64_t[BITMAP_WORDS]){0}, sizeof words);
    roaring_bitmap_free(view);
    roaring_bitmap_free(reference);
    output_close(&out);
}

static uint32_t rows[BITMAP_ROWS];

TEST(every_mix_of_containers_is_as_croaring_writes_it)
{
    unsigned short seed[3] = {1, 2, 3};
    for (int round = 0; round < 100; round++) {
        size_t count = make_rows(rows, seed);
        if (count > 0)
            check(rows, count);
    }
}

TEST(so_are_the_sizes_at_which_the_container_changes)
{
    static const size_t counts[] = {1, 2, 3, 4, 5, 4095, 4096, 4097, 6141, 6144, 6147};
    for (size_t run = 1; run <= 3; run++) {
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            for (size_t row = 0; row < counts[i]; row++)
                rows[row] = (uint32_t)(row + row / run);
            check(rows, counts[i]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mix_of_containers_is_as_croaring_writes_it),
        cmocka_unit_test(so_are_the_sizes_at_which_the_container_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
