/*
 * A user may have few inotify instances, so all sources share one. A thread empties its queue,
 * which spares idle polls that work. Both last from the first watch to the end of the process.
 */
#include "daemon/source/local/watch.h"

#include <errno.h>
#include <poll.h>
#include <search.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/base/thread.h"
#include "daemon/runtime/lock.h"
#include "proto/timestamp.h"

enum {
    EVENTS = IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_EXCL_UNLINK,
    /* The pause between reads, during which the kernel merges a busy writer's events into one. */
    REST_MS = 20,
    READ_SIZE = 16 << 10,
};

struct unclosed_file {
    LIST_ENTRY(unclosed_file) link;
    enum write_event last_write;
    char name[];
};

struct watch {
    int descriptor; /* first, so that a pointer to an int is a key of the tree */
    unsigned holders;
    int64_t since;
    LIST_HEAD(, unclosed_file) files;
};

static struct {
    struct lock lock;
    int fd;
    void *tree;
    int64_t lost_at; /* when an event was last dropped */
    /* A rename is two events with one cookie. */
    uint32_t moved_cookie;
    enum write_event moved;
    bool has_warned;
} shared = {.lock.mutex = PTHREAD_MUTEX_INITIALIZER, .fd = -1};

static int compare_descriptors(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static struct watch *find_watch(int descriptor)
{
    INVARIANT(lock_is_held(&shared.lock));
    struct watch **found = (struct watch **)tfind(&descriptor, &shared.tree, compare_descriptors);
    return found ? *found : NULL;
}

static struct unclosed_file *find_file(const struct watch *watch, const char *name)
{
    struct unclosed_file *file = LIST_FIRST(&watch->files);
    while (file && strcmp(file->name, name) != 0)
        file = LIST_NEXT(file, link);
    return file;
}

static enum write_event last_write_of(const struct watch *watch, const char *name)
{
    const struct unclosed_file *file = find_file(watch, name);
    return file ? file->last_write : WRITE_NONE;
}

static void note_write(struct watch *watch, const char *name, enum write_event last_write)
{
    struct unclosed_file *file = find_file(watch, name);
    size_t name_size = strlen(name) + 1;
    if (last_write == WRITE_NONE) {
        if (file)
            LIST_REMOVE(file, link);
        free(file);
    } else if (file) {
        file->last_write = last_write;
    } else if ((file = malloc(sizeof(*file) + name_size))) {
        file->last_write = last_write;
        memcpy(file->name, name, name_size);
        LIST_INSERT_HEAD(&watch->files, file, link);
    } else {
        shared.lost_at = timestamp_now();
    }
}

static void forget_files(struct watch *watch)
{
    for (struct unclosed_file *file = LIST_FIRST(&watch->files), *next; file; file = next) {
        next = LIST_NEXT(file, link);
        free(file);
    }
    LIST_INIT(&watch->files);
}

static void forget_files_at(const void *node, VISIT visit, int depth)
{
    (void)visit, (void)depth;
    forget_files(*(struct watch *const *)node);
}

/* A watch outlasts its sources while a file is open: a changed config opens the source anew. */
static void end_if_unused(struct watch *watch)
{
    if (watch->holders > 0 || !LIST_EMPTY(&watch->files))
        return;
    inotify_rm_watch(shared.fd, watch->descriptor);
    tdelete(watch, &shared.tree, compare_descriptors);
    free(watch);
}

static void apply(const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW) {
        shared.lost_at = timestamp_now();
        twalk(shared.tree, forget_files_at);
    }
    struct watch *watch = find_watch(event->wd);
    if (!watch || event->mask & IN_ISDIR)
        return;
    const char *name = event->len ? event->name : "";
    enum write_event last_write = WRITE_NONE;
    if (event->mask & IN_MODIFY) {
        last_write = WRITE_MODIFIED;
    } else if (event->mask & IN_CREATE) {
        last_write = WRITE_CREATED;
    } else if (event->mask & IN_MOVED_FROM) {
        shared.moved_cookie = event->cookie;
        shared.moved = last_write_of(watch, name);
    } else if (event->mask & IN_MOVED_TO && event->cookie == shared.moved_cookie) {
        last_write = shared.moved;
    } else if (event->mask & IN_IGNORED) {
        forget_files(watch);
    }
    note_write(watch, name, last_write);
    end_if_unused(watch);
}

