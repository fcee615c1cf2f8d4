/*
 * A fetch lists the files, selects among them and compares the result with the known cursor. If it
 * differs and has settled, the files are read, and listed again to see that none changed meanwhile.
 */
#include "daemon/source/files/file_source.h"

#include <stdio.h>

#include "daemon/source/delta/delta.h"
#include "daemon/source/files/managed.h"
#include "daemon/source/files/selection.h"
#include "proto/timestamp.h"

enum {
    /* For a file of which nobody can tell whether its writer is done or only pauses. */
    UNKNOWN_WRITER_SETTLE_MS = 5000,
    LOOK_FOR_CLOSE_MS = 1000,
};

bool file_source_changed(const char *name, struct error *err)
{
    return error_set(err, ERROR_SOURCE_CHANGED,
                     "%s changed or vanished while it was being read, and will be read again",
                     QUOTED(text_of(name)));
}

bool file_source_list(struct file_source *self, const struct fetch *fetch, struct listing *listing,
                      struct error *err)
{
    if (!self->ops->list(self, fetch, listing, err))
        return false;
    listing_finish(listing);
    return true;
}

bool file_source_list_other(const struct file_source *self, const char *url,
                            const struct fetch *fetch, struct listing *listing, struct error *err)
{
    struct source_options options = *self->source.options;
    options.url = url;
    options.identity = (struct digest){0};
    options.settle_ms = 0;
    struct source *other = source_open(&options, err);
    if (!other)
        return false;
    ((struct file_source *)other)->only_lists = listing;
    struct fetch look = {.cancelled = fetch->cancelled};
    bool listed = other->driver->fetch(other, &look, err) != FETCH_FAILED;
    source_close(other);
    return listed;
}

bool file_source_read(struct file_source *self, const struct fetch *fetch,
                      const struct source_plan *plan, struct source_sink *sink, struct error *err)
{
    struct fetch other = {.sink = sink, .cancelled = fetch->cancelled};
    return self->ops->read(self, plan, &(struct delivery){.fetch = &other}, err);
}

/* A listing takes time, so it can show a marker and yet miss a file that was written before it. */
static bool was_overlooked(const struct listed_file *entry, const struct listing *before)
{
    return entry->role == ROLE_DATA && entry->marker && !listing_is_newer_than_marker(entry) &&
           listing_find_same(before, &entry->marker->file) &&
           !listing_find_same(before, &entry->file);
}

/* Files that merely arrived meanwhile are left to the next poll; otherwise a folder that keeps
 * gaining files would never load. */
static bool compare_listings(const struct selection *selection, const struct listing *after,
                             struct error *err)
{
    for (size_t i = 0; i < selection->plan.count; i++) {
        const struct source_file *file = &selection->plan.files[i];
        const struct listed_file *entry = listing_find_same(after, file);
        if (!entry || (selection->marked && !entry->marker))
            return file_source_changed(file->name, err);
    }
    for (size_t i = 0; i < after->count; i++) {
        if (was_overlooked(&after->entries[i], selection->listing))
            return file_source_changed(after->entries[i].file.name, err);
    }
    return true;
}

static bool check_unchanged(struct file_source *self, const struct selection *selection,
                            const struct fetch *fetch, struct error *err)
{
    struct listing after = {0};
    bool same =
        file_source_list(self, fetch, &after, err) && compare_listings(selection, &after, err);
    listing_free(&after);
    return same;
}

/* A real change gives another cursor at the next listing. If the same files seem to change twice,
 * no writer is the cause, and trying again at once would not help. */
static void refuse_repeated_change(struct file_source *self, const struct selection *selection,
                                   struct error *err)
{
    struct digest cursor = digest_of(buffer_text(&selection->cursor));
    if (digest_equal(self->seemed_changed, cursor)) {
        err->code = ERROR_SOURCE_UNAVAILABLE;
        error_prepend(err, "a file cannot be read as it is listed");
    }
    self->seemed_changed = cursor;
}

