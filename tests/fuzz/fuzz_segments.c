/* A byte chooses the settings and the cuts, and the rest is a file of ids and segments. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/segment_rig.h"

static void check_rows(struct rig *rig)
{
    const struct image *table = rig->table;
    struct row_cursor cursor = {0};
    for (row_id row; (row = table->ops->next(table, &cursor, &rig->answer));) {
        buffer_clear(&rig->answer);
        table->ops->write_answer(table, row, &(struct projection){.shape = PROJECT_ROW},
                                 &rig->answer);
        REQUIRE(fuzz_is_json(buffer_text(&rig->answer)));
    }
}

void fuzz(struct text input)
{
    static const char *const key[] = {"id"};
    unsigned choice = fuzz_take_byte(&input);
    void *state;
    REQUIRE(rig_setup(&state) == 0);
    struct rig *rig = state;
    if (choice & 1) {
        rig->read.key = (struct name_list){key, 1};
        rig->read.value = "segments";
    }
    if (choice & 2)
        rig->options.id_separator = rig->options.segment_separator = "|";
    rig->read.max_bad_rows = choice & 4 ? 1000 : 0;
    rig->cut = 1 + (choice >> 3);
    if (rig_build_text(rig, input))
        check_rows(rig);
    REQUIRE(rig_teardown(&state) == 0);
}
