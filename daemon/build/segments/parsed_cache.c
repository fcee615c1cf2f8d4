/*
 * A parsed file is an item file in the order of its source's lines, whose summary is the digest of
 * the source. Between the lines stand notes, which are items without an id. One kind names a
 * segment number before its first use in the file, since each build numbers segments anew. The
 * other counts lines that were left out, so that the counts are right wherever max_lines stops a
 * replay. Like a line's, a note's payload starts with a byte that says whether a replay may stop
 * before it.
 */
#include "daemon/build/segments/parsed_cache.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/build/segments/io/item_file.h"

#define FOLDER "%s/parsed"
#define LEFT_OUT_NOTE UINT32_MAX /* in place of the hash; any other is a segment number */

static const struct file_type parsed_type = {
    .magic = "LKPDLINE", .format = 2, .oldest_format = 2, .short_format = true};

static const char *path_of(char out[PATH_MAX], const struct parsed_cache *cache,
                           const struct parsed_file *file)
{
    snprintf(out, PATH_MAX, FOLDER "/%s", cache->workspace->directory, file->name);
    return out;
}

static const char *name_of(char out[DIGEST_HEX_SIZE], const struct parsed_cache *cache,
                           const struct source_file *file)
{
    struct digest digest = digest_chain(cache->settings, digest_of(text_of(file->name)));
    digest_extend(&digest, text_of(file->stamp ? file->stamp : ""));
    digest = digest_chain(digest, (struct digest){file->size, (uint64_t)file->modified_at});
    return digest_hex(out, digest);
}

/* Also for struct parsed_file, which starts with its name. */
static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static struct parsed_file *find_name(const struct parsed_cache *cache, const char *name)
{
    return bsearch(name, cache->files.data, cache->count, sizeof(struct parsed_file),
                   compare_names);
}

struct parsed_file *parsed_cache_find(const struct parsed_cache *cache,
                                      const struct source_file *file)
{
    char name[DIGEST_HEX_SIZE];
    if (cache->count == 0 || !file->stamp || !*file->stamp)
        return NULL;
    return find_name(cache, name_of(name, cache, file));
}

static bool prune(const struct parsed_cache *cache, const char *path, struct error *err)
{
    DIR *folder = opendir(path);
    if (!folder)
        return error_set(err, ERROR_DISK, "cannot list %s: %m", path);
    for (const struct dirent *found; (found = readdir(folder));)
        if (found->d_name[0] != '.' && !find_name(cache, found->d_name))
            unlinkat(dirfd(folder), found->d_name, 0);
    closedir(folder);
    return true;
}

bool parsed_cache_open(struct parsed_cache *cache, const struct workspace *workspace,
                       struct collector *collector, struct digest settings,
                       const struct source_plan *plan, struct error *err)
{
    *cache =
        (struct parsed_cache){.workspace = workspace, .collector = collector, .settings = settings};
    if (!region_reserve(&cache->files, (plan->count + 1) * sizeof(struct parsed_file), err))
        return false;
    struct parsed_file *files = (struct parsed_file *)cache->files.data;
    for (; cache->count < plan->count; cache->count++)
        name_of(files[cache->count].name, cache, &plan->files[cache->count]);
    qsort(files, cache->count, sizeof *files, compare_names);
    char path[PATH_MAX];
    snprintf(path, sizeof path, FOLDER, workspace->directory);
    return directory_create(path, err) && prune(cache, path, err);
}

void parsed_cache_close(struct parsed_cache *cache)
{
    parsed_cache_stop(cache);
    region_free(&cache->files);
    region_free(&cache->named_in);
}

bool parsed_cache_erase(const char *directory, struct error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, FOLDER, directory);
    return directory_remove(path, err);
}

static bool open_parsed(struct item_file *opened, const struct parsed_cache *cache,
                        const struct parsed_file *file, struct error *err)
{
    char path[PATH_MAX];
    path_of(path, cache, file);
    return item_file_open(opened, cache->workspace, &parsed_type, path, err) == STORED_WHOLE;
}

bool parsed_cache_verify(const struct parsed_cache *cache, struct parsed_file *file)
{
    if (file->verified)
        return true;
    struct item_file opened;
    struct error ignored; /* whatever the fault, a newer format too, the source is read instead */
    file->verified = open_parsed(&opened, cache, file, &ignored);
    item_file_close(&opened);
    return file->verified;
}

