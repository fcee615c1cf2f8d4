/*
 *   source ──▶ decompress ──▶ build slot ──┬───────────────▶ the kind's build
 *                                          └──▶ pipe thread ──▶
 *
 * With a second core, a file goes through the pipe thread from its second MiB on.
 */
#include "daemon/build/build.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/build/pipe.h"
#include "daemon/reader/signature.h"
#include "daemon/runtime/cancel.h"
#include "daemon/source/files/match.h"
#include "proto/decompress.h"
#include "proto/timestamp.h"

#define WORK_FOLDER "work"

enum { PIPE_FROM_BYTES = 1 << 20 };

static const struct build_kind *const kinds[KIND_COUNT] = {
    [KIND_ROWS] = &rows_kind,
    [KIND_SEGMENTS] = &segments_kind,
};

/* All that is thrown away when the source starts over. */
struct build_attempt {
    void *build;
    char *directory;
    int image_fd;
    char *image_path; /* until a layer takes the file over */
    struct digester *digester;
    struct decompressor *decompressor;
    struct build_pipe *pipe;
    struct digest files;      /* of the settings and the files closed so far */
    struct source_plan known; /* the first files of the plan, which the base already holds */
    bool is_in_known;
    uint64_t side_files;
    const char *file_name;
    uint64_t file_bytes;        /* decompressed */
    enum source_flow last_flow; /* the build's last answer; the decompressor passes only a bool */
    enum error_code failure;
};

struct pipeline {
    struct source_sink sink;
    struct build_request *request;
    const struct build_kind *kind;
    struct built *built;
    struct reader_host host;
    bool reads_all; /* even the files that the base holds */
    struct build_attempt attempt;
};

/* The slot's lease runs out only while the source keeps the build waiting: between these two. */
static struct pipeline *enter(struct source_sink *sink)
{
    struct pipeline *pipeline = CONTAINER_OF(sink, struct pipeline, sink);
    if (pipeline->request->lease)
        lease_resume(pipeline->request->lease);
    return pipeline;
}

static enum source_flow leave(struct pipeline *pipeline, enum source_flow flow,
                              const struct error *err)
{
    if (pipeline->request->lease)
        lease_pause(pipeline->request->lease);
    if (flow == FLOW_FAILED)
        pipeline->attempt.failure = err->code;
    return flow;
}

static bool leave_with(struct pipeline *pipeline, bool succeeded, const struct error *err)
{
    return leave(pipeline, succeeded ? FLOW_MORE : FLOW_FAILED, err) == FLOW_MORE;
}

static bool advance(struct pipeline *pipeline, uint64_t bytes, struct error *err)
{
    struct lease *lease = pipeline->request->lease;
    /* A slot bounds the memory of builds. One on disk needs none, and might hold it for hours. */
    bool is_on_disk = pipeline->request->settings->residence == RESIDENCE_DISK;
    return !lease || lease_advance(lease, is_on_disk ? 0 : bytes, err);
}

static bool host_advance(struct reader_host *host, uint64_t bytes, uint64_t lines,
                         struct error *err)
{
    struct pipeline *pipeline = CONTAINER_OF(host, struct pipeline, host);
    atomic_store_explicit(&pipeline->request->progress->lines, lines, memory_order_relaxed);
    return advance(pipeline, bytes, err) &&
           check_cancelled(pipeline->request->fetch.cancelled, err);
}

/* A load that is not a table's has no `folder_fault`, and may use the temporary folder. */
static const char *spool_folder(const struct build_request *request)
{
    return request->folder || request->folder_fault ? request->folder : getenv("TMPDIR") ?: "/tmp";
}

static void release_in_place(struct reader_host *host)
{
    if (host->is_in_place)
        close(host->fd);
    host->is_in_place = false;
}

static void end_attempt(struct pipeline *pipeline)
{
    struct build_attempt *attempt = &pipeline->attempt;
    pipe_stop(attempt->pipe);
    if (attempt->build)
        pipeline->kind->free(attempt->build);
    decompressor_free(attempt->decompressor);
    digester_free(attempt->digester);
    if (attempt->image_fd >= 0)
        close(attempt->image_fd);
    if (attempt->image_path)
        unlink(attempt->image_path);
    free(attempt->image_path);
    free(attempt->directory);
    release_in_place(&pipeline->host);
    *attempt = (struct build_attempt){.image_fd = -1};
}

