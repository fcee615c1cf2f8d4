/*
 * A marker says that its files are complete, so while it stays the same none of them may go. The
 * mark remembers them in a tally for each marker: " =MARKER:FILES:OLDER:NAMES", all in hex.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/choice.h"

enum {
    KEY_SIZE = 20,
    /* A file this much newer than its marker shows a writer that no longer renews the marker. */
    ABANDONED_AFTER_MS = 60 * 60 * 1000,
};

struct tally {
    uint64_t files;
    uint64_t older; /* those that are not newer than the marker */
    uint64_t names; /* a digest */
    bool is_abandoned;
};

static struct tally count_files(const struct entry *marker, const struct entry *first,
                                const struct entry *end)
{
    struct tally tally = {0};
    for (const struct entry *entry = first; entry < end; entry++) {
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

/* It covers the settings that narrow the files, since other settings count other files. */
static void write_key(char key[KEY_SIZE], const struct choice *choice, const struct entry *marker,
                      const char *folder)
{
    const char *parts[] = {marker->file.name, marker->file.stamp, folder,
                           choice->options->match ?: "", choice->options->dated.child_folder ?: ""};
    struct digest digest = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        digest = digest_chain(digest, digest_of(text_of(parts[i])));
    (void)snprintf(key, KEY_SIZE, " =%016" PRIx64 ":", digest.low);
}

static struct tally recall_tally(struct choice *choice, const char *key)
{
    struct tally tally = {0};
    const char *found = strstr(choice->known_tally, key) ?: strstr(choice->known_folders, key);
    if (!found)
        return tally;
    choice->known_tally = found;
    char *at = (char *)found + strlen(key) - 1;
    uint64_t *fields[] = {&tally.files, &tally.older, &tally.names};
    for (size_t i = 0; i < COUNT_OF(fields) && *at == ':'; i++)
        *fields[i] = strtoull(at + 1, &at, 16);
    return tally;
}

static bool check_marker(struct choice *choice, const struct entry *marker, struct tally now,
                         const char *folder)
{
    char key[KEY_SIZE];
    write_key(key, choice, marker, folder);
    struct tally known = recall_tally(choice, key);
    /* New files do not make up for lost ones, but a file that was only rewritten is not lost. */
    if (now.files < known.files || (now.older < known.older && now.names != known.names)) {
        (void)snprintf(choice->waiting, sizeof(choice->waiting),
                       "files are missing since %s was written; put them back, or write it again "
                       "if they were deleted on purpose",
                       QUOTED(text_of(marker->file.name)));
        return false;
    }
    if (now.files > 0 && !now.is_abandoned)
        buffer_printf(&choice->folder_tags, "%s%" PRIx64 ":%" PRIx64 ":%" PRIx64, key, now.files,
                      now.older, now.names);
    return true;
}

bool choice_has_all_parts(struct choice *choice, const struct entry *entries, size_t count,
                          const char *folder)
{
    const struct entry *all = choice->listing->entries;
    const struct entry *end = entries + count;
    const struct entry *above = NULL;
    for (const struct entry *entry = entries; entry < end; entry++) {
        const struct entry *marker = entry->marker;
        if (marker == entry) {
            struct entry_range range =
                listing_around(choice->listing, marker, listing_folder_size(marker));
            if (!check_marker(choice, marker,
                              count_files(marker, all + range.first, all + range.end), folder))
                return false;
        } else if (marker && (marker < entries || marker >= end)) {
            above = marker;
        }
    }
    return !above || check_marker(choice, above, count_files(above, entries, end), folder);
}
