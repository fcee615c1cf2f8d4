#include "daemon/fleet/publisher.h"

#include <stdlib.h>
#include <sys/random.h>

#include "daemon/base/files.h"
#include "daemon/base/log.h"
#include "daemon/fleet/mirror.h"
#include "proto/timestamp.h"

enum { FIRST_RETRY_MS = 250, LONGEST_RETRY_MS = 30000, ERASE_PATIENCE_MS = 5000 };

struct publisher {
    struct scheduler *scheduler;
    struct versions *versions;
    struct job job;
    struct versions_listener listener;
    atomic_bool has_started;
    atomic_bool cancelled;
    atomic_bool interrupted;
    atomic_bool wants_check;

    /* The job's own. */
    struct mirror *mirror;
    unsigned failures_in_a_row;

    struct lock recording; /* held from reading the record to writing it */
    bool is_closed;        /* under `recording`: the folder is no longer this table's */

    struct lock lock; /* for all below */
    pthread_cond_t pass_ended;
    struct table_settings *settings; /* held; NULL without a place */
    bool stopping;
    char published[VERSION_ID_SIZE];
    int64_t swept_at;
    struct error error;
};

struct publisher_pass {
    struct mirror_pass pass;
    struct publisher *publisher;
};

static void wake(struct publisher *publisher)
{
    publisher->interrupted = true;
    if (publisher->has_started)
        scheduler_hasten(publisher->scheduler, &publisher->job, 0);
}

static void hear_of_change(struct versions_listener *listener, bool needs_poll)
{
    (void)needs_poll;
    wake(CONTAINER_OF(listener, struct publisher, listener));
}

enum record_change { RECORD_CREATE, RECORD_ERASED, RECORD_SWEPT };

static bool change_record(const char *folder, enum record_change change,
                          struct publisher_record *record, struct error *err)
{
    int64_t swept_at = record->erased_at;
    if (!publisher_record_read(folder, record, err))
        return false;
    bool is_new = digest_equal(record->id, (struct digest){0});
    if (change == RECORD_CREATE ? !is_new : is_new)
        return true;
    if (change == RECORD_CREATE && getrandom(&record->id, sizeof record->id, 0) < 0)
        return error_set(err, ERROR_INTERNAL, "the system gives no random numbers");
    if (change == RECORD_ERASED)
        record->erased_at = later_of(record->erased_at + 1, timestamp_now());
    else if (change == RECORD_SWEPT)
        record->swept_at = swept_at;
    return directory_create(folder, err) && publisher_record_write(folder, record, err);
}

/*
 * Changes the stored record, and leaves the result in `record`. For RECORD_SWEPT, `record` must
 * come in with the `erased_at` up to which the place has been cleaned.
 */
static bool update_record(struct publisher *publisher, enum record_change change,
                          struct publisher_record *record, struct error *err)
{
    const char *folder = versions_folder(publisher->versions, err);
    if (!folder)
        return change == RECORD_ERASED ||
               error_wrap(err, "versions are published from the state directory");
    lock_take(&publisher->recording);
    bool ok = publisher->is_closed || change_record(folder, change, record, err);
    lock_release(&publisher->recording);
    return ok;
}

static void tell_published(struct mirror_pass *pass, const char *id)
{
    struct publisher *publisher = ((struct publisher_pass *)pass)->publisher;
    lock_take(&publisher->lock);
    if (!publisher->cancelled)
        memcpy(publisher->published, id, sizeof publisher->published);
    lock_release(&publisher->lock);
}

/* The record is read before the versions are listed, so they are never older than its erasure. */
static bool run_pass(struct publisher *publisher, struct table_settings *settings,
                     struct mirror_pass *pass, struct error *err)
{
    if (!publisher->mirror)
        publisher->mirror = mirror_open(table_settings_hold(settings), publisher->versions, err);
    bool ok = publisher->mirror && update_record(publisher, RECORD_CREATE, &pass->record, err) &&
              mirror_run(publisher->mirror, pass, err);
    struct error cause;
    if (pass->has_erased && !update_record(publisher, RECORD_SWEPT, &pass->record, &cause)) {
        *err = cause;
        ok = false;
    }
    return ok || error_wrap(err, "publishing");
}

static void note_outcome(struct publisher *publisher, const struct table_settings *settings,
                         const struct mirror_pass *pass, const struct error *err)
{
    lock_take(&publisher->lock);
    bool counts = !publisher->cancelled;
    bool is_news = counts && strcmp(publisher->error.message, err->message) != 0;
    if (counts)
        publisher->error = *err;
    publisher->swept_at = pass->record.swept_at;
    pthread_cond_broadcast(&publisher->pass_ended);
    lock_release(&publisher->lock);
    if (is_news && err->code != ERROR_NONE)
        log_event(LEVEL_ERROR, settings->name, "%s", err->message);
    else if (is_news)
        log_event(LEVEL_INFO, settings->name, "publishing works again");
}

