/* Segment tables as the catalog builds them; the work is in daemon/segments/. */
#include <stdlib.h>

#include "daemon/build/segments/parsed_cache.h"
#include "daemon/build/segments/segment_build.h"
#include "daemon/catalog/build.h"
#include "proto/image/segments/segment_image.h"

struct build {
    struct segment_build *segments;
    atomic_uint_fast64_t *lines;
};

static struct build *create(const struct build_site *site, const struct source_plan *plan,
                            struct error *err)
{
    const struct table_settings *settings = site->settings;
    struct segment_site own = {
        .rules = {&settings->segments, &settings->read, &settings->limits},
        .shape = settings->digests.reading,
        .workspace = {site->directory, site->cancelled},
        .image_fd = site->image_fd,
        .image_offset = site->image_offset,
        .has_versions = site->has_versions,
        .clean = site->clean,
    };
    struct build *build = malloc(sizeof *build);
    if (!build) {
        (void)error_no_memory(err);
        return NULL;
    }
    *build = (struct build){segment_build_create(&own, plan, err), site->lines};
    if (build->segments)
        return build;
    free(build);
    return NULL;
}

static bool already_has(struct build *build, const struct source_file *file)
{
    return segment_build_has_file(build->segments, file);
}

static bool open_file(struct build *build, const struct source_file *file, struct error *err)
{
    return segment_build_open_file(build->segments, file, err);
}

static enum source_flow with_progress(struct build *build, enum source_flow flow)
{
    *build->lines = segment_build_lines(build->segments);
    return flow;
}

static enum source_flow take_bytes(struct build *build, struct text bytes, struct error *err)
{
    return with_progress(build, segment_build_feed(build->segments, bytes, err));
}

static enum source_flow close_file(struct build *build, struct digest *digest, struct error *err)
{
    return with_progress(build, segment_build_close_file(build->segments, digest, err));
}

static bool finish(struct build *build, struct built *built, struct error *err)
{
    struct segment_result result;
    if (!segment_build_finish(build->segments, &result, err))
        return false;
    *built = (struct built){
        .size = result.image_size,
        .skipped = {.without_key = result.left_out.without_id, .bad = result.left_out.bad},
        .content = result.contents,
    };
    return true;
}

static void free_build(struct build *build)
{
    if (build)
        segment_build_free(build->segments);
    free(build);
}

const struct build_kind segments_kind = {
    .builds_on_disk = true,
    .create = create,
    .already_has = already_has,
    .open_file = open_file,
    .bytes = take_bytes,
    .close_file = close_file,
    .finish = finish,
    .free = free_build,
    .open = segment_image_open,
    .erase_caches = parsed_cache_erase,
};
