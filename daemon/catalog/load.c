/*
 *   source ──▶ digest ──▶ decompress ──▶ build slot ──┬────────────────▶ the kind's build
 *                                                     └──▶ relay thread ──▶
 *
 * A file takes the lower way once it has proved large, if there is a second core.
 */
#include "daemon/catalog/load.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/catalog/persist.h"
#include "daemon/catalog/recall.h"
#include "daemon/catalog/relay.h"
#include "proto/decompress.h"
#include "proto/timestamp.h"

enum { RELAY_FROM = 1 << 20 };

/* All that a second `begin` throws away. */
struct attempt {
    struct build *build;
    struct build_site site;
    struct version_image *base;
    char *directory;
    char *draft;
    struct digester *digester;
    struct decompressor *decompressor;
    struct relay *relay;
    struct digest content; /* of the settings and the files closed so far */
    const char *file_name;
    uint64_t file_bytes;        /* decompressed */
    enum source_flow last_flow; /* the build's own verdict, which the decompressor cannot carry */
    enum error_code failure;
};

struct load {
    struct source_sink sink;
    struct table *entry;
    const struct load_order *order;
    const struct build_kind *kind;
    struct loaded *loaded;
    struct attempt attempt;
};

static struct load *enter(struct source_sink *sink)
{
    struct load *load = CONTAINER_OF(sink, struct load, sink);
    lease_resume(&load->loaded->lease);
    return load;
}

static enum source_flow leave(struct load *load, enum source_flow flow, const struct error *err)
{
    lease_pause(&load->loaded->lease);
    if (flow == FLOW_FAILED)
        load->attempt.failure = err->code;
    return flow;
}

static bool leave_with(struct load *load, bool succeeded, const struct error *err)
{
    return leave(load, succeeded ? FLOW_MORE : FLOW_FAILED, err) == FLOW_MORE;
}

/* A kind that builds on disk bounds its own memory, and may take hours: it needs no slot. */
static bool advance(struct load *load, uint64_t bytes, struct error *err)
{
    return lease_advance(&load->loaded->lease, load->kind->builds_on_disk ? 0 : bytes, err);
}

static void end_attempt(struct load *load)
{
    struct attempt *attempt = &load->attempt;
    relay_stop(attempt->relay);
    if (attempt->build)
        load->kind->free(attempt->build);
    if (attempt->decompressor)
        decompressor_free(attempt->decompressor);
    if (attempt->digester)
        digester_free(attempt->digester);
    image_release(attempt->base);
    if (attempt->site.image_fd >= 0)
        close(attempt->site.image_fd);
    if (attempt->draft)
        unlink(attempt->draft);
    free(attempt->draft);
    free(attempt->directory);
    *attempt = (struct attempt){.site.image_fd = -1};
}

static bool take_decompressed(void *context, struct text bytes, struct error *err)
{
    struct load *load = context;
    struct attempt *attempt = &load->attempt;
    bool wants_relay = attempt->file_bytes >= RELAY_FROM && load->entry->services->cores > 1;
    attempt->file_bytes += bytes.size;
    if (!advance(load, bytes.size, err) ||
        (wants_relay && !attempt->relay &&
         !(attempt->relay = relay_start(load->kind, attempt->build, err))))
        attempt->last_flow = FLOW_FAILED;
    else if (attempt->relay)
        attempt->last_flow = relay_send(attempt->relay, bytes, err);
    else
        attempt->last_flow = load->kind->bytes(attempt->build, bytes, err);
    return attempt->last_flow == FLOW_MORE;
}

static bool find_base(struct load *load, struct error *err)
{
    load->loaded->lacked_base = !load->order->base;
    if (!load->order->base)
        return error_set(err, ERROR_INTERNAL, "the source sent changes to a version that is gone");
    struct version_image *base = load->attempt.base =
        recall_image(load->entry, load->order->base, err);
    load->attempt.site.base = base ? base->table : NULL;
    return base && advance(load, base->bytes.size, err);
}

