/* List, choose, compare with the mark, let it settle, read, and list again to see that it held. */
#include "daemon/source/store.h"

#include <stdio.h>

#include "daemon/source/choice.h"
#include "proto/timestamp.h"

enum {
    /* For a file of which nobody can tell whether its writer is done or only pauses. */
    UNKNOWN_WRITER_SETTLE_MS = 5000,
    LOOK_FOR_CLOSE_MS = 1000,
};

bool store_file_changed(const char *name, struct error *err)
{
    return error_set(err, ERROR_SOURCE_CHANGED,
                     "%s changed or vanished while it was being read, and will be read again",
                     QUOTED(text_of(name)));
}

static bool list_sealed(struct store *store, const struct fetch *fetch, struct listing *listing,
                        struct error *err)
{
    if (!store->type->list(store, fetch, listing, err))
        return false;
    listing_seal(listing);
    return true;
}

/* A listing takes time, so it can show a marker and yet miss a file that was written before it. */
static bool was_overlooked(const struct entry *entry, const struct listing *before)
{
    return entry->role == ROLE_DATA && entry->marker &&
           entry->file.modified_at <= entry->marker->file.modified_at &&
           listing_find_same(before, &entry->marker->file) &&
           !listing_find_same(before, &entry->file);
}

/* Files that merely arrived meanwhile are left to the next poll, or a trickle would starve it. */
static bool compare_listings(const struct choice *choice, const struct listing *after,
                             struct error *err)
{
    for (size_t i = 0; i < choice->plan.count; i++) {
        const struct source_file *file = &choice->plan.files[i];
        const struct entry *entry = listing_find_same(after, file);
        if (!entry || (choice->marked && !entry->marker))
            return store_file_changed(file->name, err);
    }
    for (size_t i = 0; i < after->count; i++) {
        if (was_overlooked(&after->entries[i], choice->listing))
            return store_file_changed(after->entries[i].file.name, err);
    }
    return true;
}

static bool check_unchanged(struct store *store, const struct choice *choice,
                            const struct fetch *fetch, struct error *err)
{
    struct listing after = {0};
    bool same = list_sealed(store, fetch, &after, err) && compare_listings(choice, &after, err);
    listing_free(&after);
    return same;
}

/* A real change shows in the next listing. Without one, no writer is at work to wait for. */
static void question_change(struct store *store, const struct choice *choice, struct error *err)
{
    struct digest mark = digest_of(buffer_text(&choice->mark));
    if (digest_equal(store->seemed_changed, mark)) {
        err->code = ERROR_SOURCE_UNAVAILABLE;
        error_prepend(err, "a file cannot be read as it is listed");
    }
    store->seemed_changed = mark;
}

static enum fetch_result deliver(struct store *store, const struct choice *choice,
                                 struct fetch *fetch, struct error *err)
{
    struct delivery delivery = {.fetch = fetch};
    bool delivered = fetch_sleep(fetch->cancelled, choice->listing->unsteady_ms, err) &&
                     delivery_begin(&delivery, &choice->plan, err) &&
                     store->type->read(store, &choice->plan, &delivery, err);
    /* A refusal needs the check too: a file that is being rewritten reads as a broken one. */
    bool reached_verdict = delivered || delivery.enough || delivery.refused;
    if (!reached_verdict && err->code == ERROR_SOURCE_CHANGED)
        question_change(store, choice, err);
    struct error doubt;
    if (reached_verdict && !check_unchanged(store, choice, fetch, &doubt)) {
        *err = doubt;
        return FETCH_FAILED;
    }
    return delivery_conclude(&delivery, delivered, choice->mark.data, err);
}

static int64_t newest_time(const struct source_plan *plan)
{
    int64_t newest = 0;
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->files[i].modified_at > newest)
            newest = plan->files[i].modified_at;
    }
    return newest;
}

static bool marker_came_last(const struct choice *choice)
{
    return choice->marked && !choice->outran_marker;
}

static bool has_stood_still(struct store *store, const struct choice *choice, int64_t settle_ms,
                            int64_t changed_at, struct fetch *fetch)
{
    return settling_has_lasted(&store->settling, digest_of(buffer_text(&choice->mark)), settle_ms,
                               changed_at ? timestamp_now() - changed_at : 0, fetch);
}

