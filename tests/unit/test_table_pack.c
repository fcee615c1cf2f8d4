/* Merged layers: their answers, their size, and what readers and the checker make of damage. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/build/pack/merge.h"
#include "proto/image/rows/reverse.h"
#include "tests/unit/support/fault.h"
#include "tests/unit/support/image_transcript.h"
#include "tests/unit/support/table_asserts.h"
#include "tests/unit/support/varied_table.h"

static struct error err;

#define assert_passes(call)                                                                        \
    do {                                                                                           \
        if (!(call))                                                                               \
            fail_msg("%s", err.message);                                                           \
    } while (0)

static struct buffer transcript_of(const struct image *image)
{
    struct buffer out = {0};
    image_transcribe(image, &out);
    assert_false(out.failed);
    return out;
}

static int compare_texts(const void *a, const void *b)
{
    return text_compare(*(const struct text *)a, *(const struct text *)b);
}

static struct text *lines_of(struct text text, bool sorted, size_t *count)
{
    struct buffer lines = {0};
    for (struct text line; text_split(&text, '\n', &line);)
        buffer_append(&lines, &line, sizeof line);
    *count = lines.size / sizeof text;
    if (sorted)
        qsort(lines.data, *count, sizeof text, compare_texts);
    return (struct text *)lines.data;
}

static void assert_transcript(const struct image *image, const struct buffer *expected,
                              bool in_any_order)
{
    struct buffer found = transcript_of(image);
    size_t counts[2];
    struct text *a = lines_of(buffer_text(&found), in_any_order, &counts[0]);
    struct text *b = lines_of(buffer_text(expected), in_any_order, &counts[1]);
    assert_int_equal(counts[0], counts[1]);
    for (size_t i = 0; i < counts[0]; i++)
        if (!text_equal(a[i], b[i]))
            fail_msg("%.*s\nis not\n%.*s", (int)a[i].size, a[i].data, (int)b[i].size, b[i].data);
    free(a);
    free(b);
    buffer_free(&found);
}

static void pack(struct fixture *fixture)
{
    struct layer_stack packed = {0};
    assert_passes(stack_with_merged(&packed, &fixture->stack, 0, fixture->stack.count, NULL, &err));
    stack_free(&fixture->stack);
    fixture->stack = packed;
    fixture->table = packed.image;
    fixture->size = stack_size(&packed);
}

static struct row_header *header_of(const struct layer *layer)
{
    return (struct row_header *)layer->bytes.text.data;
}

/* Counts the codecs of each kind, so that the test shows when it no longer reaches them. */
static void count_codecs(const struct row_layout *layer, unsigned counts[2][2])
{
    for (uint32_t number = 0; number <= layer->dictionary.slots; number++) {
        const struct codec *codec = dictionary_codec(&layer->dictionary, number, true)
                                        ?: dictionary_codec(&layer->dictionary, number, false);
        if (codec)
            counts[number == KEY_CODEC][codec->kind]++;
    }
}

static void every_way_of_merging_answers_alike(void **state)
{
    (void)state;
    char folder[] = P_tmpdir "/lookupd-pack-XXXXXX";
    unsigned codecs[2][2] = {0};
    assert_non_null(mkdtemp(folder));
    for (unsigned seed = 0; seed < 45; seed++) {
        struct varied_table table;
        const struct layer_stack *stack = &table.fixture.stack;
        assert_true(varied_build(&table, seed, seed % 9 ? 400 : 1 + seed));
        for (unsigned i = 0; i < 1 + seed % 2; i++)
            assert_true(varied_change(&table, 1 + varied_below(&table, 100)));
        struct buffer expected = transcript_of(stack->image);
        for (size_t first = 0; first < stack->count; first++) {
            assert_passes(row_image_check(stack->layers[first]->bytes.text, &err));
            for (size_t end = first + 1; end <= stack->count; end++) {
                struct layer_stack merged = {0};
                struct layer_stack again = {0};
                assert_passes(
                    stack_with_merged(&merged, stack, first, end, seed % 7 ? NULL : folder, &err));
                assert_true(layer_is_packed(merged.layers[first]) &&
                            !layer_is_packed(stack->layers[first]));
                assert_passes(row_image_check(merged.layers[first]->bytes.text, &err));
                assert_true(first || !(header_of(merged.layers[0])->flags & IMAGE_TOMBSTONES));
                /* A key that comes back after its tombstone has been dropped comes last. */
                bool may_move = !first && end > 1 && end < stack->count;
                assert_transcript(merged.image, &expected, may_move);
                assert_passes(stack_with_merged(&again, &merged, 0, merged.count, NULL, &err));
                assert_transcript(again.image, &expected, may_move);
                assert_true(
                    digest_equal(row_image_digest(again.image), row_image_digest(stack->image)));
                count_codecs(row_top_layer(again.image), codecs);
                stack_free(&merged);
                stack_free(&again);
            }
        }
        buffer_free(&expected);
        fixture_clear(&table.fixture);
        assert_int_equal(memory_used(), 0);
    }
    for (int i = 0; i < 4; i++)
        assert_in_range(codecs[i / 2][i % 2], 20, 2000);
    assert_int_equal(rmdir(folder), 0);
}

