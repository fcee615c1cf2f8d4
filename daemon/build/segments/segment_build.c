#include "daemon/build/segments/segment_build.h"

#include <stdlib.h>

#include "daemon/build/segments/parse/parser.h"
#include "daemon/build/segments/parsed_cache.h"
#include "daemon/build/segments/write/image_writer.h"

enum {
    MIN_MEMORY = 128 << 10,
    STRIPE_SHARE = 8, /* a stripe's index may take this part of the memory, the sorter the rest */
};

struct segment_build {
    struct segment_site site;
    uint64_t stripe_memory;
    struct collector collector;
    struct segment_parser *parser;
    struct parsed_cache cache;
    struct key_registry registry;
    struct build_report report;

    /* Of the current file. */
    char *name;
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
    const struct segment_site *site = &build->site;
    bool wanted = site->rules.options->cache_parsed;
    if ((site->clean || !wanted) && !parsed_cache_erase(site->workspace.directory, err))
        return false;
    return !wanted || parsed_cache_open(&build->cache, &site->workspace, &build->collector,
                                        site->shape, plan, err);
}

static bool prepare(struct segment_build *build, const struct source_plan *plan, struct error *err)
{
    const struct segment_site *site = &build->site;
    uint64_t memory = usable_memory(site->rules.options);
    build->stripe_memory = memory / STRIPE_SHARE;
    enum registry_start start = site->has_versions ? REGISTRY_EXPECTED : REGISTRY_IF_ANY;
    /* The registry comes first: if it is damaged, nothing is downloaded in vain. */
    if (!key_registry_open(&build->registry, &site->workspace,
                           site->clean ? REGISTRY_AFRESH : start, err) ||
        !prepare_cache(build, plan, err) ||
        !collector_init(&build->collector, &site->rules, &site->workspace,
                        memory - build->stripe_memory, err))
        return false;
    build->parser = segment_parser_create(&build->collector, err);
    return build->parser != NULL;
}

struct segment_build *segment_build_create(const struct segment_site *site,
                                           const struct source_plan *plan, struct error *err)
{
    struct segment_build *build = calloc(1, sizeof *build);
    if (!build) {
        (void)error_no_memory(err);
        return NULL;
    }
    build->site = *site;
    build->report = report_start();
    if (prepare(build, plan, err))
        return build;
    segment_build_free(build);
    return NULL;
}

void segment_build_free(struct segment_build *build)
{
    if (!build)
        return;
    segment_parser_free(build->parser);
    parsed_cache_close(&build->cache);
    collector_free(&build->collector);
    key_registry_close(&build->registry);
    report_free(&build->report);
    free(build->name);
    free(build);
}

bool segment_build_has_file(struct segment_build *build, const struct source_file *file)
{
    struct parsed_file *cached = parsed_cache_find(&build->cache, file);
    return cached && parsed_cache_verify(&build->cache, cached);
}

bool segment_build_open_file(struct segment_build *build, const struct source_file *file,
                             struct error *err)
{
    free(build->name);
    build->name = strdup(file->name);
    build->cached = parsed_cache_find(&build->cache, file);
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
    if (!ok)
        return FLOW_FAILED;
    return collector_is_full(&build->collector) ? FLOW_ENOUGH : FLOW_MORE;
}

enum source_flow segment_build_feed(struct segment_build *build, struct text bytes,
                                    struct error *err)
{
    return flow_after(build, bytes.size == 0 || (start_parsing(build, err) &&
                                                 segment_parser_feed(build->parser, bytes, err)));
}

enum source_flow segment_build_close_file(struct segment_build *build, struct digest *digest,
                                          struct error *err)
{
    if (build->cached && build->cached->verified && !build->parsing)
        return flow_after(
            build, parsed_cache_replay(&build->cache, build->cached, build->name, digest, err));
    bool ok = start_parsing(build, err) && segment_parser_close_file(build->parser, err);
    /* A replay skips the parser's final check, so a file is only cached if that would pass now. */
    if (ok && build->cached && !collector_is_full(&build->collector) &&
        segment_parser_check(build->parser, &(struct error){0}))
        ok = parsed_cache_commit(&build->cache, build->cached, *digest, err);
    parsed_cache_stop(&build->cache);
    return flow_after(build, ok);
}

uint64_t segment_build_lines(const struct segment_build *build)
{
    return build->collector.lines;
}

bool segment_build_finish(struct segment_build *build, struct segment_result *result,
                          struct error *err)
{
    struct image_plan plan = {.fd = build->site.image_fd,
                              .offset = build->site.image_offset,
                              .memory = build->stripe_memory,
                              .workspace = &build->site.workspace,
                              .collector = &build->collector,
                              .registry = &build->registry,
                              .report = &build->report};
    result->left_out = build->collector.left_out;
    return segment_parser_check(build->parser, err) &&
           segment_image_write(&plan, &result->image_size, &result->contents, err) &&
           key_registry_commit(&build->registry, err);
}