static bool has_settled(struct store *store, const struct choice *choice, struct fetch *fetch)
{
    int64_t settle_ms = store->options->settle_ms;
    if (settle_ms == SETTLE_DEFAULT)
        settle_ms = marker_came_last(choice) ? store->type->marked_settle_ms
                                             : store->type->unmarked_settle_ms;
    /* The files' own times do not show a deletion, so they only serve to speed up a first load. */
    int64_t changed_at = choice->listing->changed_at;
    if (!changed_at && !fetch->replacing)
        changed_at = newest_time(&choice->plan);
    return has_stood_still(store, choice, settle_ms, changed_at, fetch);
}

static struct writers find_writers(struct store *store, const struct choice *choice, bool at_rest)
{
    store->has_sought_writers = true;
    if (!store->type->find_writers || store->options->settle_ms == 0)
        return (struct writers){0};
    return store->type->find_writers(store, &choice->plan, at_rest);
}

/* If not, the fetch says what it waits for. */
static bool is_finished(struct store *store, const struct choice *choice, struct fetch *fetch)
{
    /* One file has no parts that could still be on their way. */
    bool is_one_file = choice->listing->lone || store->options->select == SELECT_NEWEST_FILE;
    bool may_hurry = is_one_file && !fetch->replacing;
    if (store->options->settle_ms != SETTLE_DEFAULT)
        return (may_hurry && !find_writers(store, choice, true).open) ||
               has_settled(store, choice, fetch);

    bool at_rest = may_hurry || has_settled(store, choice, fetch);
    struct writers writers = find_writers(store, choice, at_rest);
    if (writers.open) {
        store->awaits_close = true;
        fetch->look_again_ms = 0;
        (void)snprintf(fetch->waiting, sizeof(fetch->waiting),
                       "a writer still has %s open; it loads once it is closed (for a file that "
                       "never is, set `settle`)",
                       QUOTED(text_of(writers.open->name)));
        return false;
    }
    return at_rest && (!writers.unknown || marker_came_last(choice) ||
                       has_stood_still(store, choice, UNKNOWN_WRITER_SETTLE_MS,
                                       writers.unknown->modified_at, fetch));
}

static enum fetch_result act_on(struct store *store, const struct choice *choice,
                                struct fetch *fetch, struct error *err)
{
    memcpy(fetch->waiting, choice->waiting, sizeof(fetch->waiting));
    if (choice->plan.count == 0)
        return FETCH_WAITING;
    bool is_known = fetch->known_cursor && strcmp(fetch->known_cursor, choice->mark.data) == 0;
    if (!is_known && !is_finished(store, choice, fetch))
        return FETCH_WAITING;

    fetch->modified_at = newest_time(&choice->plan);
    if (!is_known)
        return deliver(store, choice, fetch, err);
    /* After a restart: the next writer is seen only if the watching begins before it does. */
    if (!store->has_sought_writers && store->options->settle_ms == SETTLE_DEFAULT)
        find_writers(store, choice, false);
    store->settling = (struct settling){0};
    return FETCH_UNCHANGED;
}

static enum fetch_result attempt(struct source *source, struct fetch *fetch, struct error *err)
{
    struct store *store = (struct store *)source;
    struct listing listing = {0};
    struct choice choice = {0};
    enum fetch_result result = FETCH_FAILED;
    store->awaits_close = false;
    if (list_sealed(store, fetch, &listing, err)) {
        if (choice_make(&choice, store->options, &listing, fetch->known_cursor ?: fetch->former_cursor,
                        err))
            result = act_on(store, &choice, fetch, err);
        else
            error_prepend(err, "%s", store->options->url);
    }
    choice_free(&choice);
    listing_free(&listing);
    return result;
}

enum fetch_result store_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
    enum fetch_result result = fetch_until_steady(source, fetch, attempt, err);
    /* Set only now, or a reload would sit and wait for a close that may never come. */
    if (((struct store *)source)->awaits_close)
        fetch->look_again_ms = LOOK_FOR_CLOSE_MS;
    return result;
}
