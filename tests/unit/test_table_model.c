/* Random rows, removals and reseeding, against a model that keeps each key's answer as text. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/support/table_asserts.h"

enum { MOST_KEYS = 3000, COLUMNS = 5, CELL_SIZE = 96 };

struct model_row {
    unsigned arrival; /* 0 while the key is absent */
    bool was_removed; /* if it comes back in another layer, it may keep its first place */
    char cells[COLUMNS][CELL_SIZE];
    struct buffer collected;
};

static struct model_row model[MOST_KEYS];
static unsigned random_state;

static unsigned below(unsigned bound)
{
    return (unsigned)rand_r(&random_state) % bound;
}

static void append_object(struct buffer *out, char cells[COLUMNS][CELL_SIZE])
{
    const char *before = "";
    buffer_append_byte(out, '{');
    for (int column = 0; column < COLUMNS; column++) {
        if (cells[column][0]) {
            buffer_printf(out, "%s\"c%d\":%s", before, column, cells[column]);
            before = ",";
        }
    }
    buffer_append_byte(out, '}');
}

/* Later columns have more different values. `json` stays empty for a cell that is not stored. */
static void random_cell(struct buffer *row, int column, bool merging, char json[CELL_SIZE])
{
    unsigned number = below(4U << (4 * column));
    int width = (int)(number % 70);
    switch (below(8)) {
    case 0:
        buffer_printf(row, ";c%d=~", column);
        sprintf(json, "null");
        break;
    case 1:
        buffer_printf(row, ";c%d=_", column);
        sprintf(json, "%s", merging ? "" : "\"\"");
        break;
    case 2:
        buffer_printf(row, ";c%d=#%u", column, number);
        sprintf(json, "%u", number);
        break;
    case 3:
        buffer_printf(row, ";c%d=\"%u", column, number);
        sprintf(json, "\"\\\"%u\"", number);
        break;
    case 4:
    case 5:
        buffer_printf(row, ";c%d=%0*u", column, width, number);
        sprintf(json, "\"%0*u\"", width, number);
        break;
    default:
        break;
    }
}

static void model_apply(struct model_row *row, enum on_duplicate rule, unsigned arrival,
                        char cells[COLUMNS][CELL_SIZE])
{
    bool fresh = !row->arrival;
    row->arrival = fresh ? arrival : row->arrival;
    for (int column = 0; column < COLUMNS; column++)
        if (fresh || rule == DUPLICATE_LAST || (rule == DUPLICATE_MERGE && cells[column][0]))
            memcpy(row->cells[column], cells[column], CELL_SIZE);
    if (rule == DUPLICATE_COLLECT) {
        buffer_append_byte(&row->collected, fresh ? '[' : ',');
        append_object(&row->collected, cells);
    }
}

static bool add_random_row(struct fixture *fixture, unsigned key, unsigned arrival)
{
    static const char *const spellings[] = {"id=#%u", "id=%u", "id=0%u", "id=#%u.0"};
    enum on_duplicate rule = fixture->rules.on_duplicate;
    if ((rule == DUPLICATE_LAST || rule == DUPLICATE_MERGE) && !below(6)) {
        model[key].arrival = 0;
        model[key].was_removed = true;
        return fixture_addf(fixture, "- %u", key);
    }
    struct buffer row = {0};
    char cells[COLUMNS][CELL_SIZE] = {0};
    const char *spelling = spellings[below(fixture->rules.key_type == KEY_INTEGER ? 4 : 2)];
    const char *number = strstr(spelling, "%u");
    buffer_printf(&row, "%.*s%u%s", (int)(number - spelling), spelling, key, number + 2);
    for (int i = 0, first = (int)below(COLUMNS); i < COLUMNS; i++)
        random_cell(&row, (first + i) % COLUMNS, rule == DUPLICATE_MERGE,
                    cells[(first + i) % COLUMNS]);
    model_apply(&model[key], rule, arrival, cells);
    bool added = fixture_add(fixture, buffer_string(&row));
    buffer_free(&row);
    return added;
}

static void assert_agreement(struct fixture *fixture, unsigned keys)
{
    uint64_t rows = 0;
    for (unsigned key = 0; key < keys; key++) {
        struct buffer *expected = &model[key].collected;
        if (!model[key].arrival)
            buffer_append_string(expected, "miss");
        else if (expected->size)
            buffer_append_byte(expected, ']');
        else
            append_object(expected, model[key].cells);
        char name[16];
        sprintf(name, "%u", key);
        assert_string_equal(fixture_get(fixture, name), buffer_string(expected));
        buffer_free(expected);
        rows += model[key].arrival > 0;
    }
    assert_int_equal(fixture->table->rows, rows);

    unsigned previous = 0;
    struct text rest = text_of(fixture_keys(fixture));
    for (struct text key; rows && text_split(&rest, ' ', &key);) {
        const struct model_row *row = &model[strtoul(key.data, NULL, 10)];
        if (row->was_removed && fixture->base.count)
            continue;
        assert_true(row->arrival > previous);
        previous = row->arrival;
    }
}

static void tables_agree_with_the_model(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 64; seed++) {
        random_state = seed;
        memset(model, 0, sizeof model);
        struct fixture f = {.rules = {.key = NAMES("id"),
                                      .on_duplicate = DUPLICATE_FIRST + seed % 4,
                                      .key_type = seed / 4 % 2 ? KEY_INTEGER : KEY_TEXT}};
        /* The first eight are large enough to be folded on the way. */
        unsigned keys = 1 + below(seed < 8 ? MOST_KEYS : 40);
        unsigned steps = seed < 8 ? 30000 : below(300);
        assert_done(fixture_add(&f, "id=_;c0=_;c1=_;c2=_;c3=_;c4=_"));
        for (unsigned step = 1; step <= steps; step++) {
            assert_done(add_random_row(&f, below(keys), step));
            if (!below(steps / 2 + 1))
                assert_done(fixture_finish(&f) && fixture_reseed(&f));
        }
        assert_done(fixture_finish(&f));
        assert_agreement(&f, keys);
        assert_cleared();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(tables_agree_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