static bool has_versions_of(struct table *entry, enum table_kind kind)
{
    bool found = false;
    pthread_mutex_lock(&entry->lock);
    for (size_t i = 0; i < entry->history.kept_count && !found; i++)
        found = entry->history.kept[i]->kind == kind;
    pthread_mutex_unlock(&entry->lock);
    return found;
}

static bool prepare_disk(struct load *load, struct error *err)
{
    struct attempt *attempt = &load->attempt;
    if (!persist_is_possible(load->entry, err))
        return error_wrap(err, "this kind of table is built in the state directory");
    attempt->site.has_versions = has_versions_of(load->entry, load->order->settings->kind);
    attempt->site.directory = attempt->directory = path_join(load->entry->folder, WORK_FOLDER);
    if (!attempt->directory)
        return error_no_memory(err);
    if (!directory_create(attempt->directory, err))
        return false;
    attempt->site.image_fd = snapshot_draft(load->entry->folder, &attempt->draft, err);
    return attempt->site.image_fd >= 0;
}

static void note_plan(struct load *load, const struct source_plan *plan)
{
    struct progress *progress = &load->entry->progress;
    struct buffer *files = &load->loaded->files;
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
}

static bool begin_attempt(struct load *load, const struct source_plan *plan, struct error *err)
{
    struct attempt *attempt = &load->attempt;
    end_attempt(load);
    note_plan(load, plan);
    attempt->content = load->order->settings->digests.shape;
    attempt->last_flow = FLOW_MORE;
    attempt->site.settings = load->order->settings;
    attempt->site.cancelled = &load->entry->cancelled;
    attempt->site.lines = &load->entry->progress.lines;
    attempt->site.cores = load->entry->services->cores;
    attempt->site.clean = load->order->clean;
    if (load->loaded->files.failed || !(attempt->digester = digester_create()) ||
        !(attempt->decompressor = decompressor_create(take_decompressed, load)))
        return error_no_memory(err);
    if ((plan->incremental && !find_base(load, err)) ||
        (load->kind->builds_on_disk && !prepare_disk(load, err)))
        return false;
    attempt->build = load->kind->create(&attempt->site, plan, err);
    return attempt->build;
}

static bool sink_begin(struct source_sink *sink, const struct source_plan *plan, struct error *err)
{
    struct load *load = enter(sink);
    return leave_with(load, begin_attempt(load, plan, err), err);
}

static bool sink_already_has(struct source_sink *sink, const struct source_file *file)
{
    struct load *load = CONTAINER_OF(sink, struct load, sink);
    return load->kind->already_has && load->kind->already_has(load->attempt.build, file);
}

static bool sink_open_file(struct source_sink *sink, const struct source_file *file,
                           struct error *err)
{
    struct load *load = enter(sink);
    load->attempt.file_name = file->name;
    load->attempt.file_bytes = 0;
    return leave_with(load, load->kind->open_file(load->attempt.build, file, err), err);
}

/* Waits for the build to catch up. Its verdict is about earlier bytes than the decompressor's. */
static enum source_flow settle(struct load *load, bool decompressed, struct error *err)
{
    struct attempt *attempt = &load->attempt;
    if (attempt->last_flow == FLOW_MORE && attempt->relay)
        attempt->last_flow = relay_drain(attempt->relay, err);
    if (attempt->last_flow != FLOW_MORE || decompressed)
        return attempt->last_flow;
    error_prepend(err, "%s", attempt->file_name);
    return FLOW_FAILED;
}

static enum source_flow sink_bytes(struct source_sink *sink, struct text bytes, struct error *err)
{
    struct load *load = enter(sink);
    if (load->kind->builds_on_disk)
        digester_add(load->attempt.digester, bytes);
    atomic_fetch_add_explicit(&load->entry->progress.bytes_done, bytes.size, memory_order_relaxed);
    bool taken = decompressor_feed(load->attempt.decompressor, bytes, err);
    return leave(load, taken ? FLOW_MORE : settle(load, false, err), err);
}

