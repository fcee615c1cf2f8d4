/*
 * The state directory and the tables' folders in it; docs/state-directory.md has the layout. The
 * catalog opens and closes it. In between, any thread but an event loop may call the rest.
 */
#pragma once

#include <dirent.h>
#include <linux/limits.h>
#include <stdatomic.h>
#include <stdint.h>

#include "daemon/base/checksummed.h"
#include "daemon/state/clock.h"

/* The files of the state directory share one format number. */
enum { STATE_FORMAT = 3, FIRST_LAYERED_FORMAT = 3 };

#define FORMAT_FILE (&(const struct file_type){.magic = "lookupdF", .format = STATE_FORMAT})
#define DEFINITION_FILE (&(const struct file_type){.magic = "lookupdD", .format = STATE_FORMAT})
#define LEDGER_FILE (&(const struct file_type){.magic = "lookupdL", .format = STATE_FORMAT})
#define LAYER_TRAILER (&(const struct file_type){.magic = "lookupdY", .format = STATE_FORMAT})
#define SNAPSHOT_FILE (&(const struct file_type){.magic = "lookupdS", .format = STATE_FORMAT})

struct state_dir {
    char *path; /* NULL: the daemon runs without one */
    int lock_fd;
    bool read_only;
    int format_fd;
    struct history_clock clock;
    int64_t ran_until;          /* the last heartbeat of the daemons before this one, or 0 */
    atomic_uint ledgers_behind; /* how many ledgers do not tell what their table serves */
    struct error fault;         /* why there is none */
    bool was_asked_for;         /* the settings name it, so its lack is every table's error */
};

/* Fails only if another daemon holds a directory that the settings name, or without memory. */
bool state_dir_open(struct state_dir *state, const char *path, bool is_default, struct error *err);

/*
 * Records that the ledgers tell what was served up to `time`, unless one is behind. After a crash,
 * or a time in which the disk took no write, the next start believes them no further than that.
 */
void state_dir_heartbeat(struct state_dir *state, struct clock_reading time);

/* If the daemon has served, this writes the last heartbeat. */
void state_dir_close(struct state_dir *state, bool has_served);

/* The path of a table's folder, which need not exist. To be freed; NULL without memory. */
char *state_dir_folder(const struct state_dir *state, const char *table);

/* Appends the name of the table that has this folder. A very long name comes back cut. */
void state_dir_append_table_name(struct buffer *out, const char *folder);

/* All zeros at first. */
struct state_dir_walk {
    DIR *listing;
    char path[PATH_MAX];
};

/* The path of the next table's folder. Call it until it gives NULL, which ends the walk. */
const char *state_dir_next_folder(const struct state_dir *state, struct state_dir_walk *walk);

/* Removes the folder durably and in one step. Calls do not overlap. */
bool state_dir_discard(const struct state_dir *state, const char *folder, struct error *err);

/* How many bytes must be freed for `needed` more to leave the disk some room. */
uint64_t state_dir_shortage(const struct state_dir *state, uint64_t needed);

/* It changes whenever the file is written to or replaced. All zeros for no file. */
struct file_stamp {
    uint64_t inode;
    uint64_t size;
    int64_t modified_ns;
};

struct file_stamp state_file_stamp(const char *path);

static inline bool file_stamp_equal(struct file_stamp a, struct file_stamp b)
{
    return a.inode == b.inode && a.size == b.size && a.modified_ns == b.modified_ns;
}

/* A file that is not there counts as removed. */
bool state_file_remove(const char *path, struct error *err);

/* STORED_WHOLE if this release knows that kind of table, and else STORED_NEWER. */
enum stored stored_by_kind(uint64_t kind, const char *path, struct error *err);
/* STORED_NEWER, for an intact file that this release cannot open for the reason in `err`. */
enum stored stored_by_newer_release(const char *path, struct error *err);

const char *folder_path(char out[PATH_MAX], const char *folder, const char *name,
                        const char *suffix);
#define IN_FOLDER(folder, name) folder_path((char[PATH_MAX]){0}, folder, name, "")
