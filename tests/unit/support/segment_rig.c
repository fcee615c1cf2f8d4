#include "tests/unit/support/segment_rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "tests/unit/support/unit.h"

enum { MOST_FILES = 8 };

int rig_setup(void **state)
{
    static struct rig rig;
    rig = (struct rig){
        .options = {.id_separator = "\t", .segment_separator = ",", .build_memory = 512 << 20},
        .read = {.quoting = true},
        .limits = DEFAULT_LIMITS,
        .cut = SIZE_MAX,
        .directory = P_tmpdir "/segments-XXXXXX",
    };
    *state = &rig;
    return mkdtemp(rig.directory) ? 0 : -1;
}

static void drop_table(struct rig *rig)
{
    built_free(&rig->built);
    rig->table = NULL;
}

int rig_teardown(void **state)
{
    struct rig *rig = *state;
    drop_table(rig);
    buffer_free(&rig->answer);
    return directory_remove(rig->directory, &rig->err) && memory_used() == 0 ? 0 : -1;
}

static enum source_flow deliver(struct rig *rig, void *build, const struct source_file *file,
                                struct text bytes)
{
    bool cached = segments_kind.already_has(build, file);
    if (!segments_kind.open_file(build, file, &rig->err))
        return FLOW_FAILED;
    rig->files_parsed += !cached;
    for (size_t at = 0, size; !cached && at < bytes.size; at += size) {
        size = bytes.size - at < rig->cut ? bytes.size - at : rig->cut;
        enum source_flow flow =
            segments_kind.bytes(build, (struct text){bytes.data + at, size}, &rig->err);
        if (flow != FLOW_MORE)
            return flow;
    }
    struct digest digest = cached ? (struct digest){0} : digest_of(bytes);
    enum source_flow flow = segments_kind.close_file(build, &digest, &rig->err);
    assert_true(flow == FLOW_FAILED || digest_equal(digest, digest_of(bytes)));
    return flow;
}

static bool write_image(struct rig *rig, const struct build_request *request, int fd,
                        const struct rig_file *files, size_t count)
{
    char stamps[MOST_FILES][DIGEST_HEX_SIZE];
    struct source_file listed[MOST_FILES];
    assert_true(count <= MOST_FILES);
    for (size_t i = 0; i < count; i++)
        listed[i] = (struct source_file){.name = files[i].name,
                                         .stamp = digest_hex(stamps[i], digest_of(files[i].bytes))};
    struct source_plan plan = {.files = listed, .count = count};
    void *build = segments_kind.create(request, &plan, NULL,
                                       (struct build_files){NULL, rig->directory, fd}, &rig->err);
    enum source_flow flow = build ? FLOW_MORE : FLOW_FAILED;
    for (size_t i = 0; i < count && flow == FLOW_MORE; i++)
        flow = deliver(rig, build, &listed[i], files[i].bytes);
    bool ok =
        flow != FLOW_FAILED && segments_kind.finish(build, &rig->built, &rig->content, &rig->err);
    if (build)
        segments_kind.free(build);
    return ok;
}

bool rig_build(struct rig *rig, const struct rig_file *files, size_t count)
{
    drop_table(rig);
    rig->files_parsed = 0;
    rig->err = (struct error){0};
    rig->built = (struct built){0};
    struct table_settings settings = {
        .segments = rig->options, .read = rig->read, .limits = rig->limits};
    struct build_request request = {.settings = &settings,
                                    .progress = &(struct build_progress){0},
                                    .fetch.cancelled = &rig->cancelled,
                                    .clean = rig->clean};
    int fd = open(rig->directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    assert_true(fd >= 0);
    bool ok = write_image(rig, &request, fd, files, count);
    rig->table = rig->built.stack.image;
    close(fd);
    return ok;
}

bool rig_build_text(struct rig *rig, struct text bytes)
{
    return rig_build(rig, &(struct rig_file){"20240707/part", bytes}, 1);
}

const char *rig_lookup(struct rig *rig, const char *id)
{
    struct buffer scratch = {0};
    struct text key = text_of(id);
    row_id row;
    rig->table->ops->find(rig->table, &key, 1, &row, &scratch);
    buffer_free(&scratch);
    if (row == NO_ROW)
        return "null";
    buffer_clear(&rig->answer);
    rig->table->ops->write_answer(rig->table, row, &(struct projection){PROJECT_ROW, NULL, 0},
                                  &rig->answer);
    return buffer_string(&rig->answer);
}
