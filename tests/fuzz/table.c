#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

/* Each piece is a block of its own, so that a read past its end shows. */
static bool feed(struct reader *reader, struct text file, size_t piece, struct error *err)
{
    bool going = true;
    for (size_t at = 0, size; going && at < file.size; at += size) {
        size = piece < file.size - at ? piece : file.size - at;
        char *copy = malloc(size);
        REQUIRE(copy);
        going = reader_feed(reader, (struct text){memcpy(copy, file.data + at, size), size}, err);
        free(copy);
    }
    return going;
}

void fuzz_table_load(struct fuzz_table *loaded, struct text file, size_t piece)
{
    struct error *err = &loaded->err;
    struct builder *builder = builder_create(&loaded->rules, &loaded->limits, err);
    REQUIRE(builder);
    struct reader *reader =
        reader_create(&loaded->options, &loaded->limits, builder_sink(builder), err);
    REQUIRE(reader);
    struct skipped counts;
    if (reader_open_file(reader, "file", err) && feed(reader, file, piece, err) &&
        reader_close_file(reader, err) && builder_finish(builder, &loaded->stack, &counts, err))
        loaded->table = loaded->stack.image;
    loaded->bad_rows = reader_bad_rows(reader);
    reader_free(reader);
    builder_free(builder);
}

void fuzz_table_free(struct fuzz_table *loaded)
{
    stack_free(&loaded->stack);
}
