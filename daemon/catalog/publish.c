/*
 * The order of a publication is what makes a crash harmless:
 *
 *   1. every check and allocation
 *   2. the ledger names the new version as the newest, and says that a swap is under way
 *   3. the swap, which cannot fail, and its moment in the timeline
 *   4. the ledger again, then the snapshot (persist.c)
 *
 * After 2, a restart that finds no snapshot of the newest version knows that all it has is old.
 */
#include "daemon/catalog/publish.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/catalog/guards.h"
#include "daemon/catalog/ledger.h"
#include "daemon/catalog/persist.h"
#include "daemon/catalog/recall.h"
#include "proto/timestamp.h"

void publish_note_pin(struct table *entry, int64_t now)
{
    const struct history *history = &entry->history;
    bool is_pinned_over = history->pinned && history->newest && history->pinned != history->newest;
    entry->pinned_over_since = is_pinned_over ? entry->pinned_over_since ?: now : 0;
}

/* The references that a swap ends. */
struct replaced {
    struct kept *version;
    struct version_image *serving;
    struct version_image *kept;
    struct version_image *duplicate;
};

static struct replaced swap_locked(struct table *entry, struct kept *kept,
                                   struct version_image *image)
{
    struct replaced replaced = {.version = entry->current, .duplicate = kept->image};
    struct kept *former = entry->current;
    kept->image = image_hold(image);
    kept->incoming = false;
    kept->rows = image->table->rows;
    if (former && former != kept && former->saved) {
        replaced.kept = former->image;
        former->image = NULL;
    }
    history_begin(&entry->history, kept, timestamp_now());
    entry->history.swapping_at = 0;
    entry->unconfirmed = entry->unconfirmed && (!former || kept == former);
    entry->current = kept;
    replaced.serving = atomic_exchange(&entry->serving, image_hold(image));
    return replaced;
}

static void release_replaced(struct table *entry, struct replaced replaced)
{
    if (replaced.serving) {
        epochs_synchronize(&entry->services->epochs);
        pthread_mutex_lock(&entry->lock);
        replaced.version->asked_at =
            later_of(replaced.version->asked_at, replaced.serving->asked_at);
        pthread_mutex_unlock(&entry->lock);
    }
    image_release(replaced.serving);
    image_release(replaced.kept);
    image_release(replaced.duplicate);
}

void publish_swap(struct table *entry, struct kept *kept, struct version_image *image)
{
    pthread_mutex_lock(&entry->lock);
    struct replaced replaced = swap_locked(entry, kept, image);
    pthread_mutex_unlock(&entry->lock);
    release_replaced(entry, replaced);
}

struct version_image *publish_prepare(struct table *entry, struct kept *kept, struct error *err)
{
    pthread_mutex_lock(&entry->lock);
    bool has_room = history_reserve(&entry->history, 1);
    struct version_image *image = kept->image;
    if (image && image->table->may_block && !build_kind_of(image->kind)->builds_on_disk)
        image = NULL;
    image = has_room ? image_hold(image) : NULL;
    pthread_mutex_unlock(&entry->lock);
    if (!has_room) {
        (void)error_no_memory(err);
        return NULL;
    }
    return image ? image : recall_snapshot(entry, kept->id, SNAPSHOT_TO_SERVE, err);
}

static bool is_same_mark(const struct history *history, const char *mark)
{
    return strcmp(mark ? mark : "", history->mark ? history->mark : "") == 0;
}

/* Under `lock`. True if the ledger has to be written again. */
static bool adopt_source(struct table *entry, const struct table_settings *settings,
                         struct loaded *loaded)
{
    struct history *history = &entry->history;
    const struct settings_digests *digests = &settings->digests;
    char *mark = loaded->fetch.cursor;
    bool differs = entry->outdated || !digest_equal(history->newest->binding, digests->binding) ||
                   !digest_equal(history->reading, digests->reading) ||
                   !is_same_mark(history, mark);
    history->newest->lineage = digests->lineage;
    history->newest->binding = digests->binding;
    history->newest->skipped = loaded->skipped;
    history->newest->source_modified_at = loaded->fetch.modified_at;
    history->reading = digests->reading;
    free(history->mark);
    history->mark = mark;
    loaded->fetch.cursor = NULL;
    buffer_free(&history->files);
    history->files = loaded->files;
    loaded->files = (struct buffer){0};
    entry->outdated = false;
    return differs;
}

