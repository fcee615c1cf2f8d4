/*
 * A cursor reads "files DIGEST USE TAGS". The digest covers the selected files' names and stamps.
 * USE and TAGS record where this version had _SUCCESS markers: a job that runs again deletes its
 * marker first, and then only the cursor shows that the folder is unfinished. TAGS also holds a
 * tally of the files under each marker.
 */
#include "daemon/source/files/selection.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "daemon/base/file_names.h"
#include "daemon/source/files/dates.h"
#include "daemon/source/files/match.h"
#include "proto/number.h"
#include "proto/utf8.h"

#define CURSOR_START "files "
enum {
    USE_AT = sizeof(CURSOR_START) - 1 + DIGEST_HEX_SIZE,
    TAGS_AT = USE_AT + 1,
    FOLDER_TAG_SIZE = 18
};

static void find_marker_use(struct selection *selection, const char *known_cursor)
{
    selection->known_folders = "";
    if (known_cursor && text_starts_with(text_of(known_cursor), CURSOR_START) &&
        strlen(known_cursor) >= TAGS_AT) {
        selection->use = (enum marker_use)(known_cursor[USE_AT] - '0');
        selection->known_folders = known_cursor + TAGS_AT;
    }
    selection->known_tally = selection->known_folders;
    if (selection->options->require_success)
        selection->use = MARKERS_EVERYWHERE;
    for (size_t i = 0; i < selection->listing->count; i++) {
        enum file_role role = selection->listing->entries[i].role;
        if (role == ROLE_TEMPORARY)
            selection->use = MARKERS_EVERYWHERE;
        else if (role == ROLE_SUCCESS && selection->use == MARKERS_NOWHERE)
            selection->use = MARKERS_IN_FOLDERS;
    }
}

static bool is_unfinished(const struct selection *selection, const struct listed_file *entry)
{
    if (entry->marker || entry->role == ROLE_NONE || entry->role == ROLE_SIDE_FILE)
        return false;
    return selection->use == MARKERS_EVERYWHERE ||
           (selection->use == MARKERS_IN_FOLDERS && strchr(entry->file.name, '/'));
}

/* How a cursor names a folder that had a marker. */
static const char *folder_tag(char tag[FOLDER_TAG_SIZE], struct text folder)
{
    (void)snprintf(tag, FOLDER_TAG_SIZE, " %016" PRIx64, digest_of(folder).low);
    return tag;
}

static struct text folder_of(const struct listed_file *entry)
{
    return (struct text){entry->file.name, listing_folder_size(entry)};
}

static void note_unfinished(struct selection *selection, const struct listed_file *entry)
{
    if (selection->waiting[0])
        return;
    struct text folder = folder_of(entry);
    (void)snprintf(selection->waiting, sizeof(selection->waiting),
                   "the folder%s%s is unfinished: its writer has not written _SUCCESS yet",
                   folder.size ? " " : "", folder.size ? QUOTED(folder) : "");
}

static void note_selected(struct selection *selection, const char *name)
{
    struct text fitting = {name, strnlen(name, sizeof(selection->selected) - 1)};
    (void)snprintf(selection->selected, sizeof(selection->selected), "%.*s",
                   (int)utf8_valid_prefix(fitting), name);
}

static int compare_files(const void *a, const void *b)
{
    return name_compare_naturally(((const struct source_file *)a)->name,
                                  ((const struct source_file *)b)->name);
}

/* Adds the data files among these entries to the plan in name order, or only the first. */
static void take_files(struct selection *selection, const struct listed_file *entries, size_t count,
                       bool only_first)
{
    struct source_file *files = (struct source_file *)selection->files.data + selection->plan.count;
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        selection->plan.side_files += entries[i].role == ROLE_SIDE_FILE;
        if (entries[i].role != ROLE_DATA)
            continue;
        files[taken++] = entries[i].file;
        selection->marked &= entries[i].marker != NULL;
        selection->some_marked |= entries[i].marker != NULL;
        selection->newer_than_marker |= listing_is_newer_than_marker(&entries[i]);
    }
    qsort(files, taken, sizeof(*files), compare_files);
    selection->plan.count += only_first && taken ? 1 : taken;
}

