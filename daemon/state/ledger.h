/*
 * A table's history on disk, in FOLDER/ledger. The ledger before it stays as
 * FOLDER/ledger.previous, a second name for the old file that costs no write, and stands in if the
 * ledger is damaged. These calls block, and do not overlap for one folder.
 */
#pragma once

#include "daemon/state/history.h"
#include "daemon/state/state_dir.h"

/* What is known of the files. All zeros for a table that has none. */
struct ledger_state {
    int64_t written_at;
    bool swapping; /* to the pinned or newest version, which the timeline does not show yet */
    bool outdated; /* later versions may have served: see ledger_mark_outdated */
    bool had_no_heartbeat; /* format 1, which noted only a clean stop */
    bool is_intact;        /* the ledger itself, so it is fit to become the previous one */
    bool previous_agrees;  /* the previous one is intact, and has the same pin */
};

/*
 * Fills an empty history, and notes which of its versions have a snapshot. An intact snapshot that
 * the ledger does not list is added, also if the result is STORED_DAMAGED. If the previous ledger
 * had to stand in, the result is STORED_WHOLE, `is_intact` is false and `err` says why. With
 * STORED_UNREADABLE, `pin_is_unknown` is set unless the previous ledger shows that there was none.
 */
enum stored ledger_read(const char *folder, struct history *history, struct ledger_state *state,
                        struct error *err);

/* In two steps, so that no lock on the history is held across the write, which frees `encoded`. */
void ledger_encode(const struct history *history, struct buffer *encoded);
bool ledger_write(const char *folder, struct buffer *encoded, struct ledger_state *state,
                  struct error *err);

/*
 * Notes that versions are served that the ledger does not know of. Needs no space on the disk.
 * False if even that cannot be written.
 */
bool ledger_mark_outdated(const char *folder, bool outdated);

/* The last moment at which the open period is known to have lasted. */
int64_t ledger_served_until(const struct ledger_state *state, int64_t daemon_ran_until);

/*
 * At start, for a table that is no longer defined: ends its open period, and after 14 days removes
 * its ledger and snapshots, unless it has a definition that may yet be mended. False if the period
 * had to stay open.
 */
bool ledger_close_orphan(const char *folder, int64_t daemon_ran_until);
