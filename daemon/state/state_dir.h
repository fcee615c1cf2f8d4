/*
 * The state directory and the tables' folders in it; docs/state-directory.md has the layout. The
 * catalog opens and closes it. In between, any thread but an event loop may call the rest.
 */
#pragma once

#include <linux/limits.h>
#include <stdatomic.h>
#include <stdint.h>

#include "proto/error.h"

struct state_dir {
    char *path; /* NULL: the daemon runs without one */
    int lock_fd;
    bool read_only;
    int format_fd;
    int64_t ran_until;          /* the last heartbeat of the daemons before this one, or 0 */
    atomic_uint ledgers_behind; /* how many ledgers do not tell what their table serves */
    struct error fault;         /* why there is none */
    bool was_asked_for;         /* the settings name it, so its lack is every table's error */
};

/* Fails only if another daemon holds a directory that the settings name, or without memory. */
bool state_dir_open(struct state_dir *state, const char *path, bool is_default, struct error *err);

/*
 * Records that the ledgers tell what was served up to `now`, unless one is behind. After a crash,
 * or a time in which the disk took no write, the next start believes them no further than that.
 */
void state_dir_heartbeat(struct state_dir *state, int64_t now);

/* `served_until` is 0 if the daemon never got to serve. */
void state_dir_close(struct state_dir *state, int64_t served_until);

/* The path of a table's folder, which need not exist. To be freed; NULL without memory. */
char *state_dir_folder(const struct state_dir *state, const char *table);

/* Calls `visit` with the path of each table's folder. */
void state_dir_visit(const struct state_dir *state,
                     void (*visit)(const char *folder, void *context), void *context);

/* Removes the folder durably and in one step. Calls do not overlap. */
bool state_dir_discard(const struct state_dir *state, const char *folder, struct error *err);

/* How many bytes must be freed for `needed` more to leave the disk some room. */
uint64_t state_dir_shortage(const struct state_dir *state, uint64_t needed);

const char *folder_path(char out[PATH_MAX], const char *folder, const char *name,
                        const char *suffix);
#define IN_FOLDER(folder, name) folder_path((char[PATH_MAX]){0}, folder, name, "")