static bool take_decompressed(void *context, struct text bytes, struct error *err)
{
    struct pipeline *pipeline = context;
    struct build_attempt *attempt = &pipeline->attempt;
    bool wants_pipe = attempt->file_bytes >= PIPE_FROM_BYTES && pipeline->request->cores > 1;
    attempt->file_bytes += bytes.size;
    if (!advance(pipeline, bytes.size, err) ||
        (wants_pipe && !attempt->pipe &&
         !(attempt->pipe = pipe_start(pipeline->kind, attempt->build, err))))
        attempt->last_flow = FLOW_FAILED;
    else if (attempt->pipe)
        attempt->last_flow = pipe_send(attempt->pipe, bytes, err);
    else
        attempt->last_flow = pipeline->kind->bytes(attempt->build, bytes, err);
    return attempt->last_flow == FLOW_MORE;
}

static char *create_work_folder(const char *folder, struct error *err)
{
    char *directory = path_join(folder, WORK_FOLDER);
    if (directory ? directory_create(directory, err) : error_no_memory(err))
        return directory;
    free(directory);
    return NULL;
}

static bool prepare_disk(struct pipeline *pipeline, struct error *err)
{
    const struct build_request *request = pipeline->request;
    struct build_attempt *attempt = &pipeline->attempt;
    if (request->settings->residence == RESIDENCE_DISK && !request->folder &&
        request->folder_fault) {
        *err = *request->folder_fault;
        return error_wrap(err, "this kind of table is built in the state directory");
    }
    if (!pipeline->kind->needs_disk)
        return true;
    attempt->directory = create_work_folder(request->folder, err);
    if (attempt->directory)
        attempt->image_fd = file_create_temporary(request->folder, &attempt->image_path, err);
    return attempt->image_fd >= 0;
}

static bool note_plan(struct pipeline *pipeline, const struct source_plan *plan)
{
    struct build_progress *progress = pipeline->request->progress;
    struct buffer *files = &pipeline->built->files;
    uint64_t bytes = 0;
    buffer_clear(files);
    for (const struct source_file *file = plan->files; file < plan->files + plan->count; file++) {
        buffer_append(files, file->name, strlen(file->name) + 1);
        bytes += file->size;
    }
    progress->files = plan->count;
    progress->bytes = bytes;
    progress->files_done = progress->bytes_done = progress->lines = 0;
    progress->began_at = monotonic_ms();
    return !files->failed;
}

/* Digests the plan's files, and says how many of the first ones are those of the base. */
static size_t count_known_files(struct pipeline *pipeline, const struct source_plan *plan)
{
    const struct build_base *base = pipeline->reads_all ? NULL : pipeline->request->base;
    struct digest *stamps = &pipeline->built->stamps;
    size_t known = 0;
    *stamps = (struct digest){0};
    for (size_t i = 0; i < plan->count; i++) {
        if (base && digest_equal(*stamps, base->stamps))
            known = i;
        digest_extend(stamps, text_of(plan->files[i].name));
        digest_extend(stamps, text_of(plan->files[i].stamp ?: ""));
    }
    return known;
}

/* Takes the files that the base holds off the plan. Only a stream cannot do without its base. */
static bool open_base(struct pipeline *pipeline, struct source_plan *plan,
                      const struct layer_stack **stack, struct error *err)
{
    struct build_base *base = pipeline->request->base;
    size_t known = count_known_files(pipeline, plan);
    pipeline->built->lacked_base = plan->incremental && !(base && base->is_at_cursor);
    if (pipeline->built->lacked_base)
        return error_set(err, ERROR_INTERNAL, "the source sent changes to a version that is gone");
    if (base && pipeline->kind->has_layers)
        *stack = base->open(base, err);
    /* A table without rows may have its columns in another order than its next file would give. */
    if (*stack && known && (*stack)->image->rows) {
        pipeline->attempt.known = (struct source_plan){.files = plan->files, .count = known};
        for (plan->incremental = true; known; known--, plan->count--)
            pipeline->request->progress->bytes -= plan->files++->size;
    }
    return *stack || !plan->incremental;
}

static bool is_known(const struct build_attempt *attempt, const struct source_file *file)
{
    const struct source_plan *known = &attempt->known;
    return known->count && file >= known->files && file < known->files + known->count;
}

static bool begin_attempt(struct pipeline *pipeline, const struct source_plan *plan,
                          struct error *err)
{
    struct build_request *request = pipeline->request;
    struct build_attempt *attempt = &pipeline->attempt;
    end_attempt(pipeline);
    attempt->files = request->settings->digests.shape;
    attempt->last_flow = FLOW_MORE;
    pipeline->host.not_data = 0;
    if (!note_plan(pipeline, plan) || !(attempt->digester = digester_create()) ||
        !(attempt->decompressor = decompressor_create(take_decompressed, pipeline)))
        return error_no_memory(err);
    decompressor_set_budget(attempt->decompressor, memory_charge, memory_refund);

