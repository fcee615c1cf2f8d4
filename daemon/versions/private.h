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

/* A layer that some version has, or that a client is still reading. */
struct open_layer {
    struct layer *layer;     /* held; the entry stays for as long as anyone else holds it too */
    struct layer_file *file; /* or NULL */
    bool is_packed;          /* as its header says, which may lie on disk */
    bool is_lost;            /* its damage has been noted */
    int64_t leaves_at;       /* monotonic_ms() at which it is to leave memory, or 0 */
    LIST_ENTRY(open_layer) link;
};

/* A merge in progress. */
struct merge_run {
    const struct layer *top; /* the highest that it merges; NULL if there is no merge */
    atomic_bool cancelled;
};

struct versions {
    _Atomic(struct version *) serving; /* held */
    struct repository *repository;
    char *folder;                     /* NULL if the table has none that it may use */
    const struct error *folder_fault; /* why not */
    struct job save_job;
    struct job merge_job;
    atomic_bool is_stopping;
    LIST_ENTRY(versions) link; /* under the repository's lock */

    struct lock changing;
    struct lock lock;
    struct table_settings *settings;
    bool has_started;
    bool is_closed;

    struct history history;
    struct version_info *current; /* the version in `serving` */
    int64_t set_back;             /* the clock's, as far as the history has been mended for it */
    uint64_t loads;
    int64_t pinned_over_since;
    LIST_HEAD(, version_info) open; /* those whose `open` is set */
    LIST_HEAD(, open_layer) layers;
    bool is_opening;        /* a thread is opening an old version */
    pthread_cond_t changed; /* it has done so, or a merge has ended */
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
    bool ledger_is_behind; /* it does not tell what serves, so no heartbeat may be written */
    int64_t save_at;       /* monotonic_ms(), or NEVER */
    unsigned failed_saves;
    struct error disk_error;

    struct merge_run packing;    /* of a new version, before it is saved */
    struct merge_run compaction; /* by the merge job */
    int64_t merge_at;            /* monotonic_ms(): none begins sooner */
    unsigned failed_merges;
    int64_t published_at; /* monotonic_ms(), like the next two */
    int64_t relocate_at;  /* a layer has to move then, or NEVER */
    int64_t audit_at;
    bool lacks_room; /* for the serving version in memory */

    struct error loss;   /* of the newest or serving version, until there is another */
    bool has_lost_files; /* their snapshots are yet to be removed */
    struct versions_listener *listeners;
    bool has_news;
    bool needs_poll;
    char name[];
};

struct repository {
    struct state_dir *state;
    struct epochs *epochs;
    struct scheduler *scheduler;
    struct job job;
    int64_t heartbeat_at;   /* monotonic_ms() */
    int64_t heartbeat_lead; /* of the clock over its trusted time, then */
    _Atomic uint64_t budget;
    _Atomic int64_t rested_at; /* monotonic_ns(): before it, saves skip the retention run */
    atomic_uint large_packings;
    atomic_uint large_compactions;
    struct lock lock; /* for the list, and for a run of the retention rules over it */
    LIST_HEAD(, versions) tables;
    size_t table_count;
    const char *limit; /* for the log: what the versions that now go have to make way for */
};

static inline bool is_changing(const struct versions *versions)
{
    return lock_is_held(&versions->changing) && lock_is_held(&versions->lock);
}

/* versions.c. The pair takes and releases both locks. It fails if the table has been removed. */
bool change_begin(struct versions *versions, struct error *err);
void change_end(struct versions *versions);
bool refuse_gone_version(struct text id, struct error *err);
/* Reads the clock, and mends the history if that has been set back. */
struct clock_reading read_clock(struct versions *versions);
/* These set `open`. Anyone may close a version, so whoever uses one across a wait holds it. */
void info_open(struct versions *versions, struct version_info *info, struct version *version);
void info_close(struct version_info *info);
/* Waits. Like version_release_now, and it closes the layers that nothing else has. */
void release_version(struct versions *versions, struct version *version);

/* open.c. These wait, and return a reference. For a lost file, the error is ERROR_VERSION_GONE. */
enum stored open_kept_layer(struct versions *versions, struct layer_identity identity,
                            struct layer **layer, struct error *err);
struct version *peek_kept_version(struct versions *versions, const char *wanted, struct error *err);
/* The same, but it stays open for the next caller. */
struct version *open_kept_version(struct versions *versions, const char *wanted, struct error *err);