/*
 * A marker says that its files are complete, so while it stays the same none of them may go. The
 * cursor remembers them in a tally for each marker: " =MARKER:FILES:OLDER:NAMES", all in hex.
 */
enum {
    KEY_SIZE = 20,
    /* A file this much newer than its marker shows a writer that no longer renews the marker. */
    ABANDONED_AFTER_MS = 60 * 60 * 1000,
};

struct marker_tally {
    uint64_t files;
    uint64_t older; /* those that are not newer than the marker */
    uint64_t names; /* a digest */
    bool is_abandoned;
};

static struct marker_tally count_files(const struct listed_file *marker,
                                       const struct listed_file *first,
                                       const struct listed_file *end)
{
    struct marker_tally tally = {0};
    for (const struct listed_file *entry = first; entry < end; entry++) {
        if (entry->role != ROLE_DATA || entry->marker != marker)
            continue;
        int64_t lead_ms = entry->file.modified_at - marker->file.modified_at;
        tally.files++;
        tally.older += lead_ms <= 0;
        tally.names ^= digest_of(text_of(entry->file.name)).low;
        tally.is_abandoned |= lead_ms > ABANDONED_AFTER_MS;
    }
    return tally;
}

/* The key covers the settings that narrow the files, since a change in them changes the count. */
static void write_key(char key[KEY_SIZE], const struct selection *selection,
                      const struct listed_file *marker, const char *folder)
{
    const char *parts[] = {marker->file.name, marker->file.stamp, folder,
                           selection->options->match ?: "",
                           selection->options->dated.child_folder ?: ""};
    struct digest digest = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        digest_extend(&digest, text_of(parts[i]));
    (void)snprintf(key, KEY_SIZE, " =%016" PRIx64 ":", digest.low);
}

static struct marker_tally read_tally(struct selection *selection, const char *key)
{
    struct marker_tally tally = {0};
    const char *found =
        strstr(selection->known_tally, key) ?: strstr(selection->known_folders, key);
    if (!found)
        return tally;
    selection->known_tally = found;
    char *at = (char *)found + strlen(key) - 1;
    uint64_t *fields[] = {&tally.files, &tally.older, &tally.names};
    for (size_t i = 0; i < COUNT_OF(fields) && *at == ':'; i++)
        *fields[i] = strtoull(at + 1, &at, 16);
    return tally;
}

static bool check_marker(struct selection *selection, const struct listed_file *marker,
                         struct marker_tally now, const char *folder)
{
    char key[KEY_SIZE];
    write_key(key, selection, marker, folder);
    struct marker_tally known = read_tally(selection, key);
    /* New files do not make up for lost ones, but a file that was only rewritten is not lost. */
    if (now.files < known.files || (now.older < known.older && now.names != known.names)) {
        (void)snprintf(selection->waiting, sizeof(selection->waiting),
                       "files are missing since %s was written; put them back, or write it again "
                       "if they were deleted on purpose",
                       QUOTED(text_of(marker->file.name)));
        return false;
    }
    if (now.files > 0 && !now.is_abandoned)
        buffer_printf(&selection->folder_tags, "%s%" PRIx64 ":%" PRIx64 ":%" PRIx64, key, now.files,
                      now.older, now.names);
    return true;
}

/*
 * Adds to the cursor the tallies of the markers over these entries, which `folder` names. False,
 * with `waiting` set, if files of the serving version are gone while their marker has stayed.
 */