static void write_note(struct output *out, uint32_t subject, bool starts_line, struct text text)
{
    struct sort_item note = {.hash = subject, .payload_size = (uint16_t)(1 + text.size)};
    output_append(out, &note, sizeof note);
    output_append(out, &starts_line, 1);
    output_append(out, text.data, text.size);
}

static void note_left_out(struct parsed_cache *cache)
{
    struct left_out now = cache->collector->left_out;
    struct left_out more = {now.without_id - cache->left_out.without_id,
                            now.bad - cache->left_out.bad};
    if (more.without_id || more.bad)
        write_note(&cache->out, LEFT_OUT_NOTE, true, (struct text){(char *)&more, sizeof more});
    cache->left_out = now;
}

static bool write_line(void *context, const struct sort_item *line, struct error *err)
{
    struct parsed_cache *cache = context;
    const struct segment_names *names = &cache->collector->names;
    if (!region_reserve(&cache->named_in, names->count * sizeof(uint32_t), err))
        return false;
    note_left_out(cache);
    uint32_t *named_in = (uint32_t *)cache->named_in.data;
    for (size_t i = 0, count = item_segment_count(line); i < count; i++) {
        uint32_t number = item_segment(line, i);
        if (named_in[number] != cache->serial)
            write_note(&cache->out, number, item_has_flag(line, LINE_STARTS),
                       segment_names_get(names, number));
        named_in[number] = cache->serial;
    }
    output_append(&cache->out, line, item_size(line));
    return output_check(&cache->out, err);
}

bool parsed_cache_start(struct parsed_cache *cache, struct error *err)
{
    cache->left_out = cache->collector->left_out;
    cache->serial++;
    cache->collector->tap = write_line;
    cache->collector->tap_context = cache;
    return item_file_create(&cache->out, cache->workspace, &parsed_type, err);
}

bool parsed_cache_commit(struct parsed_cache *cache, const struct parsed_file *file,
                         struct digest digest, struct error *err)
{
    char path[PATH_MAX];
    note_left_out(cache);
    union item_file_summary summary = {.digest = digest};
    return item_file_commit(&cache->out, summary, path_of(path, cache, file), false, err);
}

void parsed_cache_stop(struct parsed_cache *cache)
{
    if (cache->collector)
        cache->collector->tap = NULL;
    output_close(&cache->out);
}

/* `numbers` holds, as uint32_t, this build's segment number for each of the file's. */
static bool replay_note(struct collector *collector, const struct sort_item *note,
                        struct region *numbers, const char *name, struct error *err)
{
    struct text text = {note->bytes + 1, note->payload_size - 1U};
    if (note->hash != LEFT_OUT_NOTE)
        return region_reserve(numbers, (note->hash + 1UL) * sizeof(uint32_t), err) &&
               segment_names_intern(&collector->names, text, (uint32_t *)numbers->data + note->hash,
                                    err);
    struct left_out more;
    memcpy(&more, text.data, sizeof more);
    collector->left_out.without_id += more.without_id;
    return collector_count_bad(collector, more.bad, name, err);
}

static bool replay_line(struct collector *collector, const struct sort_item *line,
                        const uint32_t *numbers, struct error *err)
{
    struct sort_item *renumbered = (struct sort_item *)collector->item.data;
    memcpy(renumbered, line, item_size(line));
    for (size_t i = 0, count = item_segment_count(line); i < count; i++)
        item_set_segment(renumbered, i, numbers[item_segment(line, i)]);
    return collector_add_item(collector, renumbered, err);
}

bool parsed_cache_replay(const struct parsed_cache *cache, const struct parsed_file *file,
                         const char *name, struct digest *digest, struct error *err)
{
    struct collector *collector = cache->collector;
    struct item_file opened;
    struct region numbers = {0};
    const struct sort_item *item;
    bool ok =
        open_parsed(&opened, cache, file, err) && region_reserve(&numbers, sizeof(uint32_t), err);
    while (ok && (ok = item_input_next(&opened.in, &item, err)) && item) {
        if (collector_is_full(collector) && item_has_flag(item, LINE_STARTS))
            break;
        ok = item->id_size ? replay_line(collector, item, (const uint32_t *)numbers.data, err)
                           : replay_note(collector, item, &numbers, name, err);
    }
    *digest = opened.summary.digest;
    item_file_close(&opened);
    region_free(&numbers);
    return ok;
}
