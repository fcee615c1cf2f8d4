/* The actions of a Delta table's log, and the state of the table that they add up to. */
#pragma once

#include <jansson.h>

#include "daemon/source/delta/pool.h"
#include "daemon/source/heap_region.h"

#define delta_damaged(err, what)                                                                   \
    error_set(err, ERROR_BAD_DATA, "the Delta table is damaged (%s); write it again", what)

/* Where the numbers of a file's deleted rows are. */
struct deletion_vector {
    char storage; /* 'i' for inline, 'u' for a file by its UUID, 'p' by its path; 0 for none */
    const char *place;
    int64_t offset;
    int64_t size;
    int64_t rows;
};

struct file_action {
    const char *path; /* decoded */
    bool is_add;
    uint64_t version;
    int64_t modified_at;
    const char *partition; /* a JSON object */
    struct deletion_vector deletions;
};

/* All zeros to begin with, and to be freed in any case. */
struct delta_state {
    struct delta_pool pool;
    json_t *protocol;
    json_t *metadata;
    json_t *sidecars; /* an array of paths */
    struct file_action *files;
    size_t file_count;
    struct heap_region file_memory;
};

/* `json` is the value under the name `kind`. Actions of no concern to a reader are passed over. */
bool actions_apply(struct delta_state *state, struct text kind, struct text json, uint64_t version,
                   struct error *err);

/* For a line of a commit. */
bool actions_apply_line(struct delta_state *state, struct text line, uint64_t version,
                        struct error *err);

/* Refuses a table that needs more of a reader, and leaves only its live files, oldest first. */
bool actions_finish(struct delta_state *state, struct error *err);

void delta_state_free(struct delta_state *state);

/* An object's member, or "" if that is no string. */
static inline const char *delta_string(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name)) ?: "";
}
