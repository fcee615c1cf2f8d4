/* The life of a table's versions, and the questions that clients ask of them. */
#include <stdlib.h>

#include "daemon/versions/private.h"
#include "proto/timestamp.h"

enum {
    DROP_REMEMBERED_MS = 60 * 1000,
    CLOCK_SKEW_MS = 60 * 1000,     /* how far ahead a client's "now" may be */
    ASK_PERIOD_MS = 5 * 60 * 1000, /* a version in steady use causes one write in each */
    ASK_DELAY_MS = 5000,           /* so that one write covers the asks for many versions */
};

bool change_begin(struct versions *versions, struct error *err)
{
    lock_take(&versions->changing);
    lock_take(&versions->lock);
    if (!versions->is_closed)
        return true;
    change_end(versions);
    return error_set(err, ERROR_TABLE_NOT_FOUND, "the table %s has been removed",
                     QUOTED(text_of(versions->name)));
}

void change_end(struct versions *versions)
{
    lock_release(&versions->lock);
    lock_release(&versions->changing);
}

struct clock_reading read_clock(struct versions *versions)
{
    struct clock_reading time = clock_read(&versions->repository->state->clock);
    int64_t step = time.set_back - versions->set_back;
    if (step) {
        versions->set_back = time.set_back;
        versions->pinned_over_since = moment_set_back(versions->pinned_over_since, time.now, step);
        history_set_back(&versions->history, time, step);
        if (versions->history.is_changed_throughout)
            disk_save_soon(versions);
    }
    return time;
}

void info_open(struct versions *versions, struct version_info *info, struct version *version)
{
    version_hold(version);
    info_close(info);
    info->open = version;
    LIST_INSERT_HEAD(&versions->open, info, open_link);
}

/* The last release of a version frees little, since the table still holds its layers. */
void info_close(struct version_info *info)
{
    if (!info->open)
        return;
    LIST_REMOVE(info, open_link);
    version_release_now(info->open);
    info->open = NULL;
}

void release_version(struct versions *versions, struct version *version)
{
    version_release_now(version);
    layers_close_unused(versions);
}

struct versions *versions_open(struct repository *repository, struct table_settings *settings,
                               struct error *err)
{
    size_t name_size = strlen(settings->name) + 1;
    struct versions *versions = allocate(sizeof *versions + name_size, err);
    if (!versions)
        return NULL;
    const struct state_dir *state = repository->state;
    *versions = (struct versions){
        .repository = repository,
        .folder = state->path ? state_dir_folder(state, settings->name) : NULL,
        .folder_fault = state->path ? &versions->disk_error : &state->fault,
        .save_job = {.run = disk_run_job, .writes_to_disk = true},
        .merge_job = {.run = merge_run_job, .writes_to_disk = true},
        .settings = table_settings_hold(settings),
        .changed = PTHREAD_COND_INITIALIZER,
        .save_at = NEVER,
        .relocate_at = NEVER,
    };
    memcpy(versions->name, settings->name, name_size);
    lock_init(&versions->changing);
    lock_init(&versions->lock);
    bool is_open = versions->folder || !state->path || error_no_memory(err);
    if (is_open && change_begin(versions, err)) {
        is_open = restore_history(versions, err);
        change_end(versions);
    }
    if (is_open)
        return versions;
    versions_free(versions);
    return NULL;
}

void versions_configure(struct versions *versions, struct table_settings *settings)
{
    struct repository *repository = versions->repository;
    lock_take(&versions->lock);
    struct table_settings *former = versions->settings;
    bool had_started = versions->has_started;
    versions->settings = table_settings_hold(settings);
    versions->has_started = true;
    if (former->residence != settings->residence || !former->publish != !settings->publish)
        disk_tell_soon(versions);
    lock_release(&versions->lock);
    table_settings_release(former);
    if (had_started)
        return;
    lock_take(&repository->lock);
    LIST_INSERT_HEAD(&repository->tables, versions, link);
    repository->table_count++;
    lock_release(&repository->lock);
    scheduler_add(repository->scheduler, &versions->save_job);
    scheduler_add(repository->scheduler, &versions->merge_job);
}

void versions_listen(struct versions *versions, struct versions_listener *listener)
{
    lock_take(&versions->lock);
    listener->next = versions->listeners;
    versions->listeners = listener;
    lock_release(&versions->lock);
}

void versions_stop(struct versions *versions)
{
    lock_take(&versions->lock);
    versions->is_stopping = true;
    versions->packing.cancelled = true;
    versions->compaction.cancelled = true;
    lock_release(&versions->lock);
}

