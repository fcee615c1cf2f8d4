#include "daemon/state/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/runtime/deadline.h"
#include "daemon/state/definitions.h"
#include "daemon/state/survey.h"
#include "proto/timestamp.h"

#define LEDGER "ledger"
#define PREVIOUS_LEDGER "ledger.previous"
#define OUTDATED "outdated"
#define ORPHAN_LIFETIME_MS ((int64_t)14 * 24 * 60 * 60 * 1000)

/* A version is named by its place in the list, from 1; 0 is none. */
static void put_reference(struct buffer *out, const struct version_info *info)
{
    pack_number(out, info ? info->index + 1 : 0);
}

static struct version_info *take_reference(struct unpacker *fields, const struct history *history)
{
    uint64_t place = unpack_number(fields);
    fields->overrun |= place > history->count;
    return place && place <= history->count ? history->infos[place - 1] : NULL;
}

static int64_t take_moment(struct unpacker *fields)
{
    return (int64_t)unpack_number(fields);
}

static void put_version(struct buffer *out, const struct version_info *info)
{
    pack_text(out, text_of(info->id));
    pack_digest(out, info->binding);
    pack_number(out, info->kind);
    pack_number(out, info->rows);
    pack_number(out, info->bytes);
    pack_number(out, info->skipped.without_key);
    pack_number(out, info->skipped.bad);
    pack_number(out, info->skipped.duplicates);
    pack_number(out, info->load_microseconds);
    pack_number(out, (uint64_t)info->loaded_at);
    pack_number(out, (uint64_t)info->source_modified_at);
    pack_number(out, (uint64_t)info->left_at);
    pack_number(out, (uint64_t)info->asked_at);
    pack_digest(out, info->lineage);
    pack_number(out, info->skipped.not_data);
}

/* Here and below, false means no memory, and `overrun` fields that make no sense. */
static bool take_version(struct unpacker *fields, struct history *history)
{
    struct text id = unpack_text(fields);
    if (id.size != VERSION_ID_SIZE - 1 || memchr(id.data, '/', id.size) ||
        history_find(history, id)) {
        fields->overrun = true;
        return true;
    }
    struct version_info *info = history_add(history, id.data);
    if (!info)
        return false;
    info->binding = unpack_digest(fields);
    info->kind = unpack_number(fields);
    info->rows = unpack_number(fields);
    info->bytes = unpack_number(fields);
    info->skipped.without_key = unpack_number(fields);
    info->skipped.bad = unpack_number(fields);
    info->skipped.duplicates = unpack_number(fields);
    info->load_microseconds = unpack_number(fields);
    info->loaded_at = take_moment(fields);
    info->source_modified_at = take_moment(fields);
    info->left_at = take_moment(fields);
    info->asked_at = take_moment(fields);
    if (fields->format > 1)
        info->lineage = unpack_digest(fields);
    if (fields->format > 2)
        info->skipped.not_data = unpack_number(fields);
    return true;
}

static bool take_timeline(struct unpacker *fields, struct history *history)
{
    uint64_t length = unpack_number(fields);
    fields->overrun |= length > fields->rest.size;
    if (!fields->overrun && length && !history_reserve(history, length))
        return false;
    while (history->length < length && !fields->overrun) {
        struct period *period = &history->timeline[history->length++];
        period->version = take_reference(fields, history);
        period->from = take_moment(fields);
        period->until = take_moment(fields);
        period->resumed = fields->format > 1 && unpack_number(fields);
        fields->overrun |= !period->version;
    }
    return true;
}

