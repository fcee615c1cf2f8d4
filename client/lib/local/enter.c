/*
 * Chooses, for one call, between a view and HTTP. Whatever the daemon refuses to share is asked
 * over HTTP, so that every refusal is the daemon's own.
 */
#include <stdio.h>

#include "client/lib/client.h"

enum { UNREADABLE_RETRY_MS = 10000 };

static bool wants_moment(const struct lookup_query *query)
{
    return query->as_of && !*query->version;
}

static void put_back(struct view_hold *hold)
{
    atomic_store_explicit(&hold->state, HOLD_IDLE, memory_order_release);
}

ALWAYS_INLINE bool answers(const struct view_hold *hold, const struct lookup_query *query)
{
    const struct view *view = hold->view;
    if (!wants_moment(query))
        return view_is_valid(view, *query->version);
    return view_is_valid(view, true) && hold->as_of_swaps == *view->slot &&
           share_page_is_alive(view->page);
}

ALWAYS_INLINE bool names(const struct view_hold *hold, const struct lookup_query *query)
{
    return !strcmp(hold->table, query->table) &&
           (*query->version
                ? !strcmp(hold->version, query->version)
                : !query->as_of || (*hold->as_of && !strcmp(hold->as_of, query->as_of)));
}

ALWAYS_INLINE struct view_hold *find_hold(struct view_user *user, const struct lookup_query *query)
{
    for (struct view_hold *hold = user->holds; hold < user->holds + HOLDS; hold++) {
        enum hold_state idle = HOLD_IDLE;
        if (atomic_load_explicit(&hold->state, memory_order_relaxed) != HOLD_IDLE ||
            !names(hold, query) || !atomic_compare_exchange_strong(&hold->state, &idle, HOLD_BUSY))
            continue;
        if (answers(hold, query))
            return hold;
        put_back(hold);
    }
    return NULL;
}

static bool is_about_daemon(enum lookup_status status)
{
    return status == LOOKUP_UNREACHABLE || status == LOOKUP_TIMED_OUT ||
           status == LOOKUP_UNAVAILABLE || status == LOOKUP_CANCELLED;
}

/* The control page comes with the first offer, so only the second can be relied on for later calls.
 */
static enum lookup_status ask_daemon(struct lookup_client *client, const struct lookup_query *query,
                                     bool patience, struct view_hold **found)
{
    struct view_user *user = &client->user;
    for (bool is_first = true;; is_first = false) {
        struct view_stamps stamps = views_read_stamps(user, query->table);
        struct received_offer received;
        enum lookup_status status = offer_fetch(client, query, patience, &received);
        bool has_offer = received.descriptor_count;
        struct view_hold *hold =
            has_offer ? views_add(user, query->table, &received, stamps) : NULL;
        offer_close(&received);
        *found = hold;
        if (!hold) {
            if (patience && !is_about_daemon(status))
                views_decline(user, query->table,
                              has_offer ? UNREADABLE_RETRY_MS : received.retry_ms);
            return status;
        }
        bool is_stamped = hold->view->control->inode == stamps.page;
        if (is_stamped && wants_moment(query) && strlen(query->as_of) < AS_OF_SIZE) {
            (void)snprintf(hold->as_of, sizeof hold->as_of, "%s", query->as_of);
            hold->as_of_swaps = stamps.swaps;
        }
        if (is_stamped || !is_first)
            return LOOKUP_OK;
        put_back(hold);
    }
}

/* A failure changes nothing, unless a new daemon refuses what its predecessor had allowed. */
static struct view_hold *renew(struct lookup_client *client, const struct lookup_query *query,
                               struct view_hold *hold)
{
    struct view_hold *renewed;
    hold->was_used = true;
    put_back(hold);
    enum lookup_status status = ask_daemon(client, query, false, &renewed);
    if (renewed || !(hold = find_hold(&client->user, query)))
        return renewed;
    if ((status != LOOKUP_DENIED && status != LOOKUP_NO_TABLE && status != LOOKUP_VERSION_GONE) ||
        share_page_is_alive(hold->view->page))
        return hold;
    hold->view->rules = NO_STAMP;
    put_back(hold);
    return NULL;
}

/* All that a call does when its client has no hold that is ready for it. */
static __attribute__((noinline)) enum lookup_status find_slowly(struct lookup_client *client,
                                                                const struct lookup_query *query,
                                                                struct view_hold **found)
{
    struct view_user *user = &client->user;
    struct view_hold *hold = *found;
    *found = NULL;
    if (strlen(query->table) >= SHARE_NAME_SIZE ||
        (!user->group &&
         (client->identity.failed || !views_join(user, buffer_text(&client->identity)))))
        return LOOKUP_OK;
    if (!hold && !wants_moment(query))
        hold = views_find(user, query->table, query->version);
    if (hold && hold->view->is_due && atomic_exchange(&hold->view->is_due, false))
        hold = renew(client, query, hold);
    if (!hold && !views_is_declined(user, query->table)) {
        enum lookup_status status = ask_daemon(client, query, true, &hold);
        if (is_about_daemon(status))
            return status;
    }
    /* Over HTTP the daemon meets the damage too, and mends it. */
    if (hold && hold->view->on_disk && !view_is_intact(hold->view)) {
        hold->view->rules = NO_STAMP;
        put_back(hold);
        views_decline(user, query->table, UNREADABLE_RETRY_MS);
        return LOOKUP_OK;
    }
    *found = hold;
    return LOOKUP_OK;
}

enum lookup_status client_enter(struct lookup_client *client, const struct lookup_query *query)
{
    enum lookup_status status = client_check(client);
    if (status)
        return status;
    client->is_local = false;
    if (!client->may_share || !query->table)
        return LOOKUP_OK;
    struct view_hold *hold = find_hold(&client->user, query);
    if (!hold || hold->view->is_due || hold->view->on_disk) {
        struct view_hold *found = hold;
        if ((status = find_slowly(client, query, &found)) || !(hold = found))
            return status;
    }

    struct view *view = hold->view;
    if ((*query->version || query->as_of) && !view->was_pinned)
        view->was_pinned = true;
    client->user.active = hold;
    client->is_local = client->has_answered = true;
    memcpy(client->version, hold->version, LOOKUP_VERSION_SIZE);
    struct query *local = &client->local;
    local->image = view->image;
    local->missed = &view->missed;
    local->opened_ns = atomic_load_explicit(&views_now, memory_order_relaxed);
    local->picker = (struct miss_picker){.random = local->picker.random};
    return LOOKUP_OK;
}

/* Only the client writes to a counter, so a load and a store do without a bus lock. */
static void count(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

void client_count(struct lookup_client *client)
{
    struct view_hold *hold = client->user.active;
    struct query *local = &client->local;
    count(&hold->counts[COUNT_KEYS], local->keys);
    if (local->misses) {
        count(&hold->counts[COUNT_MISSES], local->misses);
        count(&hold->counts[COUNT_UNREADABLE_KEYS], local->unreadable_keys);
    }
    local->keys = local->misses = local->unreadable_keys = 0;
}

enum lookup_status client_leave(struct lookup_client *client, enum lookup_status status)
{
    struct view_hold *hold = client->user.active;
    if (!hold)
        return status;
    if (hold->view->on_disk && !image_check_intact(hold->view->image, &client->error))
        status = refusal_of(client, &client->error);
    client_count(client);
    client->user.active = NULL;
    atomic_store_explicit(&hold->was_used, true, memory_order_relaxed);
    put_back(hold);
    return status;
}
