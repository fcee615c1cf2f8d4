/* A table's versions and the times at which it served them. Plain data: no locks and no I/O. */
#pragma once

#include "daemon/catalog/version.h"

/* What is known of a version, wherever its image is. Moments are timestamp_now(). */
struct kept {
    char id[VERSION_ID_SIZE];
    struct digest lineage; /* of the settings it was loaded under; zeros if not known */
    struct digest binding; /* likewise */
    uint64_t kind;
    uint64_t rows;
    uint64_t bytes;
    struct skipped skipped;
    uint64_t load_microseconds;
    int64_t loaded_at;
    int64_t source_modified_at;
    int64_t left_at; /* when it last stopped serving, or else was loaded; 0 if only held back */
    int64_t asked_at;

    /* Not in the ledger. */
    struct version_image *image; /* held, or NULL */
    bool saved;                  /* it has a snapshot that is not known to be damaged */
    bool foreign;                /* its snapshot is a newer release's: neither read nor replaced */
    bool incoming;               /* about to serve for the first time, and not to be shown sooner */
    bool doomed;                 /* for history_sweep */
    size_t index;                /* in `kept` */
};

struct stretch {
    struct kept *version;
    int64_t from;
    int64_t until; /* 0 while it lasts */
    bool resumed;  /* a restart took up the version of the stretch before, after a gap */
};

enum { PEAK_MINUTES = 61 };

/* The most rows of any version that was the newest until some moment in one minute. */
struct peak {
    int64_t until;
    uint64_t rows;
};

/* All zeros is an empty history. */
struct history {
    struct kept **kept;
    size_t kept_count;
    struct stretch *timeline; /* oldest first; there may be gaps */
    size_t length;

    struct kept *newest;   /* the last that the source gave and the guards passed */
    char *mark;            /* the source's, for `newest` */
    struct digest reading; /* of the settings under which `newest` was read */
    struct buffer files;   /* of `newest`, each name ending in NUL */
    struct peak
        peaks[PEAK_MINUTES]; /* of the versions before `newest`, since the last acceptance */
    struct kept *held;       /* what a guard holds back. Not in the ledger */
    struct kept *pinned;
    struct kept *dormant_pin; /* set under another source or key: stored as the pin, not obeyed */
    bool pin_is_unknown; /* the ledger was lost, so only an operator can say what is to serve */
    int64_t swapping_at; /* a swap is about to happen, at or after this moment */
};

/* Whether the version may stem from the source and key of these settings. */
bool kept_has_lineage(const struct kept *kept, const struct table_settings *settings);

/* Whether the newest version is kept from serving. */
static inline bool history_is_pinned(const struct history *history)
{
    return history->pinned || history->pin_is_unknown;
}

/* The place for that minute's peak. */
struct peak *history_peak_at(struct history *history, int64_t moment);

/* Notes that the newest version is being replaced. */
void history_note_peak(struct history *history, int64_t now);

/* The rows of the largest version that was the newest in the last hour. */
uint64_t history_peak(const struct history *history, int64_t now);

static inline bool kept_is_available(const struct kept *kept)
{
    return kept && (kept->saved || kept->image);
}

struct kept *history_find(const struct history *history, struct text id);

/* A new version, all zeros but for its id. NULL without memory. */
struct kept *history_add(struct history *history, const char *id);

/* Makes room for `more` stretches, so that history_begin cannot fail. */
bool history_reserve(struct history *history, size_t more);

/* Ends the open stretch and begins one for `kept`, unless the open one is already its own. */
void history_begin(struct history *history, struct kept *kept, int64_t now);

/* Ends the open stretch, if there is one. */
void history_end(struct history *history, int64_t moment);

/* Joins the open stretch to the one that it resumed. */
void history_close_gap(struct history *history);

/* The version of the open stretch, or NULL. */
struct kept *history_current(const struct history *history);

/* The version that served last before the current one, or NULL. */
struct kept *history_previous(const struct history *history);

/* The version that served at that moment, or NULL. */
struct kept *history_at(const struct history *history, int64_t moment);

/* Forgets the first `count` stretches. */
void history_cut(struct history *history, size_t count);

/* Forgets the doomed versions and their stretches. */
void history_sweep(struct history *history);

void history_free(struct history *history);
