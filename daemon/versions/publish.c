/*
 * Making what was built the newest version, and the swap. The order makes a crash harmless:
 *
 *   1. every check and allocation
 *   2. the ledger names the new version as the newest, and says that a swap is under way
 *   3. the swap, which cannot fail, and its moment in the timeline
 *   4. the ledger again, then the snapshot, both by the save job
 *
 * After 2, a restart that finds no snapshot of the newest version knows that all it has is old.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/control_page.h"
#include "daemon/base/log.h"
#include "daemon/runtime/cancel.h"
#include "daemon/versions/guards.h"
#include "daemon/versions/private.h"
#include "proto/timestamp.h"

void note_pinned_over(struct versions *versions, int64_t now)
{
    const struct history *history = &versions->history;
    bool is_pinned_over = history->pinned && history->newest && history->pinned != history->newest;
    versions->pinned_over_since = is_pinned_over ? versions->pinned_over_since ?: now : 0;
}

struct version *swap_prepare(struct versions *versions, struct version_info *info, bool thorough,
                             struct error *err)
{
    INVARIANT(is_changing(versions));
    if (!history_reserve(&versions->history, 1)) {
        (void)error_no_memory(err);
        return NULL;
    }
    struct version *version = open_kept_version(versions, info->id, err);
    if (!version ||
        layers_make_ready(versions, &version->stack, thorough && info != versions->current))
        return version;
    release_version(versions, version);
    refuse_gone_version(text_of(info->id), err);
    return NULL;
}

/* Waits until the event loops have let go of what served before. */
static void replace_serving(struct versions *versions, struct version_info *info,
                            struct version *version)
{
    struct version_info *former = versions->current;
    versions->current = info;
    control_page_begin_swap(versions->name);
    struct version *replaced = atomic_exchange(&versions->serving, version_hold(version));
    control_page_end_swap(versions->name);
    disk_tell_soon(versions);
    if (!replaced)
        return;
    lock_release(&versions->lock);
    epochs_synchronize(versions->repository->epochs);
    lock_take(&versions->lock);
    if (replaced->asked_at) {
        former->asked_at = read_clock(versions).trusted - (monotonic_ms() - replaced->asked_at);
        history_note_change(&versions->history, former);
    }
    release_version(versions, replaced);
}

void swap_in(struct versions *versions, struct version_info *info, struct version *version)
{
    INVARIANT(is_changing(versions));
    struct version_info *former = versions->current;
    if (former && former != info) {
        versions->unconfirmed = false;
        if (former->saved && former != versions->history.newest)
            info_close(former);
    }
    info_open(versions, info, version);
    info->incoming = false;
    info->rows = version->image->rows;
    history_begin(&versions->history, info, read_clock(versions).now);
    versions->history.swapping_at = 0;
    if (info_is_available(versions->history.newest))
        versions->loss.code = ERROR_NONE;
    replace_serving(versions, info, version);
}

void swap_out(struct versions *versions)
{
    INVARIANT(is_changing(versions));
    history_end(&versions->history, read_clock(versions).now);
    versions->unconfirmed = versions->may_continue = false;
    versions->resume_failed = true;
    disk_save_soon(versions);
    replace_serving(versions, NULL, NULL);
}

/* A version that is saved stays so: its new files are written before anything else changes. */
bool swap_layers(struct versions *versions, struct version_info *info, struct layer_stack *stack,
                 struct error *err)
{
    INVARIANT(is_changing(versions));
    struct version *version = version_create(versions->repository->epochs, info->id, stack, err);
    bool swaps = version && layers_track_stack(versions, &version->stack, err) &&
                 (!info->saved || disk_store(versions, info, &version->stack, err));
    if (swaps) {
        info->bytes = stack_size(&version->stack);
        info_open(versions, info, version);
        if (info == versions->current)
            replace_serving(versions, info, version);
    }
    release_version(versions, version);
    return swaps;
}