static bool has_all_parts(struct selection *selection, const struct listed_file *entries,
                          size_t count, const char *folder)
{
    const struct listed_file *all = selection->listing->entries;
    const struct listed_file *end = entries + count;
    const struct listed_file *above = NULL;
    for (const struct listed_file *entry = entries; entry < end; entry++) {
        const struct listed_file *marker = entry->marker;
        if (marker == entry) {
            struct listing_range range =
                listing_around(selection->listing, marker, listing_folder_size(marker));
            if (!check_marker(selection, marker,
                              count_files(marker, all + range.first, all + range.end), folder))
                return false;
        } else if (marker && (marker < entries || marker >= end)) {
            above = marker;
        }
    }
    return !above || check_marker(selection, above, count_files(above, entries, end), folder);
}

static bool has_role(const struct listing *listing, enum file_role role, bool in_folder)
{
    for (size_t i = 0; i < listing->count; i++) {
        const struct listed_file *entry = &listing->entries[i];
        if (entry->role == role && (!in_folder || strchr(entry->file.name, '/')))
            return true;
    }
    return false;
}

static void choose_all(struct selection *selection, bool only_first)
{
    const struct listing *listing = selection->listing;
    /* A job that has no file to show yet may be writing what `match` leaves out. */
    bool data_decides = selection->options->match && has_role(listing, ROLE_DATA, false);
    for (size_t i = 0; i < listing->count; i++) {
        const struct listed_file *entry = &listing->entries[i];
        if (is_unfinished(selection, entry) && (entry->role == ROLE_DATA || !data_decides)) {
            note_unfinished(selection, entry);
            return;
        }
    }
    if (listing->count && has_all_parts(selection, listing->entries, listing->count, ""))
        take_files(selection, listing->entries, listing->count, only_first);
}

static bool is_newer(const struct listed_file *entry, const struct listed_file *other)
{
    if (!other)
        return true;
    if (entry->file.modified_at != other->file.modified_at)
        return entry->file.modified_at > other->file.modified_at;
    return compare_files(&entry->file, &other->file) > 0;
}

/* Something newer than `finished` that a job is writing in the serving file's folder, or NULL. */
static const struct listed_file *find_rerun(const struct selection *selection,
                                            const struct listed_file *finished)
{
    char tag[FOLDER_TAG_SIZE];
    for (size_t i = 0; i < selection->listing->count; i++) {
        const struct listed_file *entry = &selection->listing->entries[i];
        if (is_unfinished(selection, entry) && is_newer(entry, finished) &&
            strstr(selection->known_folders, folder_tag(tag, folder_of(entry))))
            return entry;
    }
    return NULL;
}

static void choose_newest_file(struct selection *selection)
{
    const struct listed_file *finished = NULL;
    const struct listed_file *unfinished = NULL;
    for (size_t i = 0; i < selection->listing->count; i++) {
        const struct listed_file *entry = &selection->listing->entries[i];
        const struct listed_file **newest =
            is_unfinished(selection, entry) ? &unfinished : &finished;
        if (entry->role == ROLE_DATA && is_newer(entry, *newest))
            *newest = entry;
        selection->plan.side_files += entry->role == ROLE_SIDE_FILE;
    }
    /* Skipping the folder that is being rewritten would go back to an older file. */
    const struct listed_file *rerun = find_rerun(selection, finished);
    if (rerun || (unfinished && is_newer(unfinished, finished)))
        note_unfinished(selection, rerun ?: unfinished);
    if (rerun || !finished)
        return;
    take_files(selection, finished, 1, false);
    note_selected(selection, finished->file.name);
    char tag[FOLDER_TAG_SIZE];
    if (finished->marker)
        buffer_append_string(&selection->folder_tags, folder_tag(tag, folder_of(finished)));
}

struct listed_folder {
    const char *name;
    const struct listed_file *entries;
    size_t count;
    enum date_part date;
};

struct folder_list {
    struct listed_folder *folders;
    size_t count;
    char *names; /* where the next one goes */
};

static int newest_first(const void *a, const void *b)
{
    return name_compare_naturally(((const struct listed_folder *)b)->name,
                                  ((const struct listed_folder *)a)->name);
}

