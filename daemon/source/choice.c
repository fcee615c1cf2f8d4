/*
 * A mark reads "files DIGEST USE TAGS". The digest covers the chosen files' names and stamps. USE
 * and TAGS remember where this version had _SUCCESS markers, because a writer that starts over
 * deletes its marker first, and then only the past tells that the folder is unfinished.
 * Among the TAGS are the tallies of choice_parts.c.
 */
#include "daemon/source/choice.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/match.h"

#define MARK_START "files "
enum { USE_AT = sizeof(MARK_START) - 1 + DIGEST_HEX_SIZE, TAGS_AT = USE_AT + 1 };

static void find_marker_use(struct choice *choice, const char *known_cursor)
{
    choice->known_folders = "";
    if (known_cursor && text_starts_with(text_of(known_cursor), MARK_START) &&
        strlen(known_cursor) >= TAGS_AT) {
        choice->use = (enum marker_use)(known_cursor[USE_AT] - '0');
        choice->known_folders = known_cursor + TAGS_AT;
    }
    choice->known_tally = choice->known_folders;
    if (choice->options->require_success)
        choice->use = MARKERS_EVERYWHERE;
    for (size_t i = 0; i < choice->listing->count; i++) {
        enum entry_role role = choice->listing->entries[i].role;
        if (role == ROLE_TEMPORARY)
            choice->use = MARKERS_EVERYWHERE;
        else if (role == ROLE_SUCCESS && choice->use == MARKERS_NOWHERE)
            choice->use = MARKERS_IN_FOLDERS;
    }
}

bool choice_is_unfinished(const struct choice *choice, const struct entry *entry)
{
    if (entry->marker || entry->role == ROLE_NONE)
        return false;
    return choice->use == MARKERS_EVERYWHERE ||
           (choice->use == MARKERS_IN_FOLDERS && strchr(entry->file.name, '/'));
}

const char *choice_tag(char tag[FOLDER_TAG_SIZE], struct text folder)
{
    (void)snprintf(tag, FOLDER_TAG_SIZE, " %016" PRIx64, digest_of(folder).low);
    return tag;
}

static struct text folder_of(const struct entry *entry)
{
    return (struct text){entry->file.name, listing_folder_size(entry)};
}

void choice_note_unfinished(struct choice *choice, const struct entry *entry)
{
    if (choice->waiting[0])
        return;
    struct text folder = folder_of(entry);
    (void)snprintf(choice->waiting, sizeof(choice->waiting),
                   "the folder%s%s is unfinished: its writer has not written _SUCCESS yet",
                   folder.size ? " " : "", folder.size ? QUOTED(folder) : "");
}

static int compare_files(const void *a, const void *b)
{
    return name_compare_naturally(((const struct source_file *)a)->name,
                                  ((const struct source_file *)b)->name);
}

void choice_take(struct choice *choice, const struct entry *entries, size_t count, bool only_first)
{
    struct source_file *files = (struct source_file *)choice->files.data + choice->plan.count;
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        if (entries[i].role != ROLE_DATA)
            continue;
        files[taken++] = entries[i].file;
        choice->marked &= entries[i].marker != NULL;
        choice->some_marked |= entries[i].marker != NULL;
        choice->outran_marker |=
            entries[i].marker && entries[i].file.modified_at > entries[i].marker->file.modified_at;
    }
    qsort(files, taken, sizeof(*files), compare_files);
    choice->plan.count += only_first && taken ? 1 : taken;
}

static bool has_role(const struct listing *listing, enum entry_role role, bool in_folder)
{
    for (size_t i = 0; i < listing->count; i++) {
        const struct entry *entry = &listing->entries[i];
        if (entry->role == role && (!in_folder || strchr(entry->file.name, '/')))
            return true;
    }
    return false;
}

static void choose_all(struct choice *choice, bool only_first)
{
    const struct listing *listing = choice->listing;
    /* A job that has no file to show yet may be writing what `match` leaves out. */
    bool data_decides = choice->options->match && has_role(listing, ROLE_DATA, false);
    for (size_t i = 0; i < listing->count; i++) {
        const struct entry *entry = &listing->entries[i];
        if (choice_is_unfinished(choice, entry) && (entry->role == ROLE_DATA || !data_decides)) {
            choice_note_unfinished(choice, entry);
            return;
        }
    }
    if (choice_has_all_parts(choice, listing->entries, listing->count, ""))
        choice_take(choice, listing->entries, listing->count, only_first);
}

static bool is_newer(const struct entry *entry, const struct entry *other)
{
    if (!other)
        return true;
    if (entry->file.modified_at != other->file.modified_at)
        return entry->file.modified_at > other->file.modified_at;
    return compare_files(&entry->file, &other->file) > 0;
}