void versions_close(struct versions *versions, bool leaves_service)
{
    struct repository *repository = versions->repository;
    versions_stop(versions);
    scheduler_remove(repository->scheduler, &versions->merge_job);
    scheduler_remove(repository->scheduler, &versions->save_job);
    lock_take(&repository->lock);
    LIST_REMOVE(versions, link);
    repository->table_count--;
    lock_release(&repository->lock);
    if (!change_begin(versions, &(struct error){0}))
        return;
    if (leaves_service && history_current(&versions->history)) {
        history_end(&versions->history, read_clock(versions).now);
        disk_set_behind(versions, true);
    }
    damage_audit(versions);
    damage_act(versions);
    disk_save_all(versions);
    layers_remove_unlisted(versions, &(struct error){0});
    versions->is_closed = true;
    change_end(versions);
}

void versions_free(struct versions *versions)
{
    for (size_t i = 0; i < versions->history.count; i++)
        version_release_now(versions->history.infos[i]->open);
    history_free(&versions->history);
    version_release_now(versions->serving);
    layers_free(versions);
    table_settings_release(versions->settings);
    free(versions->folder);
    free(versions);
}

struct version *versions_serving(const struct versions *versions)
{
    return versions->serving;
}

bool refuse_gone_version(struct text id, struct error *err)
{
    return error_set(err, ERROR_VERSION_GONE,
                     "version %s is not kept; the table's versions route lists those that are",
                     QUOTED(id));
}

/* The ledger gets the moment too, so that a version in use is also spared after a restart. */
static struct version *open_for_client(struct versions *versions, struct version_info *info,
                                       struct error *err)
{
    int64_t before = info->asked_at;
    info->asked_at = read_clock(versions).trusted;
    history_note_change(&versions->history, info);
    versions->ledger_is_due = true;
    if (before / ASK_PERIOD_MS != info->asked_at / ASK_PERIOD_MS)
        disk_schedule(versions, monotonic_ms() + ASK_DELAY_MS);
    return open_kept_version(versions, info->id, err);
}

static bool was_just_dropped(const struct versions *versions, struct text id)
{
    for (size_t i = 0; i < REMEMBERED_DROPS && i < versions->drop_count; i++)
        if (text_is(id, versions->drops[i].id) &&
            monotonic_ms() - versions->drops[i].at < DROP_REMEMBERED_MS)
            return true;
    return false;
}

struct version *versions_find(struct versions *versions, struct text id, bool *is_unknown,
                              struct error *err)
{
    struct version *version = NULL;
    *is_unknown = false;
    lock_take(&versions->lock);
    struct version_info *info = history_find(&versions->history, id);
    if (info && info->incoming) {
        error_format(err, ERROR_TABLE_NOT_READY, "version %s is about to serve", info->id);
    } else if (info_is_available(info) || (info && info->foreign)) {
        version = open_for_client(versions, info, err);
    } else {
        *is_unknown = !was_just_dropped(versions, id);
        refuse_gone_version(id, err);
    }
    lock_release(&versions->lock);
    return version;
}

static void explain_uncovered(const struct versions *versions, int64_t moment, int64_t now,
                              struct error *err)
{
    const struct history *history = &versions->history;
    char asked[TIMESTAMP_SIZE];
    char start[TIMESTAMP_SIZE];
    timestamp_format(asked, moment);
    if (history->length && moment < history->timeline[0].from)
        error_format(err, ERROR_VERSION_GONE, "%s is before the history, which starts at %s", asked,
                     timestamp_format(start, history->timeline[0].from));
    else if (!versions->current)
        error_format(err, ERROR_TABLE_NOT_READY, "the table %s has not loaded",
                     QUOTED(text_of(versions->name)));
    else if (moment > now)
        error_format(err, ERROR_VERSION_GONE, "%s is still to come, so no version has served then",
                     asked);
    else
        error_format(err, ERROR_VERSION_GONE,
                     "no version that is kept served at %s: it has been dropped, or the table was "
                     "not being served",
                     asked);
}

struct version *versions_at(struct versions *versions, int64_t moment, struct error *err)
{
    struct version *version = NULL;
    lock_take(&versions->lock);
    struct clock_reading time = read_clock(versions);
    /* A client on this machine means now, even while its clock is doubted for having gone back. */
    if (moment >= time.system - CLOCK_SKEW_MS && moment <= time.system + CLOCK_SKEW_MS)
        moment += time.now - time.system;
    struct version_info *info = history_at(&versions->history, moment);
    if (info_is_available(info) && moment <= time.now + CLOCK_SKEW_MS)
        version = open_for_client(versions, info, err);
    else
        explain_uncovered(versions, moment, time.now, err);
    lock_release(&versions->lock);
    return version;
}

struct version *versions_open_base(struct versions *versions, const char *id, struct error *err)
{
    lock_take(&versions->lock);
    struct version *version = open_kept_version(versions, id, err);
    lock_release(&versions->lock);
    return version;
}