static size_t name_start_below(const struct listed_folder *parent)
{
    return *parent->name ? strlen(parent->name) + 1 : 0;
}

/* The listing is sorted, so a folder's entries are adjacent. */
static void add_children(struct folder_list *list, const struct listed_folder *parent)
{
    size_t start = name_start_below(parent);
    struct listed_folder *child = NULL;
    for (size_t i = 0; i < parent->count; i++) {
        const struct listed_file *entry = &parent->entries[i];
        struct text name = {entry->file.name, start + strcspn(entry->file.name + start, "/")};
        if (name.data[name.size] != '/' || name.data[start] == '_')
            continue;
        if (!child || !text_is(name, child->name)) {
            child = &list->folders[list->count++];
            *child = (struct listed_folder){.name = memcpy(list->names, name.data, name.size),
                                            .entries = entry};
            list->names[name.size] = '\0';
            list->names += name.size + 1;
        }
        child->count++;
    }
}

/*
 * Of the parent's children, which the list has from `first` on, keeps the dated ones, if there are
 * any. At the top, a name that starts with a date goes before one that only mentions one, and a
 * number counts as dated, so that run 3000 follows run 2026.
 */
static bool keep_dated(struct folder_list *list, size_t first, const struct listed_folder *parent)
{
    size_t start = name_start_below(parent);
    bool has_dated = false;
    bool has_mention = false;
    for (size_t i = first; i < list->count; i++) {
        struct text name = text_of(list->folders[i].name + start);
        list->folders[i].date = folder_date_part(name, parent->date);
        has_dated |= list->folders[i].date != DATE_NONE;
        has_mention |= folder_mentions_date(name);
        /* Numbers that are no months or days show the level to be something else. */
        if (start && !list->folders[i].date && number_is_plain(name))
            return false;
    }
    if (!has_dated && !has_mention)
        return false;
    size_t kept = first;
    for (size_t i = first; i < list->count; i++) {
        struct text name = text_of(list->folders[i].name + start);
        if (has_dated ? list->folders[i].date || (!start && folder_is_numbered(name))
                      : folder_mentions_date(name))
            list->folders[kept++] = list->folders[i];
    }
    list->count = kept;
    return true;
}

/* A folder whose date is not yet whole gives way to its dated children, and is left empty. */
static void go_down_dates(struct folder_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct listed_folder *parent = &list->folders[i];
        size_t first = list->count;
        if (parent->date == DATE_NONE || parent->date == DATE_WHOLE)
            continue;
        add_children(list, parent);
        if (keep_dated(list, first, parent))
            parent->count = 0;
        else
            list->count = first;
    }
}

static struct text without_slashes(const char *name)
{
    struct text text = text_of(name + strspn(name, "/"));
    while (text_ends_with(text, "/"))
        text.size--;
    return text;
}

static bool check_named_exist(const struct listed_folder *folders, size_t count,
                              struct name_list named, struct error *err)
{
    for (size_t i = 0; i < named.count; i++) {
        struct text name = without_slashes(named.names[i]);
        bool found = false;
        for (size_t j = 0; j < count && !found; j++)
            found = text_is(name, folders[j].name);
        if (!found)
            return error_set(err, ERROR_SOURCE_MISSING,
                             "`folders` names %s, but there is no such folder with files in it",
                             QUOTED(name));
    }
    return true;
}

static bool is_wanted(const struct listed_folder *folder, const struct dated_folders *dated)
{
    for (size_t i = 0; i < dated->folders.count; i++) {
        if (text_is(without_slashes(dated->folders.names[i]), folder->name))
            return true;
    }
    bool is_numeric = folder->name[strspn(folder->name, "0123456789")] == '\0';
    return dated->folders.count == 0 && (is_numeric || !dated->numeric_only);
}