static void a_table_larger_than_its_sample_comes_back_whole(void **state)
{
    (void)state;
    for (unsigned seed = 3; seed <= 4; seed++) {
        struct varied_table table;
        assert_true(varied_build(&table, seed, 20000));
        struct buffer expected = transcript_of(table.fixture.table);
        size_t plain_size = table.fixture.size;
        pack(&table.fixture);
        assert_in_range(table.fixture.size, 1, plain_size * 3 / 4);
        assert_transcript(table.fixture.table, &expected, false);
        buffer_free(&expected);
        fixture_clear(&table.fixture);
    }
}

static uint64_t random_bits(void)
{
    static uint64_t state;
    uint64_t number = state += 0x9e3779b97f4a7c15;
    number = (number ^ number >> 30) * 0xbf58476d1ce4e5b9;
    return number ^ number >> 31;
}

static void digits_take_half_a_byte_each(void **state)
{
    (void)state;
    enum { ROWS = 5000 };
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v", .ignore_case = true}};
    for (unsigned i = 0; i < ROWS; i++) {
        uint64_t bits = random_bits();
        assert_done(fixture_addf(&f, "id=SKU/%08u;v=%08x-%04x-%04x-%04x-%012" PRIx64, i * 19997,
                                 (unsigned)bits, (unsigned)(bits >> 48),
                                 (unsigned)(bits >> 32) & 0xffff, i * 13, random_bits() >> 16));
    }
    assert_done(fixture_finish(&f));
    pack(&f);
    assert_int_equal(header_of(f.stack.layers[0])->records.size, ROWS * (1 + 4 + 1 + 16));
    assert_string_equal(fixture_get_columns(&f, "sku/00019997", "id"), "\"SKU/00019997\"");
    assert_answer("sku/0001999", "miss");
    assert_cleared();
}

static void a_key_is_stored_once_whatever_its_case(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .ignore_case = true}};
    assert_builds("id=Große ΟΔΟΣ");
    pack(&f);
    assert_int_equal(header_of(f.stack.layers[0])->records.size, 2 + strlen("Große ΟΔΟΣ"));
    assert_string_equal(fixture_get_columns(&f, "GROSSE οδος", "id"), "\"Große ΟΔΟΣ\"");
    assert_answer("grosse οδο", "miss");
    assert_cleared();
}

static void only_letters_fold_wherever_they_stand(void **state)
{
    (void)state;
    struct buffer folded = {0};
    for (int byte = 1; byte < 0x80; byte++) {
        for (size_t size = 1; size < 20; size++) {
            char text[20];
            char lower[20];
            memset(text, byte, size);
            memset(lower, tolower(byte), size);
            folded.size = 0;
            name_append_folded(&folded, (struct text){text, size});
            assert_true(text_equal(buffer_text(&folded), (struct text){lower, size}));
            assert_true(name_folds_to((struct text){text, size}, (struct text){lower, size}));
            lower[size - 1] ^= 0x20;
            assert_false(name_folds_to((struct text){text, size}, (struct text){lower, size}));
        }
    }
    buffer_free(&folded);
}

