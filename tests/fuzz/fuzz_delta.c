/*
 * The input is a folder: names and contents in turn, between bytes of 0xFF. A poll of it must fail
 * or deliver files whose partition values are JSON and whose deletion vectors can be asked.
 */
#include <stdlib.h>

#include <roaring/roaring.h>

#include "daemon/base/memory.h"
#include "daemon/source/files/file_source.h"
#include "tests/fuzz/fuzz.h"

static struct text folder;

/* A file's stamp is where its contents start. */
static bool list_folder(struct file_source *files, const struct fetch *fetch,
                        struct listing *listing, struct error *err)
{
    (void)files, (void)fetch;
    bool listed = listing_add(listing, &(struct source_file){.name = "empty", .stamp = "0"}, err);
    struct text rest = folder;
    for (struct text name, contents;
         listed && text_split(&rest, '\xFF', &name) && text_split(&rest, '\xFF', &contents);) {
        char stamp[32];
        (void)snprintf(stamp, sizeof stamp, "%td", contents.data - folder.data);
        struct source_file file = {
            .name = fuzz_string(name), .stamp = stamp, .size = contents.size};
        listed = listing_add(listing, &file, err);
        free((char *)file.name);
    }
    return listed;
}

static bool read_files(struct file_source *files, const struct source_plan *plan,
                       struct delivery *delivery, struct error *err)
{
    (void)files;
    for (const struct source_file *file = plan->files; file < plan->files + plan->count; file++) {
        struct text contents = {folder.data + strtoul(file->stamp, NULL, 10), file->size};
        if (!delivery_open(delivery, file, err) || !delivery_bytes(delivery, contents, err) ||
            !delivery_close(delivery, err))
            return false;
    }
    return true;
}

static bool begin(struct source_sink *sink, const struct source_plan *plan, struct error *err)
{
    (void)sink, (void)plan, (void)err;
    return true;
}

static bool open_file(struct source_sink *sink, const struct source_file *file, struct error *err)
{
    (void)sink, (void)err;
    for (size_t i = 0; i < file->partition.count; i++)
        REQUIRE(fuzz_is_json(text_of(file->partition.pairs[i].value)));
    for (uint32_t row = 0; file->layout && file->layout->deleted && row < 1 << 17; row += 4099)
        roaring_bitmap_contains(file->layout->deleted, row);
    return true;
}

static enum source_flow take_bytes(struct source_sink *sink, struct text bytes, struct error *err)
{
    (void)sink, (void)bytes, (void)err;
    return FLOW_MORE;
}

static enum source_flow close_file(struct source_sink *sink, struct error *err)
{
    return take_bytes(sink, TEXT(""), err);
}

void fuzz(struct text input)
{
    static const struct file_source_ops ops = {.list = list_folder, .read = read_files};
    static const struct source_options options = {.url = "/t"};
    static const atomic_bool cancelled;
    struct source_sink sink = {
        .begin = begin, .open_file = open_file, .bytes = take_bytes, .close_file = close_file};
    struct file_source files = {.source.options = &options};
    struct fetch fetch = {.sink = &sink, .cancelled = &cancelled, .replacing = true};
    struct error err;
    folder = input;
    memory_set_limit(16 << 20);
    if (file_source_fetch(&files.source, &ops, &fetch, &err) == FETCH_FAILED)
        REQUIRE(err.code != ERROR_NONE && err.code != ERROR_INTERNAL);
    free(fetch.cursor);
    REQUIRE(memory_used() == 0);
}