static void narrow_to_child(struct listed_folder *folder, struct text child)
{
    const struct listed_folder whole = *folder;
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

struct folder_contents {
    bool data;
    bool compressed;
    bool marked;
    const struct listed_file *unfinished;
};

static struct folder_contents contents_of(const struct selection *selection,
                                          const struct listed_folder *folder)
{
    struct folder_contents contents = {0};
    for (size_t i = 0; i < folder->count; i++) {
        const struct listed_file *entry = &folder->entries[i];
        if (is_unfinished(selection, entry))
            contents.unfinished = entry;
        if (entry->role == ROLE_DATA) {
            contents.data = true;
            contents.compressed |= is_compressed(entry->file.name);
            contents.marked |= entry->marker != NULL;
        }
    }
    return contents;
}

static void take_newest(struct selection *selection, const struct listed_folder *folders,
                        size_t count, const struct dated_folders *dated)
{
    uint64_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        struct listed_folder folder = folders[i];
        if (!is_wanted(&folder, dated))
            continue;
        if (dated->child_folder)
            narrow_to_child(&folder, without_slashes(dated->child_folder));
        struct folder_contents contents = contents_of(selection, &folder);
        if (contents.compressed && dated->skip_compressed)
            continue;

        char tag[FOLDER_TAG_SIZE];
        folder_tag(tag, text_of(folder.name));
        if (contents.unfinished) {
            note_unfinished(selection, contents.unfinished);
            /* Skipping a serving folder that is being written again would lose its rows. */
            if (strstr(selection->known_folders, tag)) {
                selection->plan.count = 0;
                return;
            }
        } else if (!has_all_parts(selection, folder.entries, folder.count, folder.name)) {
            selection->plan.count = 0;
            return;
        } else if (contents.data) {
            take_files(selection, folder.entries, folder.count, dated->sample);
            if (selection->options->select == SELECT_NEWEST_FOLDER)
                note_selected(selection, folder.name);
            if (contents.marked)
                buffer_append_string(&selection->folder_tags, tag);
            if (++taken == dated->last_folders)
                return;
        }
    }
}

static bool choose_folders(struct selection *selection, struct error *err)
{
    static const struct dated_folders newest_only = {.last_folders = 1};
    const struct source_options *options = selection->options;
    const struct dated_folders *dated =
        options->select == SELECT_DATED_FOLDERS ? &options->dated : &newest_only;
    struct heap_region memory = {0};
    const struct listing *listing = selection->listing;
    size_t levels = options->select == SELECT_NEWEST_FOLDER ? DATE_WHOLE : 1;
    size_t names_at = levels * (listing->count + 1) * sizeof(struct listed_folder);
    if (!heap_region_reserve(&memory, names_at + levels * listing->strings_size, err))
        return false;
    struct listed_folder *folders = (struct listed_folder *)memory.data;
    struct folder_list list = {folders, 0, memory.data + names_at};
    const struct listed_folder top = {"", listing->entries, listing->count, DATE_NONE};
    add_children(&list, &top);
    if (options->select == SELECT_NEWEST_FOLDER && keep_dated(&list, 0, &top))
        go_down_dates(&list);
    size_t count = list.count;
    qsort(folders, count, sizeof *folders, newest_first);
    bool ok = check_named_exist(folders, count, dated->folders, err);
    if (ok)
        take_newest(selection, folders, count, dated);
    heap_region_free(&memory);
    return ok;
}

static bool choose(struct selection *selection, struct error *err)
{
    const struct source_options *options = selection->options;
    const struct dated_folders *dated = &options->dated;
    bool is_flat = !has_role(selection->listing, ROLE_DATA, true);
    if (options->select == SELECT_ALL)
        choose_all(selection, false);
    else if (options->select == SELECT_NEWEST_FILE)
        choose_newest_file(selection);
    else if (options->select == SELECT_DATED_FOLDERS && is_flat && !dated->folders.count &&
             !dated->child_folder)
        choose_all(selection, dated->sample);
    else
        return choose_folders(selection, err);
    return true;
}

