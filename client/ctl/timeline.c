#include "client/ctl/timeline.h"

#include <stdio.h>
#include <stdlib.h>

#include "proto/timestamp.h"

static bool read_periods(struct ctl_timeline *timeline, const json_t *versions)
{
    timeline_free(timeline);
    size_t count = json_array_size(versions);
    if (!count || !(timeline->periods = calloc(count, sizeof *timeline->periods)))
        return false;
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(versions, i);
        struct timeline_period *period = &timeline->periods[i];
        if (!timestamp_parse(text_of(member_string(entry, "served_from", "")), &period->from))
            return false;
        period->confirmed = INT64_MIN;
        period->until = i ? period[-1].from : INT64_MAX;
        (void)snprintf(period->version, sizeof period->version, "%s",
                       member_string(entry, "version", ""));
    }
    timeline->count = count;
    return true;
}

static bool fetch(struct ctl_timeline *timeline, struct ctl_remote *remote, const char *table,
                  const char *limit)
{
    int64_t now = timestamp_now();
    remote_aim(remote, table, "/versions");
    remote_add(remote, "limit", limit);
    json_t *answer = remote_json(remote, "GET", NULL);
    bool known = answer && read_periods(timeline, json_object_get(answer, "versions"));
    if (answer && !known)
        complain("%s: cannot read the history of %s", remote->url, table);
    json_decref(answer);
    timeline->fetched_at = now;
    return known;
}

static bool same_period(const struct timeline_period *a, const struct timeline_period *b)
{
    return a->from == b->from && !strcmp(a->version, b->version);
}

/* Live events need this for every batch, so a long history is read again only after a swap. */
static bool refresh(struct ctl_timeline *timeline, struct ctl_remote *remote, const char *table)
{
    struct ctl_timeline newest = {0};
    bool known = fetch(&newest, remote, table, "1");
    if (known && same_period(newest.periods, timeline->periods))
        timeline->fetched_at = newest.fetched_at;
    else if (known)
        known = fetch(timeline, remote, table, NULL);
    timeline_free(&newest);
    return known;
}

bool timeline_cover(struct ctl_timeline *timeline, struct ctl_remote *remote, const char *table,
                    int64_t moment)
{
    if (!timeline->count)
        return fetch(timeline, remote, table, NULL);
    return moment < timeline->fetched_at - CLOCK_SKEW_MS || refresh(timeline, remote, table);
}

struct timeline_period *timeline_find(const struct ctl_timeline *timeline, int64_t moment)
{
    size_t low = 0, high = timeline->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (timeline->periods[middle].from > moment)
            low = middle + 1;
        else
            high = middle;
    }
    return low < timeline->count ? &timeline->periods[low] : NULL;
}

void timeline_free(struct ctl_timeline *timeline)
{
    free(timeline->periods);
    *timeline = (struct ctl_timeline){0};
}

bool event_time_parse(const struct scanned *value, int64_t *moment)
{
    struct buffer scratch = {0};
    struct text text = scanned_text(value, &scratch);
    bool parsed = timestamp_parse_event(text, moment);
    buffer_free(&scratch);
    return parsed;
}
