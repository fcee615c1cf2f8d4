/*
 * read_in_pieces LARGEST KEY FILE...
 *
 * Loads each file into a table of its own, in pieces of 1 to LARGEST bytes, and prints a line for
 * it: a JSON object of key to row.
 */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/files.h"
#include "daemon/build/rows/builder.h"
#include "daemon/reader/reader.h"
#include "proto/decompress.h"
#include "proto/json_write.h"

static bool feed(void *reader, struct text bytes, struct error *err)
{
    return reader_feed(reader, bytes, err);
}

static bool read_file(const char *path, size_t largest, struct reader *reader, struct error *err)
{
    static unsigned seed = 1;
    struct buffer file = {0};
    struct decompressor *decompressor = decompressor_create(feed, reader);
    bool going = (decompressor || error_no_memory(err)) && file_read(path, 1 << 30, &file, err) &&
                 reader_open_file(reader, path, err);
    for (size_t at = 0; going && at < file.size;) {
        size_t size = 1 + (size_t)rand_r(&seed) % largest;
        size = size < file.size - at ? size : file.size - at;
        going = decompressor_feed(decompressor, (struct text){file.data + at, size}, err);
        at += size;
    }
    going = going && decompressor_finish(decompressor, err) && reader_close_file(reader, err);
    decompressor_free(decompressor);
    buffer_free(&file);
    return going;
}

static void print_table(const struct image *table)
{
    struct buffer out = {0};
    struct buffer key = {0};
    struct row_cursor cursor = {0};
    for (row_id row; (row = table->ops->next(table, &cursor, &key));) {
        buffer_clear(&key);
        table->ops->write_key(table, row, &key);
        buffer_append_string(&out, out.size ? "," : "");
        json_write_string(&out, buffer_text(&key));
        buffer_append_byte(&out, ':');
        table->ops->write_answer(table, row, &(struct projection){.shape = PROJECT_ROW}, &out);
    }
    printf("{%.*s}\n", (int)out.size, buffer_text(&out).data);
    buffer_free(&out);
    buffer_free(&key);
}

static bool load(const char *path, size_t largest, const char *key, struct error *err)
{
    const struct limits limits = DEFAULT_LIMITS;
    const struct row_rules rules = {.key = {&key, 1}, .key_separator = "-"};
    const struct read_options options = {.key = rules.key, .quoting = true, .rows_at = "."};
    struct builder *builder = builder_create(&rules, &limits, err);
    struct reader *reader =
        builder ? reader_create(&options, &limits, builder_sink(builder), err) : NULL;
    struct layer_stack stack = {0};
    struct skipped counts;
    bool done = reader && read_file(path, largest, reader, err) &&
                builder_finish(builder, &stack, &counts, err);
    if (done)
        print_table(stack.image);
    stack_free(&stack);
    reader_free(reader);
    builder_free(builder);
    return done;
}

int main(int argc, char **argv)
{
    for (int i = 3; i < argc; i++) {
        struct error err;
        if (!load(argv[i], strtoul(argv[1], NULL, 10), argv[2], &err)) {
            fprintf(stderr, "%s\n", err.message);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