static bool explain_nothing(const struct selection *selection, const char *some_data,
                            struct error *err)
{
    const struct source_options *options = selection->options;
    if (!some_data)
        return error_set(err, ERROR_SOURCE_MISSING,
                         "it holds no data files (names that start with _ or . are not data)");
    if (!has_role(selection->listing, ROLE_DATA, false) &&
        has_role(selection->listing, ROLE_SIDE_FILE, false))
        return error_set(err, ERROR_SOURCE_MISSING,
                         "it holds only side files, such as unfinished copies, checksums and "
                         "notes; to read such a file, spell out its name or ending in `match`");
    if (!has_role(selection->listing, ROLE_DATA, false))
        return error_set(err, ERROR_SOURCE_MISSING,
                         "no file fits `match` %s, which must cover a whole name such as %s",
                         QUOTED(text_of(options->match)), QUOTED(text_of(some_data)));
    if (options->select == SELECT_NEWEST_FOLDER)
        return error_set(err, ERROR_SOURCE_MISSING,
                         "it holds files such as %s but no folder of them; set `select` to all or "
                         "newest_file",
                         QUOTED(text_of(some_data)));
    return error_set(err, ERROR_SOURCE_MISSING,
                     "it holds files such as %s, but `numeric_folders_only`, `child_folder` or "
                     "`skip_compressed_folders` leaves out every folder",
                     QUOTED(text_of(some_data)));
}

static bool choose_among_many(struct selection *selection, struct listing *listing,
                              struct error *err)
{
    const char *some_data = NULL;
    for (size_t i = 0; i < listing->count && !some_data; i++) {
        if (listing->entries[i].role == ROLE_DATA)
            some_data = listing->entries[i].file.name;
    }
    if (!match_filter(selection->options->match, listing, err) ||
        !heap_region_reserve(&selection->files, (listing->count + 1) * sizeof(struct source_file),
                             err))
        return false;
    for (size_t i = 0; i < listing->count; i++) {
        struct listed_file *entry = &listing->entries[i];
        if (entry->role == ROLE_DATA &&
            file_name_is_side_file(entry->file.name, selection->options->match))
            entry->role = ROLE_SIDE_FILE;
    }
    selection->plan.files = (const struct source_file *)selection->files.data;
    selection->marked = true;
    if (!choose(selection, err))
        return false;
    return selection->plan.count > 0 || selection->waiting[0] ||
           explain_nothing(selection, some_data, err);
}

static bool write_cursor(struct selection *selection, struct error *err)
{
    struct digest digest = {0};
    for (size_t i = 0; i < selection->plan.count; i++) {
        digest_extend(&digest, text_of(selection->plan.files[i].name));
        digest_extend(&digest, text_of(selection->plan.files[i].stamp));
    }
    enum marker_use use = selection->some_marked ? MARKERS_IN_FOLDERS : MARKERS_NOWHERE;
    char hex[DIGEST_HEX_SIZE];
    buffer_printf(&selection->cursor, CURSOR_START "%s %d", digest_hex(hex, digest),
                  selection->marked ? MARKERS_EVERYWHERE : use);
    buffer_append_text(&selection->cursor, buffer_text(&selection->folder_tags));
    return (!selection->folder_tags.failed && buffer_string(&selection->cursor)) ||
           error_no_memory(err);
}

bool selection_make(struct selection *selection, const struct source_options *options,
                    struct listing *listing, const char *known_cursor, struct error *err)
{
    selection->options = options;
    selection->listing = listing;
    if (listing->is_single) {
        selection->plan = (struct source_plan){.files = &listing->entries->file, .count = 1};
    } else {
        find_marker_use(selection, known_cursor);
        if (!choose_among_many(selection, listing, err))
            return false;
    }
    return write_cursor(selection, err);
}

void selection_free(struct selection *selection)
{
    buffer_free(&selection->cursor);
    buffer_free(&selection->folder_tags);
    heap_region_free(&selection->files);
}
