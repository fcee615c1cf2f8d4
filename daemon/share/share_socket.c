#include "daemon/share/share_socket.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/base/thread.h"
#include "proto/timestamp.h"

enum {
    MOST_ADDRESSES = 8,
    MOST_WAITING = 64, /* connections that have yet to send; then the oldest gives way */
    BACKLOG = 4096,
    SWEEP_MS = 1000,
    PATIENCE_MS = 5000,
    SHORTAGE_PAUSE_MS = 50,
};

/* Entries in `polled`. One that is not in use has the descriptor -1, which poll() passes over. */
enum {
    STOP,
    FIRST_LISTENER,
    FIRST_WAITING = FIRST_LISTENER + MOST_ADDRESSES,
    POLLED_COUNT = FIRST_WAITING + MOST_WAITING
};

struct share_socket {
    struct share_desk *desk;
    struct share_page *page;
    pthread_t thread;
    sem_t started;
    struct robust_list_head robust_head;
    struct robust_list robust_entry;

    struct share_address addresses[MOST_ADDRESSES];
    struct pollfd polled[POLLED_COUNT];
    int64_t accepted_at[POLLED_COUNT];
    union share_received received;
};

/* The list is the thread's own and not the C library's, whose mutex would show the daemon's
 * addresses to every client. */
static void own_page(struct share_socket *self)
{
    self->robust_entry.next = &self->robust_head.list;
    self->robust_head = (struct robust_list_head){
        .list.next = &self->robust_entry,
        .futex_offset = (long)((uintptr_t)&self->page->owner - (uintptr_t)&self->robust_entry),
    };
    if (syscall(SYS_set_robust_list, &self->robust_head, sizeof self->robust_head) == 0)
        self->page->owner = (uint32_t)gettid();
}

static void vacate(struct pollfd *entry)
{
    if (entry->fd >= 0)
        close(entry->fd);
    entry->fd = -1;
}

/* False if the client has yet to send. */
static bool serve(struct share_socket *self, int client)
{
    ssize_t size = recv(client, &self->received, sizeof self->received, MSG_DONTWAIT);
    if (size > 0)
        desk_serve(self->desk, client, &self->received, (size_t)size);
    return size >= 0 || errno != EAGAIN;
}

static void accept_client(struct share_socket *self, int listener)
{
    int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0) {
        if (errno != EAGAIN)
            poll(&self->polled[STOP], 1, SHORTAGE_PAUSE_MS);
        return;
    }
    if (serve(self, client)) {
        close(client);
        return;
    }
    size_t entry = FIRST_WAITING;
    for (size_t other = entry; other < POLLED_COUNT && self->polled[entry].fd >= 0; other++)
        if (self->polled[other].fd < 0 || self->accepted_at[other] < self->accepted_at[entry])
            entry = other;
    vacate(&self->polled[entry]);
    self->polled[entry] = (struct pollfd){client, POLLIN, 0};
    self->accepted_at[entry] = monotonic_ms();
}

static void run(void *argument)
{
    struct share_socket *self = argument;
    struct pollfd *polled = self->polled;
    own_page(self);
    sem_post(&self->started);
    for (int64_t swept_at = 0; !polled[STOP].revents;) {
        poll(polled, POLLED_COUNT, SWEEP_MS);
        int64_t now = monotonic_ms();
        for (size_t i = FIRST_WAITING; i < POLLED_COUNT; i++)
            if (polled[i].fd >= 0 && ((polled[i].revents && serve(self, polled[i].fd)) ||
                                      now - self->accepted_at[i] > PATIENCE_MS))
                vacate(&polled[i]);
        for (size_t i = FIRST_LISTENER; i < FIRST_WAITING; i++)
            if (polled[i].revents)
                accept_client(self, polled[i].fd);
        if (now - swept_at >= SWEEP_MS)
            tickets_expire(&self->desk->book, swept_at = now);
    }
    self->page->owner = 0;
}

/* Anyone may connect to a file, as to the abstract socket: it gives nothing without a ticket. */
static int listen_at(const struct share_address *address)
{
    const char *path = address->socket.sun_path;
    struct stat file;
    if (*path && lstat(path, &file) == 0 && S_ISSOCK(file.st_mode))
        unlink(path);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (bind(fd, (const struct sockaddr *)&address->socket, address->size) == 0 &&
                   (!*path || chmod(path, 0666) == 0) && listen(fd, BACKLOG) == 0))
        return fd;
    close(fd);
    return -1;
}

static void release(struct share_socket *self)
{
    for (size_t i = 0; i < MOST_ADDRESSES; i++)
        if (self->polled[FIRST_LISTENER + i].fd >= 0 && *self->addresses[i].socket.sun_path)
            unlink(self->addresses[i].socket.sun_path);
    for (size_t i = 0; i < POLLED_COUNT; i++)
        vacate(&self->polled[i]);
    free(self);
}

static bool start(struct share_socket *self, struct error *err)
{
    if (self->polled[STOP].fd < 0 || self->polled[FIRST_LISTENER].fd < 0)
        return error_set(err, ERROR_INTERNAL, "cannot open a unix socket: %s", strerror(errno));
    sem_init(&self->started, 0, 0);
    if (!thread_start(&self->thread, "share", THREAD_NORMAL, run, self, err))
        return false;
    while (sem_wait(&self->started) != 0)
        ;
    return true;
}

struct share_socket *share_socket_open(struct share_desk *desk, struct share_page *page,
                                       const struct share_address *addresses, size_t count,
                                       struct error *err)
{
    struct share_socket *self = allocate(sizeof *self, err);
    if (!self)
        return NULL;
    self->desk = desk;
    self->page = page;
    for (size_t i = 0; i < POLLED_COUNT; i++)
        self->polled[i] = (struct pollfd){-1, POLLIN, 0};
    self->polled[STOP].fd = eventfd(0, EFD_CLOEXEC);
    for (size_t i = 0; i < count && i < MOST_ADDRESSES; i++) {
        self->addresses[i] = addresses[i];
        self->polled[FIRST_LISTENER + i].fd = listen_at(&addresses[i]);
    }
    if (!start(self, err)) {
        release(self);
        return NULL;
    }
    if (share_page_is_alive(page))
        return self;
    error_format(err, ERROR_INTERNAL, "the system call set_robust_list is not allowed");
    share_socket_close(self);
    return NULL;
}

void share_socket_close(struct share_socket *self)
{
    if (!self)
        return;
    eventfd_write(self->polled[STOP].fd, 1);
    pthread_join(self->thread, NULL);
    release(self);
}