static void texts_of_any_length_fold_as_their_characters_do(void **state)
{
    (void)state;
    static const char *const foldings[][2] = {
        {"A", "a"}, {"Bcdefgh-", "bcdefgh-"},         {"É", "é"},   {"ß", "ss"}, {"\u212a", "k"},
        {"Ж", "ж"}, {"\u0390", "\u03b9\u0308\u0301"}, {"東", "東"}, {"𐐀", "𐐨"},  {"\xff", "\xff"}};
    struct buffer text = {0};
    struct buffer expected = {0};
    struct buffer folded = {0};
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        text.size = expected.size = folded.size = 0;
        size_t kinds = 1 + (size_t)rand_r(&seed) % COUNT_OF(foldings);
        for (int left = rand_r(&seed) % (round % 2 ? 8 : 300); left > 0; left--) {
            const char *const *folding = foldings[(size_t)rand_r(&seed) % kinds];
            buffer_append_string(&text, folding[0]);
            buffer_append_string(&expected, folding[1]);
        }
        name_append_folded(&folded, buffer_text(&text));
        assert_true(text_equal(buffer_text(&folded), buffer_text(&expected)));
        assert_true(name_folds_to(buffer_text(&text), buffer_text(&expected)));
        assert_true(name_matches_loosely(buffer_text(&expected), buffer_text(&text)));
        buffer_append_byte(&expected, 'a');
        assert_false(name_folds_to(buffer_text(&text), buffer_text(&expected)));
    }
    buffer_free(&text);
    buffer_free(&expected);
    buffer_free(&folded);
}

static void packing_makes_nothing_larger(void **state)
{
    (void)state;
    static const unsigned shapes[][2] = {{1, 1}, {20, 3}, {3000, 1}, {150, 60}};
    for (size_t shape = 0; shape < COUNT_OF(shapes); shape++) {
        struct fixture f = {.rules = {.key = NAMES("id")}};
        for (unsigned i = 0; i < shapes[shape][0]; i++) {
            buffer_clear(&f.out);
            buffer_printf(&f.out, "id=%u", i);
            for (unsigned column = 0; column < shapes[shape][1]; column++) {
                buffer_printf(&f.out, ";c%u=x", column);
                for (int size = 0; size < 30; size++)
                    buffer_append_byte(&f.out, (char)('<' + random_bits() % 67));
            }
            assert_done(fixture_add(&f, buffer_string(&f.out)));
        }
        assert_done(fixture_finish(&f));
        size_t plain_size = f.size;
        pack(&f);
        assert_in_range(f.size, 1, plain_size);
        assert_cleared();
    }
}

/* A build gives the first values a code each, so these records are far shorter than their text. */
static void values_that_lose_their_codes_come_back_whole(void **state)
{
    (void)state;
    static const enum on_duplicate rules[] = {DUPLICATE_LAST, DUPLICATE_MERGE, DUPLICATE_COLLECT};
    for (size_t rule = 0; rule < COUNT_OF(rules); rule++) {
        struct fixture f = {.rules = {.key = NAMES("id"), .on_duplicate = rules[rule]}};
        struct buffer row = {0};
        for (unsigned i = 0; i < 60; i++) {
            buffer_clear(&row);
            buffer_printf(&row, "id=%u;c%u=", i < 3 ? i : 3, i < 3 ? 0 : i);
            for (int size = 0; size < 3000; size++)
                buffer_append_byte(&row, (char)('a' + random_bits() % 26));
            assert_done(fixture_add(&f, buffer_string(&row)));
        }
        assert_done(fixture_finish(&f));
        struct buffer expected = transcript_of(f.table);
        pack(&f);
        assert_transcript(f.table, &expected, false);
        buffer_free(&expected);
        buffer_free(&row);
        assert_cleared();
    }
}

