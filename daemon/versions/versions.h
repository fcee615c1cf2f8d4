/*
 * One table's versions: which one serves, which are kept and where, and the pin. It saves them in
 * the table's folder and restores them from there. It knows nothing of polls: the catalog calls it,
 * and it calls nothing above itself.
 *
 * Event loops call only versions_serving. Everything else may wait for a lock or for the disk.
 */
#pragma once

#include "daemon/settings/settings.h"
#include "daemon/versions/version.h"

struct build_base;
struct build_request;
struct built;
struct lease;
struct repository;
struct versions;

/* For the thread that changes the set of tables. */

/* Reads the table's folder, and serves its snapshot unless checking that would take long. */
struct versions *versions_open(struct repository *repository, struct table_settings *settings,
                               struct error *err);
/* The first call also starts the saving and the retention. */
void versions_configure(struct versions *versions, struct table_settings *settings);
/* Cancels the merges and moves, and begins no more. It does not wait. */
void versions_stop(struct versions *versions);
/* Writes what is due, and changes the folder no more. Lookups go on until versions_free. */
void versions_close(struct versions *versions, bool leaves_service);
void versions_free(struct versions *versions);

/* For any thread. */

/* NULL while there is nothing to serve. It lasts until the loop leaves its epoch, unless held. */
struct version *versions_serving(const struct versions *versions);

/* The table's folder; NULL, with the reason, if it has none that it may write in. */
const char *versions_folder(struct versions *versions, struct error *err);

/* These give a held version. `*is_unknown` is set for an id that a poll may yet bring. */
struct version *versions_find(struct versions *versions, struct text id, bool *is_unknown,
                              struct error *err);
struct version *versions_at(struct versions *versions, int64_t moment, struct error *err);

/* The same, but it does not count as a use, and nothing stays open once it is released. It reads
 * little of the layers, and shares those that are open. */
struct version *versions_peek(struct versions *versions, const char *id, struct error *err);

/* A client has read this version in its own process, having asked for it by its id. */
void versions_note_asked(struct versions *versions, struct text id);

/* `notify` is called by the save job, which holds no lock, soon after any change to the kept
 * versions, their files or the pin. `needs_poll` says that damage has cost the newest version. */
struct versions_listener {
    void (*notify)(struct versions_listener *listener, bool needs_poll);
    struct versions_listener *next;
};

/* The listener has to last until versions_close. */
void versions_listen(struct versions *versions, struct versions_listener *listener);

/* These are durable when they return. `*needs_poll` is set if the newest version is lost. */
bool versions_pin(struct versions *versions, struct text id, struct error *err);
bool versions_unpin(struct versions *versions, bool *needs_poll, struct error *err);
bool versions_erase(struct versions *versions, struct error *err);

/* A moment of 0, or empty text, means none. */
struct versions_status {
    struct version *serving; /* held, or NULL */
    uint64_t bytes;          /* this and the next four are the serving version's */
    struct skipped skipped;
    double load_seconds;
    int64_t loaded_at;
    int64_t source_modified_at;

    uint64_t loads; /* counts a version from the moment when clients can see it */
    int64_t history_from;
    uint64_t history_bytes; /* the disk that all its versions take */
    bool history_cut_short; /* a lack of room has dropped versions that `history` would keep */
    unsigned layers;        /* of the serving version */
    char newest[VERSION_ID_SIZE];
    char pinned[VERSION_ID_SIZE];
    int64_t pinned_over_since; /* since when the newest has been waiting under the pin */
    bool is_blocked;           /* a pin keeps the table from serving anything */
};

/* `fault` is what is wrong with the versions or their folder, or ERROR_NONE. */
void versions_describe(struct versions *versions, struct versions_status *status,
                       struct error *fault);

/* The `loads` and the `newest` of a status, without the cost of the rest. */
uint64_t versions_load_count(struct versions *versions);
bool versions_is_newest(struct versions *versions, const char *id);

struct served_period {
    char version[VERSION_ID_SIZE];
    int64_t served_from;
    uint64_t rows;
};

/* Newest first. To be freed. */
bool versions_timeline(struct versions *versions, struct served_period **timeline, size_t *count,
                       struct error *err);

/* For the table's poll job alone, in the order in which a poll calls them. */

/* If nothing serves: serves the pinned version, or else the newest, if its snapshot is good. */
void versions_resume(struct versions *versions);

/*
 * Tells a build what the table has: its cursors, and whether it has versions. If the build may lay
 * its changes on the newest version, `base` becomes the request's and gets that one's id.
 */
void versions_prepare_build(struct versions *versions, struct build_request *request,
                            struct build_base *base, char base_id[VERSION_ID_SIZE]);

/* The version, held, without counting that as a client's use of it. */
struct version *versions_open_base(struct versions *versions, const char *id, struct error *err);

/*
 * Makes what was built the newest version, if it is `forced` or the guards pass it, and serves it
 * unless another is pinned. It takes the image, and if it succeeds the cursor and the file names.
 */
bool versions_publish(struct versions *versions, const struct table_settings *settings,
                      struct built *built, bool forced, struct error *err);

/* The source is still at the newest version's cursor. */
void versions_note_unchanged(struct versions *versions, int64_t source_modified_at);

/* After a build ran out of memory: frees what versions that do not serve take of it. */
void versions_shed_memory(struct versions *versions);
/* After it ran out of disk: drops old versions, of any table, until another try should fit. */
void versions_shed_disk(struct versions *versions);

/* If nothing serves or is pinned: serves the last version that has a good snapshot, as stale. */
void versions_fall_back(struct versions *versions);

/* Does now what the save job has yet to do. A failure is reported, and tried again. */
void versions_save(struct versions *versions);
