#include "daemon/source/delta/actions.h"

#include <stdlib.h>

#include "proto/json_scan.h"
#include "proto/percent.h"

enum { NEWEST_READER_VERSION = 3 };

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static int64_t integer_of(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static char *keep_decoded(struct delta_pool *pool, const char *uri, struct error *err)
{
    struct buffer path = {0};
    percent_append_decoded(&path, text_of(uri), false);
    return delta_pool_keep(pool, &path, err);
}

static char *keep_json(struct delta_pool *pool, const json_t *object, struct error *err)
{
    if (!json_is_object(object))
        return "{}";
    size_t size = json_dumpb(object, NULL, 0, JSON_COMPACT);
    char *text = delta_pool_take(pool, size + 1, err);
    return text && ((size && json_dumpb(object, text, size, JSON_COMPACT) == size) ||
                    error_no_memory(err))
               ? text
               : NULL;
}

static bool take_deletions(struct delta_pool *pool, const json_t *vector,
                           struct deletion_vector *out, struct error *err)
{
    *out = (struct deletion_vector){
        .storage = *delta_string(vector, "storageType"),
        .place = "",
        .offset = integer_of(vector, "offset"),
        .size = integer_of(vector, "sizeInBytes"),
        .rows = integer_of(vector, "cardinality"),
    };
    if (!vector || json_is_null(vector))
        return true;
    if (!out->storage || !strchr("iup", out->storage))
        return delta_damaged(err, "a deletion vector is stored in an unknown way");
    const char *place = delta_string(vector, "pathOrInlineDv");
    out->place = out->storage == 'p' ? keep_decoded(pool, place, err)
                                     : delta_pool_copy(pool, text_of(place), err);
    return out->place;
}

static bool add_file_action(struct delta_state *state, const json_t *action, bool is_add,
                            uint64_t version, struct error *err)
{
    struct delta_pool *pool = &state->pool;
    struct file_action file = {.is_add = is_add,
                               .version = version,
                               .modified_at = integer_of(action, "modificationTime")};
    if (!*delta_string(action, "path"))
        return delta_damaged(err, "a file has no path");
    if (!(file.path = keep_decoded(pool, delta_string(action, "path"), err)) ||
        !(file.partition = keep_json(pool, json_object_get(action, "partitionValues"), err)) ||
        !take_deletions(pool, json_object_get(action, "deletionVector"), &file.deletions, err) ||
        !heap_region_reserve(&state->file_memory, (state->file_count + 1) * sizeof file, err))
        return false;
    state->files = (struct file_action *)state->file_memory.data;
    state->files[state->file_count++] = file;
    return true;
}

static bool add_sidecar(struct delta_state *state, const json_t *action, struct error *err)
{
    /* Sidecars lie in one folder, so only the name counts even if the path is absolute. */
    const char *path = keep_decoded(&state->pool, delta_string(action, "path"), err);
    if (!path)
        return false;
    const char *slash = strrchr(path, '/');
    state->sidecars = state->sidecars ?: json_array();
    return json_array_append_new(state->sidecars, json_string_nocheck(slash ? slash + 1 : path)) ==
               0 ||
           error_no_memory(err);
}

bool actions_apply(struct delta_state *state, struct text kind, struct text json, uint64_t version,
                   struct error *err)
{
    bool is_file = text_is(kind, "add") || text_is(kind, "remove");
    json_t **latest = text_is(kind, "protocol") ? &state->protocol : NULL;
    if (text_is(kind, "metaData"))
        latest = &state->metadata;
    if ((!is_file && !latest && !text_is(kind, "sidecar")) || text_is(json, "null"))
        return true;
    json_error_t problem;
    json_t *action = json_loadb(json.data, json.size, JSON_ALLOW_NUL, &problem);
    if (!action)
        return json_error_code(&problem) == json_error_out_of_memory
                   ? error_no_memory(err)
                   : delta_damaged(err, "an action is malformed");
    if (latest) {
        json_decref(*latest);
        *latest = action;
        return true;
    }
    bool applied = is_file ? add_file_action(state, action, text_is(kind, "add"), version, err)
                           : add_sidecar(state, action, err);
    json_decref(action);
    return applied;
}

bool actions_apply_line(struct delta_state *state, struct text line, uint64_t version,
                        struct error *err)
{
    struct scanner scanner = scanner_over(line);
    scanner.takes_half_pairs = true;
    enum scan_result result = scan_take(&scanner, '{') ? SCAN_OK : SCAN_INVALID;
    struct scanned name;
    struct scanned value;
    for (bool first = true; result == SCAN_OK; first = false)
        if ((result = scan_member(&scanner, first, &name)) == SCAN_OK &&
            (result = scan_value(&scanner, &value)) == SCAN_OK &&
            !actions_apply(state, name.text, value.text, version, err))
            return false;
    return (result == SCAN_END && scan_peek(&scanner) < 0) || !text_trim(line).size ||
           delta_damaged(err, "a line of its log is no JSON object");
}

static bool is_supported(const char *feature)
{
    /* The reader refuses a variant where its column is kept. */
    static const char *const features[] = {
        "columnMapping",       "deletionVectors",      "timestampNtz",
        "typeWidening",        "typeWidening-preview", "v2Checkpoint",
        "vacuumProtocolCheck", "variantType",          "variantType-preview",
    };
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if (strcmp(feature, features[i]) == 0)
            return true;
    return false;
}

static bool check_protocol(const struct delta_state *state, struct error *err)
{
    if (!state->protocol || !state->metadata)
        return delta_damaged(err, "its log has no protocol or no metadata");
    int64_t version = integer_of(state->protocol, "minReaderVersion");
    if (version > NEWEST_READER_VERSION)
        return error_set(err, ERROR_BAD_DATA,
                         "the Delta table needs reader version %jd, and the newest that can be "
                         "read is %d; export its rows as Parquet",
                         (intmax_t)version, NEWEST_READER_VERSION);
    const json_t *features = json_object_get(state->protocol, "readerFeatures");
    for (size_t i = 0; i < json_array_size(features); i++) {
        const char *feature = json_string_value(json_array_get(features, i)) ?: "";
        if (!is_supported(feature))
            return error_set(err, ERROR_BAD_DATA,
                             "the Delta table needs the reader feature %s, which cannot be read; "
                             "drop the feature from the table, or export its rows as Parquet",
                             QUOTED(text_of(feature)));
    }
    return true;
}

/* The log knows a file by its path together with its deletion vector. */
static int compare_identities(const struct file_action *a, const struct file_action *b)
{
    return strcmp(a->path, b->path)
               ?: strcmp(a->deletions.place, b->deletions.place)
                      ?: ORDER_OF(a->deletions.offset, b->deletions.offset);
}

static int by_identity_then_version(const void *first, const void *second)
{
    const struct file_action *a = first;
    const struct file_action *b = second;
    return compare_identities(a, b) ?: ORDER_OF(a->version, b->version) ?: a->is_add - b->is_add;
}

/* A checkpoint forgets which commit added a file. Its time gives an order that lasts. */
static int by_age(const void *first, const void *second)
{
    const struct file_action *a = first;
    const struct file_action *b = second;
    return ORDER_OF(a->modified_at, b->modified_at)
               ?: ORDER_OF(a->version, b->version) ?: strcmp(a->path, b->path);
}

bool actions_finish(struct delta_state *state, struct error *err)
{
    if (!check_protocol(state, err))
        return false;
    struct file_action *files = state->files;
    if (!files)
        return true;
    qsort(files, state->file_count, sizeof *files, by_identity_then_version);
    size_t live = 0;
    for (size_t i = 0; i < state->file_count; i++) {
        bool is_last = i + 1 == state->file_count || compare_identities(&files[i], &files[i + 1]);
        if (!is_last || !files[i].is_add)
            continue;
        if (live && strcmp(files[live - 1].path, files[i].path) == 0)
            return delta_damaged(err, "a file has two deletion vectors");
        files[live++] = files[i];
    }
    state->file_count = live;
    qsort(files, live, sizeof *files, by_age);
    return true;
}

void delta_state_free(struct delta_state *state)
{
    json_decref(state->protocol);
    json_decref(state->metadata);
    json_decref(state->sidecars);
    heap_region_free(&state->file_memory);
    delta_pool_free(&state->pool);
}