static bool sink_record(struct source_sink *sink, struct text key, const struct text *payload,
                        struct message_outcome *outcome, struct error *err)
{
    struct load *load = enter(sink);
    bool taken = load->kind->record
                     ? advance(load, key.size + (payload ? payload->size : 0), err) &&
                           load->kind->record(load->attempt.build, key, payload, outcome, err)
                     : error_set(err, ERROR_BAD_CONFIG, "this kind of table reads only files");
    return leave_with(load, taken, err);
}

static enum source_flow sink_close_file(struct source_sink *sink, struct error *err)
{
    struct load *load = enter(sink);
    struct attempt *attempt = &load->attempt;
    enum source_flow flow = settle(load, decompressor_finish(attempt->decompressor, err), err);
    if (flow == FLOW_MORE) {
        struct digest digest = digester_finish(attempt->digester);
        flow = load->kind->close_file(attempt->build, &digest, err);
        if (flow == FLOW_MORE)
            attempt->content = digest_chain(attempt->content, digest);
        load->entry->progress.files_done++;
    }
    return leave(load, flow, err);
}

/* A segment table also reports on its files, so their bytes are part of its id. */
static void name_version(struct version_image *image, const struct attempt *attempt,
                         const struct built *built)
{
    char hex[DIGEST_HEX_SIZE];
    digest_hex(hex, image->kind == KIND_ROWS ? row_image_digest(image->table)
                                             : digest_chain(attempt->content, built->content));
    memcpy(image->version.id, hex, VERSION_ID_SIZE - 1);
}

static bool finish(struct load *load, struct error *err)
{
    struct attempt *attempt = &load->attempt;
    struct built built = {0};
    lease_resume(&load->loaded->lease);
    if (!load->kind->finish(attempt->build, &built, err))
        return false;
    struct version_image *image =
        image_create(&load->entry->services->epochs, "", load->order->settings->kind, err);
    if (!image) {
        region_free(&built.memory);
        return false;
    }
    load->loaded->image = image;
    load->loaded->skipped = built.skipped;
    if (built.memory.data) {
        image->memory = built.memory;
        image->bytes = (struct text){built.memory.data, built.size};
    } else {
        image->draft = attempt->draft;
        attempt->draft = NULL;
        if (!image_map(image, attempt->site.image_fd, built.size, err))
            return false;
    }
    if (!image_open_view(image, err))
        return false;
    name_version(image, attempt, &built);
    return true;
}

enum fetch_result load_run(struct table *entry, const struct load_order *order,
                           struct loaded *loaded, struct error *err)
{
    struct load load = {
        .sink = {.begin = sink_begin,
                 .already_has = sink_already_has,
                 .open_file = sink_open_file,
                 .bytes = sink_bytes,
                 .message = sink_record,
                 .close_file = sink_close_file},
        .entry = entry,
        .order = order,
        .kind = build_kind_of(order->settings->kind),
        .loaded = loaded,
        .attempt.site.image_fd = -1,
    };
    *loaded = (struct loaded){
        .fetch = {.sink = &load.sink,
                  .cancelled = &entry->cancelled,
                  .known_cursor = order->known_cursor,
                  .former_cursor = order->former_cursor,
                  .replacing = entry->serving != NULL,
                  .urgent = order->urgent},
        .lease = {.slots = &entry->services->slots, .cancelled = &entry->cancelled},
    };
    int64_t began_at = monotonic_ns();
    pthread_mutex_lock(&entry->loading);
    enum fetch_result result = source_fetch(order->source, &loaded->fetch, err);
    loaded->fetch.sink = NULL;
    loaded->refused = result == FETCH_FAILED && load.attempt.failure == err->code;
    if (result == FETCH_DONE && !finish(&load, err)) {
        result = FETCH_FAILED;
        loaded->refused = true;
    }
    end_attempt(&load);
    pthread_mutex_unlock(&entry->loading);
    loaded->microseconds = (uint64_t)(monotonic_ns() - began_at) / 1000;
    return result;
}

void loaded_free(struct loaded *loaded)
{
    image_release(loaded->image);
    lease_end(&loaded->lease);
    buffer_free(&loaded->files);
    free(loaded->fetch.cursor);
}
