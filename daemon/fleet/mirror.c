#include "daemon/fleet/mirror.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/runtime/cancel.h"
#include "daemon/runtime/deadline.h"
#include "daemon/settings/places.h"
#include "proto/timestamp.h"
#include "proto/utf8.h"

enum {
    /* How often an idle publisher looks whether its place is still as it left it. */
    FOLDER_CHECK_MS = 2000,
    S3_CHECK_MS = 60 * 1000,
    LISTING_INTERVAL_MS = 15 * 60 * 1000,
    SHORT_LISTING = 1000, /* so many files are one page of S3's, and are listed for each change */
    MERGE_PATIENCE_MS = 30 * 1000,
    MISS_PAUSE_MS = 250,
    MOST_MISSES = 10,
    VERSIONS_FOR_A_MS_OF_REST = 50,
    LONGEST_DESCRIPTION = 400,
};

struct mirror *mirror_open(struct table_settings *settings, struct versions *versions,
                           struct error *err)
{
    struct source_options options = places_publish_options(settings);
    struct place *place = place_open(&options, err);
    struct mirror *mirror = place ? allocate(sizeof *mirror, err) : NULL;
    if (!mirror) {
        place_close(place);
        table_settings_release(settings);
        return NULL;
    }
    *mirror = (struct mirror){.settings = settings,
                              .index = {.place = place, .versions = versions},
                              .writer = (uint64_t)monotonic_ns(),
                              .served_from = NEVER,
                              .waiting_since = NEVER};
    return mirror;
}

void mirror_close(struct mirror *mirror)
{
    if (!mirror)
        return;
    place_index_clear(&mirror->index);
    place_close(mirror->index.place);
    table_settings_release(mirror->settings);
    free(mirror);
}

static bool is_folder(const struct mirror *mirror)
{
    return mirror->settings->publish[0] == '/';
}

/* Gives STORED_WHOLE if there are bytes to judge. */
static enum stored read_file(struct mirror *mirror, const char *name, struct buffer *bytes,
                             struct place_tag *tag, struct error *err)
{
    if (place_read(mirror->index.place, name, bytes, tag, err))
        return STORED_WHOLE;
    return err->code == ERROR_SOURCE_MISSING ? STORED_ABSENT : STORED_UNREADABLE;
}

static bool write_claim(struct mirror *mirror, struct digest id, const struct place_tag *tag,
                        struct error *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    struct buffer description = {0};
    struct buffer bytes = {0};
    buffer_printf(&description, "the table %s on the host %s, whose files are in %s",
                  QUOTED(text_of(mirror->settings->name)), QUOTED(text_of(host)),
                  versions_folder(mirror->index.versions, err) ?: "");
    bool ok = (!description.failed || error_no_memory(err)) &&
              claim_encode(&(struct claim){id, buffer_text(&description)}, &bytes, err) &&
              place_write(mirror->index.place, CLAIM_NAME, buffer_text(&bytes), tag, err);
    buffer_free(&description);
    buffer_free(&bytes);
    return ok;
}

static void refuse_second_publisher(const char *url, struct text first, struct error *err)
{
    first.size = first.size < LONGEST_DESCRIPTION ? first.size : LONGEST_DESCRIPTION;
    error_format(err, ERROR_CONFLICT,
                 "%s already has a publisher: %.*s; choose another place or, if that one is gone "
                 "for good, delete %s" CLAIM_NAME " to take over",
                 url, (int)utf8_valid_prefix(first), first.data, url);
}

/* STORED_WHOLE only if the claim is this publisher's. */
static enum stored read_claim(struct mirror *mirror, struct digest id, struct place_tag *tag,
                              struct error *err)
{
    const char *url = mirror->settings->publish;
    struct buffer bytes = {0};
    struct claim claim;
    *tag = (struct place_tag){0};
    enum stored verdict = read_file(mirror, CLAIM_NAME, &bytes, tag, err);
    if (verdict == STORED_WHOLE)
        verdict = claim_decode(buffer_text(&bytes), url, &claim, err);
    if (verdict == STORED_WHOLE && !digest_equal(claim.publisher, id)) {
        refuse_second_publisher(url, claim.description, err);
        mirror->has_claim = false;
        verdict = STORED_UNREADABLE;
    }
    buffer_free(&bytes);
    return verdict;
}