void versions_prepare_build(struct versions *versions, struct build_request *request,
                            struct build_base *base, char base_id[VERSION_ID_SIZE])
{
    const struct history *history = &versions->history;
    const struct settings_digests *digests = &request->settings->digests;
    lock_take(&versions->lock);
    /* Only the poll job changes the cursor, so it needs no copy. */
    const struct version_info *newest = history->newest;
    if (newest && info_has_lineage(newest, digests->lineage))
        request->fetch.former_cursor = history->cursor;
    if (newest && !versions->outdated && !request->clean &&
        digest_equal(newest->binding, digests->binding) &&
        digest_equal(history->reading, digests->reading) &&
        (history_is_pinned(history) ? info_is_available(newest) : newest == versions->current)) {
        request->fetch.known_cursor = history->cursor;
        base->is_at_cursor = true;
        base->stamps = history->stamps;
        base->skipped = newest->skipped;
    }
    if (info_is_available(newest) && newest->kind == request->settings->kind && !request->clean) {
        request->base = base;
        memcpy(base_id, newest->id, VERSION_ID_SIZE);
    }
    request->fetch.replacing = versions->current;
    for (size_t i = 0; i < history->count && !request->has_versions; i++)
        request->has_versions = history->infos[i]->kind == request->settings->kind;
    request->folder = versions->folder;
    request->folder_fault = versions->folder_fault;
    lock_release(&versions->lock);
}

/*
 * A poll has shown that the snapshot which the table started with is the source's latest. If the
 * source is even at the same cursor, it has given nothing else while the daemon was away.
 */
static void confirm_snapshot(struct versions *versions, bool is_at_cursor)
{
    versions->unconfirmed = false;
    if (is_at_cursor)
        history_close_gap(&versions->history);
    /* If the gap was never written, the ledger on disk already says the same. */
    if (is_at_cursor && versions->ledger_is_behind)
        disk_set_behind(versions, false);
    else
        disk_save_soon(versions);
}

void versions_note_unchanged(struct versions *versions, int64_t source_modified_at)
{
    lock_take(&versions->lock);
    struct version_info *newest = versions->history.newest;
    /* The same bytes, written again, are fresh data as far as max_age goes. */
    if (newest && newest->source_modified_at < source_modified_at) {
        newest->source_modified_at = source_modified_at;
        history_note_change(&versions->history, newest);
    }
    versions->history.held = NULL;
    bool unconfirmed = versions->unconfirmed;
    lock_release(&versions->lock);
    if (unconfirmed && change_begin(versions, &(struct error){0})) {
        confirm_snapshot(versions, true);
        change_end(versions);
    }
}

/* One call of versions_publish. */
struct publication {
    const struct table_settings *settings;
    struct built *built;
    struct version *version;
    struct version_info *info; /* NULL until the history has this id */
    bool forced;
};

static bool is_at_cursor(const struct history *history, const char *cursor)
{
    return strcmp(cursor ?: "", history->cursor ?: "") == 0;
}

/* Records where the newest version has come from. */
static void adopt_source(struct versions *versions, const struct publication *publication)
{
    struct history *history = &versions->history;
    const struct settings_digests *digests = &publication->settings->digests;
    struct built *built = publication->built;
    if (versions->outdated || !digest_equal(history->newest->binding, digests->binding) ||
        !digest_equal(history->reading, digests->reading) ||
        !is_at_cursor(history, built->fetch.cursor))
        disk_save_soon(versions);
    history->newest->lineage = digests->lineage;
    history->newest->binding = digests->binding;
    history->newest->skipped = built->skipped;
    history->newest->source_modified_at = built->fetch.modified_at;
    history_note_change(history, history->newest);
    history->reading = digests->reading;
    history->held = NULL;
    free(history->cursor);
    history->cursor = built->fetch.cursor;
    built->fetch.cursor = NULL;
    buffer_free(&history->files);
    history->files = built->files;
    history->stamps = built->stamps;
    built->files = (struct buffer){0};
    versions->outdated = false;
}

/* Whether the version is the newest already, and either serves or waits behind a pin. */
static bool is_published(const struct versions *versions, const struct version_info *info)
{
    const struct history *history = &versions->history;
    if (!info || info != history->newest)
        return false;
    return info == versions->current ||
           (history_is_pinned(history) && history->pinned != info && info_is_available(info));
}

