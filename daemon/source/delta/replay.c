#include "daemon/source/delta/replay.h"

#include <inttypes.h>

#include "daemon/reader/reader.h"
#include "daemon/source/delta/log_files.h"

enum { LONGEST_ACTION = 64 << 20 };

#define WHOLE(field)                                                                               \
    {                                                                                              \
        .name = (field), .stored_name = (field), .id = -1                                          \
    }
#define SOME_OF(field, members)                                                                    \
    {                                                                                              \
        .name = (field), .stored_name = (field), .id = -1, .type = DECLARED_STRUCT,                \
        .fields = (members), .count = COUNT_OF(members)                                            \
    }

/* What is read of a checkpoint. Its statistics are most of it, and its `remove` rows are past. */
static const struct declared_field add_fields[] = {
    WHOLE("path"), WHOLE("partitionValues"), WHOLE("modificationTime"), WHOLE("deletionVector")};
static const struct declared_field action_fields[] = {SOME_OF("add", add_fields), WHOLE("metaData"),
                                                      WHOLE("protocol"), WHOLE("sidecar")};
static const struct declared_field checkpoint_schema = SOME_OF("", action_fields);

struct log_replay {
    struct source_sink files;
    struct row_sink rows;
    struct reader_host host;
    struct read_options options;
    struct limits limits;
    const atomic_bool *cancelled;
    struct delta_state *state;

    /* Of the current file. */
    struct reader *reader;
    const char *name;
    uint64_t version;
    bool is_json;
};

static bool rows_open_file(struct row_sink *sink, const char *name, struct error *err)
{
    (void)sink, (void)name, (void)err;
    return true;
}

static bool rows_close_file(struct row_sink *sink, struct error *err)
{
    (void)sink, (void)err;
    return true;
}

static bool rows_column(struct row_sink *sink, struct text name, uint32_t *column,
                        struct error *err)
{
    (void)sink, (void)err;
    *column = COLUMN_IGNORED;
    for (uint32_t i = 0; i < COUNT_OF(action_fields); i++)
        if (text_is(name, action_fields[i].name))
            *column = i;
    return true;
}

static bool rows_row(struct row_sink *sink, const struct cell *cells, size_t count, uint64_t line,
                     struct error *err)
{
    struct log_replay *replay = CONTAINER_OF(sink, struct log_replay, rows);
    for (const struct cell *cell = cells; cell < cells + count; cell++)
        if (replay->is_json
                ? !actions_apply_line(replay->state, cell->text, replay->version, err)
                : !actions_apply(replay->state, text_of(action_fields[cell->column].name),
                                 cell->text, replay->version, err))
            return error_wrap(err, "%s line %" PRIu64, replay->name, line);
    return true;
}

static bool host_advance(struct reader_host *host, uint64_t bytes, uint64_t lines,
                         struct error *err)
{
    (void)bytes, (void)lines;
    return check_cancelled(CONTAINER_OF(host, struct log_replay, host)->cancelled, err);
}

static bool files_open_file(struct source_sink *sink, const struct source_file *file,
                            struct error *err)
{
    struct log_replay *replay = CONTAINER_OF(sink, struct log_replay, files);
    replay->name = file->name;
    replay->version = log_file_version(file->name);
    replay->is_json = text_ends_with(text_of(file->name), ".json");
    reader_free(replay->reader);
    replay->reader = (replay->is_json ? reader_create_lines : reader_create)(
        &replay->options, &replay->limits, &replay->rows, err);
    if (!replay->reader)
        return false;
    reader_set_host(replay->reader, &replay->host);
    return reader_open_file(replay->reader, file->name, err);
}

static enum source_flow files_bytes(struct source_sink *sink, struct text bytes, struct error *err)
{
    struct log_replay *replay = CONTAINER_OF(sink, struct log_replay, files);
    return reader_feed(replay->reader, bytes, err) ? FLOW_MORE : FLOW_FAILED;
}

static enum source_flow files_close_file(struct source_sink *sink, struct error *err)
{
    struct log_replay *replay = CONTAINER_OF(sink, struct log_replay, files);
    return reader_close_file(replay->reader, err) ? FLOW_MORE : FLOW_FAILED;
}

static bool find_sidecars(struct delta_state *state, const struct listing *log,
                          struct source_plan *plan, struct error *err)
{
    size_t count = json_array_size(state->sidecars);
    struct source_file *files = delta_pool_take(&state->pool, count * sizeof *files, err);
    *plan = (struct source_plan){.files = files, .count = count};
    for (size_t i = 0; files && i < count; i++) {
        struct buffer path = {0};
        buffer_printf(&path, DELTA_LOG "_sidecars/%s",
                      json_string_value(json_array_get(state->sidecars, i)));
        const char *name = delta_pool_keep(&state->pool, &path, err);
        const struct listed_file *entry = name ? delta_find_file(log, name, err) : NULL;
        if (!entry)
            return false;
        files[i] = entry->file;
    }
    return files;
}

bool replay_log(struct file_source *files, const struct fetch *fetch, const struct listing *log,
                struct delta_state *state, struct error *err)
{
    static const struct file_layout layout = {.schema = &checkpoint_schema};
    struct log_replay replay = {
        .files = {.open_file = files_open_file,
                  .bytes = files_bytes,
                  .close_file = files_close_file},
        .rows = {.open_file = rows_open_file,
                 .column = rows_column,
                 .row = rows_row,
                 .close_file = rows_close_file},
        .host = {.advance = host_advance, .layout = &layout},
        .options = {.key = {&action_fields[0].name, 1}},
        .limits = DEFAULT_LIMITS,
        .cancelled = fetch->cancelled,
        .state = state,
    };
    replay.limits.row = LONGEST_ACTION;
    /* Sidecars may come last: they count as version 0, so any commit still overrules them. */
    struct source_plan plan;
    bool read = log_files_choose(log, &state->pool, &plan, err) &&
                file_source_read(files, fetch, &plan, &replay.files, err) &&
                find_sidecars(state, log, &plan, err) &&
                file_source_read(files, fetch, &plan, &replay.files, err);
    reader_free(replay.reader);
    return read && actions_finish(state, err);
}