/* The claim is read back, for a store that ignores conditions. */
static bool take_claim(struct mirror *mirror, struct digest id, struct error *err)
{
    struct place_tag tag;
    enum stored verdict = read_claim(mirror, id, &tag, err);
    if (verdict == STORED_ABSENT || (verdict == STORED_DAMAGED && mirror->has_claim)) {
        if (!write_claim(mirror, id, &tag, err) && err->code != ERROR_CONFLICT)
            return false;
        mirror->has_written = false;
        mirror->listed_at = 0;
        verdict = read_claim(mirror, id, &tag, err);
    }
    if (verdict == STORED_DAMAGED)
        error_format(err, err->code, "%s; if no other table publishes there, delete it",
                     err->message);
    mirror->has_claim |= verdict == STORED_WHOLE;
    return verdict == STORED_WHOLE;
}

/* An upload may have taken hours, in which another publisher may have taken over. */
static bool still_has_claim(struct mirror *mirror, struct digest id, struct error *err)
{
    return read_claim(mirror, id, &(struct place_tag){0}, err) == STORED_WHOLE;
}

/* Leaves zeros in `found` if there is no manifest, or a damaged one. */
static bool read_manifest(struct mirror *mirror, struct manifest *found, struct place_tag *tag,
                          struct error *err)
{
    const char *url = mirror->settings->publish;
    struct buffer bytes = {0};
    enum stored verdict = read_file(mirror, MANIFEST_NAME, &bytes, tag, err);
    if (verdict == STORED_WHOLE)
        verdict = manifest_decode(buffer_text(&bytes), url, found, err);
    buffer_free(&bytes);
    if (verdict != STORED_WHOLE)
        *found = (struct manifest){0};
    if (mirror->has_written && found->writer != mirror->writer &&
        found->sequence > mirror->sequence)
        return error_set(err, ERROR_CONFLICT,
                         "%s has a second publisher, which runs on a copy of this state directory; "
                         "stop one of the two, and restart the other",
                         url);
    return verdict != STORED_NEWER && verdict != STORED_UNREADABLE;
}

static bool write_manifest(struct mirror *mirror, struct manifest *manifest,
                           const struct place_tag *tag, struct error *err)
{
    /* The sequence follows the clock, so it rises even after the place and the state are lost. */
    manifest->sequence = (uint64_t)later_of((int64_t)mirror->sequence + 1, timestamp_now());
    manifest->writer = mirror->writer;
    struct buffer bytes = {0};
    bool ok = manifest_encode(manifest, &bytes, err) &&
              place_write(mirror->index.place, MANIFEST_NAME, buffer_text(&bytes), tag, err);
    buffer_free(&bytes);
    if (!ok)
        return false;
    mirror->sequence = manifest->sequence;
    mirror->has_written = true;
    return true;
}

/*
 * The version that followers are to serve, or NULL if that has to wait. In a table that changes
 * faster than it is saved, it is the last one that has been saved.
 */
static const struct kept_version *choose_version(struct mirror *mirror,
                                                 const struct kept_versions *kept, int64_t *due)
{
    const struct kept_version *last = kept->served_last;
    if (!last || !kept->serving[0])
        return NULL;
    if (strcmp(last->id, kept->serving) != 0)
        return kept->served_from > mirror->served_from ? last : NULL;
    /* Followers would otherwise download the version twice: as it was built, and once merged. */
    int64_t now = monotonic_ms();
    mirror->waiting_since = kept->merge_is_due ? earlier_of(mirror->waiting_since, now) : NEVER;
    if (!kept->merge_is_due || now - mirror->waiting_since >= MERGE_PATIENCE_MS)
        return last;
    *due = earlier_of(*due, mirror->waiting_since + MERGE_PATIENCE_MS);
    return NULL;
}

/* Listing is slow in a large bucket, so it is done only when it is cheap, overdue or called for. */
static bool refresh_index(struct mirror *mirror, const struct mirror_pass *pass, bool is_as_left,
                          bool changes, struct error *err)
{
    int64_t now = monotonic_ms();
    bool distrusts = !is_as_left || !mirror->listed_at;
    bool is_cheap = mirror->index.count <= SHORT_LISTING && (changes || is_folder(mirror));
    if (!distrusts && !pass->is_check && !is_cheap && now - mirror->listed_at < LISTING_INTERVAL_MS)
        return true;
    bool ok = place_index_refresh(&mirror->index, distrusts, err);
    mirror->listed_at = ok ? now : 0;
    return ok;
}

/* Steps 2 and 3 of those in mirror.h. */
static bool publish_serving(struct mirror *mirror, struct mirror_pass *pass,
                            const struct manifest *found, const struct place_tag *tag,
                            struct manifest *wanted, struct error *err)
{
    bool is_rolled_back = found->sequence < mirror->sequence;
    bool is_as_left = found->sequence == mirror->sequence;
    bool changes = is_rolled_back || !manifest_equal(found, wanted);
    uint64_t uploads = mirror->index.uploads;
    if (!refresh_index(mirror, pass, is_as_left, changes, err))
        return false;
    mirror->sequence = is_rolled_back ? mirror->sequence : found->sequence;
    if (!place_index_supply(&mirror->index, &wanted->version, err))
        return false;
    /* After a repair, a new manifest makes the followers that have met the damage try again. */
    if (!changes && uploads == mirror->index.uploads)
        return true;
    if (!still_has_claim(mirror, pass->record.id, err) || !write_manifest(mirror, wanted, tag, err))
        return false;
    log_event(LEVEL_INFO, mirror->settings->name, "published version %s to %s", wanted->version.id,
              mirror->settings->publish);
    return true;
}

