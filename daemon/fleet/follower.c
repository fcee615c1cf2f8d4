#include "daemon/fleet/follower.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/fleet/intake.h"
#include "daemon/runtime/deadline.h"
#include "proto/timestamp.h"

#define CURSOR_START "manifest "

struct follower {
    const struct table_settings *settings;
    struct intake intake;
};

/* What the table's cursor says of the manifest that its newest version came from. */
struct follower_cursor {
    uint64_t sequence;
    int64_t erased_at;
    bool must_erase; /* the layers from after that erasure are here, and the old ones too */
    char pinned[VERSION_ID_SIZE];
    struct place_tag tag;
};

static struct follower_cursor parse_cursor(const char *text)
{
    struct follower_cursor cursor = {0};
    if (!text || !text_starts_with(text_of(text), CURSOR_START))
        return cursor;
    char *rest;
    cursor.sequence = strtoull(text + strlen(CURSOR_START), &rest, 10);
    cursor.erased_at = strtoll(rest, &rest, 10);
    cursor.must_erase = strtol(rest, &rest, 10);
    rest += *rest == ' ';
    struct text pinned = {rest, strcspn(rest, " ")};
    if (version_id_is_valid(pinned))
        memcpy(cursor.pinned, pinned.data, pinned.size);
    rest += pinned.size;
    (void)snprintf(cursor.tag.text, sizeof cursor.tag.text, "%s", rest + (*rest == ' '));
    return cursor;
}

static char *format_cursor(const struct follower_cursor *cursor)
{
    struct buffer text = {0};
    buffer_printf(&text, CURSOR_START "%" PRIu64 " %" PRId64 " %d %s %s", cursor->sequence,
                  cursor->erased_at, cursor->must_erase, cursor->pinned[0] ? cursor->pinned : "-",
                  cursor->tag.text);
    return buffer_detach(&text);
}

struct follower *follower_open(const struct table_settings *settings, struct versions *versions,
                               struct error *err)
{
    struct place *place = place_open(&settings->source, err);
    struct follower *follower = place ? allocate(sizeof *follower, err) : NULL;
    if (follower)
        *follower = (struct follower){
            settings, .intake = {place, versions, .residence = settings->residence}};
    else
        place_close(place);
    return follower;
}

void follower_close(struct follower *follower)
{
    if (!follower)
        return;
    intake_forget(&follower->intake);
    place_close(follower->intake.place);
    free(follower);
}

/* `tag` starts as that of the manifest which need not be read again. */
static enum fetch_result read_manifest(struct follower *follower, struct manifest *manifest,
                                       struct place_tag *tag, struct error *err)
{
    const char *url = follower->settings->follow;
    struct place_tag known = *tag;
    struct buffer bytes = {0};
    enum fetch_result result = FETCH_FAILED;
    if (!place_read(follower->intake.place, MANIFEST_NAME, &bytes, tag, err)) {
        if (err->code == ERROR_SOURCE_MISSING)
            error_format(err, ERROR_SOURCE_MISSING,
                         "nothing is published at %s: it has no " MANIFEST_NAME
                         "; check that `follow` is the publisher's `publish`",
                         url);
    } else if (strcmp(tag->text, known.text) == 0) {
        result = FETCH_UNCHANGED;
    } else if (manifest_decode(buffer_text(&bytes), url, manifest, err) == STORED_WHOLE) {
        result = FETCH_DONE;
    }
    buffer_free(&bytes);
    return result;
}

static bool refuse_older(const struct follower *follower, const struct manifest *manifest,
                         struct error *err)
{
    return error_set(err, ERROR_BAD_DATA,
                     "%s" MANIFEST_NAME " has been put back to an older one, of version %s; a "
                     "running publisher replaces it, or `lookupctl reload --force` takes it",
                     follower->settings->follow, manifest->version.id);
}

static bool take_version(struct follower *follower, const struct build_request *request,
                         const struct kept_version *version, struct built *built, struct error *err)
{
    int64_t began_at = monotonic_ns();
    if (!intake_run(&follower->intake, version, request->progress, &built->stack, err)) {
        built->refused = err->code == ERROR_BAD_DATA || err->code == ERROR_OUT_OF_MEMORY ||
                         err->code == ERROR_DISK;
        return error_wrap(err, "version %s", version->id);
    }
    memcpy(built->id, version->id, sizeof built->id);
    built->fetch.modified_at = version->source_modified_at;
    built->microseconds = (uint64_t)(monotonic_ns() - began_at) / 1000;
    return true;
}