static void a_merge_keeps_nothing_of_overwritten_values(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .on_duplicate = DUPLICATE_LAST}};
    for (unsigned i = 0; i < 2000; i++)
        assert_done(i % 10 ? fixture_addf(&f, "id=key %u;v=open %u;w=open", i, i)
                           : fixture_addf(&f, "id=key %u;v=secret %u;w=secret", i, i));
    assert_done(fixture_finish(&f));
    pack(&f);
    assert_non_null(memmem(f.stack.layers[0]->bytes.text.data, f.size, "secret", 6));
    assert_done(fixture_reseed(&f));
    for (unsigned i = 0; i < 2000; i += 10)
        assert_done(fixture_addf(&f, i % 20 ? "- key %u" : "id=key %u;v=open", i));
    assert_done(fixture_finish(&f));
    assert_int_equal(f.stack.count, 2);
    pack(&f);
    assert_null(memmem(f.stack.layers[0]->bytes.text.data, f.size, "ecr", 3));
    assert_cleared();
}

static void cells_come_with_their_types(void **state)
{
    (void)state;
    static const struct {
        enum value_type type;
        const char *text;
    } cells[] = {{VALUE_NUMBER, "7"},    {VALUE_STRING, "a\"\n"}, {VALUE_NUMBER, "1.50"},
                 {VALUE_NULL, "null"},   {VALUE_BOOLEAN, "true"}, {VALUE_NESTED, "[\"\\n\"]"},
                 {VALUE_STRING, "null"}, {VALUE_ABSENT, ""}};
    struct fixture f = {.rules = {.key = NAMES("id")}};
    assert_builds("id=#7;a=a\"\n;b=#1.50;c=~;d=@true;e=@[\"\\n\"];f=null", "id=8;g=1");
    row_id row = f.table->ops->next(f.table, &(struct row_cursor){0}, &f.scratch);
    struct cell_cursor cursor = {0};
    for (uint32_t column = 0; column < COUNT_OF(cells); column++) {
        struct typed_cell cell = f.table->ops->read_cell(f.table, row, column, &cursor, &f.scratch);
        assert_int_equal(cell.type, cells[column].type);
        assert_true(text_is(cell.text, cells[column].text));
    }
    assert_cleared();
}

static void an_unknown_feature_is_refused_by_name(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .ignore_case = true}};
    assert_builds("id=a");
    pack(&f);
    struct text layer = f.stack.layers[0]->bytes.text;
    struct row_header *header = header_of(f.stack.layers[0]);
    struct section_entry *entry = (struct section_entry *)(layer.data + header->directory.offset);
    strcpy(entry->name, "intervals");
    entry->feature = header->features = 0;
    assert_done(row_image_check(layer, &f.err));
    header->features = 1 << 20;
    assert_false(row_image_check(layer, &f.err));
    assert_says("feature number 20");
    entry->feature = header->features;
    assert_false(row_image_check(layer, &f.err));
    assert_says("intervals", "upgrade");
    assert_cleared();
}

static void assert_fault_in(const struct fixture *fixture, void *place, const void *bytes,
                            size_t size, const char *part)
{
    char kept[16];
    memcpy(kept, place, size);
    memcpy(place, bytes, size);
    assert_false(row_image_check(fixture->stack.layers[0]->bytes.text, &err));
    assert_string_equal(strstr(err.message, "in its ") + strlen("in its "), part);
    memcpy(place, kept, size);
    assert_passes(row_image_check(fixture->stack.layers[0]->bytes.text, &err));
}

static void the_checker_names_the_faulty_part(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v", .reverse = true}};
    assert_builds("id=first;v=repeated;n=@[10]", "id=second;v=repeated", "id=third;v=repeated");
    pack(&f);
    char *layer = (char *)f.stack.layers[0]->bytes.text.data;
    struct row_header *header = header_of(f.stack.layers[0]);
    struct index_bucket *bucket = (struct index_bucket *)(layer + header->buckets.offset);
    uint32_t *offsets = bucket->offsets;
    assert_fault_in(&f, memmem(layer, f.size, "first", 5), "\xff", 1, "records");
    assert_fault_in(&f, memmem(layer, f.size, "[10]", 4), "[01]", 4, "records");
    assert_fault_in(&f, memmem(layer, f.size, "[10]", 4), "[1,]", 4, "records");
    assert_fault_in(&f, memmem(layer, f.size, "repeated", 8), "\"", 1, "dictionary");
    assert_fault_in(&f, layer + header->names.offset + sizeof(uint32_t), "\x80", 1, "names");
    assert_fault_in(&f, &header->rows, &(uint64_t){4}, sizeof(uint64_t), "header");
    assert_fault_in(&f, offsets, (uint32_t[]){offsets[0] + 1, offsets[1] - 1}, 8, "index");
    assert_fault_in(&f, &bucket->overflow, &(uint32_t){4}, sizeof(uint32_t), "index");
    struct index_bucket *by_value = (struct index_bucket *)(layer + header->reverse.offset);
    struct sort_pair *group = (struct sort_pair *)(by_value + header->reverse_buckets);
    assert_fault_in(&f, &group->minor, &(uint64_t){group->minor + 1}, 8, "reverse index");
    assert_fault_in(&f, group + 1, &(uint32_t){offsets[0] + 1}, 4, "reverse index");
    assert_fault_in(&f, by_value->offsets, &(uint32_t){by_value->offsets[0] + 4}, 4,
                    "reverse index");
    assert_fault_in(&f, by_value->offsets, &(uint32_t){offsets[0] + 1}, 4, "reverse index");
    assert_cleared();
}

