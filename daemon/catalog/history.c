#include "daemon/catalog/history.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/runtime/deadline.h"

enum { MINUTE_MS = 60 * 1000, HOUR_MS = 60 * MINUTE_MS };

bool kept_has_lineage(const struct kept *kept, const struct table_settings *settings)
{
    return digest_equal(kept->lineage, settings->digests.lineage) ||
           digest_equal(kept->lineage, (struct digest){0}) ||
           digest_equal(settings->digests.lineage, (struct digest){0});
}

struct peak *history_peak_at(struct history *history, int64_t moment)
{
    return &history->peaks[(uint64_t)moment / MINUTE_MS % PEAK_MINUTES];
}

void history_note_peak(struct history *history, int64_t now)
{
    struct peak *peak = history_peak_at(history, now);
    if (peak->until / MINUTE_MS != now / MINUTE_MS || peak->rows <= history->newest->rows)
        *peak = (struct peak){now, history->newest->rows};
}

uint64_t history_peak(const struct history *history, int64_t now)
{
    uint64_t rows = history->newest->rows;
    for (const struct peak *peak = history->peaks; peak < history->peaks + PEAK_MINUTES; peak++)
        if (peak->until > now - HOUR_MS && peak->rows > rows)
            rows = peak->rows;
    return rows;
}

struct kept *history_find(const struct history *history, struct text id)
{
    if (id.size != VERSION_ID_SIZE - 1)
        return NULL;
    for (size_t i = history->kept_count; i-- > 0;)
        if (memcmp(history->kept[i]->id, id.data, VERSION_ID_SIZE - 1) == 0)
            return history->kept[i];
    return NULL;
}

struct kept *history_add(struct history *history, const char *id)
{
    struct kept **all = realloc(history->kept, (history->kept_count + 1) * sizeof(struct kept *));
    if (!all)
        return NULL;
    history->kept = all;
    struct kept *kept = calloc(1, sizeof *kept);
    if (!kept)
        return NULL;
    snprintf(kept->id, sizeof kept->id, "%.*s", VERSION_ID_SIZE - 1, id);
    kept->index = history->kept_count++;
    all[kept->index] = kept;
    return kept;
}

bool history_reserve(struct history *history, size_t more)
{
    struct stretch *timeline =
        realloc(history->timeline, (history->length + more) * sizeof *timeline);
    if (timeline)
        history->timeline = timeline;
    return timeline;
}

struct kept *history_current(const struct history *history)
{
    if (history->length == 0 || history->timeline[history->length - 1].until)
        return NULL;
    return history->timeline[history->length - 1].version;
}

void history_end(struct history *history, int64_t moment)
{
    if (!history_current(history))
        return;
    struct stretch *last = &history->timeline[history->length - 1];
    last->until = later_of(moment, last->from + 1);
    last->version->left_at = last->until;
}

void history_begin(struct history *history, struct kept *kept, int64_t now)
{
    if (history_current(history) == kept)
        return;
    history_end(history, now);
    /* The timeline stays in order even if the clock is set back. */
    int64_t from =
        history->length ? later_of(now, history->timeline[history->length - 1].until) : now;
    history->timeline[history->length++] = (struct stretch){.version = kept, .from = from};
}

void history_close_gap(struct history *history)
{
    if (history->length < 2 || !history_current(history))
        return;
    struct stretch *last = &history->timeline[history->length - 1];
    if (last->resumed && last[-1].version == last->version) {
        last[-1].until = 0;
        history->length--;
    }
}

struct kept *history_previous(const struct history *history)
{
    const struct kept *current = history_current(history);
    for (size_t i = history->length; i-- > 0;)
        if (history->timeline[i].version != current)
            return history->timeline[i].version;
    return NULL;
}

struct kept *history_at(const struct history *history, int64_t moment)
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
    const struct stretch *stretch = &history->timeline[low - 1];
    return !stretch->until || moment < stretch->until ? stretch->version : NULL;
}

void history_cut(struct history *history, size_t count)
{
    if (count == 0)
        return;
    history->length -= count;
    memmove(history->timeline, history->timeline + count, history->length * sizeof(struct stretch));
}

static void kept_free(struct kept *kept)
{
    if (kept->image)
        version_release(&kept->image->version);
    free(kept);
}

void history_sweep(struct history *history)
{
    size_t length = 0;
    for (size_t i = 0; i < history->length; i++)
        if (!history->timeline[i].version->doomed)
            history->timeline[length++] = history->timeline[i];
    history->length = length;

    size_t count = 0;
    for (size_t i = 0; i < history->kept_count; i++) {
        struct kept *kept = history->kept[i];
        if (kept->doomed) {
            kept_free(kept);
        } else {
            kept->index = count;
            history->kept[count++] = kept;
        }
    }
    history->kept_count = count;
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < history->kept_count; i++)
        kept_free(history->kept[i]);
    free(history->kept);
    free(history->timeline);
    free(history->mark);
    buffer_free(&history->files);
    *history = (struct history){0};
}