/* Something newer than `finished` that a job is writing in the serving file's folder, or NULL. */
static const struct entry *find_rerun(const struct choice *choice, const struct entry *finished)
{
    char tag[FOLDER_TAG_SIZE];
    for (size_t i = 0; i < choice->listing->count; i++) {
        const struct entry *entry = &choice->listing->entries[i];
        if (choice_is_unfinished(choice, entry) && is_newer(entry, finished) &&
            strstr(choice->known_folders, choice_tag(tag, folder_of(entry))))
            return entry;
    }
    return NULL;
}

static void choose_newest_file(struct choice *choice)
{
    const struct entry *finished = NULL;
    const struct entry *unfinished = NULL;
    for (size_t i = 0; i < choice->listing->count; i++) {
        const struct entry *entry = &choice->listing->entries[i];
        const struct entry **newest = choice_is_unfinished(choice, entry) ? &unfinished : &finished;
        if (entry->role == ROLE_DATA && is_newer(entry, *newest))
            *newest = entry;
    }
    /* To pass over that one would go back to an older file. */
    const struct entry *rerun = find_rerun(choice, finished);
    if (rerun || (unfinished && is_newer(unfinished, finished)))
        choice_note_unfinished(choice, rerun ?: unfinished);
    if (rerun || !finished)
        return;
    choice_take(choice, finished, 1, false);
    char tag[FOLDER_TAG_SIZE];
    if (finished->marker)
        buffer_append_string(&choice->folder_tags, choice_tag(tag, folder_of(finished)));
}

static bool choose(struct choice *choice, struct error *err)
{
    const struct source_options *options = choice->options;
    const struct dated_folders *dated = &options->dated;
    bool is_flat = !has_role(choice->listing, ROLE_DATA, true);
    if (options->select == SELECT_ALL)
        choose_all(choice, false);
    else if (options->select == SELECT_NEWEST_FILE)
        choose_newest_file(choice);
    else if (options->select == SELECT_DATED_FOLDERS && is_flat && !dated->folders.count &&
             !dated->child_folder)
        choose_all(choice, dated->sample);
    else
        return choice_of_folders(choice, err);
    return true;
}

static bool explain_nothing(const struct choice *choice, const char *some_data, struct error *err)
{
    const struct source_options *options = choice->options;
    if (!some_data)
        return error_set(err, ERROR_SOURCE_MISSING,
                         "it holds no data files (names that start with _ or . are not data)");
    if (!has_role(choice->listing, ROLE_DATA, false))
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

static bool choose_among_many(struct choice *choice, struct listing *listing, struct error *err)
{
    const char *some_data = NULL;
    for (size_t i = 0; i < listing->count && !some_data; i++) {
        if (listing->entries[i].role == ROLE_DATA)
            some_data = listing->entries[i].file.name;
    }
    if (!match_filter(choice->options->match, listing, err) ||
        !scratch_reserve(&choice->files, (listing->count + 1) * sizeof(struct source_file), err))
        return false;
    choice->plan.files = (const struct source_file *)choice->files.data;
    choice->marked = true;
    if (!choose(choice, err))
        return false;
    return choice->plan.count > 0 || choice->waiting[0] || explain_nothing(choice, some_data, err);
}

static bool write_mark(struct choice *choice, struct error *err)
{
    struct digest digest = {0};
    for (size_t i = 0; i < choice->plan.count; i++) {
        digest = digest_chain(digest, digest_of(text_of(choice->plan.files[i].name)));
        digest = digest_chain(digest, digest_of(text_of(choice->plan.files[i].stamp)));
    }
    enum marker_use use = choice->some_marked ? MARKERS_IN_FOLDERS : MARKERS_NOWHERE;
    char hex[DIGEST_HEX_SIZE];
    buffer_printf(&choice->mark, MARK_START "%s %d", digest_hex(hex, digest),
                  choice->marked ? MARKERS_EVERYWHERE : use);
    buffer_append_text(&choice->mark, buffer_text(&choice->folder_tags));
    return (!choice->folder_tags.failed && buffer_string(&choice->mark)) || error_no_memory(err);
}

bool choice_make(struct choice *choice, const struct source_options *options,
                 struct listing *listing, const char *known_cursor, struct error *err)
{
    choice->options = options;
    choice->listing = listing;
    if (listing->lone) {
        choice->plan = (struct source_plan){.files = &listing->entries->file, .count = 1};
    } else {
        find_marker_use(choice, known_cursor);
        if (!choose_among_many(choice, listing, err))
            return false;
    }
    return write_mark(choice, err);
}

void choice_free(struct choice *choice)
{
    buffer_free(&choice->mark);
    buffer_free(&choice->folder_tags);
    scratch_free(&choice->files);
}
