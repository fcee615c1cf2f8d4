#include "daemon/state/history.h"

#include <search.h>
#include <stdlib.h>

#include "daemon/runtime/deadline.h"

enum { MINUTE_MS = 60 * 1000, HOUR_MS = 60 * MINUTE_MS };

bool info_has_lineage(const struct version_info *info, struct digest lineage)
{
    const struct digest unknown = {0};
    return digest_equal(info->lineage, lineage) || digest_equal(info->lineage, unknown) ||
           digest_equal(lineage, unknown);
}

void history_note_peak(struct history *history, struct row_peak peak)
{
    uint64_t minute = (uint64_t)peak.until / MINUTE_MS;
    struct row_peak *known = &history->peaks[minute % PEAK_MINUTES];
    if ((uint64_t)known->until / MINUTE_MS != minute || known->rows <= peak.rows)
        *known = peak;
}

void history_expire_peaks(struct history *history, int64_t trusted)
{
    for (struct row_peak *peak = history->peaks; peak < history->peaks + PEAK_MINUTES; peak++)
        if (peak->until <= trusted - HOUR_MS)
            *peak = (struct row_peak){0};
}

uint64_t history_peak(const struct history *history)
{
    uint64_t rows = history->newest->rows;
    for (const struct row_peak *peak = history->peaks; peak < history->peaks + PEAK_MINUTES; peak++)
        if (peak->rows > rows)
            rows = peak->rows;
    return rows;
}

void history_note_change(struct history *history, struct version_info *info)
{
    if (!info->changed_link.le_prev)
        LIST_INSERT_HEAD(&history->changed, info, changed_link);
}

static void forget_change(struct version_info *info)
{
    if (info->changed_link.le_prev)
        LIST_REMOVE(info, changed_link);
    info->changed_link.le_prev = NULL;
}

void history_forget_changes(struct history *history)
{
    while (!LIST_EMPTY(&history->changed))
        forget_change(LIST_FIRST(&history->changed));
    history->changed_from = 0;
    history->is_changed_throughout = false;
}

static void note_last_period(struct history *history)
{
    const struct period *last = &history->timeline[history->length - 1];
    history->changed_from = earlier_of(history->changed_from ?: NEVER, last->from);
    history_note_change(history, last->version);
}

static void set_back(struct history *history, int64_t *moment, int64_t now, int64_t step)
{
    int64_t mended = moment_set_back(*moment, now, step);
    history->is_changed_throughout |= mended != *moment;
    *moment = mended;
}

void history_set_back(struct history *history, struct clock_reading time, int64_t step)
{
    int64_t earliest = 1;
    for (size_t i = 0; i < history->length; i++) {
        struct period *period = &history->timeline[i];
        set_back(history, &period->from, time.now, step);
        set_back(history, &period->until, time.now, step);
        period->from = later_of(period->from, earliest);
        if (period->until)
            earliest = period->until = later_of(period->until, period->from + 1);
    }
    for (size_t i = 0; i < history->count; i++) {
        set_back(history, &history->infos[i]->loaded_at, time.now, step);
        set_back(history, &history->infos[i]->left_at, time.now, step);
        set_back(history, &history->infos[i]->asked_at, time.now, step);
    }
    for (size_t i = 0; i < PEAK_MINUTES; i++)
        set_back(history, &history->peaks[i].until, time.now, step);
    set_back(history, &history->cut_short_at, time.now, step);
    set_back(history, &history->swapping_at, time.now, step);
}

_Static_assert(offsetof(struct version_info, id) == 0, "a pointer to a version is one to its id");

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, VERSION_ID_SIZE - 1);
}

struct version_info *history_find(const struct history *history, struct text id)
{
    if (id.size != VERSION_ID_SIZE - 1)
        return NULL;
    struct version_info **found = tfind(id.data, &history->by_id, compare_ids);
    return found ? *found : NULL;
}