/* Step 4. */
static bool sweep(struct mirror *mirror, struct mirror_pass *pass, const struct kept_versions *kept,
                  struct error *err)
{
    bool erases = pass->record.swept_at != pass->record.erased_at;
    int64_t grace_ms = erases ? 0 : mirror->settings->publish_grace_ms;
    int64_t due = place_index_mark(&mirror->index, kept, grace_ms);
    if (due <= monotonic_ms()) {
        if (!still_has_claim(mirror, pass->record.id, err) ||
            !place_index_sweep(&mirror->index, (struct chore){pass->interrupted, monotonic_ms()},
                               err))
            return false;
        due = place_index_mark(&mirror->index, kept, grace_ms);
    }
    pass->has_erased = erases && due == NEVER;
    pass->due = earlier_of(pass->due, due);
    return true;
}

/* Step 5, newest first. A version that cannot be read here does not hold up the others. */
static bool supply_others(struct mirror *mirror, const struct mirror_pass *pass,
                          const struct kept_versions *kept, struct error *err)
{
    bool ok = true;
    struct chore chore = {pass->interrupted, monotonic_ms()};
    for (size_t i = kept->count; i-- > 0 && !chore_is_to_yield(chore);) {
        struct error cause;
        if ((check_cancelled(pass->cancelled, &cause) &&
             place_index_supply(&mirror->index, &kept->versions[i], &cause)) ||
            cause.code == ERROR_VERSION_GONE)
            continue;
        *err = cause;
        ok = false;
        if (cause.code != ERROR_DISK)
            break;
    }
    return ok;
}

/* A layer that has gone since the versions were listed was merged or dropped, which is no fault. */
static bool may_try_again(struct mirror *mirror, struct mirror_pass *pass, const struct error *err)
{
    pass->due = monotonic_ms() + MISS_PAUSE_MS;
    return err->code == ERROR_VERSION_GONE && ++mirror->misses <= MOST_MISSES;
}

static bool run_steps(struct mirror *mirror, struct mirror_pass *pass,
                      const struct kept_versions *kept, struct error *err)
{
    struct manifest found;
    struct place_tag tag = {0};
    if (!take_claim(mirror, pass->record.id, err) || !read_manifest(mirror, &found, &tag, err))
        return false;
    pass->tell_published(pass, found.version.id);
    const struct kept_version *version = choose_version(mirror, kept, &pass->due);
    if (!version)
        return true;
    struct manifest wanted = {.erased_at = later_of(found.erased_at, pass->record.erased_at),
                              .version = *version};
    wanted.is_pinned = strcmp(wanted.version.id, kept->pinned) == 0;
    if (!publish_serving(mirror, pass, &found, &tag, &wanted, err))
        return may_try_again(mirror, pass, err);
    mirror->misses = 0;
    mirror->served_from = kept->served_from;
    pass->tell_published(pass, wanted.version.id);

    /* If deleting is not allowed, old versions are still published. */
    struct error cause;
    bool has_swept = sweep(mirror, pass, kept, err);
    if (!has_swept && err->code != ERROR_SOURCE_FORBIDDEN)
        return false;
    return supply_others(mirror, pass, kept, has_swept ? err : &cause) && has_swept;
}

bool mirror_run(struct mirror *mirror, struct mirror_pass *pass, struct error *err)
{
    struct place *place = mirror->index.place;
    struct kept_versions kept;
    if (!versions_list(mirror->index.versions, &kept, err))
        return false;
    pass->due = NEVER;
    struct fetch fetch = {.cancelled = pass->cancelled, .urgent = pass->is_check};
    bool ok = place_begin(place, &fetch, err) && run_steps(mirror, pass, &kept, err);
    place_end(place);
    /* A pass visits every version, so with a long history passes are further apart. */
    int64_t now = monotonic_ms();
    int64_t count = (int64_t)kept.count;
    int64_t interval = is_folder(mirror) ? FOLDER_CHECK_MS : S3_CHECK_MS;
    pass->due = earlier_of(pass->due, now + later_of(interval, count));
    mirror->rested_at = now + count / VERSIONS_FOR_A_MS_OF_REST;
    kept_versions_free(&kept);
    return ok;
}
