/* Choosing among the folders right beneath the source: the newest one, or all the dated ones. */
#include <stdlib.h>
#include <strings.h>

#include "daemon/source/choice.h"

struct folder {
    const char *name;
    const struct entry *entries;
    size_t count;
};

struct folders {
    struct folder *each;
    size_t count;
    struct scratch memory;
};

static int newest_first(const void *a, const void *b)
{
    return name_compare_naturally(((const struct folder *)b)->name,
                                  ((const struct folder *)a)->name);
}

/* In a listing's byte order each folder's entries lie together. */
static bool find_folders(const struct listing *listing, struct folders *folders, struct error *err)
{
    size_t table_size = (listing->count + 1) * sizeof(struct folder);
    if (!scratch_reserve(&folders->memory, table_size + listing->strings_size, err))
        return false;
    folders->each = (struct folder *)folders->memory.data;
    char *names = folders->memory.data + table_size;
    struct folder *last = NULL;
    for (size_t i = 0; i < listing->count; i++) {
        const struct entry *entry = &listing->entries[i];
        struct text name = {entry->file.name, strcspn(entry->file.name, "/")};
        if (name.data[name.size] != '/' || name.data[0] == '_')
            continue;
        if (!last || !text_is(name, last->name)) {
            last = &folders->each[folders->count++];
            *last = (struct folder){memcpy(names, name.data, name.size), entry, 0};
            names[name.size] = '\0';
            names += name.size + 1;
        }
        last->count++;
    }
    qsort(folders->each, folders->count, sizeof(struct folder), newest_first);
    return true;
}

static struct text without_slashes(const char *name)
{
    struct text text = text_of(name + strspn(name, "/"));
    while (text_ends_with(text, "/"))
        text.size--;
    return text;
}

static bool check_named_exist(const struct folders *folders, struct name_list named,
                              struct error *err)
{
    for (size_t i = 0; i < named.count; i++) {
        struct text name = without_slashes(named.names[i]);
        bool found = false;
        for (size_t j = 0; j < folders->count && !found; j++)
            found = text_is(name, folders->each[j].name);
        if (!found)
            return error_set(err, ERROR_SOURCE_MISSING,
                             "`folders` names %s, but there is no such folder with files in it",
                             QUOTED(name));
    }
    return true;
}

static bool is_wanted(const struct folder *folder, const struct dated_folders *dated)
{
    for (size_t i = 0; i < dated->folders.count; i++) {
        if (text_is(without_slashes(dated->folders.names[i]), folder->name))
            return true;
    }
    bool is_numeric = folder->name[strspn(folder->name, "0123456789")] == '\0';
    return dated->folders.count == 0 && (is_numeric || !dated->numeric_only);
}

static void narrow_to_child(struct folder *folder, struct text child)
{
    const struct folder whole = *folder;
    folder->count = 0;
    for (size_t i = 0; i < whole.count; i++) {
        const char *rest = whole.entries[i].file.name + strlen(whole.name) + 1;
        if (strncmp(rest, child.data, child.size) != 0 || rest[child.size] != '/')
            continue;
        if (folder->count++ == 0)
            folder->entries = &whole.entries[i];
    }
}

static bool is_compressed(const char *name)
{
    static const char *const extensions[] = {".gz",  ".gzip", ".zst",    ".zstd",
                                             ".zip", ".bz2",  ".xz",     ".tgz",
                                             ".lz4", ".lzo",  ".snappy", ".deflate"};
    const char *extension = strrchr(name, '.');
    for (size_t i = 0; extension && i < COUNT_OF(extensions); i++) {
        if (strcasecmp(extension, extensions[i]) == 0)
            return true;
    }
    return false;
}

struct contents {
    bool data;
    bool compressed;
    bool marked;
    const struct entry *unfinished;
};

static struct contents contents_of(const struct choice *choice, const struct folder *folder)
{
    struct contents contents = {0};
    for (size_t i = 0; i < folder->count; i++) {
        const struct entry *entry = &folder->entries[i];
        if (choice_is_unfinished(choice, entry))
            contents.unfinished = entry;
        if (entry->role == ROLE_DATA) {
            contents.data = true;
            contents.compressed |= is_compressed(entry->file.name);
            contents.marked |= entry->marker != NULL;
        }
    }
    return contents;
}

static void take_newest(struct choice *choice, const struct folders *folders,
                        const struct dated_folders *dated)
{
    uint64_t taken = 0;
    for (size_t i = 0; i < folders->count; i++) {
        struct folder folder = folders->each[i];
        if (!is_wanted(&folder, dated))
            continue;
        if (dated->child_folder)
            narrow_to_child(&folder, without_slashes(dated->child_folder));
        struct contents contents = contents_of(choice, &folder);
        if (contents.compressed && dated->skip_compressed)
            continue;

        char tag[FOLDER_TAG_SIZE];
        choice_tag(tag, text_of(folder.name));
        if (contents.unfinished) {
            choice_note_unfinished(choice, contents.unfinished);
            /* To pass over a serving folder that is being written again would lose its rows. */
            if (strstr(choice->known_folders, tag)) {
                choice->plan.count = 0;
                return;
            }
        } else if (!choice_has_all_parts(choice, folder.entries, folder.count, folder.name)) {
            choice->plan.count = 0;
            return;
        } else if (contents.data) {
            choice_take(choice, folder.entries, folder.count, dated->sample);
            if (contents.marked)
                buffer_append_string(&choice->folder_tags, tag);
            if (++taken == dated->last_folders)
                return;
        }
    }
}

bool choice_of_folders(struct choice *choice, struct error *err)
{
    static const struct dated_folders newest_only = {.last_folders = 1};
    const struct source_options *options = choice->options;
    const struct dated_folders *dated =
        options->select == SELECT_DATED_FOLDERS ? &options->dated : &newest_only;
    struct folders folders = {0};
    bool ok = find_folders(choice->listing, &folders, err) &&
              check_named_exist(&folders, dated->folders, err);
    if (ok)
        take_newest(choice, &folders, dated);
    scratch_free(&folders.memory);
    return ok;
}