/* Under `lock`: whether the version is the newest already, and in its place. */
static bool is_published(const struct table *entry, const struct kept *kept)
{
    const struct history *history = &entry->history;
    if (!kept || kept != history->newest)
        return false;
    return kept == entry->current ||
           (history_is_pinned(history) && history->pinned != kept && kept_is_available(kept));
}

/* Under `lock`. */
static bool is_forced(const struct table *entry, const char *id)
{
    for (const struct waiter *waiter = LIST_FIRST(&entry->waiters); waiter;
         waiter = LIST_NEXT(waiter, link)) {
        const struct reload_request *request = waiter->request;
        if (entry_is_polling_for(entry, waiter) && request->force &&
            (!request->version || strcmp(request->version, id) == 0))
            return true;
    }
    return false;
}

/* Under `lock`. Returns the image that the version had before. */
static struct version_image *take_loaded(struct kept *kept, const struct loaded *loaded)
{
    struct version_image *former = kept->image;
    kept->image = image_hold(loaded->image);
    kept->saved = false;
    kept->kind = loaded->image->kind;
    kept->rows = loaded->image->table->rows;
    kept->bytes = loaded->image->bytes.size;
    kept->skipped = loaded->skipped;
    kept->load_microseconds = loaded->microseconds;
    kept->loaded_at = timestamp_now();
    return former;
}

/* Under `lock`. Returns the image that the version had before. */
static struct version_image *make_newest(struct table *entry, const struct table_settings *settings,
                                         struct kept *kept, const struct loaded *loaded)
{
    struct history *history = &entry->history;
    int64_t now = timestamp_now();
    if (guards_compare(settings, history) && !is_forced(entry, kept->id))
        history_note_peak(history, now);
    else
        memset(history->peaks, 0, sizeof history->peaks);
    history->newest = kept;
    entry->ledger.previous_agrees &= !history->dormant_pin;
    history->held = history->dormant_pin = NULL;
    entry->loads++;
    publish_note_pin(entry, now);
    if (kept == entry->current)
        return NULL;
    kept->left_at = now;
    return take_loaded(kept, loaded);
}

/* Step 2. With no ledger on disk, there is no older version for a restart to mistake. */
static void announce_swap(struct table *entry)
{
    struct error ignored;
    if (entry->folder && entry->has_ledger && !persist_ledger(entry, &ignored) &&
        !ledger_mark_outdated(entry->folder, true))
        persist_set_behind(entry, true);
}

static bool admit(struct table *entry, const struct table_settings *settings, struct loaded *loaded,
                  struct kept *kept, struct error *err)
{
    struct history *history = &entry->history;
    pthread_mutex_lock(&entry->lock);
    bool is_new = !kept;
    if (!history_reserve(history, 1) ||
        (is_new && !(kept = history_add(history, loaded->image->version.id)))) {
        pthread_mutex_unlock(&entry->lock);
        return error_no_memory(err);
    }
    bool swaps = kept != entry->current && (!history_is_pinned(history) || history->pinned == kept);
    kept->incoming = is_new && swaps;
    history->swapping_at = swaps ? timestamp_now() : 0;
    struct replaced replaced = {0};
    struct version_image *former = make_newest(entry, settings, kept, loaded);
    adopt_source(entry, settings, loaded);
    if (swaps) {
        pthread_mutex_unlock(&entry->lock);
        announce_swap(entry);
        pthread_mutex_lock(&entry->lock);
        replaced = swap_locked(entry, kept, loaded->image);
    }
    /* Whoever sees the new version sees a status that agrees with it. */
    entry_note_poll(entry, fetch_flaw(&loaded->fetch), loaded->fetch.waiting);
    pthread_mutex_unlock(&entry->lock);

    log_event(LEVEL_INFO, entry->name, "%s version %s: %" PRIu64 " rows, loaded in %.3f s",
              kept == entry->current ? "serving" : "pinned, so not serving", kept->id, kept->rows,
              (double)loaded->microseconds / 1e6);
    release_replaced(entry, replaced);
    image_release(former);
    persist_soon(entry);
    return true;
}

