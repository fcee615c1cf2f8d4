/*
 * One table, as the catalog's own files see it.
 *
 * Its locks, in the order in which they are taken:
 *
 *   loading   for a whole fetch and build
 *   changing  for whatever changes the history or the folder, and held across the disk writes.
 *             Its holder may keep pointers into the history, and read all but a version's
 *             `image`, `saved` and `asked_at` without `lock`
 *   opening   while an old version is checked and mapped, so that this happens once
 *   lock      for every field below it; never held across I/O, so statuses are always quick
 */
#pragma once

#include "daemon/catalog/ledger.h"
#include "daemon/catalog/state_dir.h"
#include "daemon/runtime/deadline.h"
#include "daemon/runtime/scheduler.h"
#include "daemon/runtime/slots.h"

/* What all tables share. */
struct services {
    struct epochs epochs;
    struct scheduler *scheduler;
    struct slots slots;
    struct state_dir state;
    unsigned cores;
    atomic_uint waiting_reloads;
    /* Drops old versions so that `bytes` more can be saved. No table's lock may be held. */
    void (*make_room)(struct services *services, uint64_t bytes);
};

/* The poll job's own. */
struct poller {
    struct table_settings *settings; /* held: those that `source` was opened with */
    struct source *source;
    bool has_loaded; /* under these settings */
    unsigned setbacks;
    uint64_t random;
    /* Content that would only fail again. The source is asked for what has changed since it. */
    char *refused_mark;
    char refused_id[VERSION_ID_SIZE]; /* if it got as far as a guard */
    int64_t refused_until;
    struct error refusal;
    struct digest logged;
};

struct progress {
    _Atomic int64_t began_at; /* monotonic_ms(); 0 between loads */
    atomic_uint_fast64_t files_done;
    atomic_uint_fast64_t files;
    atomic_uint_fast64_t bytes_done;
    atomic_uint_fast64_t bytes;
    atomic_uint_fast64_t lines;
};

/* A call of entry_reload. */
struct waiter {
    const struct reload_request *request;
    uint64_t poll;
    bool got_its_version;
    LIST_ENTRY(waiter) link;
};

enum { REMEMBERED_MISSES = 64 };

/* A version that is not kept. That is final once poll number `poll` has ended. */
struct miss {
    uint64_t id;
    uint64_t poll;
    int64_t noted_at;
};

struct table {
    _Atomic(struct version_image *) serving; /* held; changed under `changing` and `lock` */
    struct traffic *traffic;
    char *name;
    char *folder; /* NULL if the table has none that it may use */
    struct services *services;
    int64_t created_at;
    _Atomic int64_t awaited_until; /* how long readiness waits for the first poll */
    atomic_bool cancelled;
    atomic_size_t holders;
    struct deferred_free garbage;
    struct job job;
    struct poller poller;
    struct progress progress;

    pthread_mutex_t loading;
    pthread_mutex_t opening;

    pthread_mutex_t changing;
    unsigned failed_saves;
    bool has_ledger;
    struct ledger_state ledger;
    bool ledger_is_due;
    bool ledger_is_behind; /* counted in state_dir.ledgers_behind */
    bool retired;          /* no longer the owner of its folder */
    int64_t served_until;  /* how long the stretch that the last run left open is known to last */

    pthread_mutex_t lock;
    pthread_cond_t poll_ended;
    struct table_settings *settings;
    bool defined_over_http;
    bool stopping;
    bool demanded;           /* a client waits for a version that the next poll may bring */
    bool outdated;           /* the last run may have served something newer than history.newest */
    atomic_bool unconfirmed; /* it serves a snapshot, and no poll has shown that to be the latest */
    bool has_unsaved_asks;   /* some `asked_at` is later than the ledger's */

    struct history history;
    struct kept *current; /* the version in `serving` */
    int64_t pinned_over_since;

    int64_t poll_at; /* monotonic_ms(), like the next two */
    int64_t save_at;
    int64_t demanded_at;
    int64_t polling_since; /* timestamp_now(); 0 between polls */
    uint64_t polls_begun;
    uint64_t polls_ended;
    uint64_t configured_poll; /* the first under these settings */
    LIST_HEAD(, waiter) waiters;
    struct miss misses[REMEMBERED_MISSES];
    unsigned next_miss;

    struct error error; /* of the last poll */
    struct error disk_error;
    char held[VERSION_ID_SIZE];
    char waiting[WAITING_SIZE];
    int64_t waiting_since;
    int64_t checked_at;
    int64_t good_poll_at;
    uint64_t loads;
    uint64_t failures;
};

/* One reference. It serves what its folder holds, and does not poll yet. */
struct table *entry_create(struct services *services, struct table_settings *settings,
                           struct error *err);

/* Starts the polls, or has them go on under other settings. */
void entry_configure(struct table *entry, struct table_settings *settings, bool defined_over_http);

/* Waits a short while for the first poll under the present settings to end. */
void entry_await_configured(struct table *entry);

/* Cancels its load and wakes whoever waits for a poll. */
void entry_stop(struct table *entry);

/* After entry_stop: waits for its job, and lets go of its source and its folder. */
void entry_retire(struct table *entry, bool leaves_service);

/* Takes `changing`, or fails because the table is gone. */
bool entry_begin_change(struct table *entry, struct error *err);

/* Under `lock`: has a poll begin no later than `due`. */
void entry_poll_by(struct table *entry, int64_t due);

/* Under `lock`: whether the poll in progress is the one that the waiter asked for. */
static inline bool entry_is_polling_for(const struct table *entry, const struct waiter *waiter)
{
    return entry->polls_ended < waiter->poll && waiter->poll <= entry->polls_begun;
}

/* Under `lock`: records how a poll went. */
void entry_note_poll(struct table *entry, const struct error *failure, const char *waiting);