    const struct layer_stack *base = NULL;
    struct source_plan rest = *plan;
    if (!open_base(pipeline, &rest, &base, err) || !prepare_disk(pipeline, err))
        return false;
    /* A base that is added to has counted them already. */
    attempt->side_files = attempt->known.count ? 0 : plan->side_files;
    struct build_files files = {&pipeline->host, attempt->directory, attempt->image_fd};
    attempt->build = pipeline->kind->create(request, &rest, base, files, err);
    return attempt->build;
}

static bool sink_begin(struct source_sink *sink, const struct source_plan *plan, struct error *err)
{
    struct pipeline *pipeline = enter(sink);
    return leave_with(pipeline, begin_attempt(pipeline, plan, err), err);
}

static bool sink_already_has(struct source_sink *sink, const struct source_file *file)
{
    struct pipeline *pipeline = CONTAINER_OF(sink, struct pipeline, sink);
    return is_known(&pipeline->attempt, file) ||
           (pipeline->kind->already_has &&
            pipeline->kind->already_has(pipeline->attempt.build, file));
}

static bool sink_open_file(struct source_sink *sink, const struct source_file *file,
                           struct error *err)
{
    struct pipeline *pipeline = enter(sink);
    struct build_attempt *attempt = &pipeline->attempt;
    attempt->file_name = file->name;
    attempt->file_bytes = 0;
    pipeline->host.layout = file->layout;
    pipeline->host.partition = file->layout ? &file->partition : NULL;
    pipeline->host.stored_size = 0;
    attempt->is_in_known = is_known(attempt, file);
    return leave_with(pipeline,
                      attempt->is_in_known || pipeline->kind->open_file(attempt->build, file, err),
                      err);
}

