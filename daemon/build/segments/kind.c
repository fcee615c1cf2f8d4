/*
 * One build of a segment table:
 *
 *     file --> parser --> collector --> sorter --> rollup --> image writer
 *                             |                      |
 *                        parsed cache           key registry
 */
#include <stdlib.h>

#include "daemon/build/kind.h"
#include "daemon/build/segments/parse/parser.h"
#include "daemon/build/segments/parsed_cache.h"
#include "daemon/build/segments/write/image_writer.h"

enum {
    MIN_MEMORY = 128 << 10,
    STRIPE_SHARE = 8, /* a stripe's index may take this part of the memory, the sorter the rest */
};

struct segment_build {
    const struct build_request *request;
    struct segment_rules rules;
    struct workspace workspace;
    int image_fd;
    uint64_t stripe_memory;
    struct collector collector;
    struct segment_parser *parser;
    struct parsed_cache cache;
    struct key_registry registry;
    struct build_report report;

    /* Of the current file. */
    char *name;
    const struct file_layout *layout;
    struct parsed_file *cached; /* NULL if it is not to be cached */
    bool parsing;
};

/* A build takes at most half of the free budget: spilling is better than failing other work. */
static uint64_t usable_memory(const struct segment_options *options)
{
    uint64_t limit = memory_limit();
    uint64_t used = memory_used();
    uint64_t spare = limit > used ? (limit - used) / 2 : 0;
    uint64_t memory = options->build_memory < spare ? options->build_memory : spare;
    return memory < MIN_MEMORY ? MIN_MEMORY : memory;
}

static bool prepare_cache(struct segment_build *build, const struct source_plan *plan,
                          struct error *err)
{
    const struct table_settings *settings = build->request->settings;
    bool wanted = settings->segments.cache_parsed;
    if ((build->request->clean || !wanted) && !parsed_cache_erase(build->workspace.directory, err))
        return false;
    /* `match` also chooses among the members of an archive. */
    struct digest reading = settings->digests.reading;
    if (settings->source.match)
        digest_extend(&reading, text_of(settings->source.match));
    return !wanted || parsed_cache_open(&build->cache, &build->workspace, &build->collector,
                                        reading, plan, err);
}

static bool prepare(struct segment_build *build, const struct source_plan *plan,
                    struct reader_host *host, struct error *err)
{
    const struct build_request *request = build->request;
    uint64_t memory = usable_memory(build->rules.options);
    build->stripe_memory = memory / STRIPE_SHARE;
    enum registry_start start = request->has_versions ? REGISTRY_EXPECTED : REGISTRY_IF_ANY;
    /* The registry comes first: if it is damaged, nothing is downloaded in vain. */
    if (!key_registry_open(&build->registry, &build->workspace,
                           request->clean ? REGISTRY_AFRESH : start, err) ||
        !prepare_cache(build, plan, err) ||
        !collector_init(&build->collector, &build->rules, &build->workspace,
                        memory - build->stripe_memory, err))
        return false;
    build->parser = segment_parser_create(&build->collector, host, err);
    return build->parser != NULL;
}

static void segments_free(void *self)
{
    struct segment_build *build = self;
    segment_parser_free(build->parser);
    parsed_cache_close(&build->cache);
    collector_free(&build->collector);
    key_registry_close(&build->registry);
    report_free(&build->report);
    free(build->name);
    free(build);
}

static void *segments_create(const struct build_request *request, const struct source_plan *plan,
                             const struct layer_stack *base, struct build_files files,
                             struct error *err)
{
    (void)base;
    const struct table_settings *settings = request->settings;
    struct segment_build *build = allocate(sizeof *build, err);
    if (!build)
        return NULL;
    *build = (struct segment_build){
        .request = request,
        .rules = {&settings->segments, &settings->read, &settings->limits},
        .workspace = {files.directory, request->fetch.cancelled},
        .image_fd = files.image_fd,
        .report = report_start(),
    };
    if (prepare(build, plan, files.host, err))
        return build;
    segments_free(build);
    return NULL;
}

static bool segments_already_has(void *self, const struct source_file *file)
{
    struct segment_build *build = self;
    struct parsed_file *cached = parsed_cache_find(&build->cache, file);
    return cached && parsed_cache_verify(&build->cache, cached);
}

static bool segments_open_file(void *self, const struct source_file *file, struct error *err)
{
    struct segment_build *build = self;
    free(build->name);
    build->name = strdup(file->name);
    build->cached = parsed_cache_find(&build->cache, file);
    build->layout = file->layout;
    build->parsing = false;
    report_file(&build->report, file->name, build->collector.lines);
    return build->name || error_no_memory(err);
}

static bool start_parsing(struct segment_build *build, struct error *err)
{
    if (build->parsing)
        return true;
    build->parsing = true;
    return segment_parser_open_file(build->parser, build->name, err) &&
           (!build->cached || parsed_cache_start(&build->cache, err));
}

static enum source_flow flow_after(const struct segment_build *build, bool ok)
{
    build->request->progress->lines = build->collector.lines;
    if (!ok)
        return FLOW_FAILED;
    return collector_is_full(&build->collector) ? FLOW_ENOUGH : FLOW_MORE;
}

static enum source_flow segments_bytes(void *self, struct text bytes, struct error *err)
{
    struct segment_build *build = self;
    return flow_after(build, bytes.size == 0 || (start_parsing(build, err) &&
                                                 segment_parser_feed(build->parser, bytes, err)));
}

static enum source_flow segments_close_file(void *self, struct digest *digest, struct error *err)
{
    struct segment_build *build = self;
    if (build->cached && build->cached->verified && !build->parsing)
        return flow_after(
            build, parsed_cache_replay(&build->cache, build->cached, build->name, digest, err));
    if (build->layout)
        *digest = digest_chain(*digest, build->layout->digest);
    bool ok = start_parsing(build, err) && segment_parser_close_file(build->parser, err);
    /* A replay skips the parser's final check, so a file is only cached if that would pass now. */
    if (ok && build->cached && !collector_is_full(&build->collector) &&
        segment_parser_check(build->parser, &(struct error){0}))
        ok = parsed_cache_commit(&build->cache, build->cached, *digest, err);
    parsed_cache_stop(&build->cache);
    return flow_after(build, ok);
}

/* The new ids' keys become durable before anyone can see them. */
static bool segments_finish(void *self, struct built *built, struct digest *content,
                            struct error *err)
{
    struct segment_build *build = self;
    struct image_plan plan = {.fd = build->image_fd,
                              .memory = build->stripe_memory,
                              .workspace = &build->workspace,
                              .collector = &build->collector,
                              .registry = &build->registry,
                              .report = &build->report};
    uint64_t size;
    built->skipped = (struct skipped){.without_key = build->collector.left_out.without_id,
                                      .bad = build->collector.left_out.bad};
    return segment_parser_check(build->parser, err) &&
           segment_image_write(&plan, &size, content, err) &&
           key_registry_commit(&build->registry, err) &&
           stack_push(&built->stack, layer_map(KIND_SEGMENTS, build->image_fd, size, err)) &&
           stack_open(&built->stack, err);
}

const struct build_kind segments_kind = {
    .needs_disk = true,
    .reports_files = true,
    .create = segments_create,
    .already_has = segments_already_has,
    .open_file = segments_open_file,
    .bytes = segments_bytes,
    .close_file = segments_close_file,
    .finish = segments_finish,
    .free = segments_free,
    .erase_caches = parsed_cache_erase,
};