/*
 * An erasure at the publisher takes two polls: the first brings the layers that lack the old
 * values, and the second drops all others. The cursor between them is stored, so a crash loses
 * neither.
 */
static enum fetch_result poll_place(struct follower *follower, const struct build_request *request,
                                    struct follower_poll *poll,
                                    const struct follower_cursor *former, struct built *built,
                                    struct error *err)
{
    const struct fetch *fetch = &request->fetch;
    struct follower_cursor known = parse_cursor(fetch->known_cursor);
    struct follower_cursor cursor = {.tag = known.tag};
    /*
     * Without a tag, the manifest is read again. The second poll of an erasure needs that, unless
     * its manifest has been refused, which shows in a known cursor that is not the former one.
     */
    if (poll->is_forced || (former->must_erase && known.sequence == former->sequence))
        cursor.tag = (struct place_tag){0};
    struct manifest manifest;
    enum fetch_result result = read_manifest(follower, &manifest, &cursor.tag, err);
    if (result != FETCH_DONE)
        return result;
    if (manifest.sequence < former->sequence && fetch->replacing && !poll->is_forced) {
        refuse_older(follower, &manifest, err);
        return FETCH_FAILED;
    }
    cursor.sequence = manifest.sequence;
    cursor.erased_at = later_of(manifest.erased_at, former->erased_at);
    cursor.must_erase = former->sequence && manifest.erased_at > former->erased_at;
    if (manifest.is_pinned)
        memcpy(cursor.pinned, manifest.version.id, sizeof cursor.pinned);
    if (!((built->fetch.cursor = format_cursor(&cursor)) || error_no_memory(err)) ||
        !take_version(follower, request, &manifest.version, built, err))
        return FETCH_FAILED;
    built->fetch.look_again_ms = poll->must_erase = cursor.must_erase;
    memcpy(poll->pinned, cursor.pinned, sizeof poll->pinned);
    return FETCH_DONE;
}

enum fetch_result follower_poll(struct follower *follower, const struct build_request *request,
                                struct follower_poll *poll, struct built *built, struct error *err)
{
    const struct fetch *fetch = &request->fetch;
    struct follower_cursor former = parse_cursor(fetch->former_cursor);
    *built = (struct built){.fetch = *fetch};
    memcpy(poll->pinned, former.pinned, sizeof poll->pinned);
    if (former.must_erase) {
        if (!versions_erase(follower->intake.versions, err))
            return FETCH_FAILED;
        log_event(LEVEL_INFO, follower->settings->name,
                  "its old versions have been erased, as at the publisher");
    }
    enum fetch_result result = FETCH_FAILED;
    if (place_begin(follower->intake.place, fetch, err))
        result = poll_place(follower, request, poll, &former, built, err);
    place_end(follower->intake.place);
    return result;
}

static bool read_version(struct follower *follower, const char *id, struct kept_version *version,
                         struct error *err)
{
    struct buffer bytes = {0};
    bool ok =
        place_read(follower->intake.place, place_name_of_version(id).text, &bytes, NULL, err) &&
        version_decode(buffer_text(&bytes), follower->settings->follow, id, version, err) ==
            STORED_WHOLE;
    if (!ok && err->code == ERROR_SOURCE_MISSING)
        err->code = ERROR_VERSION_GONE;
    buffer_free(&bytes);
    return ok;
}

bool follower_fetch(struct follower *follower, const char *id, const atomic_bool *cancelled,
                    struct error *err)
{
    struct intake intake = {follower->intake.place, follower->intake.versions,
                            follower->settings->residence, .is_for_history = true};
    struct kept_version version;
    struct layer_stack stack = {0};
    bool ok = place_begin(intake.place, &(struct fetch){.cancelled = cancelled}, err) &&
              read_version(follower, id, &version, err) &&
              intake_run(&intake, &version, &(struct build_progress){0}, &stack, err);
    place_end(intake.place);
    intake_forget(&intake);
    return ok && versions_keep(intake.versions, id, &stack, err);
}
