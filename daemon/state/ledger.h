/*
 * A table's history on disk, in FOLDER/ledger: a record of all of it, to which records of changes
 * are appended. FOLDER/ledger.previous gets each record just after, and stands in if the ledger is
 * damaged. A change of the pin begins new files, so no damage to later records can undo it.
 * These calls block, and do not overlap for one folder.
 */
#pragma once

#include "daemon/state/ledger_record.h"

/* What is known of the files. All zeros for a table that has none. */
struct ledger_state {
    struct record_head last;
    bool outdated;  /* later versions may have served: see ledger_mark_outdated */
    bool is_intact; /* the ledger itself */
    /* The previous ledger is intact, and has the same pin. Clearing this has both rewritten. */
    bool previous_agrees;
    uint64_t size;       /* of both, as this run has left them; 0 if they have to be rewritten */
    uint64_t first_size; /* of their first record */
};

/*
 * Fills an empty history, and notes which of its versions have a snapshot. An intact snapshot that
 * the ledger does not list is added, also if the result is STORED_DAMAGED. If the previous ledger
 * had to stand in, the result is STORED_WHOLE, `is_intact` is false and `err` says why. With
 * STORED_UNREADABLE, `pin_is_unknown` is set unless the previous ledger shows that there was none.
 */
enum stored ledger_read(const char *folder, struct history *history, struct ledger_state *state,
                        int64_t now, struct error *err);

/*
 * In two steps, so that no lock on the history is held across the write, which frees `encoded`. If
 * an append fails, the next write is a whole one.
 */
void ledger_encode(struct history *history, struct ledger_state *state, int64_t now,
                   struct buffer *encoded);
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
bool ledger_close_orphan(const char *folder, int64_t daemon_ran_until, struct clock_reading time);
