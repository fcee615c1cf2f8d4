/*
 * A name is twenty digits, the version, and then one of
 *
 *     .json                                           a commit
 *     .checkpoint.parquet                             a checkpoint
 *     .checkpoint.0000000001.0000000003.parquet       its first part of three
 *     .checkpoint.UUID.json, .checkpoint.UUID.parquet one that may have its files in sidecars
 */
#include "daemon/source/delta/log_files.h"

#include <inttypes.h>
#include <stdlib.h>

enum { VERSION_DIGITS = 20, PART_DIGITS = 10, UUID_SIZE = 36 };

struct log_name {
    uint64_t version;
    bool is_commit;
    uint64_t parts; /* of its checkpoint, or 0 */
    uint64_t part;
};

static bool take_number(const char **at, size_t digits, const char *then, uint64_t *number)
{
    if (strspn(*at, "0123456789") != digits || !text_starts_with(text_of(*at + digits), then))
        return false;
    *number = strtoull(*at, NULL, 10);
    *at += digits + strlen(then);
    return true;
}

/* All zeros for a file that is neither a commit nor a checkpoint. */
static struct log_name parse_name(const char *name)
{
    struct log_name parsed = {.parts = 1, .part = 1};
    const char *at = name + strlen(DELTA_LOG);
    if (!take_number(&at, VERSION_DIGITS, ".", &parsed.version) || parsed.version > INT64_MAX)
        return (struct log_name){0};
    if (strcmp(at, "json") == 0)
        return (struct log_name){.version = parsed.version, .is_commit = true};
    if (!text_starts_with(text_of(at), "checkpoint."))
        return (struct log_name){0};
    at += strlen("checkpoint.");
    if (strspn(at, "0123456789abcdefABCDEF-") == UUID_SIZE && at[UUID_SIZE] == '.') {
        at += UUID_SIZE + 1;
        if (strcmp(at, "json") == 0)
            return parsed;
    } else if (take_number(&at, PART_DIGITS, ".", &parsed.part) &&
               !take_number(&at, PART_DIGITS, ".", &parsed.parts)) {
        return (struct log_name){0};
    }
    return strcmp(at, "parquet") == 0 ? parsed : (struct log_name){0};
}

uint64_t log_file_version(const char *name)
{
    return parse_name(name).version;
}

const struct source_file *log_files_newest(const struct listing *log)
{
    /* A version's commit sorts after its checkpoints. */
    for (size_t i = log->count; i-- > 0;) {
        struct log_name name = parse_name(log->entries[i].file.name);
        if (name.is_commit || name.parts)
            return &log->entries[i].file;
    }
    return NULL;
}

/* Copies the parts of the checkpoint that starts at `first`. Gives 0 unless all are there. */
static size_t take_checkpoint(const struct listing *log, size_t first, struct source_file *files)
{
    struct log_name wanted = parse_name(log->entries[first].file.name);
    size_t count = 0;
    for (size_t i = first; wanted.part == 1 && i < log->count && count < wanted.parts; i++) {
        const struct source_file *file = &log->entries[i].file;
        struct log_name name = parse_name(file->name);
        if (name.version > wanted.version || (i == first && !file->size))
            break;
        if (name.parts == wanted.parts && name.part == count + 1 && file->size)
            files[count++] = *file;
    }
    return count == wanted.parts ? count : 0;
}

bool log_files_choose(const struct listing *log, struct delta_pool *pool, struct source_plan *plan,
                      struct error *err)
{
    struct source_file *files = delta_pool_take(pool, log->count * sizeof *files, err);
    if (!files)
        return false;
    size_t count = 0;
    size_t first = log->count;
    while (!count && first > 0)
        count = take_checkpoint(log, --first, files);
    uint64_t next = count ? log_file_version(files->name) + 1 : 0;
    for (size_t i = first; i < log->count; i++) {
        struct log_name name = parse_name(log->entries[i].file.name);
        if (name.is_commit && name.version == next) {
            files[count++] = log->entries[i].file;
            next++;
        }
    }
    *plan = (struct source_plan){.files = files, .count = count};
    const struct source_file *newest = log_files_newest(log);
    return (newest && next > log_file_version(newest->name)) ||
           error_set(err, ERROR_SOURCE_MISSING,
                     "the Delta table's log lacks the commit " DELTA_LOG "%020" PRIu64
                     ".json; copy the whole table, or restore its log",
                     next);
}

const struct listed_file *delta_find_file(const struct listing *listing, const char *name,
                                          struct error *err)
{
    const struct listed_file *entry = listing_find(listing, name);
    if (entry && entry->file.size)
        return entry;
    error_format(err, ERROR_SOURCE_MISSING,
                 "the Delta table's log names the file %s, which is %s; copy the whole table, or "
                 "restore the file",
                 QUOTED(text_of(name)), entry ? "empty" : "not in the table's folder");
    return NULL;
}
