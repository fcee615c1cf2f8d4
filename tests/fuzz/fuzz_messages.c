/*
 * A byte chooses the settings, and the rest is messages that each end in `|`, with `=` after the
 * key. No message may end the load as a bad row, every row is JSON, and the last message's key has
 * a row exactly if that message wrote one.
 */
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

static struct fuzz_table choose_settings(unsigned choice)
{
    static const char *const names[] = {"id", "country"};
    struct name_list key = {names, 1 + (choice & 1)};
    struct fuzz_table settings = {
        .options = {.key = key,
                    .value = "value",
                    .format = choice & 2 ? "text" : NULL,
                    .key_separator = "-",
                    .merges = choice & 4},
        .rules = {.key = key,
                  .value = "value",
                  .value_optional = true,
                  .key_separator = "-",
                  .on_duplicate = choice & 4 ? DUPLICATE_MERGE : DUPLICATE_LAST,
                  .ignore_case = choice & 8},
        .limits = DEFAULT_LIMITS,
    };
    if (choice & 16) {
        settings.limits.key = 8;
        settings.limits.nesting = 3;
    }
    return settings;
}

/* In a block of its own, so that a read past its end shows. */
static struct text copy_of(struct text text)
{
    char *copy = text.size ? malloc(text.size) : NULL;
    return (struct text){copy ? memcpy(copy, text.data, text.size) : NULL, text.size};
}

struct last_message {
    struct buffer key;
    bool has_key;
    bool has_row;
};

static bool feed(struct reader *reader, struct text input, struct last_message *last,
                 struct error *err)
{
    bool going = true;
    for (struct text message, key; going && text_split(&input, '|', &message);) {
        text_split(&message, '=', &key);
        key = copy_of(key);
        struct text payload = copy_of(message);
        struct message_outcome outcome;
        going = reader_message(reader, key, payload.data ? &payload : NULL, &outcome, err);
        REQUIRE(going || err->code != ERROR_BAD_ROW);
        /* A key that cannot be read is reported as it came, and has no row to look for. */
        last->has_key = going && outcome.key.data && outcome.key.data != key.data &&
                        outcome.effect != MESSAGE_TRUNCATES;
        last->has_row = outcome.effect == MESSAGE_WRITTEN;
        buffer_clear(&last->key);
        if (last->has_key)
            buffer_append_text(&last->key, outcome.key);
        free((char *)key.data);
        free((char *)payload.data);
    }
    return going;
}

static void check_table(const struct image *table, const struct last_message *last)
{
    struct buffer out = {0};
    struct row_cursor cursor = {0};
    for (row_id row; (row = table->ops->next(table, &cursor, &out)); buffer_clear(&out)) {
        table->ops->write_answer(table, row, &(struct projection){.shape = PROJECT_ROW}, &out);
        REQUIRE(fuzz_is_json(buffer_text(&out)));
    }
    struct text key = buffer_text(&last->key);
    row_id found;
    table->ops->find(table, &key, 1, &found, &out);
    /* A number is also found by its value, so another spelling of it may still answer. */
    bool may_be_number = false;
    for (size_t i = 0; i < key.size; i++)
        may_be_number |= key.data[i] >= '0' && key.data[i] <= '9';
    REQUIRE(!last->has_key || (last->has_row ? found != 0 : !found || may_be_number));
    buffer_free(&out);
}

void fuzz(struct text input)
{
    struct fuzz_table loaded = choose_settings(fuzz_take_byte(&input));
    struct error *err = &loaded.err;
    struct builder *builder = builder_create(&loaded.rules, &loaded.limits, err);
    REQUIRE(builder);
    struct reader *reader =
        reader_create(&loaded.options, &loaded.limits, builder_sink(builder), err);
    REQUIRE(reader);
    struct last_message last = {0};
    struct skipped counts;
    if (reader_open_file(reader, "topic", err) && feed(reader, input, &last, err) &&
        reader_close_file(reader, err) && builder_finish(builder, &loaded.stack, &counts, err))
        check_table(loaded.stack.image, &last);
    buffer_free(&last.key);
    reader_free(reader);
    builder_free(builder);
    fuzz_table_free(&loaded);
    REQUIRE(memory_used() == 0);
}