void ledger_encode(const struct history *history, struct buffer *encoded)
{
    checksummed_begin(encoded, LEDGER_FILE);
    pack_number(encoded, (uint64_t)(history->swapping_at ?: timestamp_now()));
    pack_number(encoded, history->swapping_at != 0);
    pack_number(encoded, history->count);
    for (size_t i = 0; i < history->count; i++)
        put_version(encoded, history->infos[i]);
    pack_number(encoded, history->length);
    for (size_t i = 0; i < history->length; i++) {
        put_reference(encoded, history->timeline[i].version);
        pack_number(encoded, (uint64_t)history->timeline[i].from);
        pack_number(encoded, (uint64_t)history->timeline[i].until);
        pack_number(encoded, history->timeline[i].resumed);
    }
    put_reference(encoded, history->newest);
    put_reference(encoded, history->pinned ?: history->dormant_pin);
    pack_text(encoded, text_of(history->cursor ? history->cursor : ""));
    pack_text(encoded, buffer_text(&history->files));
    pack_digest(encoded, history->reading);
    pack_number(encoded, history->pin_is_unknown);
    pack_digest(encoded, history->stamps);
    for (size_t i = 0; i < PEAK_MINUTES; i++) {
        if (history->peaks[i].until) {
            pack_number(encoded, (uint64_t)history->peaks[i].until);
            pack_number(encoded, history->peaks[i].rows);
        }
    }
}

static bool decode(struct unpacker *fields, struct history *history, struct ledger_state *state)
{
    state->had_no_heartbeat = fields->format == 1;
    state->written_at = take_moment(fields);
    state->swapping = unpack_number(fields);
    for (uint64_t left = unpack_number(fields); left && !fields->overrun; left--)
        if (!take_version(fields, history))
            return false;
    if (!take_timeline(fields, history))
        return false;
    history->newest = take_reference(fields, history);
    history->pinned = take_reference(fields, history);
    struct text cursor = unpack_text(fields);
    if (cursor.size && !(history->cursor = strndup(cursor.data, cursor.size)))
        return false;
    buffer_append_text(&history->files, unpack_text(fields));
    if (fields->format > 1) {
        history->reading = unpack_digest(fields);
        history->pin_is_unknown = unpack_number(fields);
        if (fields->format > 2)
            history->stamps = unpack_digest(fields);
        while (fields->rest.size && !fields->overrun) {
            int64_t until = take_moment(fields);
            history_note_peak(history, (struct row_peak){until, unpack_number(fields)});
        }
    }
    return !history->files.failed;
}

static enum stored read_file(const char *path, struct history *history, struct ledger_state *state,
                             struct error *err)
{
    struct buffer bytes = {0};
    struct unpacker fields;
    enum stored stored = checksummed_read(path, LEDGER_FILE, &bytes, &fields, err);
    if (stored == STORED_WHOLE && !decode(&fields, history, state)) {
        (void)error_no_memory(err);
        stored = STORED_UNREADABLE;
    }
    if (stored == STORED_WHOLE && fields.overrun)
        stored = stored_damaged(path, err);
    if (stored != STORED_WHOLE)
        history_free(history);
    buffer_free(&bytes);
    return stored;
}

static bool previous_agrees(const char *folder, const struct history *history)
{
    struct history previous = {0};
    struct error ignored;
    bool agrees = read_file(IN_FOLDER(folder, PREVIOUS_LEDGER), &previous,
                            &(struct ledger_state){0}, &ignored) == STORED_WHOLE &&
                  previous.pin_is_unknown == history->pin_is_unknown &&
                  strcmp(previous.pinned ? previous.pinned->id : "",
                         history->pinned ? history->pinned->id : "") == 0;
    history_free(&previous);
    return agrees;
}

static enum stored read_either(const char *folder, struct history *history,
                               struct ledger_state *state, struct error *err)
{
    *state = (struct ledger_state){.outdated = access(IN_FOLDER(folder, OUTDATED), F_OK) == 0};
    enum stored stored = read_file(IN_FOLDER(folder, LEDGER), history, state, err);
    state->is_intact = stored == STORED_WHOLE;
    state->previous_agrees = state->is_intact && previous_agrees(folder, history);
    if (stored != STORED_DAMAGED && stored != STORED_ABSENT)
        return stored;

