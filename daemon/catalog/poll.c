#include "daemon/catalog/poll.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/runtime/deadline.h"
#include "proto/timestamp.h"

enum {
    JITTER_PERCENT = 10,
    TICKS_IN_A_POLL = 8,
    LONGEST_TICK_MS = 250,
    FIRST_RETRY_MS = 250,
    LONGEST_RETRY_MS = 30000,
    FIRST_REBUILD_MS = 1000,
    LONGEST_REBUILD_MS = 10 * 60 * 1000,
};

static void forget_refusal(struct poll_memory *memory)
{
    free(memory->refused_cursor);
    memory->refused_cursor = NULL;
}

void poll_forget(struct poll_memory *memory)
{
    source_close(memory->source);
    follower_close(memory->follower);
    table_settings_release(memory->settings);
    memory->source = NULL;
    memory->follower = NULL;
    memory->settings = NULL;
    memory->failures_in_a_row = 0;
    forget_refusal(memory);
}

void poll_use_settings(struct poll_memory *memory, struct table_settings *settings)
{
    if (settings == memory->settings) {
        table_settings_release(settings);
        return;
    }
    memory->has_loaded &=
        memory->settings && digest_equal(memory->settings->digests.whole, settings->digests.whole);
    poll_forget(memory);
    memory->settings = settings;
}

static const struct layer_stack *open_base(struct build_base *base, struct error *err)
{
    struct poll *poll = CONTAINER_OF(base, struct poll, base);
    if (!poll->base_version)
        poll->base_version = versions_open_base(poll->versions, poll->base_id, err);
    return poll->base_version ? &poll->base_version->stack : NULL;
}

static bool open_source(struct poll_memory *memory, struct poll *poll)
{
    const struct table_settings *settings = memory->settings;
    if (settings->follow && !memory->follower)
        memory->follower = follower_open(settings, poll->versions, &poll->err);
    else if (!settings->follow && !memory->source)
        memory->source = source_open(&settings->source, &poll->err);
    return memory->follower || memory->source;
}

static void fetch_version(const struct poll_memory *memory, struct poll *poll,
                          struct build_request *request)
{
    poll->result = memory->follower ? follower_poll(memory->follower, request, &poll->followed,
                                                    &poll->built, &poll->err)
                                    : build_run(request, &poll->built, &poll->err);
}

/*
 * Fetches from the cursor of the refused data, so that it is not downloaded twice. A stream answers
 * that with changes, which have no version to apply to. The result is then false, and the caller
 * has to fetch again from the newest version's cursor.
 */
static bool build_unless_refused(const struct poll_memory *memory, struct poll *poll)
{
    struct build_request request = poll->request;
    bool was_at_cursor = poll->base.is_at_cursor;
    request.fetch.known_cursor = memory->refused_cursor;
    poll->base.is_at_cursor = false;
    fetch_version(memory, poll, &request);
    poll->base.is_at_cursor = was_at_cursor;
    if (!poll->built.lacked_base)
        return true;
    built_free(&poll->built);
    return false;
}

void poll_build(struct poll_memory *memory, struct poll *poll)
{
    struct build_request *request = &poll->request;
    poll->result = FETCH_FAILED;
    if (!open_source(memory, poll))
        return;
    request->settings = memory->settings;
    request->source = memory->source;
    poll->base.open = open_base;
    versions_prepare_build(poll->versions, request, &poll->base, poll->base_id);

    bool is_refused =
        memory->refused_cursor && !poll->is_reload && monotonic_ms() < memory->refused_until;
    if (!is_refused || !build_unless_refused(memory, poll)) {
        forget_refusal(memory);
        fetch_version(memory, poll, request);
    }
    version_release_now(poll->base_version);
    poll->base_version = NULL;
}

static void remember_refusal(struct poll_memory *memory, struct poll *poll)
{
    enum error_code code = poll->err.code;
    bool may_pass = code == ERROR_OUT_OF_MEMORY || code == ERROR_DISK || code == ERROR_VERSION_GONE;
    /* A layer at a place can be mended while the manifest stays as it is. */
    may_pass |= memory->follower && code == ERROR_BAD_DATA;
    forget_refusal(memory);
    memory->refused_cursor = poll->built.fetch.cursor;
    poll->built.fetch.cursor = NULL;
    memcpy(memory->refused_id, poll->built.id, sizeof memory->refused_id);
    memory->refusal = poll->err;
    int64_t pause = back_off(FIRST_REBUILD_MS, LONGEST_REBUILD_MS, memory->failures_in_a_row);
    memory->refused_until = may_pass ? monotonic_ms() + pause : NEVER;
    if (code == ERROR_OUT_OF_MEMORY)
        versions_shed_memory(poll->versions);
    if (code == ERROR_DISK)
        versions_shed_disk(poll->versions);
}

