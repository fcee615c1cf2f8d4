#include "daemon/base/control_page.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/memory_file.h"

static struct {
    pthread_mutex_t lock; /* held across a swap, since tables may share a slot */
    struct share_page *page;
    int fd;
} control = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void create(struct error *err)
{
    int fd = memory_file_create("lookupd-control", sizeof *control.page, err);
    if (fd < 0)
        return;
    void *page = mmap(NULL, sizeof *control.page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED) {
        (void)error_no_memory(err);
    } else if (memory_file_seal(fd, err)) {
        control.page = page;
        control.fd = fd;
        return;
    } else {
        munmap(page, sizeof *control.page);
    }
    close(fd);
}

struct share_page *control_page_open(int *fd, struct error *err)
{
    pthread_mutex_lock(&control.lock);
    if (!control.page)
        create(err);
    struct share_page *page = control.page;
    *fd = control.fd;
    pthread_mutex_unlock(&control.lock);
    return page;
}

void control_page_note_rules(void)
{
    pthread_mutex_lock(&control.lock);
    if (control.page)
        control.page->rules++;
    pthread_mutex_unlock(&control.lock);
}

static void count_swap(const char *table)
{
    if (control.page)
        control.page->swaps[share_slot(text_of(table))]++;
}

void control_page_begin_swap(const char *table)
{
    pthread_mutex_lock(&control.lock);
    count_swap(table);
}

void control_page_end_swap(const char *table)
{
    count_swap(table);
    pthread_mutex_unlock(&control.lock);
}