    struct error second;
    enum stored previous = read_file(IN_FOLDER(folder, PREVIOUS_LEDGER), history, state, &second);
    state->outdated |= previous == STORED_WHOLE;
    if (previous == STORED_ABSENT)
        return stored;
    if (previous != STORED_WHOLE)
        *err = second;
    return previous;
}

/* On a file system without hard links there is no previous ledger, which is safe too. */
static bool replace_ledger(const char *folder, struct text contents, struct ledger_state *state,
                           struct error *err)
{
    const char *path = IN_FOLDER(folder, LEDGER);
    const char *previous = IN_FOLDER(folder, PREVIOUS_LEDGER);
    if (state->is_intact) {
        if (unlink(previous) != 0 && errno != ENOENT)
            return error_set(err, ERROR_DISK, "cannot write %s: %s", previous, strerror(errno));
        (void)!link(path, previous);
    }
    if (!file_replace(path, contents, err))
        return false;
    state->is_intact = true;
    return true;
}

bool ledger_write(const char *folder, struct buffer *encoded, struct ledger_state *state,
                  struct error *err)
{
    bool written = checksummed_end(encoded, err) && directory_create(folder, err) &&
                   replace_ledger(folder, buffer_text(encoded), state, err);
    /* Writing twice brings the pin into the previous ledger too. The first write is what the next
     * start obeys, so the change stands even if the second fails. */
    if (written && !state->previous_agrees)
        state->previous_agrees = replace_ledger(folder, buffer_text(encoded), state, err);
    buffer_free(encoded);
    return written;
}

bool ledger_mark_outdated(const char *folder, bool outdated)
{
    const char *path = IN_FOLDER(folder, OUTDATED);
    if (!outdated)
        return unlink(path) == 0 || errno == ENOENT;
    struct error ignored;
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    close(fd);
    return file_sync_parent(path, &ignored);
}

enum stored ledger_read(const char *folder, struct history *history, struct ledger_state *state,
                        struct error *err)
{
    enum stored stored = read_either(folder, history, state, err);
    if (stored == STORED_UNREADABLE)
        history->pin_is_unknown = !previous_agrees(folder, history);
    if (stored == STORED_NEWER || stored == STORED_UNREADABLE)
        return stored;
    if (!survey_folder(folder, history, timestamp_now(), err))
        return STORED_UNREADABLE;
    if (stored == STORED_WHOLE && !state->is_intact)
        ledger_mark_outdated(folder, true);
    /* A ledger is written before any snapshot, so snapshots alone mean that it was lost. */
    return stored == STORED_ABSENT && history->count ? STORED_DAMAGED : stored;
}

int64_t ledger_served_until(const struct ledger_state *state, int64_t daemon_ran_until)
{
    bool tells_all = !state->swapping && !state->outdated;
    return later_of(state->written_at, tells_all ? daemon_ran_until : 0);
}

/* The ledger goes last: snapshots without one would look like damage. */
static void remove_all(const char *folder)
{
    survey_remove_all(folder);
    unlink(IN_FOLDER(folder, PREVIOUS_LEDGER));
    unlink(IN_FOLDER(folder, LEDGER));
    ledger_mark_outdated(folder, false);
    rmdir(folder);
}

bool ledger_close_orphan(const char *folder, int64_t daemon_ran_until)
{
    struct history history = {0};
    struct ledger_state state;
    struct error ignored;
    bool is_closed = true;
    enum stored stored = ledger_read(folder, &history, &state, &ignored);
    if (stored == STORED_WHOLE && history_current(&history)) {
        struct buffer encoded = {0};
        history_end(&history, ledger_served_until(&state, daemon_ran_until));
        ledger_encode(&history, &encoded);
        is_closed = ledger_write(folder, &encoded, &state, &ignored);
    } else if ((stored == STORED_WHOLE || stored == STORED_ABSENT) && !definition_exists(folder) &&
               state.written_at < timestamp_now() - ORPHAN_LIFETIME_MS) {
        remove_all(folder);
    }
    history_free(&history);
    return is_closed;
}
