#include "client/lib/local/views.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/image/segments/segment_image.h"
#include "proto/timestamp.h"

/* In the keeper's ticks, which are seconds. */
enum {
    PINNED_IDLE_TICKS = 5,  /* an old version is unmapped after so long without a call */
    ORPHAN_IDLE_TICKS = 30, /* without a daemon it could not be mapped again, so it stays longer */
    RENEWAL_TICKS = 60,     /* asking again keeps a version from leaving the daemon's history */
    DISK_RENEWAL_TICKS = 5, /* its layers may have moved to memory */
};

enum { DECLINED_TABLES = 64 };

/* The clients that have one daemon and the same credentials. */
struct view_group {
    struct mapping *control; /* of the daemon that answered last, or NULL */
    LIST_HEAD(, view) views;
    LIST_HEAD(, view_user) users;
    struct {
        uint64_t hash;
        int64_t until;
    } declined[DECLINED_TABLES];
    LIST_ENTRY(view_group) link;
    size_t identity_size;
    char identity[];
};

struct keeper {
    pthread_t thread;
    pthread_cond_t woken;
    bool must_end;
};

static struct {
    pthread_mutex_t lock;
    LIST_HEAD(, view_group) groups;
    size_t user_count;
    struct keeper *keeper;
    bool is_unloading;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

_Atomic int64_t views_now;

/* Reports are made under the lock and sent after it. */
struct outgoing_report {
    struct outgoing_report *next;
    struct share_address address;
    size_t size;
    struct share_report report;
};

static void add_report(struct view *view, struct outgoing_report **outbox)
{
    struct outgoing_report *outgoing = view->counts[COUNT_KEYS] && share_page_is_alive(view->page)
                                           ? calloc(1, sizeof *outgoing)
                                           : NULL;
    if (!outgoing)
        return;
    struct share_report *report = &outgoing->report;
    report->message = SHARE_REPORT;
    report->receipt = view->offer.receipt;
    memcpy(report->counts, view->counts, sizeof report->counts);
    memcpy(report->table, view->table, sizeof report->table);
    if (view->was_pinned)
        memcpy(report->pinned, view->offer.version, sizeof report->pinned);
    outgoing->size = offsetof(struct share_report, missed) +
                     misses_drain(&view->missed, report->missed) * sizeof(struct missed_key);
    outgoing->address = view->address;
    outgoing->next = *outbox;
    *outbox = outgoing;
    memset(view->counts, 0, sizeof view->counts);
}

static void send_reports(struct outgoing_report *outbox)
{
    for (struct outgoing_report *next; outbox; outbox = next) {
        next = outbox->next;
        report_send(&outbox->address, &outbox->report, outbox->size);
        free(outbox);
    }
}

static void view_free(struct view *view)
{
    if (view->image)
        view->image->ops->close(view->image);
    for (size_t i = 0; i < MOST_LAYERS; i++)
        mapping_release(view->layers[i]);
    mapping_release(view->control);
    free(view->types.seen);
    free(view->missed.keys);
    free(view);
}

bool view_is_intact(struct view *view)
{
    for (size_t i = 0; i < view->image->layer_count; i++)
        mapping_check_length(view->layers[i]);
    struct error err;
    return image_check_intact(view->image, &err);
}

static void take_counts(struct view_hold *hold)
{
    for (size_t i = 0; i < SHARE_COUNTS; i++) {
        uint64_t count = hold->counts[i];
        hold->view->counts[i] += count - hold->taken[i];
        hold->taken[i] = count;
    }
    if (atomic_exchange(&hold->was_used, false) || hold->state == HOLD_BUSY)
        hold->view->idle_ticks = 0;
}

static void empty_hold(struct view_hold *hold)
{
    hold->state = HOLD_EMPTY;
    if (!hold->view)
        return;
    take_counts(hold);
    hold->view->references--;
    hold->view = NULL;
}

static bool has_expired(const struct view *view)
{
    if (view_is_valid(view, false))
        return false;
    if (!view->was_pinned || !view_is_valid(view, true))
        return view->idle_ticks > 1;
    return view->idle_ticks >
           (share_page_is_alive(view->page) ? PINNED_IDLE_TICKS : ORPHAN_IDLE_TICKS);
}

static void age(struct view *view)
{
    view->idle_ticks++;
    if (++view->ticks_since_asked >= (view->on_disk ? DISK_RENEWAL_TICKS : RENEWAL_TICKS) ||
        !share_page_is_alive(view->page)) {
        view->ticks_since_asked = 0;
        view->is_due = true;
    }
}

static void review_holds(struct view_user *user)
{
    for (struct view_hold *hold = user->holds; hold < user->holds + HOLDS; hold++) {
        if (!hold->view)
            continue;
        take_counts(hold);
        enum hold_state idle = HOLD_IDLE;
        if (has_expired(hold->view) &&
            atomic_compare_exchange_strong(&hold->state, &idle, HOLD_EMPTY))
            empty_hold(hold);
    }
}

/* With `drops_all`, no view stays that nothing refers to. Without an outbox nothing is reported. */
static void review_views(struct view_group *group, bool drops_all, struct outgoing_report **outbox)
{
    for (struct view *view = LIST_FIRST(&group->views), *next; view; view = next) {
        next = LIST_NEXT(view, link);
        if (outbox)
            add_report(view, outbox);
        if (!view->references && (drops_all || has_expired(view))) {
            LIST_REMOVE(view, link);
            view_free(view);
        }
    }
}

static void review(bool drops_all, struct outgoing_report **outbox)
{
    for (struct view_group *group = LIST_FIRST(&process.groups), *next; group; group = next) {
        next = LIST_NEXT(group, link);
        struct view_user *user;
        LIST_FOREACH (user, &group->users, link)
            review_holds(user);
        review_views(group, drops_all, outbox);
        if (LIST_EMPTY(&group->users) && LIST_EMPTY(&group->views)) {
            LIST_REMOVE(group, link);
            mapping_release(group->control);
            free(group);
        }
    }
}

static void tick(void)
{
    struct view_group *group;
    struct view *view;
    struct outgoing_report *outbox = NULL;
    views_now = monotonic_ns();
    LIST_FOREACH (group, &process.groups, link)
        LIST_FOREACH (view, &group->views, link)
            age(view);
    review(false, &outbox);
    pthread_mutex_unlock(&process.lock);
    send_reports(outbox);
    pthread_mutex_lock(&process.lock);
}

static void *keep(void *argument)
{
    struct keeper *keeper = argument;
    pthread_setname_np(pthread_self(), "liblookup");
    pthread_mutex_lock(&process.lock);
    while (!keeper->must_end) {
        struct timespec next;
        clock_gettime(CLOCK_MONOTONIC, &next);
        next.tv_sec++;
        if (pthread_cond_clockwait(&keeper->woken, &process.lock, CLOCK_MONOTONIC, &next) &&
            !keeper->must_end)
            tick();
    }
    pthread_mutex_unlock(&process.lock);
    return NULL;
}

/* It inherits a mask that blocks all signals, so the host's handlers never run on it. */
static bool start_keeper(void)
{
    if (process.keeper || process.is_unloading)
        return !process.is_unloading;
    struct keeper *keeper = malloc(sizeof *keeper);
    if (!keeper)
        return false;
    *keeper = (struct keeper){.woken = PTHREAD_COND_INITIALIZER};
    views_now = monotonic_ns();
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    if (pthread_create(&keeper->thread, NULL, keep, keeper) == 0)
        process.keeper = keeper;
    else
        free(keeper);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return process.keeper;
}

/* Sends the last reports and ends the keeper. It releases the lock. */
static void wind_up(bool drops_all)
{
    struct outgoing_report *outbox = NULL;
    struct keeper *keeper = process.keeper;
    review(drops_all, &outbox);
    process.keeper = NULL;
    if (keeper) {
        keeper->must_end = true;
        pthread_cond_signal(&keeper->woken);
    }
    pthread_mutex_unlock(&process.lock);
    send_reports(outbox);
    if (keeper)
        pthread_join(keeper->thread, NULL);
    free(keeper);
}

/* At exit or dlclose. Other threads may still be reading, and a signal handler may have called
 * exit() under the lock. */
static __attribute__((destructor)) void on_unload(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (pthread_mutex_timedlock(&process.lock, &deadline) != 0)
        return;
    process.is_unloading = true;
    wind_up(false);
}

static void before_fork(void)
{
    pthread_mutex_lock(&process.lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&process.lock);
}

static void set_scanned(struct view_user *user, struct view *view)
{
    if (view)
        view->references++;
    if (user->scanned)
        user->scanned->references--;
    user->scanned = view;
}

static void let_go(struct view_user *user)
{
    for (size_t i = 0; i < HOLDS; i++)
        empty_hold(&user->holds[i]);
    set_scanned(user, NULL);
    user->active = NULL;
}

/* The child has neither the pages nor the keeper, and the counts are the parent's to report. */
static void after_fork_in_child(void)
{
    struct view_group *group;
    struct view_user *user;
    mappings_forget_pages();
    LIST_FOREACH (group, &process.groups, link) {
        LIST_FOREACH (user, &group->users, link)
            let_go(user);
        review_views(group, true, NULL);
        mapping_release(group->control);
        group->control = NULL;
    }
    free(process.keeper);
    process.keeper = NULL;
    pthread_mutex_unlock(&process.lock);
}

static bool watches_forks;

static void watch_forks(void)
{
    watches_forks = !pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

bool views_join(struct view_user *user, struct text identity)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (!watches_forks)
        return false;
    struct view_group *group;
    pthread_mutex_lock(&process.lock);
    LIST_FOREACH (group, &process.groups, link)
        if (text_equal(identity, (struct text){group->identity, group->identity_size}))
            break;
    if (!group && (group = calloc(1, sizeof *group + identity.size))) {
        group->identity_size = identity.size;
        memcpy(group->identity, identity.data, identity.size);
        LIST_INSERT_HEAD(&process.groups, group, link);
    }
    if (group) {
        LIST_INSERT_HEAD(&group->users, user, link);
        process.user_count++;
    }
    user->group = group;
    pthread_mutex_unlock(&process.lock);
    return group;
}

void views_leave(struct view_user *user)
{
    if (!user->group)
        return;
    pthread_mutex_lock(&process.lock);
    let_go(user);
    LIST_REMOVE(user, link);
    user->group = NULL;
    if (--process.user_count)
        pthread_mutex_unlock(&process.lock);
    else
        wind_up(true);
}

/* The view's own hold, else an empty one, else each in turn. */
static struct view_hold *take_hold(struct view_user *user, struct view *view)
{
    struct view_hold *chosen = NULL;
    for (struct view_hold *hold = user->holds; hold < user->holds + HOLDS; hold++)
        if (hold->view == view || (!hold->view && !chosen))
            chosen = hold;
    chosen = chosen ?: &user->holds[user->next_hold++ % HOLDS];
    if (chosen->view != view) {
        empty_hold(chosen);
        chosen->view = view;
        view->references++;
        memcpy(chosen->table, view->table, sizeof chosen->table);
        memcpy(chosen->version, view->offer.version, sizeof chosen->version);
        chosen->as_of[0] = '\0';
    }
    view->idle_ticks = 0;
    chosen->state = HOLD_BUSY;
    return chosen;
}

struct view_hold *views_find(struct view_user *user, const char *table, const char *version)
{
    struct view *view;
    pthread_mutex_lock(&process.lock);
    LIST_FOREACH (view, &user->group->views, link)
        if (!strcmp(view->table, table) && (!*version || !strcmp(view->offer.version, version)) &&
            view_is_valid(view, *version))
            break;
    struct view_hold *hold = view ? take_hold(user, view) : NULL;
    pthread_mutex_unlock(&process.lock);
    return hold;
}

static struct view *view_create(const char *table, const struct received_offer *received)
{
    const struct share_offer *offer = &received->offer;
    struct view *view = calloc(1, sizeof *view);
    if (!view)
        return NULL;
    view->offer = *offer;
    view->address = received->address;
    view->swaps = view->rules = NO_STAMP;
    (void)snprintf(view->table, sizeof view->table, "%s", table);
    view->control = mapping_open(received->descriptors[0],
                                 &(struct share_layer){.size = sizeof(struct share_page)});
    struct image_bytes *bytes[MOST_LAYERS] = {0};
    bool is_mapped = view->control;
    for (size_t i = 0; is_mapped && i < offer->layer_count; i++) {
        view->layers[i] = mapping_open(received->descriptors[1 + i], &offer->layers[i]);
        is_mapped = view->layers[i];
        bytes[i] = is_mapped ? &view->layers[i]->bytes : NULL;
        view->on_disk |= offer->layers[i].on_disk;
    }
    /* This is where an image of a later format is refused. */
    struct error err;
    if (is_mapped)
        view->image = offer->is_segments ? segment_image_open(bytes[0], &err)
                                         : row_image_open(bytes, offer->layer_count, &err);
    if (!is_mapped || !view->image) {
        view_free(view);
        return NULL;
    }
    view->page = mapping_page(view->control);
    view->slot = &view->page->swaps[share_slot(text_of(table))];
    return view;
}

/* Gives the group's view that is the same, or else adds this one. The version's other views are
 * used no more. */
static struct view *enlist(struct view_group *group, struct view *fresh)
{
    struct view *view, *same = NULL;
    LIST_FOREACH (view, &group->views, link) {
        if (strcmp(view->table, fresh->table) != 0 ||
            strcmp(view->offer.version, fresh->offer.version) != 0)
            continue;
        if (view->control == fresh->control &&
            !memcmp((void *)view->layers, (void *)fresh->layers, sizeof view->layers) &&
            !memcmp(&view->offer.limits, &fresh->offer.limits, sizeof view->offer.limits))
            same = view;
        else
            view->rules = NO_STAMP;
        fresh->was_pinned |= view->was_pinned;
    }
    if (same) {
        view_free(fresh);
        return same;
    }
    LIST_INSERT_HEAD(&group->views, fresh, link);
    return fresh;
}

struct view_hold *views_add(struct view_user *user, const char *table,
                            const struct received_offer *received, struct view_stamps stamps)
{
    struct view_group *group = user->group;
    struct view_hold *hold = NULL;
    pthread_mutex_lock(&process.lock);
    struct view *view = start_keeper() ? view_create(table, received) : NULL;
    if (view) {
        view = enlist(group, view);
        view->ticks_since_asked = 0;
        view->is_due = false;
        if (view->control->inode == stamps.page) {
            view->rules = stamps.rules;
            if (received->offer.is_serving)
                view->swaps = stamps.swaps;
        }
        view->control->references++;
        mapping_release(group->control);
        group->control = view->control;
        hold = take_hold(user, view);
    }
    pthread_mutex_unlock(&process.lock);
    return hold;
}

struct view_stamps views_read_stamps(struct view_user *user, const char *table)
{
    struct view_stamps stamps = {0, NO_STAMP, NO_STAMP};
    pthread_mutex_lock(&process.lock);
    const struct mapping *control = user->group->control;
    if (control) {
        uint64_t swaps = mapping_page(control)->swaps[share_slot(text_of(table))];
        stamps = (struct view_stamps){control->inode, mapping_page(control)->rules,
                                      swaps % 2 ? NO_STAMP : swaps};
    }
    pthread_mutex_unlock(&process.lock);
    return stamps;
}

void views_decline(struct view_user *user, const char *table, int milliseconds)
{
    uint64_t hash = digest_of(text_of(table)).low;
    pthread_mutex_lock(&process.lock);
    user->group->declined[hash % DECLINED_TABLES].hash = hash;
    user->group->declined[hash % DECLINED_TABLES].until = monotonic_ms() + milliseconds;
    pthread_mutex_unlock(&process.lock);
}

bool views_is_declined(struct view_user *user, const char *table)
{
    uint64_t hash = digest_of(text_of(table)).low;
    pthread_mutex_lock(&process.lock);
    bool is_declined = user->group->declined[hash % DECLINED_TABLES].hash == hash &&
                       user->group->declined[hash % DECLINED_TABLES].until > monotonic_ms();
    pthread_mutex_unlock(&process.lock);
    return is_declined;
}

void views_set_scanned(struct view_user *user, struct view *view)
{
    if (!view && !user->scanned)
        return;
    pthread_mutex_lock(&process.lock);
    set_scanned(user, view);
    pthread_mutex_unlock(&process.lock);
}