static int64_t run_job(struct job *job)
{
    struct publisher *publisher = CONTAINER_OF(job, struct publisher, job);
    if (publisher->mirror && monotonic_ms() < publisher->mirror->rested_at)
        return publisher->mirror->rested_at;
    lock_take(&publisher->lock);
    struct table_settings *settings = publisher->stopping ? NULL : publisher->settings;
    if (settings)
        table_settings_hold(settings);
    publisher->cancelled = publisher->stopping;
    publisher->interrupted = false;
    lock_release(&publisher->lock);
    if (publisher->mirror && publisher->mirror->settings != settings) {
        mirror_close(publisher->mirror);
        publisher->mirror = NULL;
    }
    if (!settings)
        return NEVER;

    struct publisher_pass self = {{.cancelled = &publisher->cancelled,
                                   .interrupted = &publisher->interrupted,
                                   .is_check = atomic_exchange(&publisher->wants_check, false),
                                   .tell_published = tell_published},
                                  publisher};
    struct error err;
    bool ok = run_pass(publisher, settings, &self.pass, &err);
    note_outcome(publisher, settings, &self.pass, ok ? &(struct error){0} : &err);
    table_settings_release(settings);
    int64_t pause = back_off(FIRST_RETRY_MS, LONGEST_RETRY_MS, publisher->failures_in_a_row);
    publisher->failures_in_a_row = ok ? 0 : publisher->failures_in_a_row + 1;
    return ok ? self.pass.due : monotonic_ms() + pause;
}

struct publisher *publisher_create(struct scheduler *scheduler, struct versions *versions,
                                   struct error *err)
{
    struct publisher *publisher = allocate(sizeof *publisher, err);
    if (!publisher)
        return NULL;
    *publisher = (struct publisher){.scheduler = scheduler,
                                    .versions = versions,
                                    .job.run = run_job,
                                    .listener.notify = hear_of_change,
                                    .pass_ended = PTHREAD_COND_INITIALIZER};
    lock_init(&publisher->recording);
    lock_init(&publisher->lock);
    return publisher;
}

void publisher_configure(struct publisher *publisher, struct table_settings *settings)
{
    lock_take(&publisher->lock);
    struct table_settings *former = publisher->settings;
    if (former && digest_equal(former->digests.whole, settings->digests.whole)) {
        lock_release(&publisher->lock);
        return;
    }
    publisher->settings = settings->publish ? table_settings_hold(settings) : NULL;
    /* An upload to the same place runs on: it may have taken hours. */
    if (former && strcmp(former->publish, settings->publish ?: "") != 0) {
        publisher->cancelled = true;
        publisher->published[0] = '\0';
        publisher->error = (struct error){0};
    }
    lock_release(&publisher->lock);
    table_settings_release(former);
    if (settings->publish && !publisher->has_started) {
        scheduler_add(publisher->scheduler, &publisher->job);
        publisher->has_started = true;
        versions_listen(publisher->versions, &publisher->listener);
    }
    wake(publisher);
}

void publisher_stop(struct publisher *publisher)
{
    lock_take(&publisher->lock);
    publisher->stopping = true;
    publisher->cancelled = true;
    pthread_cond_broadcast(&publisher->pass_ended);
    lock_release(&publisher->lock);
}

void publisher_close(struct publisher *publisher)
{
    if (publisher->has_started)
        scheduler_remove(publisher->scheduler, &publisher->job);
    mirror_close(publisher->mirror);
    publisher->mirror = NULL;
    lock_take(&publisher->recording);
    publisher->is_closed = true;
    lock_release(&publisher->recording);
}

void publisher_free(struct publisher *publisher)
{
    if (publisher)
        table_settings_release(publisher->settings);
    free(publisher);
}

void publisher_check(struct publisher *publisher)
{
    publisher->wants_check = true;
    wake(publisher);
}

bool publisher_erase(struct publisher *publisher, struct error *err)
{
    struct publisher_record record = {0};
    if (!update_record(publisher, RECORD_ERASED, &record, err))
        return error_wrap(err, "erased here, but not at the `publish` place");
    publisher_check(publisher);
    int64_t deadline = monotonic_ms() + ERASE_PATIENCE_MS;
    lock_take(&publisher->lock);
    while (publisher->settings && publisher->swept_at < record.erased_at && !publisher->stopping &&
           publisher->error.code == ERROR_NONE && monotonic_ms() < deadline)
        lock_wait(&publisher->lock, &publisher->pass_ended, deadline);
    lock_release(&publisher->lock);
    return true;
}

void publisher_describe(struct publisher *publisher, char published[VERSION_ID_SIZE],
                        struct error *fault)
{
    lock_take(&publisher->lock);
    memcpy(published, publisher->published, VERSION_ID_SIZE);
    *fault = publisher->error;
    lock_release(&publisher->lock);
}
