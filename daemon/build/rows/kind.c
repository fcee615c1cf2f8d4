/* The ordinary kind of table: a reader that feeds a builder. */
#include <stdlib.h>

#include "daemon/build/kind.h"
#include "daemon/build/rows/builder.h"

/* A smaller table is written whole, as a layer would take as many blocks of the disk. */
enum { SMALLEST_BASE = 8 << 10 };

struct rows_build {
    const struct build_request *request;
    struct builder *builder; /* NULL if an observer takes the rows */
    struct reader *reader;
};

static void rows_free(void *self)
{
    struct rows_build *build = self;
    struct build_observer *observer = build->request->observer;
    if (build->reader && observer)
        observer->see_reader(observer, build->reader);
    if (build->reader)
        reader_free(build->reader);
    builder_free(build->builder);
    free(build);
}

static struct row_sink *start_builder(struct rows_build *build, const struct layer_stack *base,
                                      bool is_increment, struct error *err)
{
    const struct table_settings *settings = build->request->settings;
    build->builder = builder_create(&settings->rules, &settings->limits, err);
    if (!build->builder)
        return NULL;
    builder_use_cores(build->builder, build->request->cores);
    if (settings->residence == RESIDENCE_DISK && build->request->folder)
        builder_use_disk(build->builder, build->request->folder);
    if (base && (is_increment || stack_size(base) >= SMALLEST_BASE) &&
        !builder_use_base(build->builder, base, is_increment, err))
        return NULL;
    return builder_sink(build->builder);
}

static void *rows_create(const struct build_request *request, const struct source_plan *plan,
                         const struct layer_stack *base, struct build_files files,
                         struct error *err)
{
    struct rows_build *build = allocate(sizeof *build, err);
    if (!build)
        return NULL;
    build->request = request;
    struct row_sink *sink = request->observer ? request->observer->sink : NULL;
    if (sink || (sink = start_builder(build, base, plan->incremental, err)))
        build->reader =
            reader_create(&request->settings->read, &request->settings->limits, sink, err);
    if (build->reader) {
        reader_set_host(build->reader, files.host);
        return build;
    }
    rows_free(build);
    return NULL;
}

static enum source_flow note_progress(struct rows_build *build, bool succeeded)
{
    atomic_store_explicit(&build->request->progress->lines, reader_lines(build->reader),
                          memory_order_relaxed);
    return succeeded ? FLOW_MORE : FLOW_FAILED;
}

static bool rows_open_file(void *self, const struct source_file *file, struct error *err)
{
    struct rows_build *build = self;
    return reader_open_file(build->reader, file->name, err);
}

static enum source_flow rows_bytes(void *self, struct text bytes, struct error *err)
{
    struct rows_build *build = self;
    return note_progress(build, reader_feed(build->reader, bytes, err));
}

static bool rows_message(void *self, struct text key, const struct text *payload,
                         struct message_outcome *outcome, struct error *err)
{
    struct rows_build *build = self;
    return note_progress(build, reader_message(build->reader, key, payload, outcome, err)) ==
           FLOW_MORE;
}

static enum source_flow rows_close_file(void *self, struct digest *digest, struct error *err)
{
    struct rows_build *build = self;
    (void)digest;
    return note_progress(build, reader_close_file(build->reader, err));
}

static bool rows_finish(void *self, struct built *built, struct digest *content, struct error *err)
{
    struct rows_build *build = self;
    if (!build->builder)
        return true;
    if (!builder_finish(build->builder, &built->stack, &built->skipped, err))
        return false;
    built->skipped.bad = reader_bad_rows(build->reader);
    *content = row_image_digest(built->stack.image);
    return true;
}

const struct build_kind rows_kind = {
    .has_layers = true,
    .create = rows_create,
    .open_file = rows_open_file,
    .bytes = rows_bytes,
    .message = rows_message,
    .close_file = rows_close_file,
    .finish = rows_finish,
    .free = rows_free,
};