/* A kind that reports its files still needs their bytes, for the digest. */
static bool sink_takes_in_place(struct source_sink *sink, int fd, uint64_t size)
{
    struct pipeline *pipeline = CONTAINER_OF(sink, struct pipeline, sink);
    struct reader_host *host = &pipeline->host;
    char start[SIGNATURE_SIZE];
    ssize_t got = pread(fd, start, sizeof start, 0);
    host->is_in_place = got > 0 && reader_needs_whole((struct text){start, (size_t)got}) &&
                        (host->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0;
    if (!host->is_in_place || pipeline->kind->reports_files)
        return false;
    host->stored_size = size;
    return true;
}

/* Waits for the build to catch up. Its failure is about earlier bytes than the decompressor's. */
static enum source_flow catch_up(struct build_attempt *attempt, bool decompressed,
                                 struct error *err)
{
    if (attempt->last_flow == FLOW_MORE && attempt->pipe)
        attempt->last_flow = pipe_drain(attempt->pipe, err);
    if (attempt->last_flow != FLOW_MORE || decompressed)
        return attempt->last_flow;
    error_prepend(err, "%s", attempt->file_name);
    return FLOW_FAILED;
}

static enum source_flow sink_bytes(struct source_sink *sink, struct text bytes, struct error *err)
{
    struct pipeline *pipeline = enter(sink);
    struct build_attempt *attempt = &pipeline->attempt;
    if (attempt->is_in_known)
        return leave(pipeline, FLOW_MORE, err);
    if (pipeline->kind->reports_files)
        digester_add(attempt->digester, bytes);
    atomic_fetch_add_explicit(&pipeline->request->progress->bytes_done, bytes.size,
                              memory_order_relaxed);
    pipeline->host.stored_size += bytes.size;
    bool taken = pipeline->host.is_in_place || decompressor_feed(attempt->decompressor, bytes, err);
    return leave(pipeline, taken ? FLOW_MORE : catch_up(attempt, false, err), err);
}

static bool sink_message(struct source_sink *sink, struct text key, const struct text *payload,
                         struct message_outcome *outcome, struct error *err)
{
    struct pipeline *pipeline = enter(sink);
    const struct build_kind *kind = pipeline->kind;
    bool taken = kind->message
                     ? advance(pipeline, key.size + (payload ? payload->size : 0), err) &&
                           kind->message(pipeline->attempt.build, key, payload, outcome, err)
                     : error_set(err, ERROR_BAD_CONFIG, "this kind of table reads only files");
    return leave_with(pipeline, taken, err);
}

static enum source_flow sink_close_file(struct source_sink *sink, struct error *err)
{
    struct pipeline *pipeline = enter(sink);
    struct build_attempt *attempt = &pipeline->attempt;
    if (attempt->is_in_known) {
        pipeline->request->progress->files_done++;
        return leave(pipeline, FLOW_MORE, err);
    }
    enum source_flow flow = catch_up(attempt, decompressor_finish(attempt->decompressor, err), err);
    if (flow == FLOW_MORE) {
        struct digest digest = digester_finish(attempt->digester);
        flow = pipeline->kind->close_file(attempt->build, &digest, err);
        if (flow == FLOW_MORE)
            attempt->files = digest_chain(attempt->files, digest);
        pipeline->request->progress->files_done++;
    }
    if (pipeline->host.is_in_place && !pipeline->kind->reports_files)
        pipeline->request->progress->bytes_done += pipeline->host.stored_size;
    release_in_place(&pipeline->host);
    return leave(pipeline, flow, err);
}

/* A status tells of all the files, and `max_bad_rows` is for all of them together. */
static bool add_skipped_of_base(struct pipeline *pipeline, struct error *err)
{
    struct skipped *skipped = &pipeline->built->skipped;
    const struct skipped *before = &pipeline->request->base->skipped;
    skipped->without_key += before->without_key;
    skipped->bad += before->bad;
    skipped->duplicates += before->duplicates;
    skipped->not_data += before->not_data;
    return skipped->bad <= pipeline->request->settings->read.max_bad_rows ||
           error_set(err, ERROR_BAD_ROW, "there are more malformed rows than max_bad_rows allows");
}

static bool finish(struct pipeline *pipeline, struct error *err)
{
    struct digest content = {0};
    char hex[DIGEST_HEX_SIZE];
    enter(&pipeline->sink);
    if (!pipeline->kind->finish(pipeline->attempt.build, pipeline->built, &content, err) ||
        (pipeline->attempt.known.count && !add_skipped_of_base(pipeline, err)))
        return false;
    pipeline->built->skipped.not_data += pipeline->attempt.side_files + pipeline->host.not_data;
    if (pipeline->attempt.image_path)
        pipeline->built->stack.layers[0]->draft = pipeline->attempt.image_path;
    pipeline->attempt.image_path = NULL;
    if (pipeline->kind->reports_files)
        content = digest_chain(pipeline->attempt.files, content);
    memcpy(pipeline->built->id, digest_hex(hex, content), VERSION_ID_SIZE - 1);
    return true;
}

/* Whether the refusal concerns the base's files too, whose names and lines only a whole read has.
 */
static bool needs_whole_read(const struct pipeline *pipeline, const struct error *err)
{
    return pipeline->built->refused && pipeline->attempt.known.count &&
           (err->code == ERROR_DUPLICATE_KEY ||
            (err->code == ERROR_BAD_ROW && pipeline->request->base->skipped.bad));
}

static enum fetch_result run_pipeline(struct pipeline *pipeline, struct error *err)
{
    struct built *built = pipeline->built;
    *built = (struct built){.fetch = pipeline->request->fetch};
    built->fetch.sink = &pipeline->sink;
    enum fetch_result result = source_fetch(pipeline->request->source, &built->fetch, err);
    built->fetch.sink = NULL;
    built->refused = result == FETCH_FAILED && pipeline->attempt.failure == err->code;
    if (result == FETCH_DONE && !finish(pipeline, err)) {
        result = FETCH_FAILED;
        built->refused = true;
    }
    return result;
}

enum fetch_result build_run(struct build_request *request, struct built *built, struct error *err)
{
    struct pipeline pipeline = {
        .sink = {.begin = sink_begin,
                 .already_has = sink_already_has,
                 .open_file = sink_open_file,
                 .takes_in_place = sink_takes_in_place,
                 .bytes = sink_bytes,
                 .message = sink_message,
                 .close_file = sink_close_file},
        .request = request,
        .kind = kinds[request->settings->kind],
        .built = built,
        .host = {.spool_folder = spool_folder(request),
                 .advance = host_advance,
                 .match = request->settings->source.match,
                 .fits_match = match_name},
        .attempt.image_fd = -1,
    };
    int64_t began_at = monotonic_ns();
    enum fetch_result result = run_pipeline(&pipeline, err);
    if (needs_whole_read(&pipeline, err)) {
        end_attempt(&pipeline);
        built_free(built);
        pipeline.reads_all = true;
        result = run_pipeline(&pipeline, err);
    }
    end_attempt(&pipeline);
    built->microseconds = (uint64_t)(monotonic_ns() - began_at) / 1000;
    return result;
}

void built_free(struct built *built)
{
    stack_free(&built->stack);
    buffer_free(&built->files);
    free(built->fetch.cursor);
    built->fetch.cursor = NULL;
}

bool build_has_caches(enum image_kind kind)
{
    return kinds[kind]->erase_caches;
}

bool build_erase_caches(enum image_kind kind, const char *folder, struct error *err)
{
    char *directory = create_work_folder(folder, err);
    bool erased = directory && kinds[kind]->erase_caches(directory, err);
    free(directory);
    return erased;
}
