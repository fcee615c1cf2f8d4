/* The ordinary kind of table: a reader that feeds a builder. */
#include "daemon/catalog/build.h"

#include <stdlib.h>

#include "daemon/build/rows/builder.h"

struct build {
    struct builder *builder;
    struct reader *reader;
    atomic_uint_fast64_t *lines;
};

static void rows_free(struct build *build)
{
    if (build->reader)
        reader_free(build->reader);
    if (build->builder)
        builder_free(build->builder);
    free(build);
}

static struct build *rows_create(const struct build_site *site, const struct source_plan *plan,
                                 struct error *err)
{
    (void)plan;
    const struct table_settings *settings = site->settings;
    struct build *build = calloc(1, sizeof *build);
    if (!build) {
        (void)error_no_memory(err);
        return NULL;
    }
    build->lines = site->lines;
    build->builder = builder_create(&settings->rules, &settings->limits, err);
    if (build->builder)
        builder_use_cores(build->builder, site->cores);
    if (build->builder && (!site->base || builder_seed(build->builder, site->base, err)))
        build->reader =
            reader_create(&settings->read, &settings->limits, builder_sink(build->builder), err);
    if (build->reader)
        return build;
    rows_free(build);
    return NULL;
}

static bool note_progress(struct build *build, bool succeeded)
{
    atomic_store_explicit(build->lines, reader_lines(build->reader), memory_order_relaxed);
    return succeeded;
}

static bool rows_open_file(struct build *build, const struct source_file *file, struct error *err)
{
    return reader_open_file(build->reader, file->name, err);
}

static enum source_flow rows_bytes(struct build *build, struct text bytes, struct error *err)
{
    return note_progress(build, reader_feed(build->reader, bytes, err)) ? FLOW_MORE : FLOW_FAILED;
}

static bool rows_record(struct build *build, struct text key, const struct text *payload,
                        struct message_outcome *outcome, struct error *err)
{
    return note_progress(build, reader_message(build->reader, key, payload, outcome, err));
}

static enum source_flow rows_close_file(struct build *build, struct digest *digest,
                                        struct error *err)
{
    (void)digest;
    return note_progress(build, reader_close_file(build->reader, err)) ? FLOW_MORE : FLOW_FAILED;
}

static bool rows_finish(struct build *build, struct built *built, struct error *err)
{
    struct builder_counts counts;
    if (!builder_finish(build->builder, &built->memory, &built->size, &counts, err))
        return false;
    built->skipped = (struct skipped){
        .without_key = counts.without_key,
        .bad = reader_bad_rows(build->reader),
        .duplicates = counts.duplicates,
    };
    return true;
}

const struct build_kind rows_kind = {
    .create = rows_create,
    .open_file = rows_open_file,
    .bytes = rows_bytes,
    .record = rows_record,
    .close_file = rows_close_file,
    .finish = rows_finish,
    .free = rows_free,
    .open = row_image_open,
};