/* disk.c. */
/* Has the save job run at once, and write the ledger too. */
void disk_save_soon(struct versions *versions);
/* Has the save job run no later than that monotonic_ms(). */
void disk_schedule(struct versions *versions, int64_t due);
/* Has the save job call the listeners. */
void disk_tell_soon(struct versions *versions);
void disk_set_behind(struct versions *versions, bool is_behind);
/* These wait. A layer is not written again if its file is there and unchanged. */
struct layer_file *disk_note_file(struct versions *versions, struct layer_identity identity,
                                  struct error *err);
bool disk_save_layer(struct versions *versions, struct open_layer *entry, struct error *err);
/* Makes these layers the version's snapshot. */
bool disk_store(struct versions *versions, struct version_info *info,
                const struct layer_stack *stack, struct error *err);
bool disk_save_version(struct versions *versions, struct version_info *info, struct error *err);
bool disk_remove_snapshot(struct versions *versions, struct version_info *info, struct error *err);
bool disk_write_ledger(struct versions *versions, struct error *err);
void disk_save_all(struct versions *versions);
/* Under `changing` alone. */
bool disk_file_is_unchanged(const struct versions *versions, const struct layer_file *file);
/* No lock is held for these. */
void disk_make_room(struct versions *versions);
int64_t disk_run_job(struct job *job);

/* layers.c. */
struct open_layer *layers_entry(const struct versions *versions, const struct layer *layer);
struct open_layer *layers_entry_of_file(const struct versions *versions,
                                        const struct layer_file *file);
/* Every layer of an open version has an entry. */
struct open_layer *layers_track(struct versions *versions, struct layer *layer, struct error *err);
bool layers_track_stack(struct versions *versions, const struct layer_stack *stack,
                        struct error *err);
void layers_free(struct versions *versions);
/* The rest of these wait. */
void layers_close_unused(struct versions *versions);
bool layers_remove_unlisted(struct versions *versions, struct error *err);
/*
 * Before a swap, moves the layers into memory, or checks those that stay on disk. Without
 * `thorough` it passes over large ones. False if one is damaged.
 */
bool layers_make_ready(struct versions *versions, const struct layer_stack *stack, bool thorough);
/* Moves the serving layers of a table in memory there, and all other layers to disk. */
void layers_relocate(struct versions *versions, bool is_urgent);

/* damage.c. */
/* Gives up the versions that need a layer in which a reader has met damage. */
void damage_note(struct versions *versions);
void damage_lose_version(struct versions *versions, struct version_info *info,
                         const struct error *cause);
void damage_lose_file(struct versions *versions, struct layer_file *file,
                      const struct error *cause);
/* These wait. The first takes a damaged version out of service. The second has the serving and the
 * newest version saved again if their files have changed. */
void damage_act(struct versions *versions);
void damage_audit(struct versions *versions);

/* merging.c. */
/* After the serving or newest version has changed: cancels or schedules the merge job. */
void merge_review(struct versions *versions);
/* Whether one of them has a plain layer that is about to be packed. */
bool merge_is_due(const struct versions *versions);
/* Waits. Gives the version a base of its own, which holds no value that it hides. */
bool merge_whole(struct versions *versions, struct version_info *info, struct error *err);
/*
 * No lock is held for these. The first packs the newest version. If that has to wait for other
 * tables and `may_put_off` is set, it schedules the save for later and returns false.
 */
bool merge_before_save(struct versions *versions, bool may_put_off);
int64_t merge_run_job(struct job *job);

/* publish.c. All but the last wait. */
/* The version, held, after layers_make_ready. Swapping it in cannot fail. */
struct version *swap_prepare(struct versions *versions, struct version_info *info, bool thorough,
                             struct error *err);
void swap_in(struct versions *versions, struct version_info *info, struct version *version);
void swap_out(struct versions *versions);
/* Gives a kept version other layers with the same content. It takes the open stack over. */
bool swap_layers(struct versions *versions, struct version_info *info, struct layer_stack *stack,
                 struct error *err);
/* After the pin or the newest version has changed. */
void note_pinned_over(struct versions *versions, int64_t now);

/* restore.c. For versions_open. */
bool restore_history(struct versions *versions, struct error *err);

/* retention.c. No lock is held. Drops old versions so that `needed` more bytes can be saved. */
void retention_make_room(struct versions *versions, uint64_t needed);
/* Under the repository's lock alone. */
void retention_run(struct repository *repository);
/* Under `lock`. */
bool retention_is_cut_short(struct versions *versions);
