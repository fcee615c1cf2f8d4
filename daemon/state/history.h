/*
 * What is known of a table's versions, and the timeline of when each served. This is plain data,
 * which the ledger stores: it has no lock and does no I/O. Moments are the `now` of a
 * clock_reading, unless they are said to be `trusted`.
 */
#pragma once

#include "daemon/base/row.h"
#include "daemon/state/clock.h"
#include "daemon/state/inventory.h"

struct version;

struct version_info {
    char id[VERSION_ID_SIZE];
    struct digest lineage; /* of the settings that it was loaded under; zeros if not known */
    struct digest binding; /* likewise: see struct settings_digests */
    uint64_t kind;
    uint64_t rows;
    uint64_t bytes;
    struct skipped skipped;
    uint64_t load_microseconds;
    int64_t loaded_at;
    int64_t source_modified_at;
    int64_t left_at;  /* when it last stopped serving, or else was loaded; 0 if only held back */
    int64_t asked_at; /* trusted */

    /* The ledger does not store the rest. */
    struct listed_files files;
    LIST_ENTRY(version_info) changed_link;
    LIST_ENTRY(version_info) open_link;
    struct version *open; /* a reference while it is in memory or mapped; versions/ releases it */
    bool saved;           /* it has a snapshot that is not known to be damaged */
    bool foreign;         /* its snapshot is a newer release's, and is neither read nor replaced */
    bool incoming;        /* it is about to serve for the first time, and is not shown sooner */
    bool dropped;         /* history_sweep is to forget it */
    size_t index;         /* in `infos` */
};

/* A time in which one version served. */
struct period {
    struct version_info *version;
    int64_t from;
    int64_t until; /* 0 while it lasts */
    bool resumed;  /* a restart took up the version of the period before, after a gap */
};

enum { PEAK_MINUTES = 61 };

/* The most rows of any version that was the newest until some moment in one minute. */
struct row_peak {
    int64_t until; /* trusted */
    uint64_t rows;
};

/* All zeros is an empty history. */
struct history {
    struct version_info **infos;
    size_t count;
    size_t capacity;
    void *by_id;             /* the same, as a tree for tsearch */
    struct period *timeline; /* oldest first; there may be gaps */
    size_t length;
    size_t timeline_capacity;
    struct inventory inventory; /* not stored */

    struct version_info *newest;         /* the last that the source gave and the guards passed */
    char *cursor;                        /* the source's, for `newest` */
    struct digest reading;               /* of the settings under which `newest` was read */
    struct buffer files;                 /* of `newest`, each name ending in NUL */
    struct digest stamps;                /* of those files' names and stamps */
    struct row_peak peaks[PEAK_MINUTES]; /* of the versions before it, since the last acceptance */

    int64_t cut_short_at; /* the last `left_at` of a version that went for lack of room */

    struct version_info *held; /* what a guard holds back; not stored */
    struct version_info *pinned;
    struct version_info *dormant_pin; /* set under another source or key: stored, but not obeyed */
    bool pin_is_unknown; /* the ledger was lost, so only an operator can say what is to serve */
    int64_t swapping_at; /* a swap is about to happen, at or after this moment */

    /* What the ledger has yet to get of the versions and periods. */
    LIST_HEAD(, version_info) changed;
    int64_t changed_from; /* the periods that begin then or later; 0 for none */
    bool is_changed_throughout;
};

static inline bool info_is_available(const struct version_info *info)
{
    return info && (info->saved || info->open);
}

/* Whether the version may stem from that source and key. An unknown lineage may be any. */
bool info_has_lineage(const struct version_info *info, struct digest lineage);

/* Whether the newest version is kept from serving. */
static inline bool history_is_pinned(const struct history *history)
{
    return history->pinned || history->pin_is_unknown;
}

struct version_info *history_find(const struct history *history, struct text id);

/* A new version, all zeros but for its id. NULL without memory. */
struct version_info *history_add(struct history *history, const char *id);

/* Call it after changing a stored field of a version. The functions here do so themselves. */
void history_note_change(struct history *history, struct version_info *info);
void history_forget_changes(struct history *history);

/* Makes room for `more` periods, so that history_begin cannot fail. */
bool history_reserve(struct history *history, size_t more);

/* Ends the open period and begins one for `info`, unless the open one is already its own. */
void history_begin(struct history *history, struct version_info *info, int64_t now);

/* Ends the open period, if there is one. */
void history_end(struct history *history, int64_t moment);

/* Joins the open period to the one that it resumed. */
void history_close_gap(struct history *history);

/* The version of the open period, the one that served last before it, and the one at a moment. */
struct version_info *history_current(const struct history *history);
struct version_info *history_previous(const struct history *history);
struct version_info *history_at(const struct history *history, int64_t moment);

/* Notes that a version of so many rows was the newest until that moment. */
void history_note_peak(struct history *history, struct row_peak peak);

/* Forgets the peaks that are over an hour old. */
void history_expire_peaks(struct history *history, int64_t trusted);

/* The rows of the newest version, or of a higher peak. */
uint64_t history_peak(const struct history *history);

/* After the clock has been set back by `step`: mends the moments that now lie ahead. */
void history_set_back(struct history *history, struct clock_reading time, int64_t step);

/* Forgets the first `count` periods. */
void history_cut(struct history *history, size_t count);

/* Forgets the dropped versions and their periods. */
void history_sweep(struct history *history);

/* For one that has only been read. `from` is empty afterwards. */
void history_move(struct history *to, struct history *from);

void history_free(struct history *history);