/* Takes only what is queued now, so that no writer can keep the lock held. */
static void drain(void)
{
    _Alignas(struct inotify_event) char events[READ_SIZE];
    int left = 0;
    if (ioctl(shared.fd, FIONREAD, &left) != 0)
        return;
    for (ssize_t size; left > 0 && (size = read(shared.fd, events, sizeof(events))) > 0;) {
        left -= (int)size;
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const struct inotify_event *)(events + at);
            apply(event);
            at += (ssize_t)(sizeof(*event) + event->len);
        }
    }
}

static void keep_draining(void *unused)
{
    (void)unused;
    for (;;) {
        lock_take(&shared.lock);
        drain();
        struct pollfd queue = {.fd = shared.fd, .events = POLLIN};
        lock_release(&shared.lock);
        poll(NULL, 0, REST_MS);
        poll(&queue, 1, -1);
    }
}

static bool start(void)
{
    shared.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (shared.fd < 0)
        return false;
    pthread_t thread;
    struct error ignored;
    if (thread_start(&thread, "watch", THREAD_NORMAL, keep_draining, NULL, &ignored))
        return pthread_detach(thread) == 0;
    close(shared.fd);
    shared.fd = -1;
    return false;
}

static struct watch *find_or_begin(const char *path)
{
    int descriptor = shared.fd >= 0 || start() ? inotify_add_watch(shared.fd, path, EVENTS) : -1;
    if (descriptor < 0 && (errno == ENOSPC || errno == EMFILE) && !shared.has_warned) {
        shared.has_warned = true;
        log_event(LEVEL_WARNING, NULL,
                  "cannot watch %s for writers; raise the limits in /proc/sys/fs/inotify", path);
    }
    struct watch *watch = find_watch(descriptor);
    if (watch || descriptor < 0)
        return watch;
    if ((watch = malloc(sizeof(*watch)))) {
        *watch = (struct watch){.descriptor = descriptor, .since = timestamp_now()};
        if (tsearch(watch, &shared.tree, compare_descriptors))
            return watch;
    }
    free(watch);
    inotify_rm_watch(shared.fd, descriptor);
    return NULL;
}

static bool hold(struct watches *watches, struct watch *watch)
{
    struct text descriptor = {(const char *)&watch->descriptor, sizeof(watch->descriptor)};
    struct buffer *held = &watches->descriptors;
    /* The files of one folder come one after another. */
    if (held->size > 0 && ((const int *)(held->data + held->size))[-1] == watch->descriptor)
        return true;
    size_t size = held->size;
    buffer_append_text(held, descriptor);
    watch->holders += held->size > size;
    return held->size > size;
}

bool watches_add(struct watches *watches, const char *path, const char *name,
                 struct watch_report *report)
{
    lock_take(&shared.lock);
    struct watch *watch = find_or_begin(path);
    bool is_held = watch && hold(watches, watch);
    if (is_held) {
        drain();
        report->since = watch->since > shared.lost_at ? watch->since : shared.lost_at;
        report->unclosed = last_write_of(watch, name);
    } else if (watch) {
        end_if_unused(watch);
    }
    lock_release(&shared.lock);
    return is_held;
}

void watches_free(struct watches *watches)
{
    const int *descriptors = (const int *)watches->descriptors.data;
    lock_take(&shared.lock);
    for (size_t i = 0; i < watches->descriptors.size / sizeof(int); i++) {
        struct watch *watch = find_watch(descriptors[i]);
        watch->holders--;
        end_if_unused(watch);
    }
    lock_release(&shared.lock);
    buffer_free(&watches->descriptors);
}