/* Puts the built image in the history, in place of any that the id has there. */
static bool keep_version(struct versions *versions, struct publication *publication)
{
    struct version *version = publication->version;
    if (!layers_track_stack(versions, &version->stack, &(struct error){0}))
        return false;
    struct version_info *info = publication->info ?: history_add(&versions->history, version->id);
    if (!info)
        return false;
    info_open(versions, info, version);
    info->saved = false;
    info->kind = version->stack.layers[0]->kind;
    info->rows = version->image->rows;
    info->bytes = stack_size(&version->stack);
    info->skipped = publication->built->skipped;
    info->load_microseconds = publication->built->microseconds;
    info->loaded_at = read_clock(versions).now;
    history_note_change(&versions->history, info);
    publication->info = info;
    return true;
}

/* Step 2 above. With no ledger on disk, there is no older version for a restart to mistake. */
static void announce_swap(struct versions *versions)
{
    versions->history.swapping_at = read_clock(versions).now;
    if (!versions->has_ledger || disk_write_ledger(versions, &(struct error){0}))
        return;
    lock_release(&versions->lock);
    bool is_marked = ledger_mark_outdated(versions->folder, true);
    lock_take(&versions->lock);
    if (!is_marked)
        disk_set_behind(versions, true);
}

static bool admit(struct versions *versions, struct publication *publication, struct error *err)
{
    struct history *history = &versions->history;
    struct clock_reading time = read_clock(versions);
    bool is_new = !publication->info;
    bool is_serving = !is_new && publication->info == versions->current;
    if (!history_reserve(history, 1) || !(is_serving || keep_version(versions, publication)))
        return error_no_memory(err);

    struct version_info *info = publication->info;
    if (guards_compare(publication->settings, history) && !publication->forced)
        history_note_peak(history, (struct row_peak){time.trusted, history->newest->rows});
    else
        memset(history->peaks, 0, sizeof history->peaks);
    struct version_info *former = history->newest;
    if (former && former != info && former != versions->current && former->saved)
        info_close(former);
    history->newest = info;
    versions->published_at = monotonic_ms();
    versions->loss.code = ERROR_NONE;
    info->left_at = time.now;
    versions->ledger.previous_agrees &= !history->dormant_pin;
    history->dormant_pin = NULL;
    note_pinned_over(versions, time.now);
    adopt_source(versions, publication);
    bool swaps = !is_serving && (!history_is_pinned(history) || history->pinned == info);
    info->incoming = is_new && swaps;
    if (swaps && publication->settings->follow)
        layers_make_ready(versions, &publication->version->stack, false);
    if (swaps)
        announce_swap(versions);
    versions->loads++;
    if (swaps)
        swap_in(versions, info, publication->version);
    log_event(LEVEL_INFO, versions->name, "%s version %s: %" PRIu64 " rows, loaded in %.3f s",
              info == versions->current ? "serving" : "pinned, so not serving", info->id,
              info->rows, (double)publication->built->microseconds / 1e6);
    disk_save_soon(versions);
    merge_review(versions);
    return true;
}

/* A version that the guards refuse is kept too, so that it can be asked and compared. */
static bool pass_guards(struct versions *versions, struct publication *publication,
                        struct error *err)
{
    struct history *history = &versions->history;
    const struct table_settings *settings = publication->settings;
    struct version *last = NULL;
    history_expire_peaks(history, read_clock(versions).trusted);
    if (settings->max_shrink < 1 && guards_compare(settings, history) &&
        !(last = open_kept_version(versions, history->newest->id, err)) &&
        err->code != ERROR_VERSION_GONE)
        return false;
    lock_release(&versions->lock);
    bool passes = guards_pass(settings, history, last ? last->image : NULL,
                              publication->version->image, publication->built, err);
    lock_take(&versions->lock);
    /* Rows in damaged blocks read as missing, so the verdict is void. */
    passes = (!last || image_check_intact(last->image, err)) && passes;
    release_version(versions, last);
    if (!passes && err->code == ERROR_HELD_BACK) {
        if (!info_is_available(publication->info) && keep_version(versions, publication))
            disk_save_soon(versions);
        history->held = publication->info;
    }
    return passes;
}

/*
 * State format 1 named versions after their source's bytes. Under a pin, the same rows under a new
 * id would look like newer data that waits, so there the stored id stays.
 */
