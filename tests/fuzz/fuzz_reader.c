/*
 * Five bytes choose the settings and the cuts, and the rest is a file. Wherever it is cut, it must
 * be refused or give the same table, in which every key finds its row and every row is JSON.
 */
#include "daemon/reader/signature.h"
#include "tests/fuzz/fuzz.h"

static struct fuzz_table choose_settings(struct text *input)
{
    static const char *const names[] = {"id", "v", "w"};
    static const char *const comments[] = {NULL, "#", "--", "false"};
    static const char *const places[] = {NULL, "d", "a.d", "."};
    static const struct string_pair types[] = {{"v", "json"}, {"w", "number"}, {"v.a", "boolean"}};
    static const char *const pair[] = {PAIR_KEY_COLUMN};
    static const char *const formats[] = {NULL, "tsv", "json", "json_pairs"};
    static const char *const delimiters[] = {NULL, " ", "::", "§"};
    unsigned reading = fuzz_take_byte(input);
    unsigned quirks = fuzz_take_byte(input);
    unsigned shaping = fuzz_take_byte(input);
    unsigned exports = fuzz_take_byte(input);
    struct fuzz_table settings = {
        .options = {.key = {names, (reading & 3) % 3},
                    .format = formats[reading >> 2 & 3],
                    .max_bad_rows = reading & 16 ? 1000 : 0,
                    .delimiter = delimiters[quirks & 3],
                    .header = {names, quirks & 4 ? 3 : 0},
                    .quoting = !(quirks & 8),
                    .ragged_rows = quirks & 16,
                    .encoding = quirks & 32 ? "GB18030" : NULL,
                    .escape = exports & 1 ? ESCAPE_BACKSLASH : ESCAPE_UNSET,
                    .comment = comments[exports >> 1 & 3],
                    .rows_at = places[exports >> 3 & 3],
                    .skip_footer = exports & 32 ? 2 : 0,
                    .types = {types, exports & 64 ? COUNT_OF(types) : 0},
                    .value = exports & 128 ? "v.a" : NULL},
        .rules = {.key_separator = "-",
                  .on_duplicate = (shaping & 7) % 5,
                  .key_type = shaping & 8 ? KEY_INTEGER : KEY_TEXT,
                  .ignore_case = shaping & 16},
        .limits = DEFAULT_LIMITS,
    };
    settings.rules.key =
        settings.options.key.count ? settings.options.key : (struct name_list){pair, 1};
    settings.options.key_position = settings.options.key.count == 1 && quirks & 128 ? 2 : 0;
    if (reading & 128) {
        settings.limits.row = 40;
        settings.limits.columns = settings.limits.nesting = 3;
    }
    return settings;
}

static void write_rows(const struct image *table, struct buffer *out)
{
    struct buffer key = {0};
    struct buffer scratch = {0};
    struct row_cursor cursor = {0};
    for (row_id row; (row = table->ops->next(table, &cursor, &scratch));) {
        buffer_clear(&key);
        table->ops->write_key(table, row, &key);
        struct text asked = buffer_text(&key);
        row_id found;
        table->ops->find(table, &asked, 1, &found, &scratch);
        REQUIRE(found == row && fuzz_is_utf8(asked));

        buffer_append_text(out, asked);
        size_t start = out->size;
        table->ops->write_answer(table, row, &(struct projection){.shape = PROJECT_ROW}, out);
        REQUIRE(fuzz_is_json((struct text){out->data + start, out->size - start}));
    }
    buffer_free(&key);
    buffer_free(&scratch);
}

static void write_outcome(const struct fuzz_table *settings, struct text file, size_t piece,
                          struct buffer *out)
{
    struct fuzz_table loaded = *settings;
    fuzz_table_load(&loaded, file, piece);
    if (loaded.table) {
        buffer_append_number(out, loaded.bad_rows);
        write_rows(loaded.table, out);
    } else {
        REQUIRE(loaded.err.code != ERROR_NONE && loaded.err.code != ERROR_INTERNAL);
    }
    fuzz_table_free(&loaded);
    REQUIRE(memory_used() == 0);
}

void fuzz(struct text input)
{
    struct fuzz_table settings = choose_settings(&input);
    unsigned cuts = fuzz_take_byte(&input);
    struct buffer file = {0};
    struct buffer whole = {0};
    struct buffer cut = {0};
    /* A file's first bytes are taken in one piece, so blank lines move the cuts into the input. */
    while (file.size < SIGNATURE_SIZE && !(cuts & 128))
        buffer_append_byte(&file, '\n');
    buffer_append_text(&file, input);
    /* Near the end, it takes none of its short ways. */
    for (unsigned i = 0; i < 80 && !(cuts & 64); i++)
        buffer_append_byte(&file, '\n');
    write_outcome(&settings, buffer_text(&file), SIZE_MAX, &whole);
    write_outcome(&settings, buffer_text(&file), 1 + (cuts & 63), &cut);
    REQUIRE(text_equal(buffer_text(&whole), buffer_text(&cut)));
    buffer_free(&file);
    buffer_free(&whole);
    buffer_free(&cut);
}