struct version *versions_peek(struct versions *versions, const char *id, struct error *err)
{
    lock_take(&versions->lock);
    struct version *version = peek_kept_version(versions, id, err);
    lock_release(&versions->lock);
    return version;
}

/* An old version needs no note, since the client asks the daemon for it again every minute. */
void versions_note_asked(struct versions *versions, struct text id)
{
    lock_take(&versions->lock);
    struct version *serving = versions->serving;
    if (serving && text_is(id, serving->id))
        version_note_asked(serving);
    lock_release(&versions->lock);
}

uint64_t versions_load_count(struct versions *versions)
{
    lock_take(&versions->lock);
    uint64_t loads = versions->loads;
    lock_release(&versions->lock);
    return loads;
}

bool versions_is_newest(struct versions *versions, const char *id)
{
    lock_take(&versions->lock);
    const struct version_info *newest = versions->history.newest;
    bool is_newest = newest && strcmp(newest->id, id) == 0;
    lock_release(&versions->lock);
    return is_newest;
}

static bool is_blocked(const struct versions *versions)
{
    const struct history *history = &versions->history;
    return history->pin_is_unknown || (history->pinned && !versions->current &&
                                       versions->resume_failed && !history->swapping_at);
}

static void describe_fault(const struct versions *versions, struct error *fault)
{
    const struct history *history = &versions->history;
    const struct version_info *unpinned = history->pinned ? NULL : versions->current;
    if (history->pin_is_unknown && versions->folder)
        error_format(fault, ERROR_DISK,
                     "the table's ledger is damaged, and may have held a pin; unpin to serve the "
                     "source's data, or pin one of the snapshots in %s by its name",
                     versions->folder);
    else if (history->pinned && is_blocked(versions))
        error_format(
            fault, ERROR_DISK,
            "the snapshot of the pinned version %s cannot be served, and the log says why; "
            "pin another version, or unpin",
            history->pinned->id);
    else if (versions->loss.code != ERROR_NONE)
        *fault = versions->loss;
    else if (unpinned && !history->swapping_at &&
             (unpinned != history->newest || versions->outdated))
        error_format(fault, ERROR_DISK,
                     "version %s may not be the latest, whose snapshot is lost; it serves until "
                     "the source gives another",
                     unpinned->id);
    else if (unpinned && versions->unconfirmed && versions->disk_error.code == ERROR_NONE)
        error_format(fault, ERROR_UNCONFIRMED,
                     "version %s serves from its snapshot, and no poll has yet shown that the "
                     "source has nothing newer",
                     unpinned->id);
    else
        *fault = versions->disk_error;
}

void versions_describe(struct versions *versions, struct versions_status *status,
                       struct error *fault)
{
    const struct history *history = &versions->history;
    lock_take(&versions->lock);
    read_clock(versions);
    damage_note(versions);
    const struct version *serving = versions->serving;
    const struct version_info *current = versions->current ?: &(struct version_info){0};
    *status = (struct versions_status){
        .serving = version_hold(versions->serving),
        .bytes = current->bytes,
        .skipped = current->skipped,
        .load_seconds = (double)current->load_microseconds / 1e6,
        .loaded_at = current->loaded_at,
        .source_modified_at = current->source_modified_at,
        .loads = versions->loads,
        .history_bytes = history->inventory.bytes,
        .history_cut_short = retention_is_cut_short(versions),
        .layers = serving ? (unsigned)serving->stack.count : 0,
        .pinned_over_since = versions->pinned_over_since,
        .is_blocked = is_blocked(versions),
    };
    for (size_t i = 0; i < history->length && !status->history_from; i++)
        if (info_is_available(history->timeline[i].version))
            status->history_from = history->timeline[i].from;
    if (history->newest)
        memcpy(status->newest, history->newest->id, sizeof status->newest);
    if (history->pinned)
        memcpy(status->pinned, history->pinned->id, sizeof status->pinned);
    describe_fault(versions, fault);
    lock_release(&versions->lock);
}

bool versions_timeline(struct versions *versions, struct served_period **timeline, size_t *count,
                       struct error *err)
{
    const struct history *history = &versions->history;
    lock_take(&versions->lock);
    read_clock(versions);
    damage_note(versions);
    *count = 0;
    *timeline = calloc(history->length + 1, sizeof **timeline);
    for (size_t i = history->length; *timeline && i-- > 0;) {
        const struct period *period = &history->timeline[i];
        bool continues = period->resumed && i > 0 && period[-1].version == period->version;
        if (continues || !info_is_available(period->version))
            continue;
        struct served_period *served = &(*timeline)[(*count)++];
        memcpy(served->version, period->version->id, sizeof served->version);
        served->served_from = period->from;
        served->rows = period->version->rows;
    }
    lock_release(&versions->lock);
    return *timeline || error_no_memory(err);
}
