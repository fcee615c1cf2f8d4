/* Segment tables as the pipeline builds them; the work is in segments/. */
#include <stdlib.h>

#include "daemon/build/kind.h"
#include "daemon/build/segments/parsed_cache.h"
#include "daemon/build/segments/segment_build.h"

struct segments_adapter {
    struct segment_build *segments;
    atomic_uint_fast64_t *lines;
    int image_fd;
};

static void *create(const struct build_request *request, const struct source_plan *plan,
                    const struct image *base, struct build_files files, struct error *err)
{
    (void)base;
    const struct table_settings *settings = request->settings;
    struct segment_site own = {
        .rules = {&settings->segments, &settings->read, &settings->limits},
        .shape = settings->digests.reading,
        .workspace = {files.directory, request->fetch.cancelled},
        .image_fd = files.image_fd,
        .has_versions = request->has_versions,
        .clean = request->clean,
    };
    struct segments_adapter *build = malloc(sizeof *build);
    if (!build) {
        (void)error_no_memory(err);
        return NULL;
    }
    *build = (struct segments_adapter){segment_build_create(&own, plan, err),
                                       &request->progress->lines, files.image_fd};
    if (build->segments)
        return build;
    free(build);
    return NULL;
}

static bool already_has(void *self, const struct source_file *file)
{
    struct segments_adapter *build = self;
    return segment_build_has_file(build->segments, file);
}

static bool open_file(void *self, const struct source_file *file, struct error *err)
{
    struct segments_adapter *build = self;
    return segment_build_open_file(build->segments, file, err);
}

static enum source_flow with_progress(struct segments_adapter *build, enum source_flow flow)
{
    *build->lines = segment_build_lines(build->segments);
    return flow;
}

static enum source_flow take_bytes(void *self, struct text bytes, struct error *err)
{
    struct segments_adapter *build = self;
    return with_progress(build, segment_build_feed(build->segments, bytes, err));
}

static enum source_flow close_file(void *self, struct digest *digest, struct error *err)
{
    struct segments_adapter *build = self;
    return with_progress(build, segment_build_close_file(build->segments, digest, err));
}

static bool finish(void *self, struct built *built, struct digest *content, struct error *err)
{
    struct segments_adapter *build = self;
    struct segment_result result;
    if (!segment_build_finish(build->segments, &result, err))
        return false;
    built->skipped =
        (struct skipped){.without_key = result.left_out.without_id, .bad = result.left_out.bad};
    *content = result.contents;
    return image_memory_map(&built->memory, build->image_fd, result.image_size, false, err) &&
           image_memory_open(&built->memory, err);
}

static void free_build(void *self)
{
    struct segments_adapter *build = self;
    segment_build_free(build->segments);
    free(build);
}

const struct build_kind segments_kind = {
    .needs_disk = true,
    .bounds_its_memory = true,
    .reports_files = true,
    .create = create,
    .already_has = already_has,
    .open_file = open_file,
    .bytes = take_bytes,
    .close_file = close_file,
    .finish = finish,
    .free = free_build,
    .erase_caches = parsed_cache_erase,
};
