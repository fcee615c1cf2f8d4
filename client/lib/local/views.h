/*
 * The versions that this process has mapped. Clients with the same daemon and credentials share
 * them. One lock covers them all, but a call that finds its version in one of its client's holds
 * does not take it.
 *
 * A thread, the keeper, runs from the first view until the last client closes. Once a second it
 * reports the counts, and unmaps what is old and idle.
 */
#pragma once

#include "client/lib/local/mapping.h"
#include "client/lib/local/offer.h"
#include "proto/query/columns.h"

/* No counter of the control page has this value. */
#define NO_STAMP UINT64_MAX

/* One version of one table. Only its atomic members and `missed` change outside the lock. */
struct view {
    struct image *image;
    const struct share_page *page;
    const _Atomic uint64_t *slot; /* the table's, in `page` */
    _Atomic uint64_t rules;       /* what the page said before the daemon last allowed this */
    _Atomic uint64_t swaps;       /* what the slot said before it was last known to serve */
    atomic_bool is_due;           /* it is time to ask the daemon about it again */
    atomic_bool was_pinned;       /* so a query may be running on it */
    bool on_disk;
    char table[SHARE_NAME_SIZE];
    struct share_offer offer;
    struct column_types types;
    struct miss_sample missed;
    struct mapping *control; /* `page` lies in it */
    struct mapping *layers[MOST_LAYERS];

    /* The rest is private to views.c. */
    struct share_address address;
    size_t references;
    unsigned idle_ticks;
    unsigned ticks_since_asked;
    uint64_t counts[SHARE_COUNTS]; /* yet to be reported */
    LIST_ENTRY(view) link;
};

/* The client takes it from IDLE to BUSY for a call, and the keeper from IDLE to EMPTY. */
enum hold_state { HOLD_EMPTY, HOLD_IDLE, HOLD_BUSY };

enum { HOLDS = 16, AS_OF_SIZE = 48 };

/* A client's reference to a view that it has used lately. */
struct view_hold {
    _Atomic enum hold_state state;
    struct view *view; /* it changes under the lock */

    /* Only the client writes these. */
    atomic_bool was_used; /* the keeper clears it */
    _Atomic uint64_t counts[SHARE_COUNTS];
    char version[LOOKUP_VERSION_SIZE];
    char table[SHARE_NAME_SIZE];
    char as_of[AS_OF_SIZE]; /* a moment that gave this version, or empty */
    uint64_t as_of_swaps;   /* what the slot said before that was asked */

    uint64_t taken[SHARE_COUNTS]; /* the part of the counts that has gone to the view */
};

/* A client's part in all this. All zeros until views_join. */
struct view_user {
    struct view_group *group;
    struct view_hold *active; /* the hold of the call in progress; a fork clears it */
    struct view *scanned;     /* the view of the scan in progress; a fork clears it */
    unsigned next_hold;
    LIST_ENTRY(view_user) link;
    struct view_hold holds[HOLDS];
};

/* What the control page said before a request. */
struct view_stamps {
    ino_t page; /* 0 if none was known */
    uint64_t rules;
    uint64_t swaps;
};

/* monotonic_ns(), to within a second while there are views. */
extern _Atomic int64_t views_now;

bool views_join(struct view_user *user, struct text identity);
void views_leave(struct view_user *user);

/* Whether the view answers for this version or, if that is empty, for the one that serves. A
 * pinned query goes on when the daemon is gone. */
static inline bool view_is_valid(const struct view *view, bool is_pinned)
{
    return view->rules == view->page->rules &&
           (is_pinned || (view->swaps == *view->slot && share_page_is_alive(view->page)));
}

/* Call it before reading a view that lies on disk. */
bool view_is_intact(struct view *view);

/* These give a hold that is BUSY, or NULL. The first looks among the process's valid views. */
struct view_hold *views_find(struct view_user *user, const char *table, const char *version);
struct view_hold *views_add(struct view_user *user, const char *table,
                            const struct received_offer *received, struct view_stamps stamps);

struct view_stamps views_read_stamps(struct view_user *user, const char *table);

/* For a time, the table is read over HTTP. */
void views_decline(struct view_user *user, const char *table, int milliseconds);
bool views_is_declined(struct view_user *user, const char *table);

/* Keeps a view for a scan, in place of the last. Takes NULL. */
void views_set_scanned(struct view_user *user, struct view *view);