/* Jitter spreads a fleet's polls. Rounding to a tick lets one wake-up serve many tables. */
static int64_t after_about(int64_t interval)
{
    int64_t now = monotonic_ms();
    int64_t seed = monotonic_ns();
    uint64_t random = digest_of((struct text){(const char *)&seed, sizeof seed}).low;
    int64_t reach = interval / (100 / JITTER_PERCENT);
    int64_t due = now + interval - reach + (int64_t)(random % (uint64_t)(2 * reach + 1));
    int64_t tick = later_of(1, earlier_of(interval / TICKS_IN_A_POLL, LONGEST_TICK_MS));
    return later_of(now + 1, (due + tick / 2) / tick * tick);
}

static int64_t next_poll_at(struct poll_memory *memory, const struct poll *poll)
{
    bool has_failed = poll->result == FETCH_FAILED;
    bool is_up_to_date =
        poll->result == FETCH_DONE || (poll->result == FETCH_UNCHANGED && !memory->refused_cursor);
    memory->has_loaded |= is_up_to_date;
    int64_t interval = memory->settings->poll_ms;
    /* A version can be lost to damage after it has loaded. */
    bool is_done = memory->has_loaded && (is_up_to_date || versions_serving(poll->versions));
    if (interval == POLL_NEVER && is_done && !poll->followed.must_erase)
        return NEVER;

    bool retries = interval == POLL_NEVER || (has_failed && !poll->built.refused);
    if (retries) {
        int64_t pause = back_off(FIRST_RETRY_MS, LONGEST_RETRY_MS, memory->failures_in_a_row);
        interval = interval == POLL_NEVER ? pause : earlier_of(interval, pause);
    }
    if (is_up_to_date)
        memory->failures_in_a_row = 0;
    else if (retries || has_failed)
        memory->failures_in_a_row++;

    int64_t due = after_about(interval);
    if (poll->built.fetch.look_again_ms)
        due = earlier_of(due, monotonic_ms() + poll->built.fetch.look_again_ms);
    return memory->refused_cursor ? earlier_of(due, memory->refused_until) : due;
}

static void log_if_changed(struct poll_memory *memory, const struct error *error)
{
    bool has_error = error->code != ERROR_NONE;
    struct digest digest = has_error ? digest_of(text_of(error->message)) : (struct digest){0};
    if (digest_equal(digest, memory->logged))
        return;
    memory->logged = digest;
    log_event(has_error ? LEVEL_ERROR : LEVEL_INFO, memory->settings->name, "%s",
              has_error ? error->message : "the error has cleared");
}

struct poll_outcome poll_success(const struct poll *poll)
{
    struct poll_outcome outcome = {.error = poll->built.fetch.flaw};
    memcpy(outcome.publisher_pin, poll->followed.pinned, sizeof outcome.publisher_pin);
    memcpy(outcome.waiting, poll->built.fetch.waiting, sizeof outcome.waiting);
    if (poll->result == FETCH_DONE || poll->result == FETCH_UNCHANGED)
        memcpy(outcome.selected, poll->built.fetch.selected, sizeof outcome.selected);
    return outcome;
}

int64_t poll_conclude(struct poll_memory *memory, struct poll *poll, struct poll_outcome *outcome)
{
    if (poll->result == FETCH_DONE)
        forget_refusal(memory);
    else if (poll->built.refused)
        remember_refusal(memory, poll);
    else if (poll->result == FETCH_UNCHANGED && !memory->refused_cursor)
        versions_note_unchanged(poll->versions, poll->built.fetch.modified_at);
    versions_fall_back(poll->versions);

    *outcome = poll_success(poll);
    /* A source that is being written is no fault, but a long wait for it degrades health. */
    if (poll->result == FETCH_FAILED && poll->err.code == ERROR_SOURCE_CHANGED &&
        versions_serving(poll->versions))
        snprintf(outcome->waiting, sizeof outcome->waiting,
                 "the source changed while it was being read");
    else
        outcome->has_failed = poll->result == FETCH_FAILED;
    if (outcome->has_failed)
        outcome->error = poll->err;
    else if (memory->refused_cursor)
        outcome->error = memory->refusal;
    if (outcome->error.code == ERROR_HELD_BACK)
        memcpy(outcome->held, memory->refused_id, sizeof outcome->held);
    log_if_changed(memory, &outcome->error);
    return next_poll_at(memory, poll);
}
