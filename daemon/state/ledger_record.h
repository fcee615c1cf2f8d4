/*
 * A record of the ledger: a checksummed frame with what has changed in a history since the record
 * before. A file's first record has all of it, as the one frame of formats 1 and 2 does.
 */
#pragma once

#include "daemon/state/history.h"

/* Long texts, of which a record repeats nothing if they have only grown. */
enum { TEXT_CURSOR, TEXT_FILES, TEXT_PEAKS, LEDGER_TEXTS };

/* What the last record that was read or written says, apart from the history. */
struct record_head {
    uint64_t serial; /* it grows with each record, also from file to file */
    int64_t written_at;
    bool swapping; /* to the pinned or newest version, which the timeline does not show yet */
    bool had_no_heartbeat; /* format 1, which noted only a clean stop */
    struct {
        size_t size;
        struct digest digest;
    } texts[LEDGER_TEXTS]; /* only after writing */
};

/* Makes the record that follows `head`, and updates that. The history then counts as unchanged. */
void record_encode(struct history *history, bool is_first, int64_t now, struct record_head *head,
                   struct buffer *out);

/*
 * Fills an empty history from a ledger's bytes. If a record after the first is cut or damaged, the
 * result is STORED_WHOLE for those before it, `*is_cut` is set and `err` says so.
 */
enum stored records_decode(struct text bytes, const char *path, struct history *history,
                           struct record_head *head, bool *is_cut, struct error *err);