/* As if the layer lay in a file. The caller frees the checksums. */
static uint32_t *require_checks(struct layer *layer)
{
    struct text image = layer->bytes.text;
    uint32_t *checksums = calloc(image_block_count(image.size), sizeof *checksums);
    for (uint64_t block = 0; block < image_block_count(image.size); block++)
        checksums[block] = image_block_checksum(image, block, layer->bytes.salt);
    layer->bytes.checksums = checksums;
    return checksums;
}

/* A stack of a packed base, a packed upper layer and a plain one. */
static void build_mixed_stack(struct varied_table *table, unsigned seed)
{
    struct fixture *fixture = &table->fixture;
    struct layer_stack merged = {0};
    assert_true(varied_build(table, seed, 300));
    pack(fixture);
    assert_true(varied_change(table, 60));
    size_t count = fixture->stack.count;
    assert_passes(stack_with_merged(&merged, &fixture->stack, count - 1, count, NULL, &err));
    stack_free(&fixture->stack);
    fixture->stack = merged;
    fixture->table = merged.image;
    assert_true(varied_change(table, 20));
}

static void a_damaged_byte_is_noticed_before_it_is_used(void **state)
{
    (void)state;
    unsigned noticed = 0;
    for (unsigned seed = 0; seed < 10; seed++) {
        struct varied_table table;
        struct layer_stack *stack = &table.fixture.stack;
        build_mixed_stack(&table, seed);
        struct buffer expected = transcript_of(stack->image);
        struct layer *layer = stack->layers[seed % 4 ? 0 : stack->count - 1];
        uint32_t *checksums = require_checks(layer);
        assert_transcript(stack->image, &expected, false);
        for (unsigned round = 0; round < 12; round++) {
            struct layer_stack view = {0};
            stack_share(&view, stack, 0, stack->count);
            char *byte = (char *)layer->bytes.text.data + (layer->bytes.text.size - 1) * round / 11;
            assert_true(round % 2 || stack_open(&view, &err));
            *byte ^= 0x41;
            if (view.image || stack_open(&view, &err)) {
                struct buffer found = transcript_of(view.image);
                assert_true(layer->bytes.damaged ||
                            text_equal(buffer_text(&found), buffer_text(&expected)));
                buffer_free(&found);
            }
            if (layer->bytes.damaged) {
                noticed++;
                assert_null(layers_merge(&(struct merge_request){.stack = stack}, &err));
                assert_int_equal(err.code, ERROR_DISK);
            }
            *byte ^= 0x41;
            layer->bytes.damaged = false;
            stack_free(&view);
        }
        layer->bytes.checksums = NULL;
        free(checksums);
        buffer_free(&expected);
        fixture_clear(&table.fixture);
    }
    assert_in_range(noticed, 100, 120);
}

