/* Rows that come in batches must give the table, or the error, that they give one at a time. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/reader/input.h"
#include "proto/image/rows/stack.h"
#include "tests/unit/support/image_transcript.h"
#include "tests/unit/support/table_asserts.h"

enum { ROUNDS = 150, MOST_COLUMNS = 5, LONGEST_TEXT = 100, BATCHES_IN_FILE = 4 };

static struct fixture f;
static uint64_t state;
static unsigned batches_taken;

static unsigned below(unsigned bound)
{
    state = state * 6364136223846793005 + 1442695040888963407;
    return (unsigned)(state >> 33) % bound;
}

static void choose_rules(void)
{
    static const char *const key[] = {"c0", "c1"};
    f.rules = (struct row_rules){
        .key = {key, below(4) ? 1 : 2},
        .key_type = below(5) ? KEY_TEXT : KEY_INTEGER,
        .ignore_case = !below(4),
        .on_duplicate = (enum on_duplicate)below(DUPLICATE_COLLECT + 1),
        .values_as_text = !below(4),
    };
    f.limits = DEFAULT_LIMITS;
    if (!below(8))
        f.limits.key = 7;
    if (!below(8))
        f.limits.row = 150;
}

/* One in `oddness` cells is of any kind, and the others are of the column's usual one. */
static struct cell random_cell(char *room, enum cell_kind usual, unsigned spread, unsigned oddness)
{
    static const char *const texts[] = {"Wert ä", "a \"b\"\n", "", "[1,\"", "null", ""};
    enum cell_kind kind = below(oddness) ? usual : (enum cell_kind)below(CELL_BLANK + 1);
    int size = sprintf(room, "%s", texts[kind]);
    if (kind <= CELL_JSON)
        size += sprintf(room + size, "%0*u%s", below(oddness) ? 1 : (int)below(LONGEST_TEXT / 2),
                        below(spread), kind == CELL_JSON ? "\"]" : "");
    return (struct cell){{room, (size_t)size}, .kind = kind};
}

static bool add_file(struct input *input)
{
    static char texts[MOST_COLUMNS][BATCH_ROWS][LONGEST_TEXT + BATCH_PADDING];
    static struct cell cells[MOST_COLUMNS][BATCH_ROWS];
    struct batch_column columns[MOST_COLUMNS];
    struct cell usual[MOST_COLUMNS];
    struct row_batch batch = {columns, 0, 0};
    unsigned first = below(3) ? 0 : below(MOST_COLUMNS);
    for (unsigned i = 0; i < MOST_COLUMNS; i++) {
        char name[] = {'c', (char)('0' + (first + i) % MOST_COLUMNS), '\0'};
        if ((size_t)(name[1] - '0') >= f.rules.key.count && !below(3))
            continue;
        usual[batch.width].kind = below(2) ? CELL_PLAIN : CELL_NUMBER;
        assert_done(
            input->sink->column(input->sink, text_of(name), &usual[batch.width].column, &f.err));
        columns[batch.width] = (struct batch_column){.cells = cells[batch.width]};
        batch.width++;
    }
    unsigned oddness = 1U << (2 + below(10));
    input->line = 1;
    for (unsigned n = 0; n < BATCHES_IN_FILE; n++, input->line += below(2)) {
        batch.count = 1 + below(BATCH_ROWS);
        for (size_t i = 0; i < batch.width; i++) {
            for (size_t row = 0; row < batch.count; row++) {
                cells[i][row] =
                    random_cell(texts[i][row], usual[i].kind, i % 2 ? 9 : 99999, oddness);
                cells[i][row].column = usual[i].column;
            }
        }
        if (!input_emit_batch(input, &batch, (struct cell[MOST_COLUMNS]){0}, &f.err))
            return false;
    }
    return true;
}

static enum batch_outcome (*take_batch)(struct row_sink *, const struct row_batch *, uint64_t,
                                        struct error *);