/* The array, with room for `needed` elements; NULL without memory. */
static void *grow(void *array, size_t *capacity, size_t needed, size_t element_size)
{
    if (needed <= *capacity)
        return array;
    needed += needed / 2;
    if ((array = reallocarray(array, needed, element_size)))
        *capacity = needed;
    return array;
}

struct version_info *history_add(struct history *history, const char *id)
{
    struct version_info **all =
        grow(history->infos, &history->capacity, history->count + 1, sizeof(struct version_info *));
    if (!all)
        return NULL;
    history->infos = all;
    struct version_info *info = calloc(1, sizeof *info);
    if (!info)
        return NULL;
    memcpy(info->id, id, VERSION_ID_SIZE - 1);
    if (!tsearch(info, &history->by_id, compare_ids)) {
        free(info);
        return NULL;
    }
    info->index = history->count++;
    all[info->index] = info;
    history_note_change(history, info);
    return info;
}

bool history_reserve(struct history *history, size_t more)
{
    struct period *timeline = grow(history->timeline, &history->timeline_capacity,
                                   history->length + more, sizeof *timeline);
    if (timeline)
        history->timeline = timeline;
    return timeline;
}

struct version_info *history_current(const struct history *history)
{
    if (history->length == 0 || history->timeline[history->length - 1].until)
        return NULL;
    return history->timeline[history->length - 1].version;
}

void history_end(struct history *history, int64_t moment)
{
    if (!history_current(history))
        return;
    struct period *last = &history->timeline[history->length - 1];
    last->until = later_of(moment, last->from + 1);
    last->version->left_at = last->until;
    note_last_period(history);
}

void history_begin(struct history *history, struct version_info *info, int64_t now)
{
    if (history_current(history) == info)
        return;
    history_end(history, now);
    /* The timeline stays in order even if the clock has just been set back a little. */
    int64_t from =
        history->length ? later_of(now, history->timeline[history->length - 1].until) : now;
    history->timeline[history->length++] = (struct period){.version = info, .from = from};
    note_last_period(history);
}

void history_close_gap(struct history *history)
{
    if (history->length < 2 || !history_current(history))
        return;
    struct period *last = &history->timeline[history->length - 1];
    if (last->resumed && last[-1].version == last->version) {
        last[-1].until = 0;
        history->length--;
        note_last_period(history);
    }
}

struct version_info *history_previous(const struct history *history)
{
    const struct version_info *current = history_current(history);
    for (size_t i = history->length; i-- > 0;)
        if (history->timeline[i].version != current)
            return history->timeline[i].version;
    return NULL;
}

struct version_info *history_at(const struct history *history, int64_t moment)
{
    size_t low = 0;
    for (size_t high = history->length; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (history->timeline[middle].from <= moment)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    const struct period *period = &history->timeline[low - 1];
    return !period->until || moment < period->until ? period->version : NULL;
}

void history_cut(struct history *history, size_t count)
{
    if (count == 0)
        return;
    history->length -= count;
    memmove(history->timeline, history->timeline + count, history->length * sizeof(struct period));
}

void history_sweep(struct history *history)
{
    size_t length = 0;
    for (size_t i = 0; i < history->length; i++)
        if (!history->timeline[i].version->dropped)
            history->timeline[length++] = history->timeline[i];
    history->length = length;

    size_t count = 0;
    for (size_t i = 0; i < history->count; i++) {
        struct version_info *info = history->infos[i];
        if (info->dropped) {
            inventory_list(&history->inventory, &info->files, (struct listed_files){0});
            forget_change(info);
            tdelete(info, &history->by_id, compare_ids);
            free(info);
        } else {
            info->index = count;
            history->infos[count++] = info;
        }
    }
    history->count = count;
}

void history_move(struct history *to, struct history *from)
{
    history_forget_changes(from);
    *to = *from;
    *from = (struct history){0};
}

void history_free(struct history *history)
{
    tdestroy(history->by_id, free);
    inventory_free(&history->inventory);
    free(history->infos);
    free(history->timeline);
    free(history->cursor);
    buffer_free(&history->files);
    *history = (struct history){0};
}
