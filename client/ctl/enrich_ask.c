/* Looks up a batch: in one request, or with --at in one for each period of the timeline. */
#include <inttypes.h>
#include <stdio.h>

#include "client/ctl/enrich.h"
#include "proto/timestamp.h"

/* The events that one version answers. */
struct event_group {
    struct pending_event *events[BATCH_LINES];
    struct lookup_text keys[BATCH_LINES], answers[BATCH_LINES];
    size_t size;
    const struct pending_event *latest;
};

static bool is_waiting(const struct pending_event *event)
{
    return event->end.brace && !event->version;
}

static void gather(struct enrichment *enrichment, struct event_group *group, int64_t from,
                   int64_t until)
{
    group->size = 0;
    for (size_t i = 0; i < enrichment->batch_size; i++) {
        struct pending_event *event = &enrichment->batch[i];
        if (!is_waiting(event) || event->moment < from || event->moment >= until)
            continue;
        if (!group->size || event->moment > group->latest->moment)
            group->latest = event;
        group->events[group->size] = event;
        group->keys[group->size++] =
            (struct lookup_text){enrichment->keys.data + event->key_at, event->key_size};
    }
}

static bool fail_at(const struct pending_event *event, const char *problem)
{
    complain("%s, line %" PRIu64 ": %s", event->line.file, event->line.number, problem);
    return false;
}

static bool keep_answer(struct enrichment *enrichment, struct pending_event *event,
                        struct lookup_text answer, const char *version)
{
    event->answer_at = enrichment->answers.size;
    event->answer_size = answer.size;
    buffer_append(&enrichment->answers, answer.data, answer.size);
    if (enrichment->answers.failed)
        return fail_at(event, "out of memory");
    event->version = version;
    return true;
}

static bool ask_group(struct enrichment *enrichment, struct event_group *group,
                      const struct lookup_query *query, const char *version)
{
    struct lookup_client *client = enrichment->remote->client;
    for (size_t done = 0, step = group->size; done < group->size;) {
        enum lookup_status status = lookup_batch_json(client, query, &enrichment->fallback,
                                                      group->keys + done, step, group->answers);
        if (status == LOOKUP_TOO_LARGE && step > 1) {
            step = 1; /* to find the line at fault */
            continue;
        }
        if (status)
            return fail_at(status == LOOKUP_VERSION_GONE && query->as_of ? group->latest
                                                                         : group->events[done],
                           lookup_error(client));
        if (strcmp(lookup_version(client), version) != 0)
            return fail_at(group->latest, "the table's history was changed during the run");
        for (size_t i = 0; i < step; i++)
            if (!keep_answer(enrichment, group->events[done++], group->answers[i], version))
                return false;
    }
    return true;
}

static bool refuse_as_too_old(const struct enrichment *enrichment,
                              const struct pending_event *event)
{
    const struct ctl_timeline *timeline = &enrichment->timeline;
    char time[TIMESTAMP_SIZE], start[TIMESTAMP_SIZE], problem[ERROR_MESSAGE_SIZE];
    (void)snprintf(problem, sizeof problem,
                   "the event's time, %s, is older than the history of %s, which starts at %s",
                   timestamp_format(time, event->moment), enrichment->query.table,
                   timestamp_format(start, timeline->periods[timeline->count - 1].from));
    return fail_at(event, problem);
}

static bool ask_at_time_of(struct enrichment *enrichment, struct event_group *group,
                           const struct pending_event *event)
{
    struct timeline_period *period = timeline_find(&enrichment->timeline, event->moment);
    if (!period)
        return refuse_as_too_old(enrichment, event);
    /* A time in the future is asked for by itself, so that the daemon decides on it. */
    int64_t horizon = timestamp_now() + CLOCK_SKEW_MS;
    bool future = event->moment >= horizon;
    if (future)
        gather(enrichment, group, event->moment, event->moment + 1);
    else
        gather(enrichment, group, period->from, period->until < horizon ? period->until : horizon);

    /* A dropped version leaves a gap at the end of the period before it. Asking as of the latest
     * event makes the daemon confirm that the whole group lies before any such gap. */
    struct lookup_query query = enrichment->query;
    char time[TIMESTAMP_SIZE];
    int64_t latest = group->latest->moment;
    bool is_certain = !future && (period->until == INT64_MAX || latest <= period->confirmed);
    if (is_certain) {
        memcpy(query.version, period->version, sizeof query.version);
    } else {
        query.version[0] = '\0';
        query.as_of = timestamp_format(time, latest);
    }
    if (!ask_group(enrichment, group, &query, period->version))
        return false;
    if (!is_certain && !future)
        period->confirmed = latest;
    return true;
}

bool enrich_ask(struct enrichment *enrichment)
{
    static struct event_group group;
    if (enrichment->keys.failed)
        return fail_at(enrichment->batch, "out of memory");
    gather(enrichment, &group, INT64_MIN, INT64_MAX);
    if (!group.size)
        return true;
    if (!enrichment->at)
        return ask_group(enrichment, &group, &enrichment->query, enrichment->query.version);

    if (!timeline_cover(&enrichment->timeline, enrichment->remote, enrichment->query.table,
                        group.latest->moment))
        return false;
    for (size_t i = 0; i < enrichment->batch_size; i++) {
        const struct pending_event *event = &enrichment->batch[i];
        if (is_waiting(event) && !ask_at_time_of(enrichment, &group, event))
            return false;
    }
    return true;
}
