/*
 * The state behind versions.h, for this folder alone.
 *
 * `lock` guards every field that changes, except `ledger`. Event loops read `serving` without it.
 * All functions below run under it. Those marked "waits" release it around their slow part and take
 * it again, so that a status never waits for the disk.
 *
 * `changing` is held, outside `lock`, for the whole of a change to the history or the folder. Only
 * its holder adds or removes versions and periods, or moves the pin, the newest or the serving
 * version. So only its holder may keep pointers into the history across a wait.
 *
 * The order of all locks is the repository's, `changing`, `lock`, the scheduler's.
 */
#pragma once

#include <sys/queue.h>

#include "daemon/build/build.h"
#include "daemon/runtime/lock.h"
#include "daemon/state/ledger.h"
#include "daemon/versions/repository.h"
#include "daemon/versions/versions.h"

enum { REMEMBERED_DROPS = 64 };

struct versions {
    _Atomic(struct version *) serving; /* held */
    struct repository *repository;
    char *folder;                     /* NULL if the table has none that it may use */
    const struct error *folder_fault; /* why not */
    struct job save_job;
    LIST_ENTRY(versions) link; /* under the repository's lock */

    struct lock changing;
    struct lock lock;
    struct table_settings *settings;
    bool has_started;
    bool is_closed;

    struct history history;
    struct version_info *current; /* the version in `serving` */
    uint64_t loads;
    int64_t pinned_over_since;
    bool is_opening; /* a thread is checking an old version's snapshot */
    pthread_cond_t opened;
    /* Recently dropped versions. A request for one of them starts no poll. */
    struct {
        char id[VERSION_ID_SIZE];
        int64_t at; /* monotonic_ms() */
    } drops[REMEMBERED_DROPS];
    unsigned drop_count;

    /* What the last run has left. */
    bool outdated;     /* it may have served something newer than history.newest */
    bool unconfirmed;  /* its snapshot serves, and no poll has shown that to be the latest */
    bool may_continue; /* the version that it served last is the one to resume */
    bool resume_failed;

    struct ledger_state ledger; /* under `changing` */
    bool has_ledger;            /* the folder holds one, or may */
    bool ledger_is_due;
    bool ledger_is_behind; /* it does not tell what serves, so the heartbeat has to rest */
    int64_t save_at;       /* monotonic_ms(), or NEVER */
    unsigned failed_saves;
    struct error disk_error;
    char name[];
};

struct repository {
    struct state_dir *state;
    struct epochs *epochs;
    struct scheduler *scheduler;
    struct job job;
    int64_t heartbeat_at; /* monotonic_ms() */
    _Atomic uint64_t budget;
    _Atomic int64_t rested_at; /* monotonic_ns(): before it, saves skip the retention run */
    struct lock lock;          /* for the list, and for a run of the retention rules over it */
    LIST_HEAD(, versions) tables;
};

static inline bool is_changing(const struct versions *versions)
{
    return lock_is_held(&versions->changing) && lock_is_held(&versions->lock);
}

static inline void info_close(struct version_info *info)
{
    version_release(info->open);
    info->open = NULL;
}

/* versions.c. The pair takes and releases both locks. It fails if the table has been removed. */
bool change_begin(struct versions *versions, struct error *err);
void change_end(struct versions *versions);
bool refuse_gone_version(struct text id, struct error *err);

/* disk.c. */
/* These schedule the save job: at once and with the ledger, or by that monotonic_ms(). */
void disk_save_soon(struct versions *versions);
void disk_schedule(struct versions *versions, int64_t due);
void disk_set_behind(struct versions *versions, bool is_behind);
/* The rest waits. A new mapping, held. If the file is lost, it notes that: ERROR_VERSION_GONE. */
struct version *disk_map_version(struct versions *versions, const char *wanted, bool resident,
                                 struct error *err);
/* The version's open image, held; mapped now, and only once, if it has none. */
struct version *disk_open_version(struct versions *versions, const char *wanted, struct error *err);
bool disk_save_version(struct versions *versions, struct version_info *info, struct error *err);
bool disk_write_ledger(struct versions *versions, struct error *err);
void disk_save_all(struct versions *versions);

/* publish.c. The first two wait. */
/* The version, held and in the place from which it is to serve. Swapping it in cannot fail. */
struct version *swap_prepare(struct versions *versions, struct version_info *info,
                             struct error *err);
void swap_in(struct versions *versions, struct version_info *info, struct version *version);
/* After the pin or the newest version has changed. */
void note_pinned_over(struct versions *versions, int64_t now);

/* restore.c. For versions_open. */
bool restore_history(struct versions *versions, struct error *err);

/* retention.c. No lock is held. Drops old versions so that `needed` more bytes can be saved. */
void retention_make_room(struct versions *versions, uint64_t needed);
/* Under the repository's lock alone. */
void retention_run(struct repository *repository, uint64_t needed);