static bool is_newest_renamed(struct versions *versions, const char *id)
{
    const struct history *history = &versions->history;
    if (!history->pinned || !history->newest || history->newest->kind != KIND_ROWS ||
        !digest_equal(history->reading, (struct digest){0}))
        return false;
    char hex[DIGEST_HEX_SIZE] = "";
    struct version *newest = open_kept_version(versions, history->newest->id, &(struct error){0});
    lock_release(&versions->lock);
    if (newest)
        digest_hex(hex, row_image_digest(newest->image));
    version_release_now(newest);
    lock_take(&versions->lock);
    return text_starts_with(text_of(hex), id);
}

/* A publisher gives a version other layers when it merges them. */
static bool take_layers(struct versions *versions, const struct publication *publication,
                        struct error *err)
{
    const struct layer_stack *given = &publication->version->stack;
    const struct version *open = publication->info->open;
    if (open && open->stack.count == given->count &&
        memcmp(open->stack.layers, given->layers, given->count * sizeof(struct layer *)) == 0)
        return true;
    struct layer_stack stack = {0};
    stack_share(&stack, given, 0, given->count);
    bool taken = stack_open(&stack, err) && swap_layers(versions, publication->info, &stack, err);
    stack_free(&stack);
    return taken;
}

/*
 * The newest version may have been merged while the build was laying a layer on it. The layer fits
 * the merged ones too, and must go on them: the others may hold values that have been erased.
 */
static bool rebase(struct versions *versions, struct layer_stack *stack, struct error *err)
{
    const struct version_info *newest = versions->history.newest;
    if (stack->count == 1 || !newest)
        return true;
    struct version *base = open_kept_version(versions, newest->id, err);
    if (!base)
        return false;
    struct layer_stack moved = {0};
    struct layer *top = stack->layers[stack->count - 1];
    bool fits = false;
    if (base->stack.count < MOST_LAYERS && !stack_has(&base->stack, top)) {
        stack_share(&moved, &base->stack, 0, base->stack.count);
        stack_push(&moved, layer_hold(top));
        lock_release(&versions->lock);
        fits = stack_open(&moved, err);
        lock_take(&versions->lock);
    }
    bool lacks_memory = moved.count && !fits && err->code == ERROR_OUT_OF_MEMORY;
    stack_free(fits ? stack : &moved);
    if (fits)
        *stack = moved;
    release_version(versions, base);
    return !lacks_memory;
}

static bool publish(struct versions *versions, struct publication *publication, struct error *err)
{
    struct history *history = &versions->history;
    const char *id = publication->version->id;
    const char *cursor = publication->built->fetch.cursor;
    struct version_info *info = publication->info =
        is_newest_renamed(versions, id) ? history->newest : history_find(history, text_of(id));
    bool is_unchanged = cursor && is_at_cursor(history, cursor);
    if (versions->unconfirmed && (is_unchanged || info == history->newest))
        confirm_snapshot(versions, is_unchanged);
    if (is_published(versions, info)) {
        if (publication->settings->follow && !take_layers(versions, publication, err))
            return false;
        adopt_source(versions, publication);
        return true;
    }
    bool has_passed = info && (info == history->newest || info == history->pinned);
    return (publication->forced || has_passed || pass_guards(versions, publication, err)) &&
           admit(versions, publication, err);
}

bool versions_publish(struct versions *versions, const struct table_settings *settings,
                      struct built *built, bool forced, struct error *err)
{
    /* If the save job has fallen behind, unsaved versions must not pile up in memory. */
    versions_save(versions);
    if (!change_begin(versions, err))
        return false;
    damage_act(versions);
    struct publication publication = {.settings = settings, .built = built, .forced = forced};
    bool published = check_cancelled(built->fetch.cancelled, err) &&
                     image_check_intact(built->stack.image, err) &&
                     (settings->follow || rebase(versions, &built->stack, err)) &&
                     (publication.version = version_create(versions->repository->epochs, built->id,
                                                           &built->stack, err)) &&
                     publish(versions, &publication, err);
    change_end(versions);
    version_release_now(publication.version);
    return published;
}