static enum batch_outcome count_batch(struct row_sink *sink, const struct row_batch *batch,
                                      uint64_t line, struct error *err)
{
    enum batch_outcome outcome = take_batch(sink, batch, line, err);
    batches_taken += outcome == BATCH_TAKEN;
    return outcome;
}

static void describe_build(unsigned seed, bool in_batches, struct buffer *out)
{
    state = seed;
    choose_rules();
    assert_done(fixture_add(&f, "> first"));
    struct read_options options = {.max_bad_rows = below(2) ? UINT64_MAX : 0};
    struct input input = {.options = &options, .sink = builder_sink(f.builder)};
    take_batch = input.sink->batch;
    input.sink->batch = in_batches ? count_batch : NULL;
    if (add_file(&input) && fixture_add(&f, "> second") && add_file(&input) && fixture_finish(&f)) {
        char hex[DIGEST_HEX_SIZE];
        buffer_printf(out, "%s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
                      digest_hex(hex, row_image_digest(f.table)), input.bad_rows,
                      f.counts.without_key, f.counts.duplicates);
        image_transcribe(f.table, out);
    } else {
        buffer_append_string(out, f.err.message);
    }
    assert_cleared();
}

static void batches_give_what_single_rows_give(void **unused)
{
    (void)unused;
    for (unsigned seed = 0; seed < ROUNDS; seed++) {
        struct buffer single = {0};
        struct buffer batched = {0};
        describe_build(seed, false, &single);
        describe_build(seed, true, &batched);
        assert_string_equal(buffer_string(&single), buffer_string(&batched));
        buffer_free(&single);
        buffer_free(&batched);
    }
    assert_true(batches_taken > ROUNDS);
}

/* Each key comes often, so the records are rewritten on the way and values get other codes. */
static void remembered_codes_follow_the_dictionary(void **unused)
{
    enum { KEYS = 1000, VALUES = 50, ROWS_IN_ALL = 2000 * BATCH_ROWS, MEANINGS = 5 };
    static char texts[2][BATCH_ROWS][LONGEST_TEXT];
    static char last[KEYS][LONGEST_TEXT];
    struct cell cells[2][BATCH_ROWS];
    uint32_t ids[BATCH_ROWS];
    struct value_memo *memo = calloc(1, sizeof *memo + VALUES * sizeof(uint32_t));
    const struct batch_column columns[] = {{.cells = cells[0]}, {cells[1], ids, memo}};
    (void)unused;
    f.limits = DEFAULT_LIMITS;
    f.rules = (struct row_rules){.key = NAMES("id"), .value = "v", .on_duplicate = DUPLICATE_LAST};
    assert_done(fixture_add(&f, "id=first;v=row"));
    struct row_sink *sink = builder_sink(f.builder);
    for (unsigned line = 0; line < ROWS_IN_ALL; line += BATCH_ROWS) {
        if (line % (ROWS_IN_ALL / MEANINGS) == 0)
            *memo = (struct value_memo){.count = VALUES};
        for (size_t row = 0; row < BATCH_ROWS; row++) {
            unsigned key = below(KEYS);
            ids[row] = below(VALUES);
            sprintf(texts[0][row], "the key numbered %u", key);
            sprintf(texts[1][row], "value %u", ids[row] + line / (ROWS_IN_ALL / MEANINGS));
            sprintf(last[key], "\"%s\"", texts[1][row]);
            for (uint32_t i = 0; i < 2; i++)
                cells[i][row] = (struct cell){text_of(texts[i][row]), i, CELL_PLAIN};
        }
        struct row_batch batch = {columns, 2, BATCH_ROWS};
        assert_int_equal(sink->batch(sink, &batch, 2 + line, &f.err), BATCH_TAKEN);
    }
    assert_true(memo->edition > 1);
    assert_done(fixture_finish(&f));
    for (unsigned key = 0; key < KEYS; key++) {
        sprintf(texts[0][0], "the key numbered %u", key);
        assert_answer(texts[0][0], last[key]);
    }
    free(memo);
    assert_cleared();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_give_what_single_rows_give),
        cmocka_unit_test(remembered_codes_follow_the_dictionary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