static enum fetch_result deliver(struct file_source *self, const struct selection *selection,
                                 struct fetch *fetch, struct error *err)
{
    struct delivery delivery = {.fetch = fetch};
    bool delivered = fetch_sleep(fetch->cancelled, selection->listing->racy_ms, err) &&
                     delivery_begin(&delivery, &selection->plan, err) &&
                     self->ops->read(self, &selection->plan, &delivery, err);
    /* A refusal needs the check too: a file that is being rewritten reads as a broken one. */
    bool reached_verdict = delivered || delivery.enough || delivery.refused;
    if (!reached_verdict && err->code == ERROR_SOURCE_CHANGED)
        refuse_repeated_change(self, selection, err);
    struct error change;
    if (reached_verdict && !check_unchanged(self, selection, fetch, &change)) {
        *err = change;
        return FETCH_FAILED;
    }
    return delivery_conclude(&delivery, delivered, selection->cursor.data, err);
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

static bool marker_came_last(const struct selection *selection)
{
    return selection->marked && !selection->newer_than_marker;
}

static bool has_stood_still(struct file_source *self, const struct selection *selection,
                            int64_t settle_ms, int64_t changed_at, struct fetch *fetch)
{
    return source_has_settled(&self->source, digest_of(buffer_text(&selection->cursor)), settle_ms,
                              changed_at ? timestamp_now() - changed_at : 0, fetch);
}

static bool has_settled(struct file_source *self, const struct selection *selection,
                        struct fetch *fetch)
{
    int64_t settle_ms = self->source.options->settle_ms;
    if (settle_ms == SETTLE_DEFAULT)
        settle_ms = marker_came_last(selection) ? self->ops->marked_settle_ms
                                                : self->ops->unmarked_settle_ms;
    /* The files' own times do not show a deletion, so they only serve to speed up a first load. */
    int64_t changed_at = selection->listing->changed_at;
    if (!changed_at && !fetch->replacing)
        changed_at = newest_time(&selection->plan);
    return has_stood_still(self, selection, settle_ms, changed_at, fetch);
}

static struct file_writers find_writers(struct file_source *self, const struct selection *selection,
                                        bool at_rest)
{
    self->has_checked_writers = true;
    if (!self->ops->find_writers || self->source.options->settle_ms == 0)
        return (struct file_writers){0};
    return self->ops->find_writers(self, &selection->plan, at_rest);
}

/*
 * Whether the writers are done with the selected files. If not, the fetch says what it waits for.
 */
static bool is_finished(struct file_source *self, const struct selection *selection,
                        struct fetch *fetch)
{
    /* One file has no parts that could still be on their way. */
    bool is_one_file =
        selection->listing->is_single || self->source.options->select == SELECT_NEWEST_FILE;
    bool may_hurry = is_one_file && !fetch->replacing;
    if (self->source.options->settle_ms != SETTLE_DEFAULT)
        return (may_hurry && !find_writers(self, selection, true).open) ||
               has_settled(self, selection, fetch);

    bool at_rest = may_hurry || has_settled(self, selection, fetch);
    struct file_writers writers = find_writers(self, selection, at_rest);
    if (writers.open) {
        self->awaits_close = true;
        fetch->look_again_ms = 0;
        (void)snprintf(fetch->waiting, sizeof(fetch->waiting),
                       "a writer still has %s open; it loads once it is closed (for a file that "
                       "never is, set `settle`)",
                       QUOTED(text_of(writers.open->name)));
        return false;
    }
    return at_rest && (!writers.unknown || marker_came_last(selection) ||
                       has_stood_still(self, selection, UNKNOWN_WRITER_SETTLE_MS,
                                       writers.unknown->modified_at, fetch));
}

static enum fetch_result act_on(struct file_source *self, const struct selection *selection,
                                struct fetch *fetch, struct error *err)
{
    memcpy(fetch->waiting, selection->waiting, sizeof(fetch->waiting));
    memcpy(fetch->selected, selection->selected, sizeof(fetch->selected));
    if (selection->plan.count == 0)
        return FETCH_WAITING;
    bool is_known = fetch_knows_cursor(fetch, selection->cursor.data);
    if (!is_known && !is_finished(self, selection, fetch))
        return FETCH_WAITING;

    fetch->modified_at = newest_time(&selection->plan);
    if (!is_known)
        return selection->listing->is_single ||
                       managed_check_above(self, &selection->plan, fetch, err)
                   ? deliver(self, selection, fetch, err)
                   : FETCH_FAILED;
    /* Start watching after a restart, since a watch misses a writer that began before it. */
    if (!self->has_checked_writers && self->source.options->settle_ms == SETTLE_DEFAULT)
        find_writers(self, selection, false);
    return FETCH_UNCHANGED;
}

static enum fetch_result select_and_act(struct file_source *self, struct listing *listing,
                                        struct fetch *fetch, struct error *err)
{
    const struct source_options *options = self->source.options;
    struct selection selection = {0};
    enum fetch_result result = FETCH_FAILED;
    if (selection_make(&selection, options, listing, fetch->known_cursor ?: fetch->former_cursor,
                       err) &&
        managed_check(listing, &selection.plan, err))
        result = act_on(self, &selection, fetch, err);
    else
        error_prepend(err, "%s", options->url);
    selection_free(&selection);
    return result;
}

static enum fetch_result attempt(struct source *source, struct fetch *fetch, struct error *err)
{
    struct file_source *self = (struct file_source *)source;
    struct listing listing = {0};
    enum fetch_result result = FETCH_FAILED;
    self->awaits_close = false;
    bool is_delta = delta_is_cursor(fetch->known_cursor);
    if (!is_delta && file_source_list(self, fetch, &listing, err) &&
        !(is_delta = delta_is_table(&listing)))
        result = select_and_act(self, &listing, fetch, err);
    listing_free(&listing);
    return is_delta ? delta_fetch(self, fetch, err) : result;
}

enum fetch_result file_source_fetch(struct source *source, const struct file_source_ops *ops,
                                    struct fetch *fetch, struct error *err)
{
    struct file_source *self = (struct file_source *)source;
    self->ops = ops;
    if (self->only_lists)
        return file_source_list(self, fetch, self->only_lists, err) ? FETCH_UNCHANGED
                                                                    : FETCH_FAILED;
    enum fetch_result result = fetch_with_retries(source, fetch, attempt, err);
    /* Set only now, or a reload would sit and wait for a close that may never come. */
    if (self->awaits_close)
        fetch->look_again_ms = LOOK_FOR_CLOSE_MS;
    return result;
}
