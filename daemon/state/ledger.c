#include "daemon/state/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/runtime/deadline.h"
#include "daemon/state/definitions.h"
#include "daemon/state/survey.h"

#define LEDGER "ledger"
#define PREVIOUS_LEDGER "ledger.previous"
#define OUTDATED "outdated"
#define ORPHAN_LIFETIME_MS ((int64_t)14 * 24 * 60 * 60 * 1000)

/* The files are rewritten once their changes outweigh their first record by this much. */
enum { SLACK = 32 << 10, LARGEST_LEDGER = 1 << 30 };

/* One of the two files. */
struct ledger_copy {
    struct history history;
    struct record_head last;
    enum stored stored;
    bool is_cut;
    struct error err;
};

static void read_copy(const char *path, struct ledger_copy *copy)
{
    struct buffer bytes = {0};
    *copy = (struct ledger_copy){0};
    copy->stored = file_read(path, LARGEST_LEDGER, &bytes, &copy->err)
                       ? records_decode(buffer_text(&bytes), path, &copy->history, &copy->last,
                                        &copy->is_cut, &copy->err)
                       : stored_by_errno(path, &copy->err);
    buffer_free(&bytes);
}

static bool has_same_pin(const struct ledger_copy *previous, const struct history *history)
{
    const struct version_info *pinned = previous->history.pinned;
    return previous->stored == STORED_WHOLE &&
           previous->history.pin_is_unknown == history->pin_is_unknown &&
           strcmp(pinned ? pinned->id : "", history->pinned ? history->pinned->id : "") == 0;
}

/* The previous one is ahead if the ledger has lost whole records. */
static struct ledger_copy *choose(struct ledger_copy *ledger, struct ledger_copy *previous)
{
    if (ledger->stored == STORED_WHOLE)
        return previous->stored == STORED_WHOLE && previous->last.serial > ledger->last.serial
                   ? previous
                   : ledger;
    bool is_lost = ledger->stored == STORED_DAMAGED || ledger->stored == STORED_ABSENT;
    return is_lost && previous->stored != STORED_ABSENT ? previous : ledger;
}

static enum stored read_either(const char *folder, struct history *history,
                               struct ledger_state *state, struct error *err)
{
    struct ledger_copy ledger;
    struct ledger_copy previous;
    read_copy(IN_FOLDER(folder, LEDGER), &ledger);
    read_copy(IN_FOLDER(folder, PREVIOUS_LEDGER), &previous);
    struct ledger_copy *chosen = choose(&ledger, &previous);
    bool is_whole = chosen->stored == STORED_WHOLE;
    bool is_intact = is_whole && chosen == &ledger && !ledger.is_cut;
    bool agrees = has_same_pin(&previous, &ledger.history);
    *state = (struct ledger_state){
        .last = chosen->last,
        .outdated = (is_whole && !is_intact) || access(IN_FOLDER(folder, OUTDATED), F_OK) == 0,
        .is_intact = is_intact,
        .previous_agrees =
            is_intact && agrees && !previous.is_cut && previous.last.serial == ledger.last.serial,
    };
    *err = is_whole ? ledger.err : chosen->err;
    if (ledger.stored == STORED_WHOLE && !is_intact)
        stored_damaged(IN_FOLDER(folder, LEDGER), err);
    history_move(history, &chosen->history);
    if (chosen->stored == STORED_UNREADABLE)
        history->pin_is_unknown = !agrees;
    history_free(&ledger.history);
    history_free(&previous.history);
    return chosen->stored;
}

void ledger_encode(struct history *history, struct ledger_state *state, int64_t now,
                   struct buffer *encoded)
{
    if (!state->previous_agrees || history->is_changed_throughout ||
        state->size > 2 * state->first_size + SLACK)
        state->size = 0;
    record_encode(history, !state->size, now, &state->last, encoded);
}

/* Only to a file that is as long as it was left. */
static bool append(const char *path, struct text record, uint64_t size, bool syncs,
                   struct error *err)
{
    int fd = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    bool appended = fd >= 0 && lseek(fd, 0, SEEK_END) == (off_t)size &&
                    file_write_at(fd, record, size, err) && (!syncs || fdatasync(fd) == 0);
    if (fd >= 0)
        close(fd);
    return appended || error_set(err, ERROR_DISK, "cannot append to %s", path);
}

/*
 * The ledger is what the next start obeys, so a change stands even if the previous one misses it.
 * That one is not synced after an append: if it has to stand in, it counts as outdated anyway.
 */
bool ledger_write(const char *folder, struct buffer *encoded, struct ledger_state *state,
                  struct error *err)
{
    const char *path = IN_FOLDER(folder, LEDGER);
    const char *previous = IN_FOLDER(folder, PREVIOUS_LEDGER);
    uint64_t size = state->size;
    bool written = checksummed_end(encoded, err);
    struct text record = buffer_text(encoded);
    written = written && (size ? append(path, record, size, true, err)
                               : directory_create(folder, err) && file_replace(path, record, err));
    if (written)
        state->previous_agrees =
            size ? append(previous, record, size, false, err) : file_replace(previous, record, err);
    state->first_size = size ? state->first_size : record.size;
    state->size = written ? size + record.size : 0;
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
                        int64_t now, struct error *err)
{
    enum stored stored = read_either(folder, history, state, err);
    if (stored == STORED_NEWER || stored == STORED_UNREADABLE)
        return stored;
    if (!survey_folder(folder, history, now, err))
        return STORED_UNREADABLE;
    if (stored == STORED_WHOLE && !state->is_intact)
        ledger_mark_outdated(folder, true);
    /* A ledger is written before any snapshot, so snapshots alone mean that it was lost. */
    return stored == STORED_ABSENT && history->count ? STORED_DAMAGED : stored;
}

int64_t ledger_served_until(const struct ledger_state *state, int64_t daemon_ran_until)
{
    bool tells_all = !state->last.swapping && !state->outdated;
    return later_of(state->last.written_at, tells_all ? daemon_ran_until : 0);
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

bool ledger_close_orphan(const char *folder, int64_t daemon_ran_until, struct clock_reading time)
{
    struct history history = {0};
    struct ledger_state state;
    struct error ignored;
    bool is_closed = true;
    enum stored stored = ledger_read(folder, &history, &state, time.now, &ignored);
    if (stored == STORED_WHOLE && history_current(&history)) {
        struct buffer encoded = {0};
        history_end(&history, ledger_served_until(&state, daemon_ran_until));
        ledger_encode(&history, &state, time.now, &encoded);
        is_closed = ledger_write(folder, &encoded, &state, &ignored);
    } else if ((stored == STORED_WHOLE || stored == STORED_ABSENT) && !definition_exists(folder) &&
               state.last.written_at < time.trusted - ORPHAN_LIFETIME_MS) {
        remove_all(folder);
    }
    history_free(&history);
    return is_closed;
}