static void a_large_dictionary_is_checked_value_by_value(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id"), .value = "v"}};
    for (unsigned i = 0; i < 900; i++) {
        buffer_clear(&f.out);
        for (unsigned size = 0, bits = i / 3; size < 1000; size++, bits = bits * 69069 + 1)
            buffer_append_byte(&f.out, (char)('a' + (bits >> 16) % 26));
        assert_done(fixture_addf(&f, "id=%u;v=value %u %s", i, i / 3, buffer_string(&f.out)));
    }
    assert_done(fixture_finish(&f));
    struct layer *layer = f.stack.layers[0];
    assert_in_range(header_of(layer)->dictionary.size, 300000, 400000);
    uint32_t *checksums = require_checks(layer);
    ((char *)memmem(layer->bytes.text.data, f.size, "value 100 ", 10))[900] ^= 1;
    assert_memory_equal(fixture_get(&f, "600"), "\"value 200 ", 11);
    assert_false(layer->bytes.damaged);
    assert_answer("300", "miss");
    assert_true(layer->bytes.damaged);
    layer->bytes.checksums = NULL;
    free(checksums);
    assert_cleared();
}

/* With no checksums, as if each check had come just before the file was cut. */
static void reading_the_zeros_of_a_cut_file_is_safe_and_ends(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 12; seed++) {
        struct varied_table table;
        struct layer_stack *stack = &table.fixture.stack;
        build_mixed_stack(&table, seed);
        struct text layer = stack->layers[seed % 3 ? 0 : stack->count - 1]->bytes.text;
        for (size_t kept = layer.size; kept;) {
            kept -= 1 + varied_below(&table, kept < layer.size / 8 ? kept : layer.size / 8);
            memset((char *)layer.data + kept, 0, layer.size - kept);
            struct buffer found = transcript_of(stack->image);
            assert_in_range(found.size, 1, 1000 * table.fixture.size);
            buffer_free(&found);
            kept = kept < 64 ? 0 : kept;
        }
        fixture_clear(&table.fixture);
    }
}

static void a_merge_can_be_cancelled(void **state)
{
    (void)state;
    struct fixture f = {.rules = {.key = NAMES("id")}};
    assert_builds("id=a");
    atomic_bool cancelled = true;
    assert_null(layers_merge(&(struct merge_request){&f.stack, .cancelled = &cancelled}, &f.err));
    assert_int_equal(f.err.code, ERROR_CANCELLED);
    assert_cleared();
}

static void each_allocation_may_fail(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 8; seed++) {
        struct varied_table table;
        struct layer_stack *stack = &table.fixture.stack;
        build_mixed_stack(&table, seed);
        struct buffer expected = transcript_of(stack->image);
        uint32_t *checksums = seed % 2 ? require_checks(stack->layers[0]) : NULL;
        for (unsigned nth = 1, struck = true; struck; nth++) {
            struct layer_stack merged = {0};
            fault_fail_allocation(nth);
            bool done = stack_with_merged(&merged, stack, 0, stack->count, NULL, &err) &&
                        row_image_check(merged.layers[0]->bytes.text, &err);
            struck = fault_stop();
            if (done)
                assert_transcript(merged.image, &expected, false);
            else
                assert_true(struck && err.code == ERROR_OUT_OF_MEMORY);
            stack_free(&merged);
        }
        stack->layers[0]->bytes.checksums = NULL;
        free(checksums);
        buffer_free(&expected);
        fixture_clear(&table.fixture);
        assert_int_equal(memory_used(), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_merging_answers_alike),
        cmocka_unit_test(a_table_larger_than_its_sample_comes_back_whole),
        cmocka_unit_test(digits_take_half_a_byte_each),
        cmocka_unit_test(a_key_is_stored_once_whatever_its_case),
        cmocka_unit_test(only_letters_fold_wherever_they_stand),
        cmocka_unit_test(texts_of_any_length_fold_as_their_characters_do),
        cmocka_unit_test(packing_makes_nothing_larger),
        cmocka_unit_test(values_that_lose_their_codes_come_back_whole),
        cmocka_unit_test(a_merge_keeps_nothing_of_overwritten_values),
        cmocka_unit_test(cells_come_with_their_types),
        cmocka_unit_test(an_unknown_feature_is_refused_by_name),
        cmocka_unit_test(the_checker_names_the_faulty_part),
        cmocka_unit_test(a_damaged_byte_is_noticed_before_it_is_used),
        cmocka_unit_test(a_large_dictionary_is_checked_value_by_value),
        cmocka_unit_test(reading_the_zeros_of_a_cut_file_is_safe_and_ends),
        cmocka_unit_test(a_merge_can_be_cancelled),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