/* Keeps a version that the guards have refused, so that it can be asked and compared. */
static void hold_back(struct table *entry, struct kept *kept, const struct loaded *loaded)
{
    pthread_mutex_lock(&entry->lock);
    kept = kept ?: history_add(&entry->history, loaded->image->version.id);
    bool is_new = kept && !kept_is_available(kept);
    if (is_new)
        take_loaded(kept, loaded);
    entry->history.held = kept;
    pthread_mutex_unlock(&entry->lock);
    if (is_new)
        persist_soon(entry);
}

static bool passes_guards(struct table *entry, const struct table_settings *settings,
                          const struct loaded *loaded, struct error *err)
{
    struct version_image *last = NULL;
    if (settings->max_shrink < 1 && guards_compare(settings, &entry->history) &&
        !(last = recall_image(entry, entry->history.newest->id, err)) &&
        err->code != ERROR_VERSION_GONE)
        return false;
    bool passes = guards_pass(settings, &entry->history, last ? last->table : NULL, loaded, err);
    image_release(last);
    return passes;
}

/*
 * State format 1 named versions after their source's bytes. Under a pin, the same rows under a new
 * id would look like newer data that waits, so there the stored id stays.
 */
static bool is_newest_renamed(struct table *entry, const struct loaded *loaded)
{
    const struct history *history = &entry->history;
    if (!history->pinned || !history->newest || history->newest->kind != KIND_ROWS ||
        !digest_equal(history->reading, (struct digest){0}))
        return false;
    char hex[DIGEST_HEX_SIZE];
    struct version_image *newest = recall_image(entry, history->newest->id, &(struct error){0});
    bool is_same =
        newest && text_starts_with(text_of(digest_hex(hex, row_image_digest(newest->table))),
                                   loaded->image->version.id);
    image_release(newest);
    return is_same;
}

/* A source that is still at the snapshot's mark has given nothing else while the daemon was away.
 */
void publish_confirm(struct table *entry, bool is_unchanged)
{
    pthread_mutex_lock(&entry->lock);
    bool closes_gap = entry->unconfirmed && is_unchanged;
    if (closes_gap)
        history_close_gap(&entry->history);
    entry->unconfirmed = false;
    pthread_mutex_unlock(&entry->lock);
    if (closes_gap && entry->ledger_is_behind)
        persist_set_behind(entry, false);
    else if (closes_gap || entry->ledger_is_behind)
        persist_soon(entry);
}

static bool publish(struct table *entry, const struct table_settings *settings,
                    struct loaded *loaded, struct error *err)
{
    struct history *history = &entry->history;
    const char *id = loaded->image->version.id;
    struct kept *kept =
        is_newest_renamed(entry, loaded) ? history->newest : history_find(history, text_of(id));
    bool is_unchanged = loaded->fetch.cursor && is_same_mark(history, loaded->fetch.cursor);
    if (entry->unconfirmed && (is_unchanged || kept == history->newest))
        publish_confirm(entry, is_unchanged);

    pthread_mutex_lock(&entry->lock);
    bool is_same = is_published(entry, kept);
    bool has_new_mark = is_same && adopt_source(entry, settings, loaded);
    bool skips_guards =
        is_forced(entry, id) || (kept && (kept == history->newest || kept == history->pinned));
    pthread_mutex_unlock(&entry->lock);
    if (has_new_mark)
        persist_soon(entry);
    if (is_same)
        return true;
    if (skips_guards || passes_guards(entry, settings, loaded, err))
        return admit(entry, settings, loaded, kept, err);
    if (err->code == ERROR_HELD_BACK)
        hold_back(entry, kept, loaded);
    return false;
}

bool publish_loaded(struct table *entry, const struct table_settings *settings,
                    struct loaded *loaded, struct error *err)
{
    pthread_mutex_lock(&entry->changing);
    bool published = entry->cancelled ? error_set(err, ERROR_CANCELLED, "the load was cancelled")
                                      : publish(entry, settings, loaded, err);
    pthread_mutex_unlock(&entry->changing);
    return published;
}
